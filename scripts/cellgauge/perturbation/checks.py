"""Everything that the metadata of a data set's files can show."""

from collections.abc import Sequence

from cellgauge.errors import InputError, Problems, few
from cellgauge.inputs.de_table import open_de_table
from cellgauge.inputs.limits import require_within
from cellgauge.inputs.screen import Screen, ScreenSource, require_same
from cellgauge.inputs.text import read_gene_list
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.targets import Targets

SUBSET_FIX = "Supply the same ones, or set `subset: true` to score those they share."


def check_files(
    real: ScreenSource, predictions: Sequence[ScreenSource], train: ScreenSource | None, settings: ScreenSettings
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
        if source.de is not None:
            with problems.collect():
                open_de_table(source.de, settings.celltype_col)
    if opened and opened[0][0] == "real":
        truth = opened[0][1]
        with problems.collect():
            check_real(truth, settings)
        for role, screen in opened[1:]:
            with problems.collect():
                gene_columns(screen, truth, settings)
            with problems.collect():
                if role == "training":
                    check_training(screen, truth)
                elif truth.controls:
                    check_prediction(screen, truth, settings)
    problems.raise_any()


def check_real(real: Screen, settings: ScreenSettings) -> None:
    problems = Problems()
    with problems.collect():
        real.require_control_labels()
    genes = scored_genes(real, settings)
    for context in real.contexts if real.controls else ():
        with problems.collect():
            real.require_usable(context, controls=True)
            perturbations = real.groups(context).perturbations
            require_within("perturbations × genes", len(perturbations) * len(genes), real.where(context))
            if "targets" in settings.needs:
                targets = Targets.resolve(real, perturbations, genes, settings)
                if not targets.n_resolved and {"bulk", "count_de"} & set(settings.needs):
                    raise InputError(
                        f"{real.where(context)}: no perturbation ({few(perturbations, 3)}) names a gene, and profile vcc2026 "
                        "must leave out the targets. Set `target_gene_map` or `gene_col`."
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
    return screen.gene_columns(
        scored_genes(real, settings), settings.genes or real.name, bool(settings.genes), fix
    ).tolist()
