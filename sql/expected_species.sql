-- One row per site and species on its year-round list, from you or from BirdNET's range model.
SELECT site, scientific_name FROM inputs.expected_species
