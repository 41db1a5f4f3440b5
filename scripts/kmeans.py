"""The k-means partition."""

from cellgauge.embedding.partitions import kmeans
from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.job import job

with job(snakemake):
    kmeans(EmbeddingSettings.of(snakemake.params.settings).open(snakemake.input.embedding)).save(snakemake.output[0])
