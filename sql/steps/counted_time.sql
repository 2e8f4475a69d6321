-- One row per site and model, with its effort. A site with no usable times has that of its untimed files.
WITH timed AS (
    SELECT site, model_id, true AS is_timed, round(sum(recorded_s), 3) AS recorded_s FROM stored.hourly_effort GROUP BY ALL
),
untimed AS (
    SELECT site, model_id, false AS is_timed, round(sum(usable_s), 3) AS recorded_s
    FROM recordings ANTI JOIN timed USING (site, model_id)
    WHERE NOT is_timed
    GROUP BY ALL
)
FROM (FROM timed UNION ALL FROM untimed) WHERE recorded_s > 0
