"""Single calls on screens and their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from cellgauge.api.options import ScreenLike, screen_settings, screen_source
from cellgauge.errors import InputError
from cellgauge.inputs.labels import Label
from cellgauge.inputs.reads import files_of, recording
from cellgauge.inputs.text import TableSource
from cellgauge.kernels.gpu import claim_for
from cellgauge.kernels.threads import use_threads
from cellgauge.outputs.atomic import Inputs, PathLike
from cellgauge.outputs.tables import write_table
from cellgauge.perturbation.cells import real_cells
from cellgauge.perturbation.de_tables import de_table
from cellgauge.perturbation.score import score_tables
from cellgauge.perturbation.summarise import summarise
from cellgauge.registry import use_plugins

if TYPE_CHECKING:
    from anndata import AnnData


def differential_expression(
    adata: ScreenLike,
    pert_col: str = "target_gene",
    control_pert: Label | Sequence[Label] = "non-targeting",
    num_threads: int = -1,
    **options: Any,
) -> pd.DataFrame:
    """Each perturbation against the control cells, gene by gene. With `celltype_col`, that is a further column."""
    settings = replace(screen_settings(pert_col=pert_col, control_pert=control_pert, **options), needs=["means", "de"])
    screen, frames = settings.open(screen_source(adata), "the AnnData"), []
    with claim_for(vars(settings)), use_threads(num_threads):
        for context in screen.contexts:
            own = replace(settings, context=context)
            frame = de_table(summarise(real_cells(screen, own), own)).to_pandas()
            frames.append(frame.assign(**{settings.celltype_col: context}) if settings.celltype_col else frame)
    return pd.concat(frames, ignore_index=True)


def score_agg_metrics(
    results_user: TableSource,
    results_base: TableSource,
    output: PathLike | None = None,
    comparison_statistic: str = "mean",
    plugins: Sequence[str] = (),
) -> pd.DataFrame:
    """A model's aggregate table against the baseline's. `plugins` are the files that register further columns."""
    with use_plugins(plugins), recording() as reads:
        table = score_tables(results_user, results_base, comparison_statistic)
    Inputs([*files_of(reads), *plugins]).protect(output)
    if output is not None:
        write_table(output, table)
    return pd.DataFrame(table)


def build_base_mean_adata(
    adata: ScreenLike,
    counts_df: TableSource | None = None,
    pert_col: str = "target_gene",
    control_pert: Label | Sequence[Label] = "non-targeting",
    counts_col: str = "n_cells",
    as_delta: bool = False,
    allow_discrete: bool = False,
    output_path: PathLike | None = None,
    output_de_path: PathLike | None = None,
    num_threads: int = -1,
    pdex_kwargs: Mapping[str, Any] | None = None,
    **options: Any,
) -> "AnnData":
    """The mean-response baseline as a prediction, with the real control cells."""
    from cellgauge.perturbation.baseline_file import BaselineFile

    if as_delta or options.get("celltype_col"):
        raise InputError("the baseline is one context's expression, so it takes neither `as_delta` nor `celltype_col`.")
    options |= {"pert_col": pert_col, "control_pert": control_pert, "allow_discrete": allow_discrete}
    settings = screen_settings(**{**(pdex_kwargs or {}), **options})
    with use_threads(num_threads):
        with recording() as reads:
            screen = settings.open(screen_source(adata), "the AnnData")
            baseline = BaselineFile.build(screen, settings, counts_df, counts_col)
        Inputs(files_of(reads)).protect(output_path, output_de_path)
        if output_path is not None:
            baseline.write(output_path)
        if output_de_path is not None:
            baseline.write_de(output_de_path)
        return baseline.anndata()
