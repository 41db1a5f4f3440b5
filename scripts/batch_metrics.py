"""One file's batch-mixing tables."""

from cellgauge.embedding.neighbourhoods import Neighbourhoods
from cellgauge.embedding.scoring import score_batches
from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.embedding.tables import write_file_tables
from cellgauge.job import job

with job(snakemake):
    settings = EmbeddingSettings.of(snakemake.params.settings)
    near = Neighbourhoods.load(path) if (path := snakemake.input.get("neighbours")) else None
    write_file_tables(
        score_batches("batch", settings.open(snakemake.input.embedding), near, settings), snakemake.output
    )
