"""The stages for one file, chained in memory, as the command line and the Python interface run them."""

from collections.abc import Sequence

from cellgauge.embedding.partitions import kmeans, leiden_scan
from cellgauge.embedding.scoring import FileTables, score_batches, score_bio
from cellgauge.embedding.settings import EmbeddingSettings, neighbours_kept
from cellgauge.embedding.summarise import summarise
from cellgauge.inputs.annotated import Source
from cellgauge.inputs.embedding import EmbeddingFile
from cellgauge.kernels.gpu import claim


def evaluate(
    file: EmbeddingFile, settings: EmbeddingSettings, groups: Sequence[str], expression: Source | None = None
) -> dict[str, FileTables]:
    """Each group's tables."""
    tables, near = {}, None
    if "bio" in groups or not settings.batch_max_cells:
        with claim(settings.device):
            near = summarise(file, neighbours_kept(settings.clustering, settings.leiden.neighbors), settings.device)
    if "bio" in groups and near:
        on_gpu = settings.clustering == "leiden" and settings.leiden.flavor == "rapids"
        with claim("gpu" if on_gpu else "cpu", rapids=True):
            partitions = kmeans(file) if settings.clustering == "kmeans" else leiden_scan(near, settings.leiden)
        tables["bio"] = score_bio(file, near, partitions, settings)
    if "batch" in groups:
        tables["batch"] = score_batches("batch", file, near, settings)
    if "scib" in groups:
        from cellgauge.embedding.reference import pca_reference

        columns = list(dict.fromkeys([settings.label_key, str(settings.batch_key)]))
        reference = None if expression is None else pca_reference(expression, None, columns)
        tables["scib"] = score_batches("scib", file, None, settings, reference)
    return tables
