-- One row per microphone's detection of a classified sound, at any confidence: `detections` before the thresholds.
-- vocalization_id: Id of the sound, which it keeps as a vocalization.
-- confidence: Pooled model confidence of its sound: a score from 0 to 1, not a calibrated probability.
-- is_best: Whether this detection represents its sound. Exactly one detection does.
WITH reviewed_events AS (
    SELECT event_id, min(verdict) AS any_verdict, min(judged_species) AS judged_species
    FROM stored.event_verdicts GROUP BY event_id
)
SELECT
    event_id, recording_id, path, channel, start_s, end_s, low_hz, high_hz, snr_db, peak_s, peak_hz, level_db,
    is_cut, site, recorder, microphone, time_utc, time_local, time_local::DATE AS date,
    sound_species AS scientific_name, sound_common_name AS common_name, sound_call_type AS call_type,
    sound_confidence AS confidence, model_id, vocalization_id, is_best,
    if(judged_species <> sound_species, NULL, any_verdict) AS verdict,
    'd' || event_id AS detection_id
FROM stored.detections AS detection
SEMI JOIN expected_species AS expected ON expected.site = detection.site AND expected.scientific_name = detection.sound_species
LEFT JOIN stored.paths USING (recording_id)
LEFT JOIN reviewed_events USING (event_id)
