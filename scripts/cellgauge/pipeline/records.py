"""The results folder, with a receipt of what each step's files were made from.

Snakemake goes by dates, which `cp -p` keeps and a further obsm entry changes, and it trusts any file at an output's
path. So a step leaves a receipt: a fingerprint of its settings and code, the digests of its files, and those of the
parts of the user's files behind them. If the receipts are lost, everything is made again.
"""

import json
import os
import pkgutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from cellgauge.errors import InputError
from cellgauge.hashing import digest, file_digest
from cellgauge.inputs.digests import lineage_of, part_digests
from cellgauge.inputs.reads import Lineage, Reads, identity, require_unchanged
from cellgauge.outputs.atomic import Inputs, write_text
from cellgauge.pipeline.fingerprints import code_fingerprint, plugin_fingerprint
from cellgauge.stage import Step, in_order

RECORDS = "records"


class ResultsFolder:
    """Saves and loads the steps' values under `root`, and knows which of them still hold."""

    def __init__(self, root: str, input_files: Iterable[str] = ()) -> None:
        """`input_files` are never removed, even if a step wrote them."""
        self.root, self._input_files = root, [*input_files]
        #: By a step's key. A job is handed those of its steps, so that it has no code to parse.
        self.fingerprints: dict[str, str] = {}
        self._plugin_fingerprints: dict[tuple[str, ...], str] = {}

    def path(self, relative: str) -> str:
        """Where one of a step's `outputs` is."""
        return os.path.normpath(os.path.join(self.root, relative))

    def fingerprint(self, step: Step) -> str:
        """A digest of the settings and the code of a step, and of all steps before it."""
        if step.key not in self.fingerprints:
            self.fingerprints[step.key] = digest([step.key, self.code(step), *map(self.fingerprint, step.before)])
        return self.fingerprints[step.key]

    def code(self, step: Step) -> str:
        """The fingerprint of one step's code: its function, its output's type, its GPU library and its plugins."""
        modules = (name.partition(":")[0] for name in (step.function, step.output, step.gpu_library) if name)
        if (plugins := step.plugins or ()) not in self._plugin_fingerprints:
            self._plugin_fingerprints[plugins] = plugin_fingerprint(plugins)
        return code_fingerprint(tuple(modules)) + self._plugin_fingerprints[plugins]

    def wrote(self, step: Step) -> bool:
        """Whether the files at a step's paths are as some run of it left them."""
        return self._intact(self._receipt(step))

    def is_made(self, step: Step) -> bool:
        """Whether a step has been done with today's settings and code, and its files are as it left them."""
        receipt = self._receipt(step)
        return receipt.get("fingerprint") == self.fingerprint(step) and self._intact(receipt)

    def is_current(self, step: Step) -> bool:
        """Whether a step is made, without gaps, and from the content that the user's files have now."""
        receipt = self._receipt(step)
        if receipt.get("fingerprint") != self.fingerprint(step) or receipt["gaps"]:
            return False
        return self._intact(receipt) and all(self._still_holds(*read) for read in receipt["read"].items())

    def is_newer_than(self, step: Step, moment: float) -> bool:
        """Whether a step is current, or was made after `moment` with gaps."""
        made_since = self.is_made(step) and os.path.getmtime(self._place("steps", _first_output(step))) >= moment
        return made_since or self.is_current(step)

    def to_do(self, targets: Iterable[Step]) -> list[Step]:
        """The steps to run for `targets`, in order. A summary that is gone is made again only if one needs it."""
        wanted = in_order(targets, lambda step: not step.outputs or not self.is_current(step))
        return [step for step in wanted if step.outputs]

    def load(self, step: Step, loader: str) -> Any:
        """Read a step's value, by one of its output type's methods."""
        assert step.output is not None
        return getattr(pkgutil.resolve_name(step.output), loader)(self._paths(step))

    def clear(self, step: Step) -> None:
        """Remove what a step wrote last time, so that nothing outdated is left if it fails."""
        receipt = self._receipt(step)
        self.remove(receipt.get("wrote", {}))
        for kind in ("steps", "failures"):
            with suppress(FileNotFoundError):
                os.remove(self._place(kind, _first_output(step)))

    def note_failure(self, step: Step, message: str) -> None:
        """Keep a step's error for the report, which another job makes. The disk may be what is at fault."""
        with suppress(OSError):
            write_text(self._place("failures", _first_output(step)), json.dumps({"message": message}))

    def failure_of(self, step: Step) -> str:
        """The error of a step's last attempt, if it left one."""
        return self._read("failures", _first_output(step)).get("message", "")

    def save(self, step: Step, value: Any, lineage: Lineage | None, gaps: bool = False) -> None:
        """Write a step's value and its receipt. Without a `lineage`, or with `gaps`, it will be made again."""
        paths = self._paths(step)
        written = [*paths.values(), *(value.save(paths) or ())]
        receipt = {
            "fingerprint": None if lineage is None else self.fingerprint(step),
            "wrote": {os.path.relpath(path, self.root): _output_digest(path) for path in written},
            "read": lineage or {},
            "gaps": gaps,
        }
        write_text(self._place("steps", _first_output(step)), json.dumps(receipt))

    def lineage(self, reads: Reads, before: Iterable[Step]) -> Lineage:
        """What has been read, and what the steps `before` were made from. It is an error if any of it has changed."""
        found = lineage_of(reads, self._digests)
        for step in before:
            for path, earlier in self._receipt(step)["read"].items():
                if not self._still_holds(path, earlier):
                    raise InputError(f"{path}: it changed during this run. Run again once it is complete.")
                parts = found.get(path, {}).get("parts", {}) | earlier["parts"]
                found[path] = {"identity": identity(path), "parts": parts}
        return found

    def left_over(self, candidates: Iterable[str], current: Iterable[Step]) -> dict[str, str]:
        """The digests of what steps whose first file is among `candidates` wrote, and no `current` step writes."""
        kept = {path for step in current for path in step.outputs.values()}
        receipts = (self._read("steps", path) for path in candidates if path not in kept)
        wrote = {path: written for receipt in receipts for path, written in receipt.get("wrote", {}).items()}
        inputs = Inputs(self._input_files if wrote else ())
        return {
            path: written for path, written in wrote.items() if path not in kept and self._ours(path, written, inputs)
        }

    def remove(self, wrote: Mapping[str, str]) -> None:
        """Remove files that have these digests still. One that was edited is the user's now, and so is an input."""
        inputs = Inputs(self._input_files if wrote else ())
        for path, written in wrote.items():
            if self._ours(path, written, inputs):
                os.remove(self.path(path))

    def files_in(self, folders: Iterable[str]) -> list[str]:
        """The files directly in these folders, which end in a slash."""
        existing = (folder for folder in folders if os.path.isdir(self.path(folder)))
        return [folder + name for folder in existing for name in os.listdir(self.path(folder))]

    def _intact(self, receipt: Mapping[str, Any]) -> bool:
        wrote = receipt.get("wrote", {})
        return bool(wrote) and all(_output_digest(self.path(path)) == written for path, written in wrote.items())

    def _ours(self, path: str, written: str, inputs: Inputs) -> bool:
        return os.path.isfile(full := self.path(path)) and full not in inputs and _output_digest(full) == written

    def _paths(self, step: Step) -> dict[str, str]:
        return {name: self.path(path) for name, path in step.outputs.items()}

    def _receipt(self, step: Step) -> dict[str, Any]:
        return self._read("steps", _first_output(step))

    def _still_holds(self, path: str, read: Mapping[str, Any]) -> bool:
        if identity(path) == read["identity"]:
            return True
        try:
            return self._digests(path, read["parts"]) == read["parts"]
        except InputError, OSError:  # the file, or a part of it, is gone
            return False

    def _digests(self, path: str, parts: Iterable[str]) -> dict[str, str]:
        """Each is worked out once for each version of a file, however many steps read it."""
        version, known = identity(path), self._read("digests", path)
        found = known["parts"] if known.get("identity") == version else {}
        if missing := set(parts) - found.keys():
            found |= part_digests(path, missing)
            require_unchanged(path, version)
            write_text(self._place("digests", path), json.dumps({"identity": version, "parts": found}))
        return {part: found[part] for part in sorted(parts)}

    def _place(self, kind: str, path: str) -> str:
        return f"{self.root}/{RECORDS}/{kind}/{digest([os.path.normpath(path)])}"

    def _read(self, kind: str, path: str) -> dict[str, Any]:
        with suppress(FileNotFoundError), open(self._place(kind, path), "rb") as file:
            return json.load(file)
        return {}


def _first_output(step: Step) -> str:
    return next(iter(step.outputs.values()))


def _output_digest(path: str | os.PathLike[str]) -> str:
    """Summaries are large, and only we write them, so their size will do. A folder or a missing file has none."""
    if not os.path.isfile(path):
        return ""
    return str(os.path.getsize(path)) if os.fspath(path).endswith(".npz") else file_digest(path)
