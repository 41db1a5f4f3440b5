"""The real file's summary, which every model shares."""

from cellgauge.job import job
from cellgauge.kernels.gpu import claim_for
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.sides import summarise_real

with job(snakemake.log[0], snakemake.threads), claim_for(snakemake.params.settings):
    settings, screens = ScreenSettings.with_screens(snakemake.params.settings)
    summarise_real(screens["real"], settings).save(snakemake.output[0])
