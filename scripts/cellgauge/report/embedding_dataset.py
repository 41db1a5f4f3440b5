"""One data set's part of the embedding section: every metric, every cell type, and what each is confused with."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellgauge.embedding.metrics import embedding_metrics
from cellgauge.names import safe_id
from cellgauge.ranking.embeddings import side_tables
from cellgauge.ranking.embeddings.boards import EmbeddingBoards
from cellgauge.ranking.embeddings.mean_rank import stacked
from cellgauge.report import figures
from cellgauge.report.blocks import Block, Chooser, Details, Heading, Picture, Scan, Table, Text
from cellgauge.report.cells import Column, numbers, show, texts
from cellgauge.report.drawing import Drawn
from cellgauge.report.glossary import TERMS, term_of
from cellgauge.report.missing import embedding_reason
from cellgauge.report.scib_figure import scib_figure
from cellgauge.report.score_tables import unshaded

#: The plot area of a `Scan` in page.html: left, right, bottom and top.
LEFT, RIGHT, BOTTOM, TOP = 44, 370, 160, 10


def metric_columns(values: pd.DataFrame, apart: Sequence[str], reasons: pd.DataFrame | None = None) -> list[Column]:
    """Make the columns of a frame of methods × metrics. `reasons` has the same shape, and explains each NaN."""
    columns, left_out = [Column("method", texts(values.index))], values.index.isin(apart)
    for name, metric in embedding_metrics().items():
        if name in values:
            hints = None if reasons is None else reasons[name].fillna("It was not computed.")
            cells = numbers(values[name], 3, metric.direction, values[name][~left_out], hints)
            columns.append(Column(name, unshaded(cells, left_out.tolist()), term_of(metric)))
    if "ARI_seed_std" in values:
        columns.append(Column("ARI's spread over seeds", numbers(values.ARI_seed_std, 3)))
    return columns


class DatasetTables:
    """The embedding section's tables, stacked once and split by data set."""

    def __init__(self, boards: EmbeddingBoards) -> None:
        self._boards, self._methods, files = boards, boards.leaderboard.method.tolist(), boards.files
        self.long = stacked(files, "metrics", ["sample_id", "method", "metric", "value", "note"])
        self.per_label = stacked(files, "per_label", ["sample_id", "method", "metric", "label", "value", "n_cells"])
        scans = stacked(files, "scan", ["sample_id", "method", "seed", "resolution", "NMI", "ARI"]).dropna()
        self._long, self._per_label, self._scans = (
            _split(own, "sample_id") for own in (self.long, self.per_label, scans)
        )
        self._confusion = _split(side_tables.confusion_table(files), "dataset")
        self._transfer = _split(side_tables.transfer_table(files), "dataset")
        self._scib = _split(boards.scib, "dataset")
        self.names = [*self._long]
        #: The methods that have seen the labels, whose values are not shaded beside the others'.
        self.apart = boards.overall.apart

    def blocks(self, name: str) -> list[Block]:
        """Make all that is shown of one data set, but for its scores."""
        blocks: list[Block] = []
        if table := self._metrics(name, "metrics", ("bio", "batch")):
            blocks += [Heading("Each metric"), table]
        if name in self._scib:
            figure_name = f"scib_{[*self._scib].index(name) + 1}_{safe_id(name)}"
            caption = "A method with * has seen the labels, or probably has." * bool(self.apart)
            picture = Picture(
                figure_name, Drawn(scib_figure(self._scib[name], self.apart)), f"The scIB table of {name}.", caption
            )
            blocks += [Heading("The scIB table"), picture, Details("Its values", [self._scib_values(name)])]
        blocks += self._cell_types(name) + self._by_method(name)
        if table := self._metrics(name, "label_transfer", ("transfer",)):
            note = (
                "Whether known labels can be carried over to other cells, which is what many embeddings are used for."
            )
            blocks += [Heading("Label transfer"), Text(note), table]
        if table := self._metrics(name, "guards", ("guards",)):
            note = "An embedding can tell the cell types apart and lose all else. These are no part of the score."
            blocks += [Heading("What is kept besides the cell types"), Text(note), table]
        return blocks + self._umaps(name)

    def _in_order(self, methods: Sequence[str] | pd.Index | pd.Series) -> list[str]:
        present = {*methods}
        return [method for method in self._methods if method in present]

    def _metrics(self, name: str, kind: str, metric_sets: Sequence[str]) -> Table | None:
        wanted = [own for own, metric in embedding_metrics().items() if {*metric.profiles} & {*metric_sets}]
        long = self._long[name][self._long[name].metric.isin(wanted)]
        if long.empty:
            return None
        reasons = [
            embedding_reason(note) if np.isnan(value) else "" for value, note in zip(long.value, long.note, strict=True)
        ]
        wide = long.assign(reason=reasons).pivot(index="method", columns="metric", values=["value", "reason"])
        wide = wide.loc[self._in_order(wide.index)]
        values = pd.DataFrame(wide["value"]).astype(float)
        columns = metric_columns(
            values.dropna(axis=1, how="all") if kind != "metrics" else values, self.apart, pd.DataFrame(wide["reason"])
        )
        if kind == "label_transfer" and name in self._transfer:
            f1 = self._transfer[name].set_index("method").macro_f1.reindex(values.index)
            apart = f1.index.isin(self.apart)
            cells = unshaded(numbers(f1, 3, "higher", f1[~apart]), apart.tolist())
            columns.insert(1, Column("macro F1", cells, TERMS["macro F1"]))
        return Table(f"{name}_{kind}", columns) if columns[1:] else None

    def _scib_values(self, name: str) -> Table:
        table, titles = self._scib[name], side_tables.SCIB_BIOLOGY | side_tables.SCIB_BATCH
        titles |= {"bras": "BRAS", "silhouette_batch": "Silhouette batch"}
        terms = {title: term_of(embedding_metrics()[metric]) for metric, title in titles.items()}
        terms[side_tables.TOTAL] = TERMS["scIB Total"]
        columns = [Column(own, numbers(table[own], 3, "higher"), terms.get(own)) for own in table.select_dtypes(float)]
        return Table(f"{name}_scib", [Column("method", texts(table.method)), *columns])

    def _cell_types(self, name: str) -> list[Block]:
        if name not in self._per_label:
            return []
        per_label, parts = self._per_label[name], dict[str, list[Block]]()
        for metric_name, scores in per_label.groupby("metric", sort=False):
            metric, sizes = embedding_metrics()[str(metric_name)], _largest_first(scores)
            values = scores.pivot(index="label", columns="method", values="value").loc[sizes.index]
            everything, lacks = values.to_numpy(float).ravel(), f"This cell type has {metric.label_lacks}."
            columns = [Column("cell type", texts(sizes.index)), Column("cells", numbers(sizes, 0))]
            for method in self._in_order(values.columns):
                own = values[method].tolist()
                hints = [lacks if np.isnan(value) else "" for value in own]
                columns.append(Column(method, numbers(own, 2, metric.direction, everything, hints)))
            parts[metric.name] = [Text(term_of(metric).meaning), Table(f"{name}_{metric.name}_by_cell_type", columns)]
        return [Heading("Which cell types a method loses"), Chooser("Metric", parts)]

    def _by_method(self, name: str) -> list[Block]:
        parts: dict[str, list[Block]] = defaultdict(list)
        confusion, scans = (
            _split(own[name], "method") if name in own else {} for own in (self._confusion, self._scans)
        )
        for method in self._in_order([*confusion, *scans]):
            parts[method] += (
                [_confusion(f"{name}_{method}_confusion", confusion[method])] if method in confusion else []
            )
            parts[method] += [_scan(f"{name}_{method}_leiden", scans[method])] if method in scans else []
        note = "Each cell is named by its five nearest neighbours. The cell types that fare worst come first."
        return [Heading("What a cell type is confused with"), Text(note), Chooser("Method", parts)] if parts else []

    def _umaps(self, name: str) -> list[Block]:
        files = self._boards.files.items()
        points = {entry.method: own["umap"] for entry, own in files if own and entry[1:3] == (name, "umap")}
        parts: dict[str, list[Block]] = {}
        for column, title in (("label", "cell type"), ("batch", "batch")):
            if any(any(cells[column]) for cells in points.values()):
                drawn = Drawn(figures.umaps({own: points[own] for own in self._in_order([*points])}, column), dpi=200)
                figure_name = f"umap_{self.names.index(name) + 1}_{safe_id(name)}_{column}"
                parts[title] = [Picture(figure_name, drawn, f"UMAP of a sample of the cells, by {title}.")]
        return [Heading("UMAP"), Chooser("Colour by", parts, print_all=True)] if parts else []


def _split(table: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    return {str(name): rows for name, rows in table.groupby(column)}


def _largest_first(per_label: pd.DataFrame) -> pd.Series:
    return per_label.groupby("label").n_cells.max().sort_values(ascending=False, kind="stable")


def _confusion(name: str, pairs: pd.DataFrame) -> Table:
    sizes, right, wrong = defaultdict[str, int](int), defaultdict[str, float](float), defaultdict[str, list](list)
    for label, called, n_cells, share in zip(
        *(pairs[own].tolist() for own in ("label", "predicted", "n_cells", "share")), strict=True
    ):
        sizes[label] += n_cells
        if label == called:
            right[label] = share
        else:
            wrong[label].append((-share, called))
    labels = sorted(sizes, key=lambda label: right[label])
    mistakes = (
        ", ".join(f"{called} ({-share:.0%})" for share, called in sorted(wrong[label])[:3] if share <= -0.005)
        for label in labels
    )
    columns = [Column("cell type", texts(labels)), Column("cells", numbers(map(sizes.__getitem__, labels), 0))]
    columns.append(Column("share named rightly", numbers(map(right.__getitem__, labels), 2, "higher", (0.5, 1))))
    return Table(name, [*columns, Column("taken for", texts(mistakes))])


def _scan(name: str, runs: pd.DataFrame) -> Scan:
    resolutions, seeds = runs.resolution.to_numpy(float), runs.seed.to_numpy()
    low, high = resolutions.min(), resolutions.max()
    x = LEFT + (RIGHT - LEFT) * ((resolutions - low) / (high - low) if high > low else np.full(len(runs), 0.5))
    y = {own: BOTTOM + (TOP - BOTTOM) * np.maximum(runs[own].to_numpy(float), 0) for own in ("NMI", "ARI")}
    curves = [
        {own: " ".join(map("{:.0f},{:.1f}".format, x[seeds == seed], y[own][seeds == seed], strict=True)) for own in y}
        for seed in dict.fromkeys(seeds.tolist())
    ]
    chosen = int(runs.chosen.to_numpy(bool).argmax())
    caption = (
        f"The dashed line marks the one that is scored, {resolutions[chosen]:g}, whose "
        f"{runs.n_clusters.iloc[chosen]:.0f} clusters come nearest to the number of cell types."
        + " Faint curves are further seeds."
        * (len(curves) > 1)
    )
    return Scan(name, caption, curves, round(x[chosen], 1), (show(low, 1), show(high, 1)))
