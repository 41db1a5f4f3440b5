"""The leaderboards."""

from cellgauge.job import job
from cellgauge.report.leaderboards import write_leaderboards

with job(snakemake):
    write_leaderboards(snakemake.params.settings, snakemake.output)
