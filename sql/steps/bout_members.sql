-- One row per accepted sound, by its rowid, with the first sound of its bout.
WITH starts AS (
    SELECT rowid AS first_sound, bout_key, at_us AS bout_us
    FROM accepted_sounds
    QUALIFY coalesce(
        at_us - max(at_us + length_us) OVER (
            PARTITION BY bout_key ORDER BY at_us, event_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) > getvariable('bout_gap_s') * 1e6,
        true
    )
)
SELECT accepted_sounds.rowid AS sound, first_sound, bout_us, sound IN (SELECT sound FROM recorder_sounds) AS is_counted
FROM accepted_sounds
ASOF JOIN starts ON starts.bout_key = accepted_sounds.bout_key AND at_us >= bout_us
