"""A model's challenge submission."""

from cellgauge.job import job
from cellgauge.perturbation.prep import Packaging, prep
from cellgauge.perturbation.stage_inputs import open_screens

with job(snakemake):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    prep(screens["prediction"], str(settings.genes), snakemake.output[0], settings, Packaging())
