"""The layout of `EVENTS.shape`. Surveys store it, so it must not change."""

SLICE_COUNT = 21
FIELD_COUNT = 3
LEVEL, CENTRE, SPREAD = range(FIELD_COUNT)  # the level is in 0.5 dB above the background, the others in frequency steps
STEPS_PER_ROW = 2  # frequency steps per patch row
