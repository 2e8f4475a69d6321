-- One row per model and species that is expected, detected or has a threshold of its own.
-- threshold: Minimum confidence for a sound to count as a vocalization.
-- source: Where it comes from: user (survey.toml), calibrated (from verdicts) or default.
-- note: What calibration found, or why it gave no threshold.
WITH species AS (
    SELECT scientific_name FROM expected_species
    UNION SELECT scientific_name FROM site_species
    UNION SELECT scientific_name FROM inputs.thresholds
),
models AS (
    SELECT model_id FROM recordings WHERE model_id IS NOT NULL
    UNION SELECT model_id FROM survey_state WHERE NOT EXISTS (FROM recordings WHERE model_id IS NOT NULL)
)
SELECT
    scientific_name,
    coalesce(threshold, (SELECT default_threshold FROM survey_state)) AS threshold,
    coalesce(source, 'default') AS source,
    note,
    model_id
FROM species
CROSS JOIN models
LEFT JOIN inputs.thresholds USING (scientific_name, model_id)
ORDER BY scientific_name, model_id
