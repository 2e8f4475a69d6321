-- One row per species and band that contains the peak frequency of its vocalizations.
SELECT
    site, scientific_name, common_name, model_id, get_band(peak_hz) AS band, count(*) AS calls,
    min(time_local)::DATE AS first_date, max(time_local)::DATE AS last_date, max(confidence) AS best_confidence,
    sum(low_hz::BIGINT)::BIGINT AS low_hz_sum, sum(high_hz::BIGINT)::BIGINT AS high_hz_sum
FROM bout_vocalizations
GROUP BY ALL
