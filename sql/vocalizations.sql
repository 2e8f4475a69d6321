-- One row per whole song or call, however many microphones detected it, whose pooled confidence reaches its species' threshold.
-- time_utc: Start in UTC, on its group's clock. Null where the clock's offset is unknown, and in untimed files.
-- confidence: Model confidence, pooled over the microphones: a score from 0 to 1, not a calibrated probability.
-- microphones: Number of microphones that detected it.
-- duration_s: Length in seconds.
-- event_id: The strongest event of the detection that gives its time and box.
-- recording_id: The recording of that event.
-- recorder: The recorder of that event.
-- bout_id: The bout that it belongs to.
-- is_counted: Whether it is in the rates. False in untimed files, in excluded intervals, and in an hour that another model covers.
SELECT
    vocalization_id, site, time_utc, time_local, time_local::DATE AS date, scientific_name, common_name, call_type,
    confidence, microphones, length_us / 1e6 AS duration_s, low_hz, high_hz, event_id, recording_id, recorder,
    group_id, x_m, y_m, z_m, error_m, bout_id, is_counted, model_id
FROM bout_vocalizations
ORDER BY at_us, event_id
