"""A model's score against the baseline, or on the 2026 challenge's scale."""

from cellgauge.job import job
from cellgauge.outputs.tables import read_table, write_table
from cellgauge.perturbation.score import challenge_score, row_of, score

with job(snakemake):
    model, baseline = read_table(snakemake.input.model), read_table(snakemake.input.baseline)
    if replicate := snakemake.input.get("replicate"):
        write_table(snakemake.output[0], challenge_score(model, baseline, read_table(replicate)))
    else:
        write_table(snakemake.output[0], score(row_of(model), row_of(baseline)))
