"""A method's long and wide tables."""

from cellgauge.embedding.tables import write_method_tables
from cellgauge.job import job
from cellgauge.outputs.tables import read_table

with job(snakemake):
    write_method_tables(
        [read_table(path) for path in snakemake.input.tables], snakemake.output.long, snakemake.output.wide
    )
