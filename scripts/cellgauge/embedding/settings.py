"""Settings of the embedding job. config/README.md describes each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cellgauge.inputs.annotated import Source
from cellgauge.inputs.embedding import EmbeddingFile
from cellgauge.inputs.labels import Label

LISI_NEIGHBOURS = 90


@dataclass(frozen=True)
class LeidenSettings:
    flavor: str = "igraph"
    neighbors: int = 15
    seed: int = 0
    seeds: int = 1
    resolutions: Sequence[float] | None = None


@dataclass(frozen=True)
class EmbeddingSettings:
    method: str = "embedding"
    dataset: str = "dataset"
    obsm: str | None = None
    label_key: str = "cell_type"
    batch_key: str | None = None
    ignore_labels: Sequence[Label] = ()
    keep_labels: Sequence[Label] = ()
    allow_expression: bool = False
    #: How many neighbours the summary keeps.
    n_neighbours: int = LISI_NEIGHBOURS
    clustering: str = "leiden"
    leiden: LeidenSettings = field(default_factory=LeidenSettings)
    batch_max_cells: int = 0
    as_published: bool = False
    device: str = "cpu"
    plugins: Sequence[str] = ()

    @staticmethod
    def of(values: dict[str, Any]) -> "EmbeddingSettings":
        """From a rule's plain dict, which has just the settings that its stage uses, and a hash of the code."""
        known = {key: value for key, value in values.items() if key not in ("code", "leiden")}
        return EmbeddingSettings(**known, leiden=LeidenSettings(**values.get("leiden", {})))

    def open(self, source: Source) -> EmbeddingFile:
        return EmbeddingFile(
            source,
            self.obsm,
            self.label_key,
            self.batch_key,
            self.ignore_labels,
            self.allow_expression,
            self.keep_labels,
        )


def metric_groups(metrics: str | None, batch_key: str | None, scib_metrics: bool) -> list[str]:
    """The tables that the settings ask for."""
    chosen = metrics or ("all" if batch_key else "bio")
    return (["bio", "batch"] if chosen == "all" else [chosen]) + (["scib"] if scib_metrics else [])


def neighbours_kept(clustering: str, leiden_neighbours: int) -> int:
    return max(LISI_NEIGHBOURS, leiden_neighbours if clustering == "leiden" else 0)
