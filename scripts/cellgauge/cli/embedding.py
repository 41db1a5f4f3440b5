"""cellgauge benchmark"""

import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from cellgauge.api.options import embedding_settings
from cellgauge.cli.display import print_table
from cellgauge.embedding import tables
from cellgauge.embedding.evaluation import evaluate
from cellgauge.errors import Problems
from cellgauge.inputs.annotated import open_annotated
from cellgauge.inputs.discovery import PLACEHOLDER, find_embeddings
from cellgauge.outputs.names import by_safe_id, safe_id
from cellgauge.outputs.tables import stack
from cellgauge.progress import progress

OPTIONS = ("label_key", "batch_key", "obsm", "clustering", "batch_max_cells", "ignore_labels", "allow_expression")


def benchmark(args: Namespace) -> None:
    paths = find_embeddings(args.embedding)
    method = args.method or Path(os.path.commonpath([Path(path).absolute().parent for path in paths.values()])).name
    options = {name: getattr(args, name) for name in (*OPTIONS, "as_published", "device", "plugins")}
    leiden = {name.removeprefix("leiden_"): value for name, value in vars(args).items() if name.startswith("leiden_")}
    settings, groups = embedding_settings(args.metrics, args.scib_metrics, method=method, leiden=leiden, **options)
    datasets, problems = by_safe_id(paths, "data sets"), Problems()
    expression = {name: args.expression.replace(PLACEHOLDER, name) for name in paths if args.expression}
    for name, path in paths.items():
        with problems.collect():
            settings.open(path)
            if expression:
                open_annotated(expression[name])
    problems.raise_any()

    root, scored = f"{args.outdir}/benchmark", []
    written: dict[str, list[str]] = {group: [] for group in groups}
    for safe, name in progress(datasets.items(), "files", len(datasets)):
        for group, own in evaluate(
            settings.open(paths[name]), replace(settings, dataset=name), groups, expression.get(name)
        ).items():
            places = tables.file_paths(root, group, settings.clustering, safe_id(method), safe)
            tables.write_file_tables(own, places)
            written[group].append(places["metrics"])
            scored.append(own["metrics"])
    for group, files in written.items():
        tables.write_method_tables(files, **tables.method_paths(root, group, settings.clustering, safe_id(method)))
    print_table(tables.widen(stack(scored)))
    print(f"\nThe tables are in {root}; the long ones give the reason for any NaN.")
