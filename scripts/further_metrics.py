"""One file's further scIB metrics."""

from cellgauge.embedding.scoring import score_batches
from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.embedding.tables import write_file_tables
from cellgauge.job import job

with job(snakemake):
    settings = EmbeddingSettings.of(snakemake.params.settings)
    tables = score_batches(
        "scib", settings.open(snakemake.input.embedding), None, settings, snakemake.input.get("reference")
    )
    write_file_tables(tables, snakemake.output)
