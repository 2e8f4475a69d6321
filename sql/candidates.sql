-- One row per vocalization on one microphone whose best species is on its site's list, down to a confidence of 0.01.
-- confidence: Model confidence from this microphone alone: a score from 0 to 1, not a calibrated probability.
SELECT
    event_id, recording_id, path, channel, start_s, end_s, low_hz, high_hz, snr_db, peak_s, peak_hz, level_db,
    is_cut, site, recorder, microphone, time_utc, time_local, time_local::DATE AS date, scientific_name,
    common_name, call_type, confidence, model_id, 'd' || event_id AS detection_id
FROM stored.detections AS detection
SEMI JOIN expected_species AS expected ON expected.site = detection.site AND expected.scientific_name = detection.scientific_name
LEFT JOIN stored.paths USING (recording_id)
WHERE is_own
