"""A prediction's summary."""

from cellgauge.job import job
from cellgauge.kernels.gpu import claim_for
from cellgauge.perturbation.sides import summarise_prediction
from cellgauge.perturbation.stage_inputs import open_screens
from cellgauge.perturbation.summary import Summary

with job(snakemake), claim_for(snakemake.params.settings):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    truth = Summary.load_profiles(snakemake.input.real)
    summarise_prediction(screens["prediction"], screens["real"], truth, settings).save(snakemake.output[0])
