-- One row per interval of exclusions.csv. Its recording time and its vocalizations are excluded from all rates.
-- site: The site it applies to; null for any.
-- recorder: The recorder it applies to; null for any.
-- from_local: Its first minute, in local time; null for no limit.
-- to_local: The first minute after it, in local time; null for no limit.
-- reason: Your note.
SELECT site, recorder, from_local, to_local, reason FROM inputs.exclusions
