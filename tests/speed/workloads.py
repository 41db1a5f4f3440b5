"""Each workload as a config, a command and a Python call of ours, and as the peer's command."""

import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml

import peers
from cellgauge import SNAKEFILE
from speed.inputs import Atlases, Lines, RealFiles, Screens
from speed.measure import CORES, measure

BIN = Path(sys.executable).parent


def snakemake(config, folder, *targets):
    Path(folder, "config.yaml").write_text(yaml.safe_dump(config))
    return [BIN / "snakemake", "-s", SNAKEFILE, "--cores", CORES, *targets, "--configfile", "config.yaml"]


def old_snakemake(config, folder, *targets):
    python = peers.program("0.1.0", "python")
    snakefile = measure([python, "-c", "import cellgauge; print(cellgauge.SNAKEFILE)"], folder).output.strip()
    return [peers.program("0.1.0", "snakemake"), "-s", snakefile, *snakemake(config, folder, *targets)[3:]]


@dataclass(frozen=True)
class Embeddings:
    title: str
    files: Atlases | RealFiles
    metrics: str = "all"
    label_key: str = "cell_type"
    batch_key: str = "batch"
    peer: str | None = "scfoundry"

    def config(self, folder):
        keys = {"label_key": self.label_key, "batch_key": self.batch_key, "metrics": self.metrics}
        return {"embedding": {"methods": {"m": str(folder)}, **keys}}

    def ours(self, folder, run):
        keys = ["--label-key", self.label_key, "--batch-key", self.batch_key]
        call = f"cellgauge.score_embedding(path, {self.label_key!r}, {self.batch_key!r}, metrics={self.metrics!r})"
        return {
            "Snakemake": snakemake(self.config(folder), run, "embedding"),
            "command": [BIN / "cellgauge", "benchmark", "--embedding", folder, *keys, "--metrics", self.metrics],
            "Python": [
                sys.executable,
                "-c",
                f"import cellgauge, sys\nfor path in sys.argv[1:]: {call}",
                *folder.iterdir(),
            ],
        }

    def theirs(self, folder, run):
        if self.peer == "0.1.0":
            return old_snakemake(self.config(folder), run, "embedding")
        (script,) = (peers.FOLDER / "scfoundry").glob(
            "lib/*/site-packages/scfoundry/pipeline/bin/benchmark/embedding_metrics.py"
        )
        keys = ["--label-key", self.label_key, "--batch-key", self.batch_key, "--metric-set", self.metrics]
        places = ["--embedding-dir", folder, "--output-dir", "out", "--method", "m"]
        return [peers.program("scfoundry", "python"), script, *places, *keys, "--batch-max-cells", 0]


@dataclass(frozen=True)
class Predictions:
    title: str
    files: Screens | Lines | RealFiles = field(default_factory=Screens)
    profile: str = "full"
    peer: str | None = "cell-eval"
    pert_col: str = "target_gene"
    ceiling: bool = False
    #: The peers' `run` computes no baseline and no score, so ours does not either, unless this is set.
    scored: bool = False

    def config(self, paths):
        keys = {"profile": self.profile, "pert_col": self.pert_col}
        keys |= {"celltype_col": "line"} if isinstance(self.files, Lines) else {}
        dataset = {"real": str(paths[0]), "predictions": {"m": str(paths[1])}}
        return {"perturbation": {"datasets": {"s": dataset}, "baseline": self.scored, "ceiling": self.ceiling, **keys}}

    def _flags(self, paths):
        return ["run", "-ar", paths[0], "-ap", paths[1], "--pert-col", self.pert_col, *["--ceiling"] * self.ceiling]

    def ours(self, paths, run):
        flags = ["--profile", self.profile, *["--no-score"] * (not self.scored)]
        if isinstance(self.files, Lines):  # an evaluator scores one context at a time
            command = [BIN / "cellgauge", *self._flags(paths), *flags, "--celltype-col", "line"]
            return {"Snakemake": snakemake(self.config(paths), run, "perturbation"), "command": command}
        methods = ["compute", *["compute_ceiling"] * self.ceiling, *["compute_score"] * self.scored]
        arguments = f"{str(paths[1])!r}, {str(paths[0])!r}, pert_col={self.pert_col!r}"
        program = ["import cellgauge", f"own = cellgauge.MetricsEvaluator({arguments})"]
        program += [f"own.{method}({self.profile!r})" for method in methods]
        return {
            "Snakemake": snakemake(self.config(paths), run, "perturbation"),
            "command": [BIN / "cellgauge", *self._flags(paths), *flags],
            "Python": [sys.executable, "-c", "\n".join(program)],
        }

    def theirs(self, paths, _):
        if self.peer == "cell-eval":
            return [peers.program(self.peer), *self._flags(paths), "--profile", self.profile, "--num-threads", CORES]
        choice = ["--preset", self.profile]
        commands = [[*self._flags(paths), *choice, "-o", "out"]]
        if self.scored:
            choice += ["--pert-col", self.pert_col]
            commands += [
                ["baseline", "-ar", paths[0], *choice, "-o", "base", "--save-pred", "base.h5ad"],
                ["prep-real-bundle", "--real", paths[0], "--baseline", "base.h5ad", *choice, "-o", "bundle"],
                ["score", "--user-agg", "out/agg_results.csv", "--real-bundle", "bundle", "-o", "score.csv"],
            ]
        return ["sh", "-ec", "\n".join(shlex.join(map(str, [peers.program(self.peer), *own])) for own in commands)]


@dataclass(frozen=True)
class Command:
    """A command that cell-eval has too."""

    title: str
    name: str
    files: Screens = field(default_factory=lambda: Screens(logged=False))
    peer: str | None = "cell-eval"

    def _flags(self, paths):
        if self.name == "baseline":
            return ["baseline", "-a", paths[0], "--skip-de"]
        genes = paths[0].with_suffix(".genes.csv")
        genes.write_text("".join(f"G{gene:05d}\n" for gene in range(self.files.genes)))
        return ["prep", "-i", paths[1], "-g", genes, "-o", "out.prep.vcc"]

    def ours(self, paths, _):
        return {"command": [BIN / "cellgauge", *self._flags(paths)]}

    def theirs(self, paths, _):
        return [peers.program(self.peer), *self._flags(paths)]


ATLAS, COUNTS = Atlases((20_000,), 512), Screens(logged=False)
TISSUES = Atlases(tuple(1000 + 4000 * i // 11 for i in range(12)), 512)
PAPALEXI = RealFiles(("screens/papalexi_real.h5ad", "screens/papalexi_pred.h5ad"))

SUITES = {
    "main": {
        "atlas": Embeddings("20,000 × 512, 13 metrics", ATLAS),
        "bio": Embeddings("the same, nine bio metrics", ATLAS, "bio"),
        "tissues": Embeddings("12 files of 1,000 to 5,000 × 512", TISSUES),
        "full": Predictions("screen, `full`"),
        "vcc": Predictions("screen, `vcc`", profile="vcc"),
        "vcc2026": Predictions(
            "screen of counts, `vcc2026` with its score", COUNTS, "vcc2026", "cell-eval2", scored=True
        ),
        "baseline": Command("screen of counts, `baseline`", "baseline"),
        "prep": Command("screen of counts, `prep`", "prep"),
    },
    "varied": {
        "stephenson": Embeddings(
            "stephenson (real), 10,000 × 50",
            RealFiles(("embeddings/pca/stephenson.h5ad",)),
            "all",
            "cluster_id",
            "sample_id",
        ),
        "narrow": Embeddings("10,000 × 10", Atlases((10_000,), 10)),
        "wide": Embeddings("10,000 × 2,048", Atlases((10_000,), 2048)),
        "lopsided": Embeddings("10,000 × 50, one label with 80 %", Atlases((10_000,), 50, largest_share=0.8)),
        "labels": Embeddings("10,000 × 50, 200 labels", Atlases((10_000,), 50, types=200)),
        "batches": Embeddings("10,000 × 50, 100 batches", Atlases((10_000,), 50, batches=100)),
        "papalexi": Predictions("papalexi (real), `full` and ceiling", PAPALEXI, pert_col="grna_target", ceiling=True),
        "dense": Predictions("screen, dense prediction with no zeros, `vcc`", Screens(layout="dense"), "vcc", None),
        "gzip": Predictions("screen, gzip, `vcc`", Screens(layout="gzip"), "vcc", None),
        "csc": Predictions("screen, CSC, `vcc`", Screens(layout="csc"), "vcc", None),
        "controls": Predictions("screen, 40,000 controls, `vcc`", Screens(controls=40_000), "vcc", None),
        "ceiling": Predictions("screen, `vcc` and ceiling", profile="vcc", ceiling=True, peer=None),
        "papers": Predictions("screen, `papers`", profile="papers", peer=None),
    },
    "scale": {
        "tall-tenth": Embeddings("20,000 × 50, 40 types", Atlases((20_000,), 50, 40), peer=None),
        "tall": Embeddings("200,000 × 50, 40 types", Atlases((200_000,), 50, 40), peer="0.1.0"),
        "large-tenth": Embeddings("10,000 × 512", Atlases((10_000,), 512), peer=None),
        "large": Embeddings("100,000 × 512", Atlases((100_000,), 512), peer=None),
        "billion-tenth": Predictions("10⁸ stored values a file, `vcc`", Screens(300, 54, 1700, 18_000), "vcc", None),
        "billion": Predictions("10⁹ stored values a file, `vcc`", Screens(300, 540, 17_000, 18_000), "vcc", None),
        "genome-tenth": Predictions("200 perturbations × 50 cells, `full`", Screens(200, 50), peer=None),
        "genome": Predictions("2,000 perturbations × 50 cells, `full`", Screens(2000, 50), peer=None),
        "lines-tenth": Predictions("10 contexts, `full`", Lines(10), peer=None),
        "lines": Predictions("100 contexts, `full`", Lines(100), peer=None),
        "pooled-tenth": Predictions("10 contexts with their cells mixed, `full`", Lines(10, True), peer=None),
        "pooled": Predictions("100 contexts with their cells mixed, `full`", Lines(100, True), peer=None),
    },
    "largest": {
        "million": Embeddings("1,000,000 × 50, 40 types", Atlases((1_000_000,), 50, 40), peer=None),
        "challenge": Predictions(
            "138,400 × 18,533, `vcc2026` with its score",
            Screens(300, 400, 18_400, 18_533, logged=False),
            "vcc2026",
            None,
            scored=True,
        ),
    },
}
#: Small runs that fill each program's caches of compiled code. From 8,192 cells up scFoundry compiles more.
WARM_UPS = [
    Embeddings("", Atlases((8500,), 16, types=3)),
    Embeddings("", Atlases((8500,), 16, types=3), peer="0.1.0"),
    Predictions("", Screens(20, 30, 100, 300)),
    Predictions("", Screens(50, 60, 600, 800, logged=False), "vcc2026", "cell-eval2", scored=True),
    Predictions("", Screens(20, 30, 100, 300, layout="dense"), "vcc", None),
]
