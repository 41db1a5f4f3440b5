"""The HTML report and its figures."""

from cellgauge.job import job
from cellgauge.report.page import publish_figures, write_report

with job(snakemake) as beside:
    write_report(snakemake.params.settings, snakemake.output.page, snakemake.output.figures)
    beside += publish_figures(snakemake.output.figures, snakemake.params.figure_folder)
