-- One row per estimate of how far a recorder's clock is from its group's, from the vocalizations that both recorded.
-- reference: The recorder whose clock the group uses.
-- time: Time of the estimate, on the recorder's corrected clock; in UTC where its offset is known.
-- offset_s: Seconds to add to the recorder's times to get the reference's.
-- drift_ppm: How fast the offset grew, in parts per million. Null if the recordings are too short to estimate it.
-- quality: 1 where no other offset has any support, 0 where one has as much.
-- shared: Fraction of its clear sounds that its neighbour also recorded.
SELECT site, recorder, reference, time, offset_s, drift_ppm, quality, shared FROM stored.clock_offsets
