"""The summary of the mean-response baseline."""

from cellgauge.job import job
from cellgauge.kernels.gpu import claim_for
from cellgauge.perturbation.baseline import summarise_baseline
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.summary import Summary

with job(snakemake.log[0], snakemake.threads), claim_for(snakemake.params.settings):
    settings, screens = ScreenSettings.with_screens(snakemake.params.settings)
    train = Summary.load(path) if (path := snakemake.input.get("train")) else None
    summarise_baseline(screens["real"], Summary.load_profiles(snakemake.input.real), train, settings).save(
        snakemake.output[0]
    )
