"""The resolved config, versions and input fingerprints."""

from cellgauge.job import job
from cellgauge.report.provenance import write_provenance

with job(snakemake.log[0], snakemake.threads):
    write_provenance(inputs=snakemake.input, path=snakemake.output[0], **snakemake.params.settings)
