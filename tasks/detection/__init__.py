"""Detection: from the spectrogram of one channel to whole vocalizations, each with a mask."""
