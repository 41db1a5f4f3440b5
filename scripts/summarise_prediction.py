"""A prediction's summary."""

from cellgauge.job import job
from cellgauge.kernels.gpu import claim_for
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.sides import summarise_prediction
from cellgauge.perturbation.summary import Summary

with job(snakemake.log[0], snakemake.threads), claim_for(snakemake.params.settings):
    settings, screens = ScreenSettings.with_screens(snakemake.params.settings)
    truth = Summary.load_profiles(snakemake.input.real)
    summarise_prediction(screens["prediction"], screens["real"], truth, settings).save(snakemake.output[0])
