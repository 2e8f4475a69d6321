-- One row per site and detected species, with what review found there. A rejected species is in no rate or export.
SELECT * FROM inputs.presence
