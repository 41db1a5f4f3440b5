"""The stages for one context, chained in memory, as the command line and the Python interface run them."""

from dataclasses import dataclass, replace
from functools import cached_property

from cellgauge.inputs.screen import Screen, ScreenSource
from cellgauge.outputs.tables import Table
from cellgauge.perturbation.baseline import summarise_baseline
from cellgauge.perturbation.cells import real_cells
from cellgauge.perturbation.halves import summarise_halves
from cellgauge.perturbation.replicate import replicate
from cellgauge.perturbation.results import Results, ceiling, compare, pair_up
from cellgauge.perturbation.score import challenge_score
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.shared_genes import for_data_set
from cellgauge.perturbation.sides import summarise_prediction, summarise_real, summarise_training
from cellgauge.perturbation.summary import Summary


@dataclass
class Evaluation:
    real: Screen
    prediction: Screen | None
    train: Screen | None
    settings: ScreenSettings

    @staticmethod
    def open(
        real: ScreenSource, prediction: ScreenSource | None, train: ScreenSource | None, settings: ScreenSettings
    ) -> "Evaluation":
        truth = settings.open(real, "the real AnnData")
        predicted = settings.open(prediction, "the predicted AnnData") if prediction else None
        training = settings.open(train, "the training AnnData") if train else None
        return Evaluation(truth, predicted, training, for_data_set(settings, truth, [predicted] if predicted else []))

    @cached_property
    def truth(self) -> Summary:
        return summarise_real(self.real, self.settings)

    @cached_property
    def predicted(self) -> Summary:
        assert self.prediction is not None
        return summarise_prediction(self.prediction, self.real, self.truth, self.settings)

    @cached_property
    def training(self) -> Summary | None:
        return summarise_training(self.train, self.real, self.truth, self.settings) if self.train else None

    def results(self, predicted: Summary | None = None) -> Results:
        return compare(
            pair_up(self.real, self.truth, predicted or self.predicted, self.settings, self.training), self.settings
        )

    def ceiling(self, seed: int | None = None) -> Results:
        settings = self.settings if seed is None else replace(self.settings, ceiling_seed=seed)
        (halves,) = summarise_halves(real_cells(self.real, settings), settings, [settings.ceiling_seed])
        return ceiling(pair_up(self.real, *halves, settings, self.training), settings)

    def baseline_results(self) -> Results:
        """On the perturbations that the prediction is scored on."""
        baseline = summarise_baseline(self.real, self.truth, self.training, self.settings)
        return self.results(baseline.take(self.predicted.perturbations))

    def challenge_score(self, results: Results, baseline: Results) -> Table:
        return challenge_score(results.aggregates, baseline.aggregates, replicate(self.real, self.truth, self.settings))
