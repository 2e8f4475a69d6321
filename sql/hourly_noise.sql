-- One row per site, local date, hour and frequency band.
-- low_hz: Lower edge of the band, in hertz.
-- high_hz: Upper edge of the band, in hertz.
-- noise_db: Level of the background or of chirping insects, in dB below full scale: the microphones' median.
-- vocalizations: Vocalizations of any species whose box overlaps the band.
WITH levels AS (
    SELECT site, date, hour, band, median(noise_db) AS noise_db FROM noise GROUP BY ALL
),
boxes AS (
    SELECT
        site, time_local::DATE AS date, hour(time_local) AS hour,
        get_band(low_hz) AS low_band, get_band(high_hz) AS high_band, count(*) AS box_count
    FROM bout_vocalizations
    WHERE is_counted
    GROUP BY ALL
),
band_counts AS (
    SELECT site, date, hour, band, sum(box_count) AS box_count
    FROM (SELECT *, unnest(range(low_band, high_band + 1)) AS band FROM boxes)
    GROUP BY ALL
)
SELECT site, date, hour, low_hz, high_hz, noise_db, coalesce(box_count, 0)::BIGINT AS vocalizations
FROM levels
JOIN bands USING (band)
LEFT JOIN band_counts USING (site, date, hour, band)
ORDER BY date, hour, low_hz
