-- One row per recording. The grouping shows DuckDB that a join on it can be skipped when path is not selected.
SELECT recording_id, min(path) AS path FROM recordings GROUP BY recording_id
