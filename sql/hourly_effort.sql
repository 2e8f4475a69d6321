-- One row per site, local date and hour with usable audio.
-- microphones: Number of microphones with signal.
WITH weighted_intervals AS (
    -- Integer sums do not depend on the order of rows.
    SELECT *, group_us::HUGEINT AS weight, (2 * to_us - group_us) // 2000 AS middle_ms FROM effort_intervals
),
hours AS (
    SELECT
        site, minute_local::DATE AS date, hour(minute_local)::INTEGER AS hour,
        sum(weight) / 1e6 AS recorded_s,
        count(DISTINCT (group_id, minute_local, minute_utc)) AS recorded_minutes,
        count(DISTINCT microphone) AS microphones,
        weighted_mean(round(solar_elevation * 1000)::BIGINT, weight) / 1000 AS solar_elevation,
        weighted_mean(from_sunrise_ms + middle_ms, weight) / 3.6e6 AS hours_from_sunrise,
        weighted_mean(from_sunset_ms + middle_ms, weight) / 3.6e6 AS hours_from_sunset,
        model_id
    FROM weighted_intervals
    GROUP BY ALL
)
SELECT
    site, date, hour, recorded_s, recorded_minutes, microphones,
    CASE
        WHEN solar_elevation > -0.833 THEN 'day'
        WHEN solar_elevation > -6 THEN 'twilight'
        WHEN solar_elevation IS NOT NULL THEN 'night'
        ELSE 'unknown'
    END AS light,
    round(solar_elevation, 2) AS solar_elevation,
    round(hours_from_sunrise, 3) AS hours_from_sunrise,
    round(hours_from_sunset, 3) AS hours_from_sunset,
    model_id
FROM hours
ORDER BY date, hour
