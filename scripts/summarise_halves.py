"""The summaries of two halves of the real file."""

from cellgauge.job import job
from cellgauge.kernels.gpu import claim_for
from cellgauge.perturbation.cells import real_cells
from cellgauge.perturbation.halves import summarise_halves
from cellgauge.perturbation.stage_inputs import open_screens

with job(snakemake), claim_for(snakemake.params.settings):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    (halves,) = summarise_halves(real_cells(screens["real"], settings), settings, [settings.ceiling_seed])
    for half, path in zip(halves, snakemake.output, strict=True):
        half.save(path)
