-- One row per site and species that is not on its list, with the sounds that reach the default threshold.
SELECT
    site, sound_species AS scientific_name, sound_common_name AS common_name, count(*) AS vocalizations,
    max(sound_confidence) AS best_confidence
FROM stored.detections AS detection
ANTI JOIN expected_species AS expected ON expected.site = detection.site AND expected.scientific_name = detection.sound_species
WHERE is_best AND sound_confidence >= getvariable('default_threshold')::FLOAT
GROUP BY ALL
