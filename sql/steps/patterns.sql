-- One row per species with enough vocalizations, and enough effort by day and by night, to show a pattern.
-- Where a site has two models, the one with more effort decides.
WITH periods AS (
    SELECT
        scientific_name, period, sum(vocalizations) AS calls, sum(active_minutes) AS minutes, sum(hours) AS hours,
        sum(recorded_ms) AS ms, sum(vocalizations) / sum(recorded_ms) AS rate
    FROM unmasked_hours
    WHERE period <> 'unknown' AND model_id = (
        SELECT model_id FROM hourly_effort GROUP BY model_id ORDER BY sum(recorded_minutes) DESC, model_id LIMIT 1
    )
    GROUP BY ALL
),
species AS (
    SELECT
        scientific_name,
        max(rate) FILTER (period = 'day') AS day_rate,
        max(rate) FILTER (period = 'night') AS night_rate,
        max(rate) FILTER (period = 'twilight' AND minutes >= 5) AS twilight_rate
    FROM periods
    GROUP BY ALL
    HAVING
        sum(calls) >= 5 AND sum(minutes) >= 2
        -- A bird that called evenly would have been detected at least once in either period.
        AND count(*) FILTER (period <> 'twilight' AND hours >= 2 AND ms >= 60000) = 2
        AND min(ms) FILTER (period <> 'twilight') * sum(calls) / sum(ms) >= 1
)
SELECT
    scientific_name,
    CASE
        WHEN twilight_rate >= 5 * greatest(day_rate, night_rate) THEN 'crepuscular'
        WHEN day_rate = 0 AND night_rate = 0 THEN 'unknown'
        WHEN day_rate >= 3 * night_rate THEN 'diurnal'
        WHEN night_rate >= 3 * day_rate THEN 'nocturnal'
        ELSE 'cathemeral'
    END AS pattern
FROM species
