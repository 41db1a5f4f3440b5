"""The memory that each rule asks for, beside the peak that it reaches."""

import csv
import re
from pathlib import Path

from speed.inputs import Atlases, Screens
from speed.measure import print_header, print_row
from speed.workloads import SUITES, Embeddings, Predictions

SIZES = {
    "small": [
        Embeddings("", Atlases((2000,), 50)),
        Predictions("", Screens(20, 30, 100, 300), ceiling=True, scored=True),
    ],
    "medium": [SUITES["main"]["atlas"], Predictions("", ceiling=True, scored=True)],
    "large": [SUITES["scale"]["tall"], SUITES["scale"]["billion"]],
}
#: What each workload's run through Snakemake showed, so that none is run twice.
SEEN = {}
JOB = re.compile(
    r"^(?:local)?rule (\w+):\n(?:.+\n)*? +log: (.+)\n(?:.+\n)*? +resources: .*\bmem_mb=(\d+)", re.MULTILINE
)
LOCAL_RULES = {"bio_tables", "batch_tables", "score"}


def peaks(output, run):
    """Rule, MB asked for and MB reached. Snakemake's samples add the forked workers; the log has the exact peak."""
    for rule, log, asked in JOB.findall(output):
        reached = float(re.findall(r"peak (\d+) MB", Path(run, log).read_text())[-1])
        if (samples := Path(run, log).with_suffix(".tsv")).exists():
            (row,) = csv.DictReader(samples.read_text().splitlines(), delimiter="\t")
            reached = max(reached, float(row["max_pss"].replace("NA", "0")))
        yield rule, int(asked), reached


def record(workload, output, run):
    SEEN[workload] = sorted(peaks(output, run), key=lambda own: own[2])


def report():
    found = {}
    for size, workloads in SIZES.items():
        for rule, asked, reached in (job for workload in workloads for job in SEEN[workload]):
            found.setdefault(rule, {})[size] = f"{asked:,} / {reached:,.0f} ({asked / reached:.1f}×)"
    print_header("rule", *SIZES)
    for rule in sorted(found.keys() - LOCAL_RULES):
        print_row(f"`{rule}`", *(found[rule].get(size, "") for size in SIZES))
