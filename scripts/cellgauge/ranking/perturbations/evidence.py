"""The perturbation section's tables, sorted by who was scored and where."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cellgauge.perturbation.evidence.score_parts import FEWEST_PERTURBATIONS, PARTS
from cellgauge.ranking.entries import ScreenEntry, ScreenTables
from cellgauge.ranking.same_cells import first_with_same_cells

#: A screen has signal if the hypothesis that nothing changes fails at this level.
SIGNAL_LEVEL = 0.05


class Place(NamedTuple):
    """One context of one data set. The context is empty where there is none."""

    dataset: str
    context: str

    def __str__(self) -> str:
        return ", ".join(filter(None, self))


@dataclass(frozen=True)
class Parts:
    """One model's `PARTS` in one context."""

    perturbations: tuple[str, ...]
    #: Runs × perturbations × parts.
    values: np.ndarray

    @property
    def error_only(self) -> bool:
        """Whether there are too few perturbations for any part but the error."""
        return bool(np.isnan(self.values[0, 0, -1]))

    def only(self, perturbations: Collection[str]) -> Parts:
        """Keep those of these perturbations that it has."""
        rows = [row for row, name in enumerate(self.perturbations) if name in perturbations]
        return Parts(tuple(self.perturbations[row] for row in rows), self.values[:, rows])


type PartsByPlace = dict[Place, Parts]


@dataclass
class Entrant:
    """A model, with all its runs, or a baseline."""

    name: str
    is_baseline: bool
    #: By subgroup, and by the model on whose perturbations a baseline was scored. Without `subset` that is empty.
    parts: dict[tuple[str, str], PartsByPlace] = field(default_factory=dict)
    #: Each flag's figures.
    flags: dict[Place, dict[str, str]] = field(default_factory=dict)
    unfinished: set[Place] = field(default_factory=set)


class Evidence:
    """All that the perturbation leaderboards are made from.

    `same_real_file` gives, for each data set, the first one that has the same real file.
    """

    def __init__(self, tables: ScreenTables, same_real_file: Mapping[str, str]) -> None:
        self.tables, self._same_real_file = tables, same_real_file
        #: The tables of `describe_screen`.
        self.screens = {place: screen for place, _, (screen,) in self.by_run("screen") if screen is not None}
        self.entrants: dict[str, Entrant] = {}
        for place, entry, runs in self.by_run("parts"):
            entrant = self.entrants.setdefault(entry.model, Entrant(entry.model, entry.is_baseline))
            if place not in self.screens or any(run is None for run in runs):
                entrant.unfinished |= set() if entry.beside else {place}
                continue
            groups, names = (runs[0]["parts"][column].to_numpy(object) for column in ("group", "perturbation"))
            values = np.stack([run["parts"][PARTS].to_numpy(float) for run in runs])
            for group in dict.fromkeys(groups[~np.isnan(values[0, :, 0])]):
                parts = Parts(tuple(names[groups == group]), values[:, groups == group])
                entrant.parts.setdefault((group, entry.beside), {})[place] = parts
            if not entry.is_baseline:
                flags = {row.flag: row.detail for run in runs for row in run["flags"].itertuples()}
                entrant.flags[place] = flags | self._leak(place, {*names})
            elif not entry.beside and not entry.model.startswith("no_change"):
                entrant.flags[place] = self._leak(place, {*names})

    def by_run(self, kind: str) -> Iterator[tuple[Place, ScreenEntry, list[Any]]]:
        """Go through the entries of one kind, each with the values of all its runs. None is one that failed."""
        runs = defaultdict(list)
        for entry, value in self.tables.items():
            if entry.kind == kind:
                runs[entry._replace(run=1)].append(value)
        for entry, values in runs.items():
            yield Place(entry.dataset, entry.context), entry, values

    @cached_property
    def datasets(self) -> dict[str, list[Place]]:
        """Each data set's contexts."""
        datasets = defaultdict(list)
        for place, _, _ in self.by_run("screen"):
            datasets[place.dataset].append(place)
        return dict(datasets)

    @cached_property
    def screen_of(self) -> dict[str, str]:
        """For each data set, the first by name of those that are of the same cells, and so count as one."""
        marks = {dataset: {f"file of {self._same_real_file[dataset]}"} for dataset in self.datasets}
        for place, screen in self.screens.items():
            marks[place.dataset].add(screen["cells"].fingerprint[0])
        return first_with_same_cells(marks)

    @cached_property
    def effect_sizes(self) -> dict[Place, dict[str, float]]:
        """The size of each real effect."""
        tables = {place: screen["perturbations"] for place, screen in self.screens.items()}
        return {place: dict(zip(table.perturbation, table.effect_size, strict=True)) for place, table in tables.items()}

    def comparable(self, places: Collection[Place]) -> list[Place]:
        """Those of a data set's contexts that its score averages.

        One with too few perturbations is scored against no change, which is easier, so it counts only if all are so.
        """
        large = [
            place
            for place in places
            if place not in self.screens or len(self.effect_sizes[place]) >= FEWEST_PERTURBATIONS
        ]
        return large or [*places]

    def groups(self, places: Collection[Place]) -> list[str]:
        """The subgroups of these contexts."""
        tables = (self.screens[place]["groups"] for place in places if place in self.screens)
        return [*dict.fromkeys(group for table in tables for group in table.group)]

    def lacks_signal(self, places: Collection[Place]) -> bool:
        """Whether no effect in these contexts stands out from sampling noise, by Simes's test.

        Without cells to test, as in a real file of means, that is not known, and is not claimed.
        """
        p_values = [self.screens[place]["perturbations"].p_effect for place in places if place in self.screens]
        p = pd.concat(p_values).dropna().sort_values().to_numpy() if p_values else np.zeros(0)
        return bool(p.size and (p * len(p) / np.arange(1, len(p) + 1)).min() >= SIGNAL_LEVEL)

    def _leak(self, place: Place, scored: Collection[str]) -> dict[str, str]:
        table = self.screens[place]["perturbations"]
        n_trained = (table.in_training & table.perturbation.isin(scored)).sum()
        return {"in_training": f"{n_trained:,} of {len(scored):,} perturbations"} if n_trained else {}
