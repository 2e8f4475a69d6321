"""Training: the starter model, the heads that a survey adds to it, and their evaluation."""
