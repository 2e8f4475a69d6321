-- One row per site, local date, hour and species with a vocalization. `hourly_activity` adds the zeros.
-- first_local: Start of the hour's first vocalization.
-- last_local: Start of its last.
-- first_utc: Start of the first, in UTC.
-- last_utc: Start of the last, in UTC.
SELECT
    site, time_local::DATE AS date, hour(time_local)::INTEGER AS hour, scientific_name, count(*) AS vocalizations,
    count(*) FILTER (sound = first_sound) AS bouts,
    count(DISTINCT (group_id, at_us // 60000000)) AS active_minutes,
    min(time_local) AS first_local, max(time_local) AS last_local, min(time_utc) AS first_utc, max(time_utc) AS last_utc,
    model_id
FROM bout_vocalizations
WHERE is_counted
GROUP BY ALL
ORDER BY scientific_name, date, hour
