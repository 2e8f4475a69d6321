"""The fixed shapes of sound that every stage agrees on."""

SAMPLE_RATE_HZ = 48_000
WINDOW_S = 3
WINDOW_SAMPLES = WINDOW_S * SAMPLE_RATE_HZ
TOP_HZ = 15_000.0
PATCH_SHAPE = (128, 32)  # frequency rows, lowest first, by time columns
NOISE_BAND_EDGES_HZ = (100, 250, 500, 1000, 2000, 3000, 4000, 6000, 8000, 11000, 15000)
