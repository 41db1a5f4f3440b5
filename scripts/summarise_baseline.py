"""The summary of the mean-response baseline."""

from cellgauge.job import job
from cellgauge.kernels.gpu import claim_for
from cellgauge.perturbation.baseline import summarise_baseline
from cellgauge.perturbation.stage_inputs import open_screens
from cellgauge.perturbation.summary import Summary

with job(snakemake), claim_for(snakemake.params.settings):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    train = Summary.load(path) if (path := snakemake.input.get("train")) else None
    summarise_baseline(screens["real"], Summary.load_profiles(snakemake.input.real), train, settings).save(
        snakemake.output[0]
    )
