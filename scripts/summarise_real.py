"""The real file's summary, which every model shares."""

from cellgauge.job import job
from cellgauge.kernels.gpu import claim_for
from cellgauge.perturbation.normalisation import scale_of
from cellgauge.perturbation.sides import summarise_real
from cellgauge.perturbation.stage_inputs import open_screens

with job(snakemake), claim_for(snakemake.params.settings):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    summary, scale = summarise_real(screens["real"], settings), scale_of(screens["real"], screens["real"], settings)
    summary.save(snakemake.output[0], None if snakemake.input.get("real_scale") else scale.fields())
