"""Everything that the metadata of a data set's files can show."""

import os
import re
from collections.abc import Sequence

import numpy as np

from cellgauge.errors import InputError, Problems, few
from cellgauge.inputs.de_table import open_de_table
from cellgauge.inputs.gene_names import genes_as_in
from cellgauge.inputs.limits import require_within
from cellgauge.inputs.screen import Screen, ScreenSource, require_same
from cellgauge.inputs.text import read_gene_list
from cellgauge.outputs.names import by_safe_id
from cellgauge.perturbation.profiles import COUNT_NEEDS
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.targets import Targets

CONTROL_NAMES = frozenset(
    {"control", "ctrl", "nontargeting", "ntc", "nt", "dmso", "vehicle", "unperturbed", "untreated"}
)
SUBSET_FIX = "Supply the same ones, or set `subset: true` to score those they share."


def check_files(
    real: ScreenSource,
    predictions: Sequence[ScreenSource],
    train: ScreenSource | None,
    settings: ScreenSettings,
    ceiling: bool = False,
) -> None:
    """Raise one error that lists every problem."""
    problems = Problems()
    sources = [
        ("real", real),
        *(("predicted", source) for source in predictions),
        *([("training", train)] if train else []),
    ]
    opened: list[tuple[str, Screen]] = []
    for role, source in sources:
        with problems.collect():
            opened.append((role, screen := settings.open(source, f"the {role} AnnData")))
            if settings.embed_key and "embedding" in settings.needs:
                screen.file.matrix("obsm", settings.embed_key, "embed_key")
        if source.input_type == "delta":
            with problems.collect():
                _check_effects(source, role, settings)
        if source.de is not None:
            with problems.collect():
                open_de_table(source.de, settings.celltype_col)
    if opened and opened[0][0] == "real":
        truth = opened[0][1]
        with problems.collect():
            check_real(truth, settings, ceiling)
        for role, screen in opened[1:]:
            with problems.collect():
                gene_columns(screen, truth, settings)
                if settings.embed_key and "embedding" in settings.needs:
                    embedding_columns(screen, truth, settings.embed_key)
            with problems.collect():
                if role == "training":
                    check_training(screen, truth)
                elif truth.controls:
                    check_prediction(screen, truth, settings)
    problems.raise_any()


def _check_effects(source: ScreenSource, role: str, settings: ScreenSettings) -> None:
    name = source.path if isinstance(source.path, str | os.PathLike) else f"the {role} AnnData"
    if role != "predicted":
        raise InputError(f"{name}: only a prediction can hold effects. Correct `input_type`.")
    if COUNT_NEEDS & set(settings.needs):
        raise InputError(f"{name}: it holds effects, and profile vcc2026 needs raw counts. Choose another `profile`.")
    if settings.embed_key and "embedding" in settings.needs:
        raise InputError(f"{name}: it holds effects, which have no place in an embedding. Unset `embed_key`.")


def check_real(real: Screen, settings: ScreenSettings, ceiling: bool) -> None:
    problems = Problems()
    with problems.collect():
        real.require_control_labels()
    with problems.collect():
        context_prefixes(real)
    genes = real.genes
    with problems.collect():
        genes = scored_genes(real, settings)
    for context in real.contexts if real.controls else ():
        with problems.collect():
            real.require_usable(context, controls=True)
            groups = real.groups(context)
            perturbations = groups.perturbations
            if ceiling:
                require_halves(np.bincount(groups.codes), real.where(context))
            require_within("perturbations × genes", len(perturbations) * len(genes), real.where(context))
            if "targets" in settings.needs:
                targets = Targets.resolve(real, perturbations, genes, settings)
                if not targets.n_resolved and {"bulk", "count_de"} & set(settings.needs):
                    raise InputError(
                        f"{real.where(context)}: no perturbation ({few(perturbations, 3)}) names a gene, "
                        "and profile vcc2026 must leave out the targets. Set `target_gene_map` or `gene_col`."
                    )
    problems.raise_any()


def check_prediction(prediction: Screen, real: Screen, settings: ScreenSettings) -> None:
    problems = Problems()
    if not settings.subset:
        with problems.collect():
            require_same(
                "contexts",
                [*map(str, real.contexts)],
                real.name,
                [*map(str, prediction.contexts)],
                prediction.name,
                SUBSET_FIX,
            )
    contexts = shared_contexts(prediction, real)
    if not contexts:
        problems.add(f"{prediction.name}: it shares no context with {real.name}. Check `celltype_col`.")
    for context in contexts:
        with problems.collect():
            shared_perturbations(prediction, real, context, settings.subset)
    problems.raise_any()


def check_training(train: Screen, real: Screen) -> None:
    alike = [name for name in train.labels.names if re.sub(r"[\W_]", "", name.casefold()) in CONTROL_NAMES]
    if not train.controls and (unknown := [name for name in alike if name not in real.labels.names]):
        raise InputError(
            f"{train.name}: it has no cell with the control label, and {few(unknown)} would pass for a perturbation. "
            f"Label its controls as {real.name} does."
        )
    for context in real.contexts:
        train.require_usable(context, controls=False)


def shared_contexts(prediction: Screen, real: Screen) -> list[str | None]:
    own = set(prediction.contexts)
    return [context for context in real.contexts if context in own]


def shared_perturbations(prediction: Screen, real: Screen, context: str | None, subset: bool) -> list[str]:
    prediction.require_usable(context, controls=bool(prediction.controls))
    wanted, found = real.groups(context).perturbations, prediction.groups(context).perturbations
    shared = sorted(set(wanted) & set(found))
    if not subset or not shared:
        fix = SUBSET_FIX if shared else "Use the same labels."
        require_same("perturbations", wanted, real.name, found, prediction.where(context), fix)
    return shared


def scored_genes(real: Screen, settings: ScreenSettings) -> list[str]:
    """The genes that are scored, in the real file's order."""
    if not settings.genes:
        return real.genes
    listed = read_gene_list(settings.genes)
    fix = "List only genes that every file has, one to a line, with no header."
    return [real.genes[column] for column in sorted(real.gene_columns(listed, settings.genes, True, fix))]


def gene_columns(screen: Screen, real: Screen, settings: ScreenSettings) -> list[int]:
    fix = "Supply those genes, or set `genes` to a list of those that all files share."
    names = genes_as_in(real, screen, settings.gene_col)
    return screen.gene_columns(
        scored_genes(real, settings), settings.genes or real.name, bool(settings.genes), fix, names
    ).tolist()


def embedding_columns(screen: Screen, real: Screen, embed_key: str) -> list[int]:
    """Those of the `embed_key` entry, in the real file's order. Data frames are matched by their column names."""
    wanted, found = (own.file.matrix("obsm", embed_key, "embed_key") for own in (real, screen))
    if found.shape[1] != wanted.shape[1]:
        raise InputError(
            f"{found.name} has {found.shape[1]:,} columns, and {wanted.name} {wanted.shape[1]:,}. Embed both alike."
        )
    if not (wanted.column_names and found.column_names) or set(wanted.column_names).isdisjoint(found.column_names):
        return list(range(found.shape[1]))
    require_same("columns", wanted.column_names, wanted.name, found.column_names, found.name, "Embed both alike.")
    return [found.column_names.index(name) for name in wanted.column_names]


def can_split(sizes: np.ndarray) -> bool:
    return bool(sizes[-1] >= 2 and sizes[:-1].max() >= 2)


def require_halves(sizes: np.ndarray, name: str) -> None:
    if not can_split(sizes):
        which = "the control has" if sizes[-1] < 2 else "every perturbation has"
        raise InputError(f"{name}: {which} under 2 cells, so there are no halves to compare. Turn the ceiling off.")


def context_prefixes(real: Screen) -> dict[str, str | None]:
    """Contexts by the text that their files start with."""
    if real.contexts == [None]:
        return {"": None}
    # Without the dash, the results.csv of a context `a_agg` would be the agg_results.csv of a context `a`.
    names = [f"{name}-" if name.endswith(("agg", "vcc2026", "ceiling")) else name for name in map(str, real.contexts)]
    return dict(zip((f"{safe}_" for safe in by_safe_id(names, f"{real.name}: contexts")), real.contexts, strict=True))
