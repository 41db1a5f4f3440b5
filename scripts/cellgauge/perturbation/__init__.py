"""Score perturbation predictions: summaries, the metrics, ceiling, baseline, score and prep."""
