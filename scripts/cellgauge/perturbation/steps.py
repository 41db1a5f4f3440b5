"""The steps for one perturbation data set, and the jobs that they fall into.

Each file has a `differential_expression` job, which reads its cells, and a `compare` job, which writes its tables. A
file's small contexts share these two. An argument named `model` is the id of a model, of one of its runs, or of a
baseline.
"""

from functools import cached_property

from cellgauge.perturbation import stages
from cellgauge.perturbation.baselines import BASELINE
from cellgauge.perturbation.dataset import REAL, model_file
from cellgauge.perturbation.file_steps import FileSteps
from cellgauge.perturbation.needs import NEEDS
from cellgauge.perturbation.paths import CEILING_RESULTS, result_paths
from cellgauge.perturbation.profiles import baseline_scored, challenge_metrics
from cellgauge.perturbation.summary_steps import SummarySteps, pooled_summary
from cellgauge.stage import Input, JobName, Stage, Step


class DatasetSteps(FileSteps):
    """The steps of each context, and the tables that span them."""

    @cached_property
    def contexts(self) -> list[ContextSteps]:
        """The steps of each context of the real file."""
        prefixes = [*self.dataset.contexts]
        return [
            ContextSteps(self, prefixes[i], "" if len(self.parts) == 1 else f"/part{number}", lambda: self._pooled)
            for number, part in enumerate(self.parts, 1)
            for i in part
        ]

    @cached_property
    def tables(self) -> list[Step]:
        """Every step that writes a result."""
        submitted = self.dataset.models if self.options["submission_genes"] else ()
        tables = [step for context in self.contexts for step in context.tables()]
        return [*tables, *self.specificities.values(), *map(self._submission, submitted)]

    @cached_property
    def specificities(self) -> dict[str, Step]:
        """By model, how it predicts the differences between contexts. That takes the halves, and two contexts."""
        steps = {}
        for model in self.dataset.models if self.dataset.ranked and self.options["ceiling"] else ():
            if len(contexts := [context for context in self.contexts if context.scores(model)]) > 1:
                steps[model] = stages.SPECIFICITY.step(
                    self.options,
                    contexts[-1].compare_job(model_file(model)),
                    {"specificity": f"{self.folder(model)}specificity.csv"},
                    self.dataset.size(REAL),
                    real=self.opened(REAL),
                    halves={context.context: context.halves for context in contexts},
                    predicted={context.context: context.summary(model) for context in contexts},
                )
        return steps

    @cached_property
    def _pooled(self) -> Step:
        return pooled_summary(self, self.contexts)

    def folders(self) -> list[str]:
        """Where any table of these models would be."""
        baselines = [(), *zip(self.dataset.baseline_ids.values())]
        models = dict.fromkeys(folder for model in self.dataset.models for folder in (model.partition("/")[0], model))
        return [
            self.folder(*inner) for inner in [*baselines, *((model, *inner) for model in models for inner in baselines)]
        ]

    def _submission(self, model: str) -> Step:
        file = model_file(model)
        job = next(context for context in self.contexts if context.scores(model)).compare_job(file)
        outputs = {"submission": f"{self.folder(model)}{model.replace('/', '_')}.prep.vcc"}
        size = self.dataset.size(file)
        return stages.SUBMISSION.step(self.options, job, outputs, size, prediction=self.opened(file))


class ContextSteps(SummarySteps):
    """The steps that make one context's tables from its summaries."""

    def scores(self, model: str) -> bool:
        """Whether a model is scored in this context. With `subset`, it may lack some."""
        return model not in self.dataset.models or self.context in self.dataset.contexts_of(model)

    @cached_property
    def models(self) -> list[str]:
        """The models that are scored here, and then the baselines."""
        return [model for model in [*self.dataset.models, *self.dataset.baselines] if self.scores(model)]

    def tables(self) -> list[Step]:
        """Every step that writes a result for this context."""
        steps = [*self.de_tables(None).values()] if self.dataset.models else []
        for model in self.models:
            steps += [*self.de_tables(model).values(), self.results(model)]
            steps += [self.score_parts(model)] if self.dataset.ranked else []
            for baseline in self.dataset.baselines if model in self.dataset.models else ():
                steps += [self.results(baseline, beside=model)]
                steps += [self.score_parts(baseline, beside=model)] if self.dataset.ranked else []
                if baseline == BASELINE:
                    steps += [self.score(model)] if baseline_scored(self.options["metrics"]) else []
                    steps += [self.challenge_score(model)] if challenge_metrics(self.options["metrics"]) else []
        steps += [self.description] if self.dataset.ranked else []
        steps += [self.ceiling()] if self.options["ceiling"] else []
        steps += [self.calibration()] if self.options["ceiling"] and self.dataset.ranked else []
        return [*dict.fromkeys(steps)]

    def compare_job(self, file: str) -> JobName:
        """The job that writes one file's tables. The baselines share one."""
        file = file if file in self.dataset.sources else model_file(BASELINE)
        return JobName("compare", f"{self.dataset.id}/{file}{self._part}")

    def de_tables(self, model: str | None) -> dict[str, Step]:
        """By the start of its name, each DE table of a model, or with None of the real file.

        A table that the user supplied is not written again, and a baseline of means has none.
        """
        if model not in (None, BASELINE, *self.dataset.models):
            return {}
        file, summary = (model_file(model), self.summary(model)) if model else (REAL, self.real_summary)
        supplied = model != BASELINE and self.dataset.sources[file].de is not None
        start, steps = self._start(*filter(None, [model])), {}
        for test in self.options["needs"]:
            if (kind := NEEDS[test].de_table) is not None and not (supplied and test == "de"):
                name = f"{kind}{'pred' if model else 'real'}_de"
                outputs = {"table": f"{start}{name}.parquet"}
                job = self.compare_job(file)
                steps[name] = stages.DE_TABLE.step({"test": test}, job, outputs, self._size, summary=summary)
        return steps

    def results(self, model: str, beside: str | None = None) -> Step:
        """A model's or a baseline's metrics; with `beside`, on the perturbations that that model is scored on."""
        start, job, inputs = self._pair(model, beside)
        return stages.COMPARE.step(
            self.options, job, result_paths(start), self._size, train_summary=self.centre, **inputs
        )

    def score_parts(self, model: str, beside: str | None = None) -> Step:
        """What the score is made of, and the flags. The arguments are those of `results`."""
        start, job, inputs = self._pair(model, beside)
        inputs |= {"train": self._whole.opened_training, "train_summary": self.train_summary}
        inputs |= {"predicted": None} if model == BASELINE else {}
        outputs = {"parts": f"{start}score_parts.csv", "flags": f"{start}flags.csv"}
        with_genes = model in self.dataset.models
        outputs |= {"effects": f"{start}effects.csv"} if with_genes else {}
        return stages.SCORE_PARTS.step(self.options | {"with_genes": with_genes}, job, outputs, self._size, **inputs)

    @cached_property
    def description(self) -> Step:
        """The real perturbations' effects and subgroups."""
        outputs = {name: f"{self._start()}{name}.csv" for name in ("perturbations", "groups", "cells")}
        train = self._whole.opened_training
        inputs = {"real": self._whole.opened(REAL), "train": train, "real_summary": self.real_summary}
        return stages.DESCRIBE_SCREEN.step(self.options, self.compare_job(REAL), outputs, self._size, **inputs)

    def calibration(self) -> Step:
        """How well each metric tells a repeat of the experiment from a prediction without skill."""
        outputs = {"calibration": f"{self._start()}calibration.csv"}
        inputs = {**self.ceiling().inputs, "real_summary": self.real_summary}
        return stages.CALIBRATE.step(self.options, self.compare_job(REAL), outputs, self._size, **inputs)

    def ceiling(self) -> Step:
        """The metrics of one half of the real cells against the other."""
        outputs = result_paths(self._start(), CEILING_RESULTS)
        inputs = {"real": self._whole.opened(REAL), "halves": self.halves, "train_summary": self.centre}
        return stages.CEILING.step(self.options, self.compare_job(REAL), outputs, self._size, **inputs)

    def score(self, model: str) -> Step:
        """A model's score against the baseline."""
        return self._score(stages.SCORE, model, "score.csv")

    def challenge_score(self, model: str) -> Step:
        """A model's score on the 2026 challenge's scale."""
        return self._score(stages.CHALLENGE_SCORE, model, "vcc2026_score.csv", replicate=self.replicate)

    @property
    def centre(self) -> Step | None:
        """The training file's summary, if a metric may read the centre. A user's may do so without saying."""
        return self.train_summary if "centre" in self.dataset.needs or self.dataset.has_own_metrics else None

    def _start(self, *folders: str) -> str:
        return self._whole.folder(*folders) + self.prefix

    def _pair(self, model: str, beside: str | None) -> tuple[str, JobName, dict[str, Input]]:
        """Where a prediction's tables start, their job, and what is compared. Only `subset` makes `beside` matter."""
        beside = beside if self.options["subset"] else None
        inputs = dict[str, Input](real=self._whole.opened(REAL), real_summary=self.real_summary)
        inputs |= {"predicted": self.summary(model), "limited_to": self.summary(beside) if beside else None}
        # The job is the model's, so that the baselines' does not wait for every model, and no model's for it.
        return self._start(*filter(None, [beside, model])), self.compare_job(model_file(beside or model)), inputs

    def _score(self, stage: Stage, model: str, name: str, **inputs: Input) -> Step:
        inputs |= {"model": self.results(model), "baseline": self.results(BASELINE, beside=model)}
        job, outputs = self.compare_job(model_file(model)), {"score": self._start(model) + name}
        return stage.step(self.options, job, outputs, **inputs)
