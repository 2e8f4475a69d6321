-- One row per 3 s window and channel whose speech score is 0.1 or more, or missing.
-- speech: Model confidence in human speech: a score from 0 to 1, not a calibrated probability.
SELECT recording_id, channel, start_s, end_s, speech FROM stored.speech
