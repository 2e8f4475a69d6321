-- One row per time-frequency event (TFE), bird or not.
-- detection_id: The vocalization on this microphone that it is part of, classified or not. Null if there is none.
-- event_id: Id of the event. It is derived from the audio, the analysis settings, the channel and the box.
SELECT
    event_id, recording_id, path, channel, start_s, end_s, low_hz, high_hz, snr_db, peak_s, peak_hz, level_db,
    is_cut, site, detection_id
FROM stored.events
LEFT JOIN stored.paths USING (recording_id)
