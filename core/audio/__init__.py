"""Reading audio files and their headers, and the signal processing that several stages share."""
