"""The demo's files."""

from cellgauge.demo.files import write_demo
from cellgauge.job import job

with job(snakemake.log[0], snakemake.threads):
    write_demo(snakemake.output)
