-- One row per recorder, local date, hour and species that it detected.
SELECT
    site, recorder, time_local::DATE AS date, hour(time_local)::INTEGER AS hour, scientific_name,
    count(*) AS vocalizations, count(DISTINCT at_us // 60000000) AS active_minutes, model_id
FROM recorder_sounds
GROUP BY ALL
ORDER BY scientific_name, recorder, date, hour
