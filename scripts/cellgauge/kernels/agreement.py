"""The agreement of two partitions, from their counts and in NumPy alone: scikit-learn takes a second to import."""

from itertools import product

import numpy as np

from cellgauge.kernels.statistics import ratio


def _entropy(sizes: np.ndarray) -> np.ndarray:
    n = sizes.sum(axis=-1, dtype=float)
    return np.log(n) - (sizes * np.log(np.maximum(sizes, 1))).sum(axis=-1) / n


def _agreement(labels: np.ndarray, clusters: np.ndarray, counts: np.ndarray) -> dict[str, np.ndarray]:
    """Give NMI, HOM, COM, FMI and ARI for each row of `counts`.

    Each of its columns counts the cells that have one pair of a label and a cluster.
    """
    n = counts.sum(axis=1, dtype=float)
    by_label, by_cluster = (np.array([np.bincount(codes, row) for row in counts]) for codes in (labels, clusters))

    def pairs(sizes: np.ndarray) -> np.ndarray:
        return (sizes * (sizes - 1.0)).sum(axis=1)

    of_labels, of_clusters = (np.where(own > 1e-12, own, 0) for own in map(_entropy, (by_label, by_cluster)))
    shared = np.clip(of_labels + of_clusters - _entropy(counts), 0, np.minimum(of_labels, of_clusters))
    together, same_label, same_cluster = map(pairs, (counts, by_label, by_cluster))
    by_chance = ratio(same_label * same_cluster, n * (n - 1), 0.0)
    return {
        "NMI": ratio(2 * shared, of_labels + of_clusters, 1.0),
        "HOM": ratio(shared, of_labels, 1.0),
        "COM": ratio(shared, of_clusters, 1.0),
        "FMI": ratio(together, np.sqrt(same_label * same_cluster), 0.0),
        "ARI": ratio(together - by_chance, (same_label + same_cluster) / 2 - by_chance, 1.0),
    }


def agreement_by_unit(
    labels: np.ndarray, clusters: np.ndarray, units: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Give each metric for all cells, and then without the cells of each of the `units` in turn."""
    width = int(clusters.max()) + 1
    pairs, pair_of_cell, counts = np.unique(
        labels.astype(np.int64) * width + clusters, return_inverse=True, return_counts=True
    )
    rows = counts[None]
    if units is not None:
        by_unit = np.bincount(units * len(pairs) + pair_of_cell, minlength=(units.max() + 1) * len(pairs))
        rows = np.vstack([counts, counts - by_unit.reshape(-1, len(pairs))])
    return _agreement(pairs // width, pairs % width, rows)


def adjusted_mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """Compute the AMI of two partitions (Vinh et al., 2010), over the arithmetic mean of their entropies.

    Two partitions that are equal score 1, even where chance could give no other.
    """
    sizes = [np.unique_counts(codes).counts for codes in (first, second)]
    joint = np.unique(np.stack([first, second]), axis=1, return_counts=True)[1]
    if len(joint) == len(sizes[0]) == len(sizes[1]):
        return 1.0
    if min(map(len, sizes)) == 1:
        return 0.0
    entropies, expected = _entropy(sizes[0]) + _entropy(sizes[1]), _expected_information(*sizes)
    return float((entropies - _entropy(joint) - expected) / (entropies / 2 - expected))


def _expected_information(first_sizes: np.ndarray, second_sizes: np.ndarray) -> float:
    """The mean mutual information of random partitions, in which two clusters' overlap is hypergeometric."""
    n = int(first_sizes.sum())
    log_factorials = np.append(0, np.log(np.arange(1, n + 1)).cumsum())

    def log_choices(total: int, chosen: np.ndarray | int) -> np.ndarray:
        return log_factorials[total] - log_factorials[chosen] - log_factorials[total - chosen]

    expected = 0.0
    for a, b in product(first_sizes.tolist(), second_sizes.tolist()):
        overlap = np.arange(max(1, a + b - n), min(a, b) + 1)
        chance = np.exp(log_choices(a, overlap) + log_choices(n - a, b - overlap) - log_choices(n, b))
        expected += (chance * overlap / n * np.log(n * overlap / (a * b))).sum()
    return expected
