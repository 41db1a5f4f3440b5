"""The commands and their flags. Those that scfoundry or cell-eval has keep its names and defaults."""

from argparse import Action, ArgumentParser, Namespace, _ActionsContainer
from typing import Any

from cellgauge import __version__

INPUT_TYPES = ("counts", "lognorm", "log2", "log10")


class _Once(Action):
    """For a flag that names what is scored. argparse would drop all but the last in silence."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, values):
            parser.error(f"{option} is given twice, and takes one path. Run once for each, or use the workflow.")
        setattr(namespace, self.dest, values)


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def numbers(text: str) -> list[float]:
    return [float(part) for part in comma_separated(text)]


def build_parser() -> ArgumentParser:
    parser = ArgumentParser("cellgauge", description="Score single-cell embeddings and perturbation predictions.")
    parser.add_argument("--version", action="version", version=f"cellgauge {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, module, add_flags, summary in (
        ("benchmark", "embedding", _benchmark, "score embeddings, as `scfoundry benchmark` does"),
        ("run", "perturbation", _run, "score a perturbation prediction, as `cell-eval run` does"),
        ("baseline", "perturbation", _baseline, "write the mean-response baseline as a prediction"),
        ("score", "perturbation", _score, "score a model's aggregate results against a baseline's"),
        ("prep", "perturbation", _prep, "package a prediction for the Virtual Cell Challenge"),
        ("init", "workspace", _init, "make a folder in which `snakemake --cores N` runs the workflow"),
        ("check", "workspace", _check, "check a config and its files' metadata, and say what will be run"),
        ("metrics", "workspace", _plugins, "list the metrics"),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.add_argument("--version", action="version", version=f"cellgauge {__version__}")
        command.set_defaults(handler=f"{module}.{name}")
        add_flags(command)
    return parser


def _option(parser: _ActionsContainer, flags: str, text: str, **details: object) -> None:
    if details.get("default") not in (None, []):
        text += " (default: %(default)s)"
    parser.add_argument(*flags.split(), help=text, **details)  # type: ignore[arg-type]


def _switch(parser: _ActionsContainer, flags: str, text: str) -> None:
    parser.add_argument(*flags.split(), help=text, action="store_true")


def _threads(parser: _ActionsContainer, flags: str = "--num-threads") -> None:
    _option(parser, flags, "threads to use (default: every core that the process may use)", type=int)


def _plugins(parser: _ActionsContainer) -> None:
    _option(
        parser,
        "--plugin",
        "a Python file that registers metrics; may be repeated",
        dest="plugins",
        action="append",
        default=[],
        metavar="FILE",
    )


def _keep_labels(parser: _ActionsContainer) -> None:
    text = "labels such as NA or None that are real, and not missing values; comma-separated"
    _option(parser, "--keep-labels", text, type=comma_separated, action="extend")


def _shared(parser: _ActionsContainer) -> None:
    _switch(parser, "--as-published", "repeat the peers' accidents, to match an existing table")
    _option(parser, "--device", "where the heavy stages run", choices=("cpu", "gpu"), default="cpu")
    _plugins(parser)


def _benchmark(parser: ArgumentParser) -> None:
    _option(
        parser,
        "--embedding",
        "an .h5ad file, a folder of them, a glob, or a pattern with {dataset}",
        required=True,
        action=_Once,
        metavar="PATH",
    )
    _option(parser, "--method", "the method's name in the tables (default: the folder's name, then any --obsm)")
    _option(parser, "--label-key", "obs column of cell types", default="cell_type")
    _option(parser, "--batch-key", "obs column of batches; turns the batch metrics on")
    _option(
        parser,
        "--metrics",
        "which to compute (default: all with --batch-key, else bio)",
        choices=("bio", "batch", "all"),
    )
    _option(parser, "--clustering", "for the five agreement metrics", choices=("leiden", "kmeans"), default="leiden")
    _option(
        parser, "--batch-max-cells", "subsample to this many for the batch metrics; 0 keeps all", type=int, default=0
    )
    _option(parser, "--outdir", "tables go to its folder `benchmark`", default="results")
    more = parser.add_argument_group("beyond scfoundry")
    _option(
        more,
        "--obsm",
        "the embedding's key in obsm; repeat it to score several (default: X)",
        action="append",
        default=[],
    )
    _option(more, "--ignore-labels", "labels to leave out, comma-separated or repeated", action="append", default=[])
    _keep_labels(more)
    _switch(more, "--allow-expression", "score X even though it looks like expression")
    _option(more, "--leiden-flavor", "the implementation", choices=("igraph", "leidenalg", "rapids"), default="igraph")
    _option(more, "--leiden-resolutions", "the resolutions to scan, comma-separated", type=numbers)
    _option(more, "--leiden-neighbors", "neighbours in the graph", type=int, default=15)
    _option(more, "--leiden-seed", "the seed that the tables keep", type=int, default=0)
    _option(more, "--leiden-seeds", "how many seeds to scan, for the spread", type=int, default=1)
    _switch(more, "--scib-metrics", "add the further scIB metrics")
    _option(
        more,
        "--expression",
        "the cells' expression, for scIB's principal-component regression; may hold {dataset}",
        metavar="PATH",
    )
    _threads(more)
    _shared(more)


def _labels(parser: ArgumentParser) -> None:
    _option(
        parser,
        "--control-pert",
        "the control's label; repeat it to pool several (default: non-targeting)",
        action="append",
    )
    _option(parser, "--pert-col", "obs column of perturbations", default="target_gene")


def _scale(parser: _ActionsContainer, sides: tuple[str, ...] = ("",)) -> None:
    for side in sides:
        _option(parser, f"--layer{side}", "read this layer in place of X")
        scales = (*INPUT_TYPES, "delta") if side == "-pred" else INPUT_TYPES
        _option(parser, f"--input-type{side}", "state the scale, in place of judging it", choices=scales)
    _option(parser, "--target-sum", "the total that counts are scaled to (default: the median)", type=float)
    _switch(parser, "--clip-negative", "treat negative values as 0")
    _keep_labels(parser)


def _run(parser: ArgumentParser) -> None:
    _option(parser, "-ap --adata-pred", "the prediction; may be left out with --ceiling", action=_Once)
    _option(parser, "-ar --adata-real", "the real data", required=True, action=_Once)
    _option(parser, "-dp --de-pred", "the prediction's precomputed DE table, CSV or Parquet")
    _option(parser, "-dr --de-real", "the real data's precomputed DE table")
    _labels(parser)
    _option(parser, "--celltype-col", "obs column of contexts, each scored on its own")
    _option(parser, "--embed-key", "obsm entry for the L2 and cosine discrimination scores")
    _option(parser, "-o --outdir", "where the tables go", default="./cell-eval-outdir")
    _threads(parser)
    _switch(parser, "--allow-discrete", "leave counts as they are")
    profiles = "full, minimal, vcc, de, anndata, pds, vcc2026 or calibrated; several may be comma-separated"
    _option(parser, "--profile", f"{profiles} (default: full)", type=comma_separated, action="extend")
    _option(parser, "--skip-metrics", "metrics to leave out, comma-separated", type=comma_separated, action="extend")
    _switch(parser, "--ceiling", "also compare two halves of the real data")
    _option(parser, "--ceiling-seed", "the seed of that split", type=int, default=0)
    _option(parser, "--cpm-filter", "drop a gene whose pooled CPM is at most this in both groups", type=float)
    _option(parser, "--epsilon", "pseudocount in the fold change", type=float, default=0.0)
    more = parser.add_argument_group("beyond cell-eval")
    _scale(more, ("-real", "-pred"))
    _option(more, "--genes", "score only the genes of this list", metavar="FILE")
    _switch(more, "--renormalise", "normalise every file, logged or not, over the genes that they all have")
    _switch(more, "--subset", "score the perturbations that both files have")
    _option(more, "--target-gene-map", "a table of `perturbation` and `gene`", metavar="FILE")
    _option(more, "--gene-col", "obs column of target genes, or var column of gene symbols")
    _option(
        more,
        "--train",
        "training data, read as the real file is, for the baseline and the centre",
        metavar="FILE",
        action=_Once,
    )
    _switch(more, "--gpu-de", "with --device gpu, run the rank tests there too")
    _switch(more, "--no-score", "with vcc2026, skip the baseline, the replicate and the scaled score")
    _shared(more)


def _baseline(parser: ArgumentParser) -> None:
    _option(parser, "-a --adata", "the screen whose mean response is predicted", required=True)
    _option(parser, "-c --counts", "a table of the perturbations to predict and their numbers of cells")
    _option(parser, "-o --output-path", "the baseline", default="./baseline.h5ad")
    _option(parser, "-O --output-de-path", "its DE table", default="./baseline_de.csv")
    _labels(parser)
    _option(parser, "--counts-col", "that table's column of numbers", default="n_cells")
    _threads(parser, "-t --num-threads")
    _switch(parser, "--allow-discrete", "leave counts as they are")
    _switch(parser, "--skip-de", "write no DE table")
    more = parser.add_argument_group("beyond cell-eval")
    _scale(more)
    _switch(more, "--as-published", "repeat one profile in every cell, with the control averaged in, as cell-eval does")


def _score(parser: ArgumentParser) -> None:
    _option(parser, "-i --user-input", "the model's agg_results.csv", required=True)
    _option(parser, "-I --base-input", "the baseline's agg_results.csv", required=True)
    _option(parser, "-o --output", "the scores", default="./baseline_diff.csv")
    _plugins(parser)


def _prep(parser: ArgumentParser) -> None:
    _option(parser, "-i --input", "the prediction", required=True)
    _option(parser, "-g --genes", "the expected genes in order, one to a line", required=True)
    _option(parser, "-o --output", "the submission (default: <input>.prep.vcc)")
    _option(parser, "-p --pert-col", "obs column of perturbations", default="target_gene")
    _option(parser, "-c --celltype-col", "obs column of cell types")
    _option(parser, "-n --ntc-name", "the control's label", default="non-targeting")
    _option(parser, "-P --output-pert-col", "the perturbation column's name in the submission", default="target_gene")
    _option(parser, "-C --output-celltype-col", "the cell type column's name in the submission", default="celltype")
    _option(parser, "-e --encoding", "bits to a value", type=int, choices=(32, 64), default=32)
    _switch(parser, "--allow-discrete", "leave counts as they are")
    _option(
        parser, "--expected-gene-dim", "warn if the list has another length; -1 turns this off", type=int, default=18080
    )
    _option(parser, "--max-cell-dim", "the most cells allowed; -1 turns this off", type=int, default=200000)
    more = parser.add_argument_group("beyond cell-eval")
    _scale(more)
    _threads(more)


def _init(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="made if it does not exist; no file in it is overwritten")


def _check(parser: ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", default="config/config.yaml", help="default: %(default)s")
    _option(parser, "--configfile", "the same, as Snakemake spells it", metavar="FILE")
