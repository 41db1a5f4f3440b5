"""Which resolutions the usual Leiden scan visits. A place is a position in `RESOLUTIONS + FURTHER_RESOLUTIONS`."""

from collections.abc import Iterable, Mapping

RESOLUTIONS = tuple(step / 10 for step in range(1, 31))
FURTHER_RESOLUTIONS = (3.5, 4.0, 4.5, 5.0, 5.5, 6.0)
#: From this many cells up, where scFoundry's graph is approximate anyway, the scan keeps near the number of labels.
CELLS_TO_NARROW = 8192
#: It finds that number by the runs at these places.
PROBES = range(4, len(RESOLUTIONS), 5)
#: On each side it ends after this many runs in a row that are `OVERSHOOT` clusters further off than the best run.
RUNS_PAST_THE_BEST, OVERSHOOT = 4, 2


def places_to_scan(counts: Mapping[int, int], n_labels: int, n_cells: int) -> set[int]:
    """Give the places of the scan, from the numbers of clusters that are known so far, by place.

    While it has a place that is not among `counts`, that is needed next and more may follow. Once it has none, the
    answer is the same whatever other counts are known. It has all of `RESOLUTIONS`, or on a large graph those near the
    number of labels, and then goes through `FURTHER_RESOLUTIONS` until a run has as many clusters as there are labels.
    """
    places = _near_the_labels(counts, n_labels) if n_cells >= CELLS_TO_NARROW else set(range(len(RESOLUTIONS)))
    for place in range(len(RESOLUTIONS), len(RESOLUTIONS + FURTHER_RESOLUTIONS)):
        if all(counts.get(earlier, n_labels) < n_labels for earlier in places):
            places.add(place)
    return places


def likeliest_next(needed: set[int], unknown: Iterable[int]) -> list[int]:
    """Order the `unknown` places for idle threads: first those that are `needed`, then those that may soon be."""
    probing = needed <= set(PROBES)

    def distance(place: int) -> tuple[bool, bool, int, int]:
        return place not in needed, not (probing and place in PROBES), min(abs(place - own) for own in needed), place

    return sorted(unknown, key=distance)


def _near_the_labels(counts: Mapping[int, int], n_labels: int) -> set[int]:
    """The number of clusters nearly always rises with the resolution, so a run far from the labels' does not win."""
    last_probe = next((place for place in PROBES if counts.get(place, n_labels) >= n_labels), PROBES[-1])
    places = {place for place in PROBES if place <= last_probe}
    if last_probe not in counts:
        return places

    def walk(start: int, stop: int, step: int) -> int:
        runs_past = 0
        for place in range(start, stop, step):
            places.add(place)
            best_gap = min(abs(counts[own] - n_labels) for own in places & counts.keys())
            may_be_past = place not in counts or step * (counts[place] - n_labels) >= best_gap + OVERSHOOT
            if (runs_past := runs_past + 1 if may_be_past else 0) == RUNS_PAST_THE_BEST:
                break
        return place

    lowest = walk(last_probe, -1, -1)
    if places <= counts.keys():
        walk(lowest, len(RESOLUTIONS), 1)
    return places
