"""The demo's files."""

from cellgauge.demo.files import write_demo
from cellgauge.job import job

with job(snakemake):
    write_demo(snakemake.output)
