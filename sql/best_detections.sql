-- One row for each of the five most confident detections of a site, species and month, all from different bouts.
-- confidence: Pooled model confidence of its vocalization: a score from 0 to 1, not a calibrated probability.
-- is_best: Always true: the detection represents its vocalization.
SELECT
    event_id, recording_id, path, channel, start_s, end_s, low_hz, high_hz, snr_db, peak_s, peak_hz, level_db,
    is_cut, site, recorder, microphone, time_utc, time_local, time_local::DATE AS date, scientific_name,
    common_name, call_type, confidence, model_id, vocalization_id,
    true AS is_best, if(judged_species <> scientific_name, NULL, verdict) AS verdict, 'd' || event_id AS detection_id
FROM stored.examples
LEFT JOIN stored.paths USING (recording_id)
LEFT JOIN stored.event_verdicts USING (event_id)
QUALIFY row_number() OVER (PARTITION BY site, scientific_name, month, model_id ORDER BY confidence DESC, event_id) <= 5
