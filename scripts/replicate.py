"""The top of the 2026 challenge's scale."""

from cellgauge.job import job
from cellgauge.kernels.gpu import claim_for
from cellgauge.outputs.tables import write_table
from cellgauge.perturbation.replicate import replicate
from cellgauge.perturbation.stage_inputs import open_screens
from cellgauge.perturbation.summary import Summary

with job(snakemake), claim_for(snakemake.params.settings):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    write_table(snakemake.output[0], replicate(screens["real"], Summary.load(snakemake.input.real), settings))
