"""The local-context classifier (LCC): it segments whole vocalizations, embeds them, and classifies bird or not."""
