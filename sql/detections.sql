-- One row per vocalization and microphone that detected it, with its whole box and the pooled species.
-- A song that three microphones detected is three rows here. Count songs and calls in `vocalizations`.
-- confidence: Pooled model confidence of its vocalization: a score from 0 to 1, not a calibrated probability.
-- is_best: Whether this detection represents its vocalization. Exactly one detection does.
SELECT
    event_id, recording_id, path, channel, start_s, end_s, low_hz, high_hz, snr_db, peak_s, peak_hz, level_db,
    is_cut, site, recorder, microphone, time_utc, time_local, date, scientific_name, common_name, call_type,
    confidence, model_id, vocalization_id, is_best, verdict, detection_id
FROM sound_events
JOIN thresholds USING (scientific_name, model_id)
WHERE confidence >= threshold::FLOAT
