-- One row per name that may be a custom label. Those of the models in use are expected at every site.
SELECT scientific_name FROM inputs.expected_species
UNION SELECT scientific_name FROM inputs.validation
