-- One row, which identifies the state that this database shows.
-- model_id: The current model. Recordings that were migrated from format 1 keep their own.
-- published_utc: When it was published.
-- default_threshold: Minimum confidence of a vocalization, unless its species has its own.
-- dawnchorus_version: The version that published it.
-- format_version: Format of the survey directory.
-- settings: The settings that affect the results, as JSON.
SELECT state_id, published_utc, model_id, default_threshold, dawnchorus_version, format_version, settings
FROM inputs.survey_state
