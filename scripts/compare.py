"""A prediction's results, or the baseline's on one model's perturbations."""

from cellgauge.job import job
from cellgauge.perturbation.results import compare, pair_up
from cellgauge.perturbation.stage_inputs import open_screens
from cellgauge.perturbation.summary import Summary

with job(snakemake):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    real, pred = Summary.load(snakemake.input.real), Summary.load(snakemake.input.pred)
    train = Summary.load(path) if (path := snakemake.input.get("train")) else None
    if model := snakemake.input.get("model"):
        pred = pred.take(Summary.load_profiles(model).perturbations)
    compare(pair_up(screens["real"], real, pred, settings, train), settings).write(snakemake.output)
