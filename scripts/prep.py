"""A model's challenge submission."""

from cellgauge.job import job
from cellgauge.perturbation.prep import Packaging, prep
from cellgauge.perturbation.settings import ScreenSettings

with job(snakemake.log[0], snakemake.threads):
    settings, screens = ScreenSettings.with_screens(snakemake.params.settings)
    prep(screens["prediction"], str(settings.genes), snakemake.output[0], settings, Packaging())
