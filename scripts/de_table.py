"""A summary's DE table."""

from cellgauge.job import job
from cellgauge.perturbation.de_tables import write_de_table
from cellgauge.perturbation.summary import Summary

with job(snakemake):
    write_de_table(
        snakemake.output[0],
        Summary.load(snakemake.input.summary, skip=()),
        "count_de" if snakemake.wildcards.test else "de",
    )
