"""Score cell embeddings: neighbourhoods, the resolution scan, the metrics and their tables."""
