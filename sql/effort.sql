-- One row per recorder, site, local date and model with usable audio.
-- recorded_s: The recorder's usable recording time in seconds. Its channels count once.
-- recorded_minutes: Minutes of the clock with any usable audio.
-- hours: Hours of the clock with any usable audio.
-- channels: Maximum number of its channels with signal in one hour.
SELECT
    site, recorder, date, sum(recorded_us) / 1e6 AS recorded_s, sum(recorded_minutes)::BIGINT AS recorded_minutes,
    count(*) AS hours, max(channels) AS channels, model_id
FROM stored.recorder_effort
GROUP BY ALL
