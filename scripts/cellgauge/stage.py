"""The record of a stage, and a step: one stage applied to one file, model or context.

Each section's `stages.py` declares its stages once. Snakemake's rules, the commands and the Python interface all run
steps that are made from those records.
"""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from typing import Any, NamedTuple

from cellgauge.cost import SMALL, Cost
from cellgauge.hashing import digest

#: Files by the name under which an output saves and loads them.
type Paths = Mapping[str, str]
#: What a stage's function is given under one name: a step's value, nothing, or the values of many steps by any key.
type Input = Step | Mapping[Any, Step] | None

#: As a loader, it gives a function what its inputs were made from, in place of their values.
LINEAGE = "lineage"
#: As the loader of many steps' values, it gives a function for each that loads its profiles, so that a stage can go
#: through any number of summaries with one in memory.
ON_DEMAND = "on demand"
#: As the loader of many steps' values, it gives the `Failure` of each that did not finish.
FAILURES = "failures"


class Failure(NamedTuple):
    """Why a step did not finish."""

    #: The error of the step, or of one before it. It is empty if the job was stopped from outside.
    message: str
    #: The job's log within the results folder, if it has one.
    log: str


def narrow[T](settings_type: type[T], options: Mapping[str, Any]) -> T:
    """Take just the fields of `settings_type` from `options`. A field that `options` lacks is a KeyError."""
    assert is_dataclass(settings_type)
    return settings_type(**{setting.name: options[setting.name] for setting in fields(settings_type)})


@dataclass(frozen=True)
class NoSettings:
    """The settings of a stage that has none."""


class JobName(NamedTuple):
    """The Snakemake job that runs a step."""

    rule: str
    #: The value of the rule's one wildcard. A rule without a wildcard has one job.
    name: str = "all"

    @property
    def log(self) -> str:
        """Its log's path within the results folder."""
        return f"logs/{self.rule}/{self.name}.log"


@dataclass(frozen=True)
class Stage:
    """One kind of work.

    The function and the output are named and not imported, so that planning loads no slow library, and a job only
    those that it uses.
    """

    #: As `module:name`. It is called with `settings` and each of `inputs` as keyword arguments.
    function: str
    #: A frozen dataclass without defaults. The function is given these settings and no others.
    settings: type
    inputs: tuple[str, ...] = ()
    #: The type of the function's value, as `module:name`, with `save(paths)` and, if a stage reads it, `load(paths)`.
    #: None is for a value that is cheap to make again, such as an opened file: each job that needs it makes it.
    output: str | None = None
    #: From the size of the step's data and its settings.
    cost: Callable[[Any, Any], Cost] = field(default=lambda size, settings: SMALL, compare=False)
    #: By input, the output type's method that loads it in place of `load`, to leave large arrays on disk.
    loaders: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The function's name, which logs and tests call the stage by."""
        return self.function.partition(":")[2]

    def step(
        self,
        options: Mapping[str, Any],
        job: JobName | None = None,
        outputs: Paths | None = None,
        size: Any = None,
        **inputs: Input,
    ) -> Step:
        """Apply the stage.

        Parameters
        ----------
        options
            Everything that is set for this data set; the stage's own settings are taken from it.
        job, outputs
            The job that runs the step, and its files within the results folder. Left out for an unsaved value.
        size
            What the stage's `cost` takes.
        **inputs
            One for each of the stage's inputs.
        """
        if inputs.keys() != set(self.inputs):
            raise TypeError(f"{self.name} takes the inputs {self.inputs}, not {tuple(inputs)}")
        settings: Any = narrow(self.settings, options)
        cost = self.cost(size, settings)
        return Step(self.function, self.output, settings, inputs, self.loaders, job, outputs or {}, cost)


@dataclass(frozen=True, eq=False)
class Step:
    """A stage with its settings, inputs and files. Two steps that would do the same work are equal."""

    function: str
    output: str | None
    settings: Any
    inputs: Mapping[str, Input]
    loaders: Mapping[str, str]
    job: JobName | None
    outputs: Paths
    cost: Cost

    @property
    def name(self) -> str:
        """The name of the step's stage."""
        return self.function.partition(":")[2]

    @property
    def gpu_library(self) -> str | None:
        """The library that the step needs to run on a GPU, or None if it runs on the CPU."""
        return getattr(self.settings, "gpu_library", None)

    @property
    def plugins(self) -> tuple[str, ...] | None:
        """The user's files of metrics, or None if the step's work does not depend on which metrics there are."""
        plugins = getattr(self.settings, "plugins", None)
        return None if plugins is None else tuple(plugins)

    @property
    def allows_gaps(self) -> bool:
        """Whether the step runs although some of the many steps that it gathers have failed."""
        return getattr(self.settings, "allow_missing", False)

    @cached_property
    def key(self) -> str:
        """A digest of the step's function, settings and files, and those of all steps before it."""
        wiring = {
            name: [[entry, step.key] for entry, step in source.items()] if isinstance(source, Mapping) else source.key
            for name, source in self.inputs.items()
            if source is not None
        }
        return digest([json.dumps([self.function, self.settings, self.outputs, wiring], default=_describe).encode()])

    @cached_property
    def before(self) -> list[Step]:
        """The steps whose values the function is given."""
        sources = (source.values() if isinstance(source, Mapping) else [source] for source in self.inputs.values())
        return [step for steps in sources for step in steps if step is not None]

    @cached_property
    def unsaved_before(self) -> list[Step]:
        """The steps without files that are made for this one, in the order in which they are made."""
        return [*in_order(self.before, lambda step: not step.outputs)]

    @cached_property
    def saved_before(self) -> list[Step]:
        """The steps with files that must be done before this one can start."""
        readers = [self, *self.unsaved_before]
        return [*dict.fromkeys(step for reader in readers for step in reader.before if step.outputs)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


def in_order(targets: Iterable[Step], wanted: Callable[[Step], bool] = lambda step: True) -> Iterator[Step]:
    """The `targets` and the steps before them, each once and after its inputs.

    A step that is not `wanted` is left out, and so is whatever only it needs.
    """
    seen: set[Step] = set()

    def visit(step: Step) -> Iterator[Step]:
        if step not in seen:
            seen.add(step)
            if wanted(step):
                for earlier in step.before:
                    yield from visit(earlier)
                yield step

    for target in targets:
        yield from visit(target)


def _describe(value: Any) -> Hashable | dict[str, Any]:
    """An AnnData or a data frame stands for itself. Whether it has changed is found from what was read of it."""
    return vars(value) if is_dataclass(value) else id(value)
