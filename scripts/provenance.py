"""The resolved config, versions and input fingerprints."""

from cellgauge.job import job
from cellgauge.report.provenance import write_provenance

with job(snakemake):
    write_provenance(snakemake.output[0], snakemake.input.tables, **snakemake.params.settings)
