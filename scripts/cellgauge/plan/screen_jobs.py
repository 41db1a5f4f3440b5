"""For each perturbation rule: the summaries that a job reads, its settings and its cost.

The settings are just those that the stage uses, as Snakemake reruns a job when they change.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cellgauge.perturbation.settings import BASELINE
from cellgauge.plan import costs
from cellgauge.plan.bundle import code_hash
from cellgauge.plan.config import Config, pick
from cellgauge.plan.costs import Cost, ScreenSize
from cellgauge.plan.screen_dataset import LAYOUT, TARGETS, ScreenDataset


class SummaryName(NamedTuple):
    name: str
    model: str | None = None
    #: None is the data set's.
    device: str | None = None


REAL = {"real": SummaryName("real")}
REAL_SCALE = {"real": "real"}
#: Before a model's id, it makes that prediction's role in `judge_scale`.
MODEL_ROLE = "model_"


@dataclass(frozen=True)
class Job:
    settings: Config
    cost: Cost
    summaries: dict[str, SummaryName] = field(default_factory=dict)
    #: By a file's role in the job, its role in `judge_scale`.
    scales: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ScreenJobs:
    """One method for each rule; the fields are the job's wildcards."""

    dataset: ScreenDataset
    prefix: str = ""
    model: str = ""
    device: str = "cpu"
    role: str = ""

    def judge_scale(self) -> Job:
        files = {"real": _without_de(self.dataset.real)}
        if self.role == "train":
            files["train"] = self.dataset.train or {}
        elif self.role != "real":
            files["prediction"] = _without_de(self.dataset.prediction(self.role.removeprefix(MODEL_ROLE)))
        settings = self._options(*LAYOUT, "clip_negative", "as_published", "gene_col") | self.dataset.normalisation
        cost = costs.judge_scale(self.dataset.size([*files.values()][-1]))
        return Job(
            settings | {"files": files, "code": code_hash("judge_scale")},
            cost,
            {},
            REAL_SCALE if len(files) > 1 else {},
        )

    def summarise_real(self) -> Job:
        settings = self._summary_settings("summarise_real", real=self._with_de(self.dataset.real))
        return Job(settings, costs.summarise(self._real_size, self.dataset.needs), {}, REAL_SCALE)

    def summarise_prediction(self) -> Job:
        file, real = self.dataset.prediction(self.model), self._real_size
        settings = self._summary_settings("summarise_prediction", prediction=self._with_de(file))
        size = self.dataset.size(file, self.prefix)
        if not size.controls or "count_means" in self.dataset.needs:  # it reads the real controls too
            values = size.values + real.values * real.controls // real.cells
            size = replace(size, controls=real.controls, values=values, file_values=size.file_values + real.file_values)
        scales = (
            REAL_SCALE if file.get("input_type") == "delta" else REAL_SCALE | {"prediction": MODEL_ROLE + self.model}
        )
        return Job(settings | self._options("subset"), costs.summarise(size, self.dataset.needs), REAL, scales)

    def summarise_train(self) -> Job:
        file = self.dataset.train or {}
        cost = costs.summarise(
            self.dataset.size(file, self.prefix), set(self.dataset.needs) - {"de", "count_de", "energy"}
        )
        return Job(self._summary_settings("summarise_train", train=file), cost, REAL, REAL_SCALE | {"train": "train"})

    def summarise_baseline(self) -> Job:
        settings, size = self._summary_settings("summarise_baseline"), self._real_size
        if "count_means" in self.dataset.needs:
            settings |= self._options(*TARGETS)
        if settings["as_published"]:  # it has no zeros
            size = replace(size, values=size.cells * size.genes)
        return Job(settings, costs.summarise(size, self.dataset.needs), REAL | self._train(), REAL_SCALE)

    def summarise_halves(self) -> Job:
        settings = self._summary_settings("summarise_halves") | self._options("ceiling_seed")
        return Job(settings, costs.summarise(self._real_size, self.dataset.needs, n_summaries=2), {}, REAL_SCALE)

    def replicate(self) -> Job:
        metrics = self.dataset.challenge_metrics
        needs, plugins = self.dataset.needs_of(metrics), tuple(self.dataset.options["plugins"])
        settings = self._summary_settings("replicate", needs, plugins) | self._options("plugins", *TARGETS)
        cost = costs.summarise(self._real_size, needs, n_summaries=10)
        return Job(settings | {"metrics": metrics}, cost, REAL, REAL_SCALE)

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

    def _summary_settings(
        self, adapter: str, needs: list[str] | None = None, plugins: tuple[str, ...] = (), **files: Config
    ) -> Config:
        unused = {"targets", "centre"} | (set() if self.dataset.options["embed_key"] else {"embedding"})
        needs = [need for need in needs or self.dataset.needs if need not in unused]
        keys = ["genes", "gene_col", "clip_negative", "as_published"]
        keys += ["target_sum", "allow_discrete"] * ("means" in needs)
        keys += ["epsilon", "cpm_filter"] * ("de" in needs) + ["embed_key"] * ("embedding" in needs)
        keys += ["gpu_de"] * (self.device == "gpu")
        settings = self._common(adapter, plugins, **files) | self._options(*keys) | self.dataset.normalisation
        return settings | {"needs": needs, "device": self.device}

    def _comparison(self, adapter: str, summaries: dict[str, SummaryName]) -> Job:
        needs = self.dataset.needs
        settings = self._common(adapter, tuple(self.dataset.options["plugins"])) | {"metrics": self.dataset.metrics}
        settings |= self._options("as_published", "plugins", *(TARGETS if "targets" in needs else ()))
        centred = "centre" in needs or settings["plugins"]  # a plugin may read the centre without saying so
        return Job(settings, costs.compare(self._real_size, needs), summaries | (self._train() if centred else {}))


def _without_de(file: Config) -> Config:
    return {key: value for key, value in file.items() if key != "de"}
