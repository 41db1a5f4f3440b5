"""Remove the tables that earlier runs wrote and this config has outdated."""

from cellgauge.job import job
from cellgauge.outputs.atomic import write_text
from cellgauge.receipts import remove_outdated

with job(snakemake):
    remove_outdated(**snakemake.params.settings)
    write_text(snakemake.output[0], "")
