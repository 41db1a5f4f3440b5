"""One file's biological-conservation tables."""

from cellgauge.embedding.neighbourhoods import Neighbourhoods
from cellgauge.embedding.partitions import Partitions
from cellgauge.embedding.scoring import score_bio
from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.embedding.tables import write_file_tables
from cellgauge.job import job

with job(snakemake):
    settings = EmbeddingSettings.of(snakemake.params.settings)
    summaries = Neighbourhoods.load(snakemake.input.neighbours), Partitions.load(snakemake.input.partitions)
    write_file_tables(score_bio(settings.open(snakemake.input.embedding), *summaries, settings), snakemake.output)
