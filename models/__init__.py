"""Networks and their runtimes: arrays in, arrays out."""
