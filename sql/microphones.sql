-- One row per recording and channel.
-- x_m: Position in metres east, from recorders.csv.
-- y_m: Position in metres north, from recorders.csv.
-- z_m: Height in metres, from recorders.csv.
SELECT recording_id, channel, microphone, x_m, y_m, z_m FROM stored.microphones
