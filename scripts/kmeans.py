"""The k-means partition."""

from cellgauge.embedding.partitions import kmeans
from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.job import job

with job(snakemake.log[0], snakemake.threads):
    kmeans(EmbeddingSettings.of(snakemake.params.settings).open(snakemake.input[0])).save(snakemake.output[0])
