-- One row per species. The grouping shows DuckDB that a join on it can be skipped when neither name is selected.
-- DuckDB estimates an unnested list at one row, so it builds its hash table from this side and keeps the other's order.
SELECT
    scientific_name, min(current_scientific_name) AS current_scientific_name,
    min(current_common_name) AS current_common_name
FROM (SELECT unnest(list(taxa), recursive := true) FROM taxa)
GROUP BY scientific_name
