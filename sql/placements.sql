-- One row per row of recorders.csv, as it was parsed. An empty cell is null. Your own columns follow these.
-- line: Its line in the file.
-- folder: The directory of recordings that it applies to.
-- from_local: Start of the placement, in the site's time.
-- to_local: The first instant after the placement.
-- utc_offset_s: Seconds that the recorder's clock was set ahead of UTC, for files that state no offset.
-- clock_shift_s: Seconds added to the recorder's clock.
-- clock_drift_ppm: Correction of the clock's rate, in parts per million.
-- channel: The recorder's input that the position is for.
-- x_m: The microphone's position in metres east.
-- y_m: Its position in metres north.
-- z_m: Its height in metres.
-- synchronized: Whether you stated that its clock was synchronized by GPS or a cable.
SELECT COLUMNS('^(?:user:)?(.*)$') AS '\1'  -- drops the prefix that user_columns.py adds
FROM (SELECT * RENAME ("from" AS from_local, "to" AS to_local, utc_offset AS utc_offset_s) FROM inputs.placements)
