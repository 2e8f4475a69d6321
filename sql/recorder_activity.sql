-- One row per recorder, recorded local date and hour, and species found at its site, zeros included.
-- A vocalization that two recorders detected counts for both, so these rows do not add up to the site's.
-- recorded_s: The recorder's usable recording time in seconds. Its channels count once.
-- is_masked: Whether noise covered the species' band at the site.
SELECT
    site, recorder, date, hour, scientific_name, common_name, recorded_us / 1e6 AS recorded_s,
    coalesce(counts.vocalizations, 0) AS vocalizations,
    coalesce(counts.vocalizations, 0) * 3.6e9 / recorded_us AS per_hour,
    coalesce(active_minutes, 0) / recorded_minutes AS active_share, excess_db IS NOT NULL AS is_masked,
    model_id
FROM stored.recorder_effort
JOIN site_species USING (site)
LEFT JOIN stored.recorder_counts AS counts USING (site, recorder, date, hour, scientific_name, model_id)
LEFT JOIN masked_hours USING (site, date, hour, scientific_name)
