-- One row per site and bird that is not on its list, but was detected with high confidence. It is in no other count.
-- windows: Windows in which BirdNET gives it a confidence of 0.7 or more.
-- best_confidence: The highest confidence of those windows and of its vocalizations: a score from 0 to 1, not a calibrated probability.
-- vocalizations: Sounds whose best species it is, at the default threshold.
WITH unexpected AS (
    FROM stored.confident_birds ANTI JOIN expected_species USING (site, scientific_name)
    UNION ALL BY NAME
    FROM stored.off_list
)
SELECT
    site, scientific_name, common_name, coalesce(sum(windows), 0)::BIGINT AS windows,
    max(best_confidence) AS best_confidence, coalesce(sum(vocalizations), 0)::BIGINT AS vocalizations
FROM unexpected
GROUP BY ALL
