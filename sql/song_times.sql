-- One row per site, local date, model and species with a vocalization.
-- The time of a first song is unreliable unless recording began well before it; see `listening_from_sunrise_min`.
-- first_local: Start of the day's first vocalization.
-- last_local: Start of its last.
-- first_from_sunrise_min: Minutes from sunrise to the first; negative before sunrise.
-- last_from_sunset_min: Minutes from sunset to the last; negative before sunset.
-- listening_from_sunrise_min: Minutes from sunrise to the middle of the day's first recorded hour.
WITH songs AS (
    SELECT
        site, date, scientific_name, sum(vocalizations)::BIGINT AS vocalizations, min(first_local) AS first_local,
        max(last_local) AS last_local, min(first_utc) AS first_utc, max(last_utc) AS last_utc, model_id
    FROM hourly_counts
    GROUP BY ALL
),
effort_starts AS (
    SELECT site, date, model_id, round(min(hours_from_sunrise) * 60, 1) AS listening_from_sunrise_min
    FROM hourly_effort
    GROUP BY ALL
)
SELECT
    site, date, scientific_name, vocalizations, first_local, last_local,
    round((epoch_us(first_utc) - epoch_us(sunrise_utc)) / 6e7, 1) AS first_from_sunrise_min,
    round((epoch_us(last_utc) - epoch_us(sunset_utc)) / 6e7, 1) AS last_from_sunset_min,
    listening_from_sunrise_min, model_id
FROM songs
JOIN effort_starts USING (site, date, model_id)
LEFT JOIN sun USING (site, date)
