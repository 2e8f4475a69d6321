-- One row per site and species with a vocalization.
-- vocalizations: Number of vocalizations, those of untimed files and excluded intervals included.
-- first_date: Local date of the first. Null if all are untimed.
-- last_date: Local date of the last.
-- best_confidence: The highest model confidence: a score from 0 to 1, not a calibrated probability.
-- threshold: Minimum confidence of a vocalization, under the model of the latest vocalization.
-- is_validated: Whether that threshold was calibrated from verdicts.
-- low_hz: Mean lower edge of its boxes, in hertz.
-- high_hz: Mean upper edge of its boxes, in hertz.
WITH totals AS (
    SELECT
        site, scientific_name, common_name, sum(calls)::BIGINT AS vocalizations, min(first_date) AS first_date,
        max(last_date) AS last_date, max(best_confidence) AS best_confidence,
        round(sum(low_hz_sum) / sum(calls)) AS low_hz, round(sum(high_hz_sum) / sum(calls)) AS high_hz,
        arg_max(model_id, (last_date IS NOT NULL, last_date, model_id)) AS model_id
    FROM stored.species_bands
    GROUP BY ALL
)
SELECT
    site, scientific_name, common_name, vocalizations, first_date, last_date, best_confidence,
    coalesce(user_patterns.pattern, inferred.pattern, 'unknown') AS pattern,
    coalesce(threshold, getvariable('default_threshold')) AS threshold,
    coalesce(source = 'calibrated', false) AS is_validated, low_hz, high_hz
FROM totals
LEFT JOIN patterns AS inferred USING (scientific_name)
LEFT JOIN user_patterns USING (scientific_name)
LEFT JOIN species_thresholds USING (scientific_name, model_id)
ORDER BY site, scientific_name
