-- One row per recorder and recorded hour, with the vocalizations of SONGBIRD_GENERA: the input of the clock check.
WITH songs AS (
    SELECT recorder, date, hour, sum(vocalizations)::BIGINT AS songs
    FROM stored.recorder_counts
    WHERE split_part(scientific_name, ' ', 1) IN (FROM songbird_genera)
    GROUP BY ALL
)
SELECT
    site, recorder, date, recorded_us / 1e6 AS recorded_s, hours_from_sunrise, solar_elevation,
    coalesce(songs, 0) AS songs
FROM stored.recorder_effort
JOIN hourly_effort USING (site, date, hour)
LEFT JOIN songs USING (recorder, date, hour)
ORDER BY recorder, date, hour
