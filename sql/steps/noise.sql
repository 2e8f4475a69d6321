-- One row per microphone, local hour and band, with the noise level that a vocalization must exceed.
-- Chirping insects do not raise the background between their chirps. So where loud events with no bird confidence
-- fill a quarter of the time, their level is the noise level.
WITH noise_events AS (
    SELECT
        microphone, time_local::DATE AS date, hour(time_local) AS hour, level_db,
        round((end_s - start_s) * 1000)::BIGINT AS length_ms,
        unnest(range(get_band(low_hz), get_band(high_hz) + 1)) AS band
    FROM stored.events
    WHERE snr_db >= 15 AND coalesce(confidence, 0) < 0.02 AND time_local IS NOT NULL
),
event_levels AS (
    SELECT microphone, date, hour, band, sum(length_ms) AS filled_ms, quantile_disc(level_db, 0.5) AS level_db
    FROM noise_events
    GROUP BY ALL
)
SELECT
    site, microphone, date, hour, band,
    greatest(noise_db, CASE WHEN filled_ms >= listened_ms / 4 THEN round(level_db, 1) END)::FLOAT AS noise_db
FROM stored.background
LEFT JOIN event_levels USING (microphone, date, hour, band)
ORDER BY microphone, date, hour, band
