-- One row per site, hour of the day, model and species, over all days. Masked hours are excluded.
-- hour: Local hour, 0 to 23.
-- days: Days on which this hour was recorded and not masked.
SELECT
    site, hour, scientific_name, common_name,
    sum(unmasked.vocalizations) * 3.6e6 / sum(recorded_ms) AS per_hour,
    sum(bouts) * 3.6e6 / sum(recorded_ms) AS bouts_per_hour,
    sum(active_minutes) / sum(recorded_minutes) AS active_share,
    pattern, sum(hours)::BIGINT AS days, sum(recorded_ms) / 1000 AS recorded_s,
    sum(unmasked.vocalizations)::BIGINT AS vocalizations, model_id
FROM unmasked_hours AS unmasked
JOIN site_species USING (scientific_name)
GROUP BY ALL
ORDER BY scientific_name, hour, model_id
