-- One row per site, recorder, channel and local date. Untimed files have a null date.
-- recorded_s: Seconds of audio that were analysed.
-- usable_s: Seconds with real signal.
-- dead_s: Seconds with none: a dead channel, zero padding or lost audio.
-- noise_db: Typical background level over all bands, in dB below full scale.
-- battery_v: The day's lowest battery voltage, where the recorder states it.
SELECT
    recording.site, recorder, channel, date, sum(analysed_ms) / 1000 AS recorded_s, sum(usable_ms) / 1000 AS usable_s,
    (sum(analysed_ms) - sum(usable_ms)) / 1000 AS dead_s,
    sum(clipped_us) / 1000 / nullif(sum(analysed_ms), 0) AS clipped_share,
    median(noise_db) AS noise_db, min(battery_v) AS battery_v
FROM stored.health
JOIN recordings AS recording USING (recording_id)
GROUP BY ALL
