-- One row per site and species with ten or more verdicts: the estimated number of true vocalizations, without a threshold.
SELECT * FROM inputs.corrected_counts
