-- One row per analysed recording and channel.
SELECT recording_id, channel, sum(usable_ms) / 1000 AS usable_s FROM stored.health GROUP BY ALL
