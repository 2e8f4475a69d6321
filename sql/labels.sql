-- One row per box or span that was annotated, named as part of a cluster, or imported.
SELECT * FROM inputs.labels
