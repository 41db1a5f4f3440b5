"""For each perturbation rule: the summaries that a job reads, its settings and its cost.

The settings are just those that the stage uses, as Snakemake reruns a job when they change.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cellgauge.perturbation import profiles
from cellgauge.perturbation.settings import BASELINE
from cellgauge.plan import costs
from cellgauge.plan.bundle import code_hash
from cellgauge.plan.config import Config, pick
from cellgauge.plan.costs import Cost, ScreenSize
from cellgauge.plan.screen_dataset import GPU_NEEDS, LAYOUT, TARGETS, ScreenDataset


class SummaryName(NamedTuple):
    name: str
    model: str | None = None
    #: None is the data set's.
    device: str | None = None


REAL = {"real": SummaryName("real")}


@dataclass(frozen=True)
class Job:
    settings: Config
    cost: Cost
    summaries: dict[str, SummaryName] = field(default_factory=dict)


@dataclass(frozen=True)
class ScreenJobs:
    """One method for each rule; the fields are the job's wildcards."""

    dataset: ScreenDataset
    prefix: str = ""
    model: str = ""
    device: str = "cpu"

    def summarise_real(self) -> Job:
        settings = self._summary_settings("summarise_real", real=self._with_de(self.dataset.real))
        return Job(settings, costs.summarise(self._real_size, self.dataset.needs))

    def summarise_prediction(self) -> Job:
        file, real = self.dataset.prediction(self.model), self._real_size
        settings = self._summary_settings("summarise_prediction", prediction=self._with_de(file))
        size = self.dataset.size(file, self.prefix)
        if not size.controls or "count_means" in self.dataset.needs:  # it reads the real controls too
            values = size.values + real.values * real.controls // real.cells
            size = replace(size, controls=real.controls, values=values, file_values=size.file_values + real.file_values)
        return Job(settings | self._options("subset", "as_published"), costs.summarise(size, self.dataset.needs), REAL)

    def summarise_train(self) -> Job:
        file = self.dataset.train or {}
        settings = self._summary_settings("summarise_train", train=file) | self._options("as_published")
        return Job(
            settings, costs.summarise(self.dataset.size(file, self.prefix), set(self.dataset.needs) - GPU_NEEDS), REAL
        )

    def summarise_baseline(self) -> Job:
        settings, size = self._summary_settings("summarise_baseline") | self._options("as_published"), self._real_size
        if "count_means" in self.dataset.needs:
            settings |= self._options(*TARGETS)
        if settings["as_published"]:  # it has no zeros
            size = replace(size, values=size.cells * size.genes)
        return Job(settings, costs.summarise(size, self.dataset.needs), REAL | self._train())

    def summarise_halves(self) -> Job:
        settings = self._summary_settings("summarise_halves") | self._options("ceiling_seed")
        return Job(settings, costs.summarise(self._real_size, self.dataset.needs, n_summaries=2))

    def replicate(self) -> Job:
        metrics = profiles.challenge_metrics(self.dataset.metrics)
        settings = self._common("replicate") | self._options("genes", "clip_negative", *TARGETS)
        settings |= {"metrics": metrics, "needs": profiles.needs_of(metrics), "device": self.device}
        return Job(settings, costs.summarise(self._real_size, settings["needs"], n_summaries=10), REAL)

    def compare(self) -> Job:
        return self._comparison("compare", REAL | {"pred": SummaryName("pred", self.model)})

    def compare_baseline_on_subset(self) -> Job:
        return self._comparison(
            "compare", REAL | {"pred": SummaryName("pred", BASELINE), "model": SummaryName("pred", self.model)}
        )

    def ceiling(self) -> Job:
        job = self._comparison("ceiling", {half: SummaryName(half) for half in ("first_half", "second_half")})
        return replace(job, settings=job.settings | self._options("ceiling_seed"))

    def de_table(self) -> Job:
        summary = SummaryName("pred", self.model) if self.model else SummaryName("real")
        return Job({"code": code_hash("de_table")}, costs.de_table(self._real_size), {"summary": summary})

    def prep(self) -> Job:
        file = _without_de(self.dataset.prediction(self.model))
        settings = self._options(*LAYOUT, "target_sum", "allow_discrete", "clip_negative")
        settings |= {
            "files": {"prediction": file},
            "genes": self.dataset.options["submission_genes"],
            "code": code_hash("prep"),
        }
        return Job(settings, costs.prep(self.dataset.size(file)))

    @property
    def _real_size(self) -> ScreenSize:
        return self.dataset.size(self.dataset.real, self.prefix)

    def _options(self, *keys: str) -> Config:
        return pick(self.dataset.options, *keys)

    def _with_de(self, file: Config) -> Config:
        return file if "de" in self.dataset.needs else _without_de(file)

    def _train(self) -> dict[str, SummaryName]:
        return {"train": SummaryName("train", device="cpu")} if self.dataset.train else {}

    def _common(self, adapter: str, plugins: tuple[str, ...] = (), **files: Config) -> Config:
        """Every stage opens the real file, if only for its names."""
        files = {"real": _without_de(self.dataset.real)} | files
        context = self.dataset.contexts[self.prefix]
        return self._options(*LAYOUT) | {"context": context, "files": files, "code": code_hash(adapter, plugins)}

    def _summary_settings(self, adapter: str, **files: Config) -> Config:
        unused = {"targets", "centre"} | (set() if self.dataset.options["embed_key"] else {"embedding"})
        needs = [need for need in self.dataset.needs if need not in unused]
        keys = ["genes", "clip_negative", "target_sum", "allow_discrete"]
        keys += ["epsilon", "cpm_filter"] * ("de" in needs) + ["embed_key"] * ("embedding" in needs)
        return self._common(adapter, (), **files) | self._options(*keys) | {"needs": needs, "device": self.device}

    def _comparison(self, adapter: str, summaries: dict[str, SummaryName]) -> Job:
        needs = self.dataset.needs
        settings = self._common(adapter, tuple(self.dataset.options["plugins"])) | {"metrics": self.dataset.metrics}
        settings |= self._options("as_published", "plugins", *(TARGETS if "targets" in needs else ()))
        return Job(
            settings, costs.compare(self._real_size, needs), summaries | (self._train() if "centre" in needs else {})
        )


def _without_de(file: Config) -> Config:
    return {key: value for key, value in file.items() if key != "de"}
