-- One row per classified sound, at any confidence: `vocalizations` before the thresholds.
-- vocalization_id: Id of the sound, which it keeps as a vocalization.
-- time_utc: Start in UTC, on its group's clock. Null where the clock's offset is unknown, and in untimed files.
-- confidence: Model confidence, pooled over the microphones: a score from 0 to 1, not a calibrated probability.
-- microphones: Number of microphones that detected it.
-- duration_s: Length in seconds.
-- event_id: The strongest event of the detection that gives its time and box.
SELECT
    vocalization_id, site, sound_utc AS time_utc, sound_local AS time_local, sound_local::DATE AS date,
    sound_species AS scientific_name, sound_common_name AS common_name, sound_call_type AS call_type,
    sound_confidence AS confidence, microphones, round(end_s - start_s, 6) AS duration_s, low_hz, high_hz, event_id,
    recording_id, recorder, channel, start_s, end_s, group_id, x_m, y_m, z_m, error_m, model_id
FROM stored.detections AS detection
SEMI JOIN expected_species AS expected ON expected.site = detection.site AND expected.scientific_name = detection.sound_species
WHERE is_best
