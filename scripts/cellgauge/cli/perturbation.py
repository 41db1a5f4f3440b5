"""cellgauge run, baseline, score and prep"""

import os
import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

from cellgauge.api.options import screen_settings, with_profile
from cellgauge.cli.display import print_table
from cellgauge.errors import InputError
from cellgauge.inputs.reads import files_of, recording
from cellgauge.inputs.screen import ScreenSource
from cellgauge.inputs.text import read_gene_list
from cellgauge.kernels.gpu import claim_for
from cellgauge.outputs.atomic import Inputs
from cellgauge.outputs.ledger import open_ledger
from cellgauge.outputs.tables import Table, write_table
from cellgauge.perturbation.checks import check_files, context_prefixes, shared_contexts
from cellgauge.perturbation.evaluation import Evaluation
from cellgauge.perturbation.folder import ContextTables
from cellgauge.perturbation.profiles import challenge_metrics
from cellgauge.perturbation.score import row_of, score_tables
from cellgauge.perturbation.settings import ScreenSettings


def _settings(args: Namespace, **overrides: Any) -> ScreenSettings:
    given = {name: value for name, value in vars(args).items() if name in ScreenSettings.__dataclass_fields__}
    return screen_settings(**given | overrides)


def run(args: Namespace) -> None:
    if not args.adata_pred and not args.ceiling:
        raise InputError("there is nothing to compute. Give `adata_pred`, or `ceiling`.")
    settings = with_profile(_settings(args), args.profile or "full", args.skip_metrics)
    real = ScreenSource(args.adata_real, args.layer_real, args.input_type_real, args.de_real)
    prediction = args.adata_pred and ScreenSource(args.adata_pred, args.layer_pred, args.input_type_pred, args.de_pred)
    train = args.train and ScreenSource(args.train, args.layer_real, args.input_type_real)
    with claim_for(vars(settings)):
        with recording() as reads:
            check_files(real, [prediction] if prediction else [], train, settings, args.ceiling)
        files = Evaluation.open(real, prediction, train, settings)
        contexts = shared_contexts(files.prediction or files.real, files.real)
        inputs = [*files_of(reads), *filter(None, [args.target_gene_map])]
        with open_ledger(args.outdir, inputs) as ledger:
            for prefix, context in context_prefixes(files.real).items():
                if context in contexts:
                    print(f"\n{context}" if context else "", end="\n" * bool(context))
                    evaluation = replace(files, settings=replace(files.settings, context=context))
                    _run_context(ContextTables(evaluation, ledger, os.path.join(args.outdir, prefix), True), args)
    print(f"\nThe tables are in {args.outdir}; undefined.csv gives the reason for any NaN.")


def _run_context(tables: ContextTables, args: Namespace) -> None:
    evaluation = tables.evaluation
    shown: Table = {"metric": evaluation.settings.metrics}
    challenge = None
    if evaluation.prediction:
        results = evaluation.results()
        if challenge_metrics(evaluation.settings.metrics) and not args.no_score:
            challenge = evaluation.challenge_score(results, evaluation.baseline_results())
        tables.write_results(results, challenge)
        shown |= {"mean": row_of(results.aggregates).values(), "defined": row_of(results.aggregates, "count").values()}
        if results.notes["prediction"].get("controls") == "real":
            print("The prediction has no control cells, so the real ones are used.")
        if "share_of_targets_resolved" in results.notes:
            print(f"{results.notes['share_of_targets_resolved']:.0%} of the perturbations name a measured gene.")
    if args.ceiling:
        ceiling = evaluation.ceiling()
        tables.write_ceiling(ceiling)
        shown["ceiling"] = row_of(ceiling.aggregates).values()
        if dropped := ceiling.notes["real"]["dropped_perturbations"]:
            print(f"The ceiling leaves out {len(dropped)} perturbation(s) of one cell; ceiling_notes.json names them.")
    print_table(shown)
    if challenge:
        print()
        print_table(challenge)


def baseline(args: Namespace) -> None:
    from cellgauge.perturbation.baseline_file import BaselineFile

    Inputs(filter(None, [args.adata, args.counts])).protect(
        args.output_path, None if args.skip_de else args.output_de_path
    )
    settings = _settings(args)
    screen = settings.open(ScreenSource(args.adata, args.layer, args.input_type), "")
    built = BaselineFile.build(screen, settings, args.counts, args.counts_col)
    built.write(args.output_path)
    print(f"Wrote {args.output_path}: {len(built.sample.perturbations):,} perturbations and the controls.")
    if not args.skip_de:
        built.write_de(args.output_de_path)
        print(f"Wrote {args.output_de_path}.")


def score(args: Namespace) -> None:
    Inputs([args.user_input, args.base_input, *args.plugins]).protect(args.output)
    table = score_tables(args.user_input, args.base_input)
    write_table(args.output, table)
    print_table(table)


def prep(args: Namespace) -> None:
    from cellgauge.perturbation import prep as packing

    output = args.output or f"{args.input.removesuffix('.h5ad')}.prep.vcc"
    Inputs([args.input, args.genes]).protect(output)
    settings = _settings(args, control_pert=args.ntc_name, genes=None)
    most_cells = args.max_cell_dim if args.max_cell_dim > 0 else None
    packaging = packing.Packaging(args.output_pert_col, args.output_celltype_col, args.encoding, most_cells)
    packing.prep(
        settings.open(ScreenSource(args.input, args.layer, args.input_type), ""),
        args.genes,
        output,
        settings,
        packaging,
    )
    if args.expected_gene_dim not in (-1, n_genes := len(read_gene_list(args.genes))):
        print(
            f"warning: {args.genes} lists {n_genes:,} genes, not the expected {args.expected_gene_dim:,}.",
            file=sys.stderr,
        )
    print(f"Wrote {output}.")
