-- One row for each of a site and species' ten best detections, with at most one from the bouts that begin in a minute.
WITH best_per_minute AS (
    SELECT site, scientific_name, model_id, min((-confidence, event_id)) AS rank
    FROM bout_vocalizations
    GROUP BY site, scientific_name, model_id, bout_key, bout_us // 60000000
),
best AS (
    SELECT rank[2] AS event_id
    FROM (SELECT unnest(min(rank, 10)) AS rank FROM best_per_minute GROUP BY site, scientific_name, model_id)
)
SELECT
    event_id, recording_id, channel, start_s, end_s, low_hz, high_hz, snr_db, peak_s, peak_hz, level_db, is_cut,
    site, recorder, microphone, time_utc, time_local, date_trunc('month', sound_local) AS month,
    sound_species AS scientific_name, sound_common_name AS common_name, sound_call_type AS call_type,
    sound_confidence AS confidence, vocalization_id, model_id
FROM stored.detections
SEMI JOIN best USING (event_id)
WHERE is_best
