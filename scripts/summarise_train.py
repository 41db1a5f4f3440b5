"""A training file's mean profiles."""

from cellgauge.job import job
from cellgauge.perturbation.sides import summarise_training
from cellgauge.perturbation.stage_inputs import open_screens
from cellgauge.perturbation.summary import Summary

with job(snakemake):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    truth = Summary.load_profiles(snakemake.input.real)
    summarise_training(screens["train"], screens["real"], truth, settings).save(snakemake.output[0])
