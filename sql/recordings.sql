-- One row per usable audio file.
-- model_id: The model that classified its vocalizations. Null until it is analysed.
-- make: Make or model of the recorder, where the file shows it.
-- started_utc: Start in UTC, with the clock's corrections. Null where its offset or the time is unknown.
-- started_local: Start on the site's clock, or on the recorder's where its offset is unknown. Null in untimed files.
-- time_source: Where the start time came from.
-- is_timed: False for a file with no time or an impossible one, which is excluded from all rates.
-- duration_s: Length in seconds.
-- analysed_s: Seconds that have been analysed. Less than the duration after an interrupted run.
-- usable_s: Seconds of real signal on its best channel. Zero padding does not count.
-- sample_rate_hz: Sample rate in hertz.
-- channels: Number of channels.
-- temperature_c: Temperature in degrees Celsius, where the recorder states it.
SELECT
    recording_id, path, site, recorder, make, started_utc, started_local, time_source, is_timed, duration_s,
    analysed_s, usable_s, sample_rate_hz, channels, battery_v, temperature_c, latitude, longitude, model_id
FROM stored.recordings
