"""The PCA reference embedding of an expression file."""

from cellgauge.embedding.reference import pca_reference
from cellgauge.job import job
from cellgauge.outputs.h5ad import write_h5ad

with job(snakemake):
    settings = snakemake.params.settings
    write_h5ad(snakemake.output[0], pca_reference(snakemake.input.expression, settings["layer"], settings["columns"]))
