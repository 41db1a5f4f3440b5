"""An embedding's exact neighbours and silhouette widths."""

from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.embedding.summarise import summarise
from cellgauge.job import job
from cellgauge.kernels.gpu import claim

with job(snakemake):
    settings = EmbeddingSettings.of(snakemake.params.settings)
    with claim(settings.device):
        summarise(settings.open(snakemake.input.embedding), settings.n_neighbours, settings.device).save(
            snakemake.output[0]
        )
