"""cell-eval's evaluator."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from cellgauge.api.options import ScreenLike, screen_settings, screen_source, with_profile
from cellgauge.errors import InputError, choices
from cellgauge.inputs.digests import snapshot
from cellgauge.inputs.labels import Label
from cellgauge.inputs.reads import Reads, files_of, identity, recording
from cellgauge.inputs.text import TableSource
from cellgauge.kernels.gpu import claim_for
from cellgauge.kernels.threads import use_threads
from cellgauge.outputs.ledger import open_ledger
from cellgauge.outputs.names import safe_id
from cellgauge.perturbation.checks import check_files
from cellgauge.perturbation.evaluation import Evaluation
from cellgauge.perturbation.folder import ContextTables
from cellgauge.perturbation.profiles import CHALLENGE, records
from cellgauge.perturbation.results import Results
from cellgauge.perturbation.score import row_of, score
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.registry import use_plugins

type Profile = str | Sequence[str]
type MetricConfigs = Mapping[str, Mapping[str, Any]]

EMBEDDABLE = {"discrimination_score_l2", "discrimination_score_cosine"}


@dataclass(frozen=True)
class _Kept:
    evaluation: Evaluation
    settings: ScreenSettings
    reads: Reads
    #: Of the objects in memory among `reads`, when the last call ended.
    snapshot: str = ""

    def is_current(self) -> bool:
        files = [read for read in self.reads.values() if read.identity is not None]
        try:
            return (
                all(identity(read.source) == read.identity for read in files) and snapshot(self.reads) == self.snapshot
            )
        except InputError:  # a column that was read is gone
            return False


class MetricsEvaluator:
    """Scores a prediction against real data. The arguments up to `skip_de` are cell-eval's, with its defaults.

    `options` are keys of the config's perturbation section. With `celltype_col`, name the `context` to score.
    Each call scores the inputs as they are then, and never changes them.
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
        self._latest: _Kept | None = None
        self._inputs: list[str] = []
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
                with self._tables(evaluation) as tables:
                    tables.write_results(results, basename=safe_id(basename))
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
                with self._tables(evaluation) as tables:
                    tables.write_ceiling(results, safe_id(basename))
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
        with use_plugins(self._settings.plugins), use_threads(self._threads):
            settings = self._settings_for(profile, configs, skip)
            # Summaries serve the next call too, unless anything that they were made from has changed.
            # They are taken out meanwhile, so that a call from another thread makes its own.
            kept, self._latest = self._latest, None
            if kept is None or kept.settings != settings or not kept.is_current():
                with recording() as reads:
                    check_files(self._real, [self._prediction] if self._prediction else [], self._train, settings)
                    kept = _Kept(Evaluation.open(self._real, self._prediction, self._train, settings), settings, reads)
            self._inputs = files_of(kept.reads)
            with claim_for(vars(settings)), recording(kept.reads):
                yield kept.evaluation
            self._latest = replace(kept, snapshot=snapshot(kept.reads))

    def _settings_for(
        self, profile: Profile, configs: MetricConfigs | None, skip: Sequence[str] | None
    ) -> ScreenSettings:
        settings = with_profile(
            replace(self._settings, embed_key=_embed_key(configs) or self._settings.embed_key), profile, skip
        )
        if not self._skip_de:
            return settings
        tested = [own.name for own in records(settings.metrics) if {"de", "real_de", "count_de"} & set(own.needs)]
        return with_profile(settings, profile, [*(skip or ()), *tested])

    @contextmanager
    def _tables(self, evaluation: Evaluation) -> Iterator[ContextTables]:
        with open_ledger(os.path.dirname(self._start), self._inputs) as ledger:
            yield ContextTables(evaluation, ledger, self._start, one_profile=False)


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
