"""A training file's mean profiles."""

from cellgauge.job import job
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.sides import summarise_training
from cellgauge.perturbation.summary import Summary

with job(snakemake.log[0], snakemake.threads):
    settings, screens = ScreenSettings.with_screens(snakemake.params.settings)
    truth = Summary.load_profiles(snakemake.input.real)
    summarise_training(screens["train"], screens["real"], truth, settings).save(snakemake.output[0])
