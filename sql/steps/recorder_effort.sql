-- One row per recorder, local date and hour with usable audio.
SELECT
    site, recorder, minute_local::DATE AS date, hour(minute_local)::INTEGER AS hour,
    sum(recorder_us)::BIGINT AS recorded_us, count(DISTINCT (minute_local, minute_utc)) AS recorded_minutes,
    count(DISTINCT microphone) AS channels, model_id
FROM effort_intervals
GROUP BY ALL
ORDER BY recorder, date, hour
