"""The data ceiling."""

from cellgauge.job import job
from cellgauge.perturbation.results import ceiling, pair_up
from cellgauge.perturbation.stage_inputs import open_screens
from cellgauge.perturbation.summary import Summary

with job(snakemake):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    first, second = Summary.load(snakemake.input.first_half), Summary.load(snakemake.input.second_half)
    train = Summary.load(path) if (path := snakemake.input.get("train")) else None
    ceiling(pair_up(screens["real"], first, second, settings, train), settings).write(snakemake.output)
