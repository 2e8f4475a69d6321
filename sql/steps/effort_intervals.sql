-- One row per microphone and recorded interval of a minute, outside the user's exclusions.
-- `group_us` and `recorder_us` are the time that the interval adds to the earlier ones of its group or recorder.
WITH included AS (
    SELECT listening.*
    FROM stored.listening
    ANTI JOIN exclusions AS excluded
        ON coalesce(lower(excluded.site) = lower(listening.site), true)
        AND coalesce(lower(excluded.recorder) = lower(listening.recorder), true)
        AND coalesce(minute_local >= from_local, true)
        AND coalesce(minute_local < to_local, true)
),
models AS (
    -- No rate pools two models. In an hour with both, only the one with more effort counts.
    SELECT site, date_trunc('hour', minute_local) AS hour, model_id
    FROM included
    GROUP BY site, hour, model_id
    QUALIFY row_number() OVER (PARTITION BY site, hour ORDER BY sum(to_us - from_us) DESC, model_id) = 1
),
selected AS (
    SELECT included.*
    FROM included
    SEMI JOIN models
        ON models.site = included.site AND models.model_id = included.model_id AND hour = date_trunc('hour', minute_local)
)
SELECT
    *,
    greatest(to_us - greatest(from_us, max(to_us) OVER in_group), 0) AS group_us,
    greatest(to_us - greatest(from_us, max(to_us) OVER in_recorder), 0) AS recorder_us
FROM selected
WINDOW
    in_group AS (
        PARTITION BY group_id, minute_local, minute_utc ORDER BY from_us, to_us, microphone
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ),
    in_recorder AS (
        PARTITION BY recorder, minute_local, minute_utc ORDER BY from_us, to_us, microphone
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
