-- One row per 3 s window, channel and species to which BirdNET gives a confidence of 0.05 or more.
-- start_s: Start of the window, in seconds from the start of the file.
-- end_s: End of the window. A file's last one ends with the file, so it may overlap the one before.
-- confidence: BirdNET's confidence, whatever the survey's model and species list: a score from 0 to 1, not a calibrated probability.
-- is_expected: Whether the species is on the site's list.
SELECT
    recording_id, path, score.site, channel, start_s, end_s, score.scientific_name, common_name, confidence,
    expected.site IS NOT NULL AS is_expected
FROM stored.window_scores AS score
LEFT JOIN stored.paths USING (recording_id)
LEFT JOIN expected_species AS expected USING (site, scientific_name)
