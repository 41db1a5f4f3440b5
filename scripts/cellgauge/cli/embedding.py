"""cellgauge benchmark"""

import os
from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from cellgauge.api.options import embedding_settings
from cellgauge.cli.display import print_table
from cellgauge.embedding import tables
from cellgauge.embedding.evaluation import evaluate
from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.errors import Problems
from cellgauge.hashing import digest
from cellgauge.inputs.annotated import open_annotated
from cellgauge.inputs.discovery import PLACEHOLDER, find_embeddings
from cellgauge.inputs.embedding import require_ignored_labels
from cellgauge.inputs.reads import identity
from cellgauge.outputs.ledger import open_ledger
from cellgauge.outputs.names import by_safe_id, safe_id
from cellgauge.outputs.tables import Table, stack
from cellgauge.progress import progress

OPTIONS = ("label_key", "batch_key", "clustering", "batch_max_cells", "keep_labels", "allow_expression")


def benchmark(args: Namespace) -> None:
    paths = find_embeddings(args.embedding)
    options = {name: getattr(args, name) for name in (*OPTIONS, "as_published", "device", "plugins")}
    leiden = {name.removeprefix("leiden_"): value for name, value in vars(args).items() if name.startswith("leiden_")}
    settings, groups = embedding_settings(args.metrics, args.scib_metrics, leiden=leiden, **options)
    methods = [replace(settings, method=name, obsm=key) for name, key in _methods(args, paths.values()).items()]
    by_safe_id(paths, "data sets")
    expression = {name: args.expression.replace(PLACEHOLDER, name) for name in paths if args.expression}
    problems, labels = Problems(), {}
    for name, path in paths.items():
        for method in methods:
            with problems.collect():
                labels[path] = method.open(path).all_labels
        with problems.collect():
            if expression:
                open_annotated(expression[name])
    problems.raise_any()
    known = {label for own in labels.values() for label in own}
    ignored = [label for text in args.ignore_labels for label in _split_labels(text, known)]
    require_ignored_labels(ignored, labels)

    root, scored = f"{args.outdir}/benchmark", []
    for method in methods:
        scored += _score(replace(method, ignore_labels=ignored), groups, paths, expression, root)
    print_table(tables.widen(stack(scored)))
    print(f"\nThe tables are in {root}; the long ones give the reason for any NaN.")


def _methods(args: Namespace, paths: Collection[str]) -> dict[str, str | None]:
    """Each method's entry of obsm, by its name. Two entries never share a name that we chose."""
    name = args.method or Path(os.path.commonpath([Path(path).absolute().parent for path in paths])).name
    keys = list(dict.fromkeys(args.obsm))
    if not keys or (args.method and len(keys) == 1):
        return {name: keys[0] if keys else None}
    by_safe_id((f"{name}_{key}" for key in keys), "methods")
    return {f"{name}_{key}": key for key in keys}


def _split_labels(text: str, known: Collection[str]) -> list[str]:
    """At the commas, but for those inside one of the `known` labels."""
    parts, labels = text.split(","), []
    while parts:
        length = next((n for n in range(len(parts), 1, -1) if ",".join(parts[:n]).strip() in known), 1)
        label, parts = ",".join(parts[:length]), parts[length:]
        labels.append(label if label in known else label.strip())
    return [label for label in labels if label]


def _score(
    settings: EmbeddingSettings, groups: Sequence[str], paths: dict[str, str], expression: dict[str, str], root: str
) -> list[Table]:
    """Write one method's tables, and return the long ones."""
    method, cells = (
        safe_id(settings.method),
        (settings.obsm, settings.label_key, settings.ignore_labels, settings.keep_labels),
    )
    facts = {name: digest([identity(path), cells]) for name, path in paths.items()}
    long: dict[str, list[Table]] = {group: [] for group in groups}
    with open_ledger(root, [*paths.values(), *expression.values()], method) as ledger:
        for name, path in progress(paths.items(), "files", len(paths)):
            found = evaluate(settings.open(path), replace(settings, dataset=name), groups, expression.get(name))
            for group, own in found.items():
                places = tables.file_paths(root, group, settings.clustering, method, safe_id(name))
                with ledger.writing(places.values(), {name: facts[name]}):
                    tables.write_file_tables(own, places)
                long[group].append(own["metrics"])
        for group, files in long.items():
            places = tables.method_paths(root, group, settings.clustering, method)
            with ledger.writing(places.values(), facts):
                tables.write_method_tables(files, **places)
        ledger.remove_outdated(facts)
    return [table for files in long.values() for table in files]
