"""How well the labels are kept apart: ASW, cLISI, Acc@kNN and GC."""

from functools import partial

import numpy as np

from cellgauge import sources
from cellgauge.embedding.metric_input import Embedding, Score
from cellgauge.embedding.settings import LISI_NEIGHBOURS
from cellgauge.kernels.lisi import lisi
from cellgauge.registry import register

PERPLEXITY = 30
FOLDS = VOTERS = 5
FOLD_SEED = 42
GRAPH_NEIGHBOURS = 15

bio_metric = partial(register, "embedding", profiles=("bio",), source=sources.SCFOUNDRY)


@bio_metric("ASW", family="geometric_separation")
def silhouette(embedding: Embedding) -> Score:
    """Mean silhouette width: how much nearer cells are to their own type than to the next, from −1 to 1.

    A cell's width is (b − a)/max(a, b), where a is its mean Euclidean distance to the other cells of its label, and b
    to the cells of the nearest other label.
    """
    widths = embedding.neighbourhoods.silhouette
    if widths is None:
        return Score.undefined("insufficient_labels_or_cells")
    return Score(widths.mean(), per_label=embedding.by_label(widths), influence=embedding.influence_on_mean(widths))


@bio_metric("cLISI", source=sources.LISI, family="local_structure")
def label_purity(embedding: Embedding) -> Score:
    """Whether a typical cell's neighbours are all of one cell type, in which case it is 1.

    With L labels it is (L − median LISI)/(L − 1), where LISI is the local inverse Simpson index of the labels.
    """
    n_labels = len(embedding.labels.names)
    if n_labels < 2 or embedding.n_cells < 3:
        return Score.undefined("insufficient_labels_or_cells")
    index = lisi(*embedding.neighbourhoods.nearest(LISI_NEIGHBOURS), embedding.labels.codes, PERPLEXITY)
    purity = (n_labels - index) / (n_labels - 1)
    low, median, high = np.quantile(purity, [0.45, 0.5, 0.55])
    # A median moves with the share of cells above it, by the inverse of their density there.
    influence = embedding.influence_on_mean((purity > median) * (high - low) / 0.1)
    return Score(float(np.median(purity)), per_label=embedding.by_label(purity, np.median), influence=influence)


@bio_metric("Acc@kNN", label_lacks="under 5 cells", family="local_structure")
def neighbour_accuracy(embedding: Embedding) -> Score:
    """How often a cell's five nearest neighbours name its type correctly, by cross-validation.

    The folds are stratified, and labels of under five cells are dropped. A tied vote goes to the label that sorts
    first.
    """
    labels = embedding.labels.codes
    common = embedding.labels.sizes() >= FOLDS
    cells = np.flatnonzero(common[labels])
    note = f"dropped_cells={embedding.n_cells - len(cells)}" if len(cells) < embedding.n_cells else ""
    if common.sum() < 2:
        return Score.undefined(f"insufficient_cells_after_dropping_rare_classes;{note}".rstrip(";"))
    correct, predicted = np.full(embedding.n_cells, np.nan), np.full(embedding.n_cells, -1)
    folds, accuracies = stratified_folds(labels[cells]), []
    for fold in range(FOLDS):
        tested = cells[folds == fold]
        predicted[tested] = majority(labels[_nearest_training_cells(embedding, tested, cells[folds != fold])])
        correct[tested] = predicted[tested] == labels[tested]
        accuracies.append(correct[tested].mean())
    influence = embedding.influence_on_mean(correct)
    return Score(float(np.mean(accuracies)), note, embedding.by_label(correct), influence, predicted)


def stratified_folds(labels: np.ndarray) -> np.ndarray:
    """Give each cell the fold that scikit-learn's `StratifiedKFold(5, shuffle=True, random_state=42)` tests it in.

    Importing scikit-learn for this would take longer than all the metrics of a small file.
    """
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.unique_counts(labels).counts[:-1]))
    folds, rng, n_dealt = np.empty(len(labels), np.int8), np.random.RandomState(FOLD_SEED), 0
    # Places in the folds are dealt out in turn, label after label as they first appear, and shuffled within each.
    for cells in sorted(members, key=lambda cells: cells[0]):
        folds[cells] = rng.permutation(np.sort((n_dealt + np.arange(len(cells))) % FOLDS))
        n_dealt += len(cells)
    return folds


def majority(votes: np.ndarray) -> np.ndarray:
    """Give each row's commonest label. A tie goes to the one that sorts first."""
    votes = np.sort(votes, axis=1)
    support = sum((votes == votes[:, [voter]] for voter in range(votes.shape[1])), np.zeros(votes.shape, np.int8))
    return votes[np.arange(len(votes)), support.argmax(axis=1)]


def _nearest_training_cells(embedding: Embedding, test: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Find each test cell's nearest training cells among its known neighbours.

    A cell with too few training cells among them is searched again.
    """
    rows = embedding.neighbourhoods.rows[test]
    is_training = np.isin(rows, train, kind="table")
    enough = is_training.sum(axis=1) >= VOTERS
    nearest = np.empty((len(test), VOTERS), np.int32)
    nearest[enough] = rows[is_training & (is_training.cumsum(axis=1) <= VOTERS) & enough[:, None]].reshape(-1, VOTERS)
    if not enough.all():
        from cellgauge.kernels.neighbours import nearest_of

        nearest[~enough], _ = nearest_of(embedding.x, test[~enough], train, VOTERS)
    return nearest


@bio_metric("GC", source=sources.SCIB, family="local_structure")
def graph_connectivity(embedding: Embedding) -> Score:
    """Graph connectivity: whether each cell type stays in one piece, and is not split into islands.

    The pieces are the strongly connected components of the directed 15-neighbour graph within each label.
    """
    from scipy.sparse.csgraph import connected_components

    from cellgauge.kernels.graph import directed_graph

    if embedding.n_cells < 3:
        return Score.undefined("insufficient_cells")
    rows, _ = embedding.neighbourhoods.nearest(GRAPH_NEIGHBOURS)
    labels = embedding.labels.codes
    _, pieces = connected_components(directed_graph(rows, labels[rows] == labels[:, None]), connection="strong")
    in_largest = np.zeros(embedding.n_cells)
    for cells in embedding.labels.members():
        names, sizes = np.unique_counts(pieces[cells])
        in_largest[cells] = pieces[cells] == names[sizes.argmax()]
    shares = embedding.by_label(in_largest)
    influence = embedding.influence_on_mean(in_largest, len(shares))
    return Score(float(np.mean(list(shares.values()))), per_label=shares, influence=influence)
