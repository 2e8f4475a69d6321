-- One row per recorder, recorded local date, model and species found at its site, zeros included.
-- A vocalization that two recorders detected counts for both. Masked hours are included.
-- recorded_s: The recorder's usable recording time in seconds. Its channels count once.
WITH counts AS (
    SELECT
        site, recorder, date, scientific_name, model_id,
        sum(vocalizations)::BIGINT AS vocalization_count, sum(active_minutes) AS active_minute_count
    FROM stored.recorder_counts
    GROUP BY ALL
)
SELECT
    site, recorder, date, scientific_name, common_name, recorded_s, coalesce(vocalization_count, 0) AS vocalizations,
    coalesce(vocalization_count, 0) * 3600 / recorded_s AS per_hour,
    coalesce(active_minute_count, 0) / recorded_minutes AS active_share, model_id
FROM effort
JOIN site_species USING (site)
LEFT JOIN counts USING (site, recorder, date, scientific_name, model_id)
