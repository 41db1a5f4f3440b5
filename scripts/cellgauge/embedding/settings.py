"""The settings of each embedding stage. config/README.md describes the keys, and the schema has their defaults."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cellgauge.inputs.annotated import Annotated, Source
from cellgauge.inputs.embedding import EmbeddingFile
from cellgauge.inputs.formats import open_annotated
from cellgauge.inputs.labels import Label
from cellgauge.inputs.views import ValuesIn, with_labels
from cellgauge.kernels.gpu import CUPY, RAPIDS

if TYPE_CHECKING:
    from cellgauge.outputs.h5ad import StoredAnnData

LISI_NEIGHBOURS = 90
#: The entry of the PCA reference's obsm that has the components of all genes.
ALL_GENES = "all_genes"


@dataclass(frozen=True)
class FileSettings:
    """Which values and which cells of a file are the embedding."""

    #: None for an embedding that an earlier stage makes.
    source: Source | None
    #: What messages call an AnnData, which has no path.
    role: str
    obsm: str | None
    label_key: str
    ignore_labels: Sequence[Label]
    keep_labels: Sequence[Label]
    allow_expression: bool
    #: A file of labels, and whether it is the data set's and not the method's own.
    obs: Source | None
    obs_is_shared: bool
    #: Every column of labels or batches. It is empty where it cannot matter, so that a further one reruns nothing.
    label_columns: Sequence[str]


def open_embedding(settings: FileSettings, made: StoredAnnData | None = None) -> EmbeddingFile:
    """Open the file that `settings` name, or else the embedding that an earlier stage has `made`."""
    return EmbeddingFile(
        **vars(settings if made is None else replace(settings, source=made.adata, allow_expression=True, obs=None))
    )


@dataclass(frozen=True)
class NeighbourSettings:
    """How many neighbours the distance pass keeps, and where it runs."""

    n_neighbours: int
    device: str
    #: Other columns of labels that the same cells have, whose silhouettes the pass finds too.
    further_label_keys: Sequence[str]

    @property
    def gpu_library(self) -> str | None:
        """The library that the stage needs on a GPU, or None on the CPU."""
        return CUPY if self.device == "gpu" else None


@dataclass(frozen=True)
class LeidenSettings:
    """The config's `leiden` keys."""

    flavor: str
    neighbors: int
    seed: int
    seeds: int
    resolutions: Sequence[float] | None

    @property
    def gpu_library(self) -> str | None:
        """The library that the stage needs on a GPU, or None on the CPU."""
        return RAPIDS if self.flavor == "rapids" else None


@dataclass(frozen=True)
class ScanSettings(LeidenSettings):
    """The Leiden scan. For a leaderboard it has further seeds."""

    ranked: bool


@dataclass(frozen=True)
class PictureSettings:
    """What colours the cells of a UMAP, besides their labels."""

    batch_key: str | None


@dataclass(frozen=True)
class MetricSettings:
    """One table of metrics for one file."""

    method: str
    dataset: str
    #: bio, batch, scib, guards or transfer
    metric_set: str
    batch_key: str | None
    as_published: bool
    same_cells: bool
    plugins: Sequence[str]


@dataclass(frozen=True)
class NeighbourMetricSettings(MetricSettings):
    """A table of metrics that read the neighbours."""

    #: Which of the columns of labels that the distance pass served is scored.
    level: int
    #: Whether the score's parts are found too, and the column of batches that may be their units.
    ranked: bool
    unit_key: str | None


@dataclass(frozen=True)
class BatchSettings(NeighbourMetricSettings):
    """A table of metrics that see only the cells with a batch."""

    batch_max_cells: int


@dataclass(frozen=True)
class ExpressionSettings:
    """Where a data set's expression matrix is."""

    source: Source
    layer: str | None
    raw: bool
    #: The data set's file of labels.
    obs: Source | None


def open_expression(settings: ExpressionSettings) -> Annotated:
    """Open a data set's expression file, with its values as X."""
    file = open_annotated(settings.source, "the expression")
    return with_labels(ValuesIn(file.raw() if settings.raw else file, settings.layer, None, None), settings.obs)


@dataclass(frozen=True)
class ReferenceSettings(ExpressionSettings):
    """The expression matrix, and the columns of obs that the PCA reference takes over from its file."""

    columns: Sequence[str]
    #: Whether the components of all genes are found too, which the scIB table takes as unintegrated.
    with_all_genes: bool


@dataclass(frozen=True)
class LabelGraphSettings(ExpressionSettings):
    """The expression matrix, and the labels and batches in its file."""

    label_key: str
    batch_key: str | None
    ignore_labels: Sequence[Label]
    keep_labels: Sequence[Label]
