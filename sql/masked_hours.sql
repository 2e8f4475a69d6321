-- One row per site, local date, hour and species whose band was covered by rain, wind, insects or other noise.
-- excess_db: Background level above that of the month's quiet hours, in dB, in the bands where the species calls.
WITH quiet_levels AS (
    -- For each microphone and month, since gain and surroundings differ.
    SELECT microphone, date_trunc('month', date) AS month, band, quantile_disc(noise_db, 0.1) AS quiet_db
    FROM stored.noise
    GROUP BY ALL
),
excess AS (
    SELECT site, date, hour, month, band, median(noise_db - quiet_db) AS excess_db
    FROM (SELECT *, date_trunc('month', date) AS month FROM stored.noise)
    JOIN quiet_levels USING (microphone, month, band)
    GROUP BY ALL
),
band_hours AS (
    SELECT site, date, hour, month, band, excess_db, vocalizations, round(recorded_s * 1000)::BIGINT AS recorded_ms
    FROM excess
    JOIN bands USING (band)
    JOIN hourly_noise USING (site, date, hour, low_hz)
    JOIN hourly_effort USING (site, date, hour)
),
quiet_rates AS (
    SELECT month, band, sum(vocalizations) * 3.6e6 / sum(recorded_ms) AS quiet_per_hour
    FROM band_hours
    WHERE excess_db < 6
    GROUP BY ALL
),
masked_bands AS (
    -- A loud band with many more vocalizations than in quiet hours is a chorus, which does not count as masking.
    SELECT site, date, hour, band, round(excess_db * 100)::BIGINT AS excess_centi_db
    FROM band_hours
    LEFT JOIN quiet_rates USING (month, band)
    WHERE excess_db >= 6 AND vocalizations * 3.6e6 / recorded_ms < greatest(120, 1.5 * quiet_per_hour)
),
band_weights AS (
    SELECT scientific_name, band, sum(calls)::BIGINT AS calls, sum(sum(calls)) OVER species AS total_calls
    FROM stored.species_bands
    GROUP BY scientific_name, band
    WINDOW species AS (PARTITION BY scientific_name)
),
weighted AS (
    -- No mean can reach 10 dB in an hour in which no band does.
    SELECT site, date, hour, scientific_name, sum(excess_centi_db * calls) / any_value(total_calls) / 100 AS excess_db
    FROM (FROM masked_bands QUALIFY max(excess_centi_db) OVER (PARTITION BY date, hour) >= 1000)
    JOIN band_weights USING (band)
    GROUP BY ALL
)
SELECT site, date, hour, scientific_name, round(excess_db, 1) AS excess_db
FROM weighted
WHERE excess_db >= 10
ORDER BY scientific_name, date, hour
