"""The scan of a large file keeps near the number of labels, and chooses what the whole scan would."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cellgauge
from cellgauge.embedding import resolutions
from cellgauge.embedding.resolutions import CELLS_TO_NARROW, RESOLUTIONS, likeliest_next, places_to_scan
from scan_trials import contenders
from support import assert_same, atlas


@pytest.mark.parametrize(
    ("counts", "large", "small"),
    [
        ([8, 10, *[12] * 34], range(6), 30),
        ([8, 10, 12, 12, 12, 11, *[12] * 30], range(10), 30),  # a run that comes near starts the count again
        ([7, 13, 14, 15, 15, *[16] * 31], range(7), 30),  # the best is off by three, so 15 is the first past it
        ([*[8] * 17, 10, *[12] * 18], [4, 9, *range(13, 22)], 30),
        ([*[8] * 14, 9, 8, 8, 10, *[12] * 18], [4, 9, *range(10, 22)], 30),
        ([10] * 36, range(30), 30),
        ([*[9] * 31, 10, *[11] * 4], range(32), 32),
        ([*[2] * 27, 7, 8, *[9] * 7], [4, 9, 14, 19, *range(24, 36)], 36),
    ],
)
def test_the_places_of_a_scan_for_ten_labels(counts, large, small):
    assert places_to_scan(dict(enumerate(counts)), 10, CELLS_TO_NARROW) == set(large)
    assert places_to_scan(dict(enumerate(counts)), 10, CELLS_TO_NARROW - 1) == set(range(small))


@given(seed=st.integers(0, 9999), n_labels=st.integers(2, 60), threads=st.integers(1, 20))
def test_counts_that_rise_within_one_keep_every_contender_whatever_the_threads(seed, n_labels, threads):
    rng = np.random.default_rng(seed)
    counts = (1 + rng.poisson(2 * rng.random(), 36).cumsum() + rng.integers(2, size=36)).tolist()
    known = {}
    while missing := places_to_scan(known, n_labels, CELLS_TO_NARROW) - known.keys():
        known |= {place: counts[place] for place in likeliest_next(missing, set(range(36)) - known.keys())[:threads]}
    places, nearest = contenders(counts, n_labels, CELLS_TO_NARROW)
    assert places_to_scan(known, n_labels, CELLS_TO_NARROW) == places
    assert nearest == contenders(counts, n_labels, 0)[1]


def test_a_narrow_scan_changes_no_value_whatever_the_threads_or_further_labels(monkeypatch):
    monkeypatch.setattr(resolutions, "CELLS_TO_NARROW", 600)
    cells = atlas(600, n_types=5, noise=1.5)
    cells.obs["finer"] = cells.obs.cell_type.astype(str) + cells.obs.batch.astype(str)
    both = cellgauge.compare_embeddings({"m": cells}, label_key=["finer", "cell_type"]).tables["embedding_metrics"]
    for key, threads in (("cell_type", 1), ("cell_type", 3), ("finer", 2)):
        every = {"resolutions": [*RESOLUTIONS, *resolutions.FURTHER_RESOLUTIONS]}
        whole = cellgauge.score_embedding(cells, key, leiden=every, all_tables=True)
        narrow = cellgauge.score_embedding(cells, key, all_tables=True, num_threads=threads)
        places = sorted(places_to_scan(whole["scan"].n_clusters.to_dict(), cells.obs[key].nunique(), 600))
        assert len(places) < 25 and (key == "cell_type" or 0 not in places)
        assert_same(narrow["scan"], whole["scan"].loc[places].reset_index(drop=True), rtol=0, atol=0)
        assert list(narrow["metrics"].value) == list(whole["metrics"].value)
        together = both[both.sample_id.str.endswith(key)].set_index("metric").loc[narrow["metrics"].metric]
        assert_same(together[["value", "note"]], narrow["metrics"].set_index("metric")[["value", "note"]])
