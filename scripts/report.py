"""The HTML report and its figures."""

from cellgauge.job import job
from cellgauge.report.page import write_report

with job(snakemake.log[0], snakemake.threads):
    write_report(snakemake.params.settings, snakemake.output.page, snakemake.output.figures)
