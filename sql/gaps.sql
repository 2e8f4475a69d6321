-- One row per break in a recorder's files that its schedule does not explain.
-- Such a break is longer than 1.5 times a typical day's longest break, plus ten minutes.
-- from_local: End of the last file before it.
-- to_local: Start of the first file after it.
-- duration_s: Its length in seconds.
WITH files AS (
    SELECT
        site, recorder, recording_id, started_local, coalesce(started_utc, started_local) AS started,
        to_microseconds((duration_s * 1e6)::BIGINT) AS length
    FROM recordings
    WHERE is_timed
),
breaks AS (
    SELECT
        site, recorder, max(started_local + length) OVER preceding_files AS from_local, started_local AS to_local,
        (epoch_us(started) - epoch_us(max(started + length) OVER preceding_files)) / 1e6 AS duration_s
    FROM files
    WINDOW preceding_files AS (
        PARTITION BY site, recorder ORDER BY started, recording_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
days AS (
    SELECT site, recorder, to_local::DATE AS date, max(duration_s) AS max_s, quantile_disc(duration_s, 0.5) AS median_s
    FROM breaks
    WHERE duration_s IS NOT NULL
    GROUP BY ALL
),
schedules AS (
    -- One day shows no daily schedule, so its median break is used.
    SELECT site, recorder, CASE WHEN count(*) > 1 THEN median(max_s) ELSE min(median_s) END AS scheduled_s
    FROM days
    GROUP BY ALL
)
SELECT site, recorder, from_local, to_local, duration_s
FROM breaks
JOIN schedules USING (site, recorder)
WHERE duration_s > 1.5 * scheduled_s + 600
