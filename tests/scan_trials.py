"""How often the narrowed Leiden scan has every run that could win the whole one. `python tests/scan_trials.py`."""

import os
from pathlib import Path

import numpy as np

import cellgauge
from cellgauge.demo.simulate import simulate_atlas
from cellgauge.embedding.resolutions import CELLS_TO_NARROW, FURTHER_RESOLUTIONS, RESOLUTIONS, places_to_scan


def contenders(counts, n_labels, n_cells):
    """The scan's places, and those of them whose count is nearest the labels'."""
    places = places_to_scan(dict(enumerate(counts)), n_labels, n_cells)
    best_gap = min(abs(counts[place] - n_labels) for place in places)
    return places, {place for place in places if abs(counts[place] - n_labels) == best_gap}


def embeddings():
    for seed, (cells, dims, types) in enumerate([(8200, 10, 5), (10_000, 50, 60), (12_000, 30, 12), (20_000, 50, 30)]):
        yield simulate_atlas(cells, dims, types, 4, seed=seed), "cell_type"
    yield simulate_atlas(10_000, 50, 20, 4, largest_share=0.8, seed=9), "cell_type"
    for path in Path(os.environ["CELLGAUGE_TEST_DATA"], "data/embeddings").glob("*/stephenson.h5ad"):
        yield path, "cluster_id"


if __name__ == "__main__":
    kept, lengths, leiden = [], [], {"resolutions": [*RESOLUTIONS, *FURTHER_RESOLUTIONS], "seeds": 2}
    for embedding, label_key in embeddings():
        scan = cellgauge.score_embedding(embedding, label_key, leiden=leiden, all_tables=True)["scan"]
        for counts in scan.groupby("seed").n_clusters.agg(list):
            for n_labels in range(2, max(counts) + 1):
                (_, whole), (places, narrowed) = (contenders(counts, n_labels, n) for n in (0, CELLS_TO_NARROW))
                kept.append(whole == narrowed), lengths.append(len(places))
        print(f"{sum(kept)} of {len(kept)} so far, with {np.mean(lengths):.1f} runs on average", flush=True)
