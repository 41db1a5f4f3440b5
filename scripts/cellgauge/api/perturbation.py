"""cell-eval's evaluator."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from cellgauge.api.options import ScreenLike, screen_settings, screen_source, with_profile
from cellgauge.errors import InputError, choices
from cellgauge.inputs.labels import Label
from cellgauge.inputs.text import TableSource
from cellgauge.kernels.gpu import claim_for
from cellgauge.kernels.threads import use_threads
from cellgauge.outputs.names import safe_id
from cellgauge.perturbation.checks import check_files
from cellgauge.perturbation.evaluation import Evaluation
from cellgauge.perturbation.profiles import CHALLENGE, records
from cellgauge.perturbation.results import Results, result_paths
from cellgauge.perturbation.score import row_of, score

type Profile = str | Sequence[str]
type MetricConfigs = Mapping[str, Mapping[str, Any]]

EMBEDDABLE = {"discrimination_score_l2", "discrimination_score_cosine"}


class MetricsEvaluator:
    """Scores a prediction against real data. The arguments up to `skip_de` are cell-eval's, with its defaults.

    `options` are keys of the config's perturbation section. With `celltype_col`, name the `context` to score.
    The inputs are read when a method is called, and are never changed.
    """

    def __init__(
        self,
        adata_pred: ScreenLike | None,
        adata_real: ScreenLike,
        de_pred: TableSource | None = None,
        de_real: TableSource | None = None,
        control_pert: Label | Sequence[Label] = "non-targeting",
        pert_col: str = "target",
        num_threads: int = -1,
        outdir: str | os.PathLike[str] = "./cell-eval-outdir",
        allow_discrete: bool = False,
        prefix: str | None = None,
        pdex_kwargs: Mapping[str, Any] | None = None,
        skip_de: bool = False,
        *,
        train: ScreenLike | None = None,
        context: str | None = None,
        **options: Any,
    ) -> None:
        options |= {"control_pert": control_pert, "pert_col": pert_col, "allow_discrete": allow_discrete}
        self._settings = replace(screen_settings(**{**(pdex_kwargs or {}), **options}), context=context)
        self._real = screen_source(adata_real, de_real)
        self._prediction = None if adata_pred is None else screen_source(adata_pred, de_pred)
        self._train = None if train is None else screen_source(train)
        self._threads, self._skip_de = num_threads, skip_de
        self._start = os.path.join(outdir, f"{safe_id(own)}_" if (own := prefix or context) else "")
        self._latest: Evaluation | None = None
        check_files(self._real, [self._prediction] if self._prediction else [], self._train, self._settings)
        contexts = self._settings.open(self._real, "the real AnnData").contexts
        if context not in contexts:
            raise InputError(
                f"`context` must name one value of `celltype_col`. {choices(str(context), filter(None, contexts))}"
            )

    def compute(
        self,
        profile: Profile = "full",
        metric_configs: MetricConfigs | None = None,
        skip_metrics: Sequence[str] | None = None,
        basename: str = "results.csv",
        write_csv: bool = True,
        break_on_error: bool = True,
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The results and their aggregates. A failure always raises, whatever `break_on_error` says."""
        with self._evaluation(profile, metric_configs, skip_metrics) as evaluation:
            results = evaluation.results()
            if write_csv:
                evaluation.write_de_tables(self._start)
                results.write(result_paths(self._start, basename=safe_id(basename)))
        return _frames(results)

    def compute_ceiling(
        self,
        profile: Profile = "full",
        metric_configs: MetricConfigs | None = None,
        skip_metrics: Sequence[str] | None = None,
        basename: str = "ceiling_results.csv",
        write_csv: bool = True,
        break_on_error: bool = True,
        seed: int | None = None,
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """One half of the real cells against the other, and the ceiling that follows. The seed is 0 by default."""
        with self._evaluation(profile, metric_configs, skip_metrics, needs_prediction=False) as evaluation:
            results = evaluation.ceiling(seed)
        if write_csv:
            results.write(result_paths(self._start, basename=safe_id(basename)))
        return _frames(results)

    def compute_score(self, profile: Profile = "full", skip_metrics: Sequence[str] | None = None) -> pd.DataFrame:
        """The score against the mean-response baseline; for profile vcc2026, the challenge's scaled score."""
        with self._evaluation(profile, None, skip_metrics) as evaluation:
            results, baseline = evaluation.results(), evaluation.baseline_results()
            if all(CHALLENGE in metric.groups for metric in records(evaluation.settings.metrics)):
                return pd.DataFrame(evaluation.challenge_score(results, baseline))
        return pd.DataFrame(score(row_of(results.aggregates), row_of(baseline.aggregates)))

    @contextmanager
    def _evaluation(
        self, profile: Profile, configs: MetricConfigs | None, skip: Sequence[str] | None, needs_prediction: bool = True
    ) -> Iterator[Evaluation]:
        if needs_prediction and self._prediction is None:
            raise InputError("this evaluator has no `adata_pred`. Give it one, or call compute_ceiling().")
        settings = with_profile(
            replace(self._settings, embed_key=_embed_key(configs) or self._settings.embed_key), profile, skip
        )
        if self._skip_de:
            tested = [
                metric.name for metric in records(settings.metrics) if {"de", "real_de", "count_de"} & set(metric.needs)
            ]
            settings = with_profile(settings, profile, [*(skip or ()), *tested])
        if self._latest is None or self._latest.settings != settings:
            check_files(self._real, [self._prediction] if self._prediction else [], self._train, settings)
            self._latest = Evaluation.open(self._real, self._prediction, self._train, settings)
        with claim_for(vars(settings)), use_threads(self._threads):
            yield self._latest


def _embed_key(configs: MetricConfigs | None) -> str | None:
    """The one thing that cell-eval's command line sets through `metric_configs`."""
    given = {
        (name, key): value for name, own in (configs or {}).items() for key, value in own.items() if key != "n_jobs"
    }
    if given and (given.keys() != {(name, "embed_key") for name in EMBEDDABLE} or len(set(given.values())) > 1):
        raise InputError(f"`metric_configs` can only give one `embed_key` to both {' and '.join(sorted(EMBEDDABLE))}.")
    return next(iter(given.values()), None)


def _frames(results: Results) -> tuple[pd.DataFrame, pd.DataFrame]:
    values = pd.DataFrame(results.values)
    values.attrs = {"notes": results.notes, "undefined": results.undefined}
    return values, pd.DataFrame(results.aggregates)
