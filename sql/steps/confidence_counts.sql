-- One row per site, listed species, model and quarter of a logit, with the sounds in counted time or in untimed files.
SELECT
    site, sound_species AS scientific_name, model_id, sound_local IS NOT NULL AS is_timed,
    least(floor(4 * ln(sound_confidence::DOUBLE / greatest(1 - sound_confidence::DOUBLE, 1e-6))), 27)::INTEGER AS bin,
    count(*) AS sounds
FROM stored.detections AS detection
SEMI JOIN expected_species AS expected ON expected.site = detection.site AND expected.scientific_name = detection.sound_species
WHERE is_best AND sound_confidence > 0 AND (
    sound_local IS NULL
    OR (model_id, group_id, date_trunc('minute', sound_local)) IN (SELECT DISTINCT model_id, group_id, minute_local FROM effort_intervals)
)
GROUP BY ALL
