-- One row per sound whose species is on its site's list, and that reaches its threshold.
-- A bout lies within one `bout_key`: a species in one block and group, or in one untimed file.
SELECT
    site, vocalization_id, sound_utc AS time_utc, sound_local AS time_local, sound_species AS scientific_name,
    sound_common_name AS common_name, sound_call_type AS call_type, sound_confidence AS confidence, microphones,
    low_hz, high_hz, peak_hz, event_id, recording_id, recorder, group_id, x_m, y_m, z_m, error_m, detection.model_id,
    coalesce(epoch_us(sound_utc), epoch_us(sound_local), round(start_s * 1e6)::BIGINT) AS at_us,
    round((end_s - start_s) * 1e6)::BIGINT AS length_us,
    hash(concat_ws('/', block, detection.model_id, sound_species, CASE WHEN sound_local IS NULL THEN recording_id ELSE group_id END)) AS bout_key
FROM stored.detections AS detection
SEMI JOIN expected_species AS expected ON expected.site = detection.site AND expected.scientific_name = detection.sound_species
LEFT JOIN species_thresholds AS custom
    ON custom.scientific_name = detection.sound_species AND custom.model_id = detection.model_id
WHERE is_best AND sound_confidence >= coalesce(threshold, getvariable('default_threshold'))::FLOAT
