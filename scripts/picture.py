"""UMAP coordinates for the report."""

from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.embedding.umap import umap_table
from cellgauge.job import job
from cellgauge.outputs.tables import write_table

with job(snakemake):
    write_table(
        snakemake.output[0], umap_table(EmbeddingSettings.of(snakemake.params.settings).open(snakemake.input.embedding))
    )
