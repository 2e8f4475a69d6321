-- One row per species, model, hour of the day and solar period, with the unmasked effort and vocalizations.
-- The dawn chorus begins well before civil twilight, so night starts at -12 degrees wherever the sun gets that low.
WITH hours AS (
    SELECT
        date, hour, model_id, round(recorded_s * 1000)::BIGINT AS recorded_ms, recorded_minutes,
        CASE
            WHEN solar_elevation > -0.833 THEN 'day'
            WHEN solar_elevation > greatest(-12, least(-6, min(solar_elevation) OVER () + 3)) THEN 'twilight'
            WHEN solar_elevation IS NOT NULL THEN 'night'
            ELSE 'unknown'
        END AS period
    FROM hourly_effort
),
total AS (
    SELECT hour, period, model_id, count(*) AS hours, sum(recorded_ms) AS ms, sum(recorded_minutes) AS minutes
    FROM hours
    GROUP BY ALL
),
masked AS (
    SELECT
        scientific_name, hour, period, model_id,
        count(*) AS hours, sum(recorded_ms) AS ms, sum(recorded_minutes) AS minutes
    FROM masked_hours
    JOIN hours USING (date, hour)
    GROUP BY ALL
),
counts AS (
    SELECT
        scientific_name, hour, period, model_id, sum(vocalizations) AS vocalizations, sum(bouts) AS bouts,
        sum(active_minutes) AS active_minutes
    FROM hourly_counts
    ANTI JOIN masked_hours USING (date, hour, scientific_name)
    JOIN hours USING (date, hour, model_id)
    GROUP BY ALL
)
SELECT
    scientific_name, hour, period, model_id, total.hours - coalesce(masked.hours, 0) AS hours,
    total.ms - coalesce(masked.ms, 0) AS recorded_ms,
    total.minutes - coalesce(masked.minutes, 0) AS recorded_minutes,
    coalesce(vocalizations, 0) AS vocalizations, coalesce(bouts, 0) AS bouts,
    coalesce(active_minutes, 0) AS active_minutes
FROM total
CROSS JOIN (SELECT DISTINCT scientific_name FROM stored.species_bands)
LEFT JOIN masked USING (scientific_name, hour, period, model_id)
LEFT JOIN counts USING (scientific_name, hour, period, model_id)
WHERE total.hours > coalesce(masked.hours, 0)
