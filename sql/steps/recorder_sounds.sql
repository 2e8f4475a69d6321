-- One row per accepted sound, by its rowid, and recorder that detected it in a minute that counts as effort.
WITH detected AS (
    SELECT rowid AS sound, recorder, site, scientific_name, time_local, at_us, model_id FROM accepted_sounds
    UNION ALL
    SELECT DISTINCT best.rowid, member.recorder, best.site, best.scientific_name, best.time_local, at_us, best.model_id
    FROM stored.detections AS member
    JOIN accepted_sounds AS best USING (vocalization_id)
    WHERE NOT member.is_best AND best.microphones > 1 AND member.recorder <> best.recorder
)
SELECT detected.*
FROM detected
SEMI JOIN effort_intervals AS effort
    ON effort.recorder = detected.recorder AND effort.model_id = detected.model_id
    AND effort.minute_local = date_trunc('minute', time_local)
