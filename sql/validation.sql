-- One row per reviewed species: its precision and recall at the threshold in force (the paper's Table 5).
SELECT * FROM inputs.validation
