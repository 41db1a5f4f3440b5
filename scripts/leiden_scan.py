"""Leiden partitions at every resolution."""

from cellgauge.embedding.neighbourhoods import Neighbourhoods
from cellgauge.embedding.partitions import leiden_scan
from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.job import job
from cellgauge.kernels.gpu import claim

with job(snakemake):
    settings = EmbeddingSettings.of(snakemake.params.settings)
    with claim(settings.device, rapids=True):
        neighbourhoods = Neighbourhoods.load(snakemake.input.neighbours)
        leiden_scan(neighbourhoods, settings.leiden).save(snakemake.output[0])
