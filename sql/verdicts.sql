-- One row per verdict given in review or imported, those that were later replaced included.
SELECT * FROM inputs.verdicts
