"""A method's long and wide tables."""

from cellgauge.embedding.tables import write_method_tables
from cellgauge.job import job

with job(snakemake.log[0], snakemake.threads):
    write_method_tables(snakemake.input, snakemake.output.long, snakemake.output.wide)
