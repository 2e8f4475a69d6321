-- One row per run that changed the survey.
-- published_utc: When its results were published.
-- added_s: Seconds of audio that it added.
-- added_recordings: Recordings that it added.
-- new_species: Species that the survey did not have before.
-- problems: Rows of `problems` after it.
SELECT state_id, published_utc, added_s, added_recordings, new_species, problems FROM inputs.runs
