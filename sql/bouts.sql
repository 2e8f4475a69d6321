-- One row per bout: a species' vocalizations in one group of microphones, with no silence longer than `bout_gap_s`.
-- bout_id: Id of the bout, which is that of its first vocalization.
-- duration_s: Seconds from the start of its first vocalization to the end of its last.
-- is_counted: Whether it is in the rates, which follows its first vocalization.
WITH extents AS (
    SELECT first_sound AS sound, max(at_us + length_us) AS end_us, count(*) AS vocalizations
    FROM bout_vocalizations
    GROUP BY ALL
)
SELECT
    vocalization_id AS bout_id, site, scientific_name, common_name, time_utc, time_local, time_local::DATE AS date,
    (end_us - at_us) / 1e6 AS duration_s, vocalizations, is_counted, model_id
FROM bout_vocalizations
JOIN extents USING (sound)
ORDER BY at_us, bout_id
