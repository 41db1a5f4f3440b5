"""Single calls on screens and their tables."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from cellgauge.api.cell_eval_arguments import with_pdex_kwargs
from cellgauge.api.configs import SCREEN, ScreenLike, checked_steps, screen_plan
from cellgauge.errors import InputError
from cellgauge.inputs.labels import Label
from cellgauge.inputs.reads import files_of, recording
from cellgauge.inputs.screen import Screen
from cellgauge.inputs.text import TableSource
from cellgauge.kernels.gpu import claim
from cellgauge.outputs.atomic import Inputs, PathLike
from cellgauge.outputs.tables import write_table
from cellgauge.perturbation.dataset import REAL
from cellgauge.perturbation.score import score_tables
from cellgauge.perturbation.settings import BaselineSettings
from cellgauge.pipeline.plan import Plan
from cellgauge.pipeline.runner import Runner
from cellgauge.registry import use_plugins
from cellgauge.stage import narrow

if TYPE_CHECKING:
    from anndata import AnnData

    from cellgauge.perturbation.baselines.as_file import BaselineFile


def differential_expression(
    adata: ScreenLike,
    pert_col: str | None = None,
    control_pert: Label | Sequence[Label] | None = None,
    num_threads: int = -1,
    **options: Any,
) -> pd.DataFrame:
    """Test each perturbation against the control cells, gene by gene, by Mann and Whitney's U.

    Parameters
    ----------
    adata
        A path, an AnnData, or a mapping with `path`, `layer` and `input_type`.
    pert_col, control_pert
        The obs column of perturbations, and the control's label or labels. The defaults are the config's.
    num_threads
        -1 is every core that the process may use.
    **options
        Further keys of the config's perturbation section, such as `epsilon` and `cpm_filter`.

    Returns
    -------
    pandas.DataFrame
        A row for each perturbation and gene, with the columns of a DE table. With `celltype_col`, that is one more.
    """
    from cellgauge.perturbation.de_tables import DETable
    from cellgauge.perturbation.summary.cells import real_cells
    from cellgauge.perturbation.summary.values import summarise

    plan = screen_plan(adata, {}, None, options | {"pert_col": pert_col, "control_pert": control_pert, "profile": "de"})
    frames = []
    with plan.in_use(num_threads):
        screen, by_context = _open_with_scale(plan)
        for settings in by_context:
            with claim(settings.gpu_library):
                summary = summarise(real_cells(screen, settings), replace(settings, needs=["means", "de"]))
            frame = DETable(summary.de, summary.perturbations, summary.genes).to_arrow().to_pandas()
            frames.append(frame.assign(**{screen.celltype_col: settings.context}) if screen.celltype_col else frame)
    return pd.concat(frames, ignore_index=True)


def score_agg_metrics(
    results_user: TableSource,
    results_base: TableSource,
    output: PathLike | None = None,
    comparison_statistic: str = "mean",
    plugins: Sequence[str] = (),
) -> pd.DataFrame:
    """Score a model's aggregate table against the baseline's, as cell-eval's function of this name does.

    Parameters
    ----------
    results_user, results_base
        The two `agg_results` tables, as paths or data frames.
    output
        A CSV file to write the scores to.
    comparison_statistic
        The row that is compared.
    plugins
        The files that register any further columns.

    Returns
    -------
    pandas.DataFrame
        `from_baseline` and `unclipped` for each metric, and a last row of their means.
    """
    with use_plugins(plugins), recording() as reads:
        table = score_tables(results_user, results_base, comparison_statistic)
    Inputs([*files_of(reads), *plugins]).protect(output)
    if output is not None:
        write_table(output, table)
    return table


def build_base_mean_adata(
    adata: ScreenLike,
    counts_df: TableSource | None = None,
    pert_col: str | None = None,
    control_pert: Label | Sequence[Label] | None = None,
    counts_col: str = "n_cells",
    as_delta: bool = False,
    allow_discrete: bool | None = None,
    output_path: PathLike | None = None,
    output_de_path: PathLike | None = None,
    num_threads: int = -1,
    pdex_kwargs: Mapping[str, Any] | None = None,
    **options: Any,
) -> "AnnData":  # noqa: UP037  # for inspect.signature
    """Make the mean-response baseline as a prediction, as cell-eval's function of this name does.

    Parameters
    ----------
    adata
        The screen whose mean response is predicted: a path, an AnnData, or a mapping as in `MetricsEvaluator`.
    counts_df, counts_col
        A table of the perturbations to predict, and its column of their numbers of cells. By default, the screen's.
    pert_col, control_pert, allow_discrete, pdex_kwargs, num_threads
        As in `MetricsEvaluator`, but with the config's defaults.
    as_delta
        Refused if true: the baseline holds expression.
    output_path, output_de_path
        Where to write the baseline and its DE table, if anywhere.
    **options
        Further keys of the config's perturbation section.

    Returns
    -------
    anndata.AnnData
        The baseline's cells, and the real control cells.
    """
    if as_delta or options.get("celltype_col"):
        raise InputError("the baseline is one context's expression, so it takes neither `as_delta` nor `celltype_col`.")
    labels = {"pert_col": pert_col, "control_pert": control_pert, "allow_discrete": allow_discrete}
    plan = screen_plan(adata, {}, None, with_pdex_kwargs(pdex_kwargs, options | labels))
    with plan.in_use(num_threads):
        return write_baseline(plan, counts_df, counts_col, output_path, output_de_path).anndata()


def write_baseline(
    plan: Plan, counts: TableSource | None, counts_col: str, path: PathLike | None, de_path: PathLike | None
) -> BaselineFile:
    """Make the baseline of a `screen_plan`'s real file, and write it and its DE table where a path is given."""
    from cellgauge.perturbation.baselines.as_file import BaselineFile

    files = plan.datasets[SCREEN].sources[REAL].files
    named = [counts, *(getattr(file, "filename", None) for file in files)]  # a backed AnnData has one
    Inputs([*plan.input_files(), *(name for name in named if isinstance(name, str | os.PathLike))]).protect(
        path, de_path
    )
    screen, (settings,) = _open_with_scale(plan)
    baseline = BaselineFile(screen, settings, counts, counts_col)
    if path is not None:
        baseline.write(path)
    if de_path is not None:
        baseline.write_de(de_path)
    return baseline


def _open_with_scale(plan: Plan) -> tuple[Screen, list[BaselineSettings]]:
    """The real file of a `screen_plan` as its summary stages take it, and their settings for each context."""
    steps = checked_steps(plan)
    (screen,) = Runner().values(steps.scaled(REAL))
    return screen, [narrow(BaselineSettings, context.options) for context in steps.contexts]
