-- One row per site and bird species with a BirdNET confidence of 0.7 or more in some window.
SELECT site, scientific_name, common_name, count(*) AS windows, max(confidence) AS best_confidence
FROM stored.window_scores
WHERE confidence >= 0.7::FLOAT AND is_bird
GROUP BY ALL
