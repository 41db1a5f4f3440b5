"""Whether a screen holds counts or logged values, and each cell's total: once for all its contexts."""

from cellgauge.job import job
from cellgauge.outputs.archive import save_archive
from cellgauge.perturbation.normalisation import scale_of
from cellgauge.perturbation.stage_inputs import open_screens

with job(snakemake):
    settings, screens = open_screens(snakemake.params.settings, snakemake.input)
    judged = screens.get("prediction") or screens.get("train") or screens["real"]
    save_archive(snakemake.output[0], scale_of(judged, screens["real"], settings).fields())
