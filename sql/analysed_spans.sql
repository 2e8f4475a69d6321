-- One row per analysed interval of a recording.
SELECT recording_id, start_s, end_s FROM stored.analysed_spans
