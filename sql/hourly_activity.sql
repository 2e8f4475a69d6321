-- One row per site, recorded local date and hour, and species found at that site, zeros included.
-- microphones: Number of microphones with signal.
-- is_masked: Whether noise covered the species' band, so that a low rate is unreliable. Exclude these rows from statistical models.
SELECT
    site, date, hour, scientific_name, common_name, recorded_s, coalesce(counts.vocalizations, 0) AS vocalizations,
    coalesce(counts.vocalizations, 0) * 3600 / recorded_s AS per_hour,
    coalesce(active_minutes, 0) / recorded_minutes AS active_share, light,
    coalesce(bouts, 0) AS bouts, coalesce(bouts, 0) * 3600 / recorded_s AS bouts_per_hour,
    recorded_minutes, coalesce(active_minutes, 0) AS active_minutes, microphones, solar_elevation,
    hours_from_sunrise, hours_from_sunset, excess_db IS NOT NULL AS is_masked, model_id
FROM hourly_effort
JOIN site_species USING (site)
LEFT JOIN hourly_counts AS counts USING (site, date, hour, scientific_name, model_id)
LEFT JOIN masked_hours USING (site, date, hour, scientific_name)
