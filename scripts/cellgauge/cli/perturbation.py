"""The commands that cell-eval has too: run, baseline, score and prep."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from cellgauge.api.cell_eval_folder import CellEvalFolder, de_table_steps
from cellgauge.api.configs import PREDICTION, SCREEN, checked_steps, screen_plan
from cellgauge.api.screens import score_agg_metrics, write_baseline
from cellgauge.cli.display import print_table
from cellgauge.cli.options import options_of
from cellgauge.errors import InputError
from cellgauge.inputs.formats import stem_of
from cellgauge.inputs.text import read_gene_list
from cellgauge.names import split_modality
from cellgauge.outputs.atomic import Inputs
from cellgauge.outputs.ledger import open_ledger
from cellgauge.perturbation.dataset import REAL
from cellgauge.perturbation.profiles import challenge_metrics
from cellgauge.perturbation.settings import SubmissionSettings
from cellgauge.perturbation.submission import CHALLENGES, Packaging
from cellgauge.pipeline.runner import Runner
from cellgauge.progress import logger
from cellgauge.stage import Step, narrow


def run(args: Namespace) -> None:
    """Score a prediction, or find the ceiling, in each context; write the tables and print their means."""
    if not args.adata_pred and not args.ceiling:
        raise InputError("there is nothing to compute. Give `adata_pred`, or `ceiling`.")
    real = _file(args, args.adata_real, "_real")
    prediction = _file(args, args.adata_pred, "_pred")
    train = _file(args, args.train, "_real") | {"de": None} if args.train else None
    options = options_of(args, "perturbation") | {"profile": args.profile or None}
    plan = screen_plan(real, {PREDICTION: prediction} if args.adata_pred else {}, train, options)
    with plan.in_use(args.num_threads):
        contexts, runner = checked_steps(plan).contexts, Runner()
        with open_ledger(args.outdir, plan.input_files()) as ledger:
            for steps in (steps for steps in contexts if not args.adata_pred or steps.scores(PREDICTION)):
                if steps.context:
                    print(f"\n{steps.context}")
                folder = CellEvalFolder(steps, ledger, os.path.join(args.outdir, steps.prefix), one_profile=True)
                _run_context(folder, runner, args)
    print(f"\nThe tables are in {args.outdir}; undefined.csv gives the reason for any NaN.")


def baseline(args: Namespace) -> None:
    """Write the mean-response baseline as a prediction, and its DE table."""
    plan = screen_plan(_file(args, args.adata), {}, None, options_of(args, "perturbation"))
    de_path = None if args.skip_de else args.output_de_path
    with plan.in_use(args.num_threads):
        written = write_baseline(plan, args.counts, args.counts_col, args.output_path, de_path)
    print(f"Wrote {args.output_path}: {len(written.sample.perturbations):,} perturbations and the controls.")
    if de_path:
        print(f"Wrote {de_path}.")


def score(args: Namespace) -> None:
    """Score a model's aggregate table against a baseline's."""
    print_table(score_agg_metrics(args.user_input, args.base_input, args.output, plugins=args.plugins or ()))


def prep(args: Namespace) -> None:
    """Package a prediction as a submission."""
    from cellgauge.perturbation.submission.packing import pack_submission

    year, challenge = args.submission_year or 2025, CHALLENGES[args.submission_year or 2025]
    options = options_of(args, "perturbation") | {"genes": None, "submission_genes": args.genes}
    if year == 2026:
        options["celltype_col"] = args.celltype_col or challenge.celltype_col
        options["submission_contexts"] = args.submission_contexts or _contexts_beside(
            args.submission_perturbations, args.genes
        )
    elif given := [
        key for key in ("submission_perturbations", "submission_contexts", "submission_cells") if options[key]
    ]:
        raise InputError(f"`{given[0]}` is for the 2026 format. Set `submission_year: 2026`.")
    plan = screen_plan(_file(args, args.input), {}, None, options)
    dataset = plan.datasets[SCREEN]
    if not args.output and dataset.sources[REAL].files[1:]:
        raise InputError("a prediction in several files gives no name for the submission. Set `output`.")
    first = split_modality(dataset.sources[REAL].paths[0])[0]
    output = args.output or os.path.join(os.path.dirname(os.path.normpath(first)), f"{stem_of(first)}.prep.vcc")
    Inputs(plan.input_files()).protect(output)
    most_cells = challenge.most_cells if args.max_cell_dim is None else max(args.max_cell_dim, 0)
    columns = args.output_pert_col, args.output_celltype_col or challenge.celltype_col
    packaging = Packaging(*columns, args.encoding, most_cells, args.expected_gene_dim or challenge.n_genes)
    with plan.in_use(args.num_threads):
        settings = narrow(SubmissionSettings, dataset.options)
        pack_submission(dataset.open(REAL), settings, packaging).save({"submission": output})
    if packaging.n_genes not in (-1, n_genes := len(read_gene_list(settings.submission_genes))):
        logger.warning(f"warning: {args.genes} lists {n_genes:,} genes, not the expected {packaging.n_genes:,}.")
    for what, key, flag in (
        ("perturbations", "submission_perturbations", "--perts"),
        ("contexts", "submission_contexts", "--contexts"),
    ):
        if year == 2026 and not options[key]:
            logger.warning(f"warning: the {what} were not checked against the challenge's; {flag} does that.")
    other = " For the 2026 challenge, add --year 2026." if args.submission_year is None else ""
    print(f"Wrote {output}, in the {year} format.{other}")


def _contexts_beside(*lists: str | None) -> list[str] | None:
    """The challenge hands out its lists with a manifest that names the contexts."""
    manifests = (Path(path).expanduser().with_name("manifest.json") for path in lists if path)
    if (manifest := next(filter(Path.is_file, manifests), None)) is None:
        return None
    try:
        return json.loads(manifest.read_bytes())["contexts"]
    except ValueError, KeyError, TypeError:
        raise InputError(f"{manifest}: it names no contexts. Set `submission_contexts`.") from None


def _file(args: Namespace, paths: list[str], side: str = "") -> dict[str, Any]:
    """A file's entry in the config, from the flags that end in its `side`."""
    keys = ["layer", "obsm", "raw", "input_type", *(["de", "pert_col", "control_pert", "celltype_col"] if side else [])]
    entry = {key: vars(args).get(key + side) for key in keys}
    return entry | {"path": paths, "gene_col": vars(args)[f"gene_col{side or '_input'}"]}


def _serves_every_context(step: Step) -> bool:
    return not step.outputs or step.name == "find_scale"


def _run_context(folder: CellEvalFolder, runner: Runner, args: Namespace) -> None:
    steps = folder.steps
    shown, beside = pd.DataFrame({"metric": steps.dataset.metrics}), {}
    if args.adata_pred:
        wanted = de_table_steps(steps)
        if challenge_metrics(steps.dataset.metrics) and not args.no_score:
            wanted["vcc2026_score"] = steps.challenge_score(PREDICTION)
        results, *tables = runner.values(steps.results(PREDICTION), *wanted.values(), keep=_serves_every_context)
        beside = dict(zip(wanted, tables, strict=True))
        folder.write_results(results, beside)
        shown["mean"], shown["defined"] = (shown.metric.map(results.statistic(row)) for row in ("mean", "count"))
        if results.notes["prediction"].get("controls") == "real":
            print("The prediction has no control cells, so the real ones are used.")
        if "mae" in results.values and not results.values.mae.any():
            print("The prediction equals the real file. If the model wrote elsewhere, set --obsm-pred or --layer-pred.")
        if "share_of_targets_resolved" in results.notes:
            print(f"{results.notes['share_of_targets_resolved']:.0%} of the perturbations name a measured gene.")
    if args.ceiling:
        (ceiling,) = runner.values(steps.ceiling(), keep=_serves_every_context)
        folder.write_ceiling(ceiling)
        shown["ceiling"] = shown.metric.map(ceiling.statistic())
        if dropped := ceiling.notes["real"]["dropped_perturbations"]:
            print(f"The ceiling leaves out {len(dropped)} perturbation(s) of one cell; ceiling_notes.json names them.")
    print_table(shown)
    if "vcc2026_score" in beside:
        print()
        print_table(beside["vcc2026_score"]["score"])
