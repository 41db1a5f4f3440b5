"""The report: one HTML file that works offline, and its main figures as files."""

import shutil
import uuid
from pathlib import Path
from typing import Any

import jinja2

from cellgauge import __version__
from cellgauge.outputs.atomic import atomic, write_text
from cellgauge.outputs.ledger import open_ledger
from cellgauge.report.display import show
from cellgauge.report.embedding_section import embedding_section
from cellgauge.report.figures import figure_style
from cellgauge.report.finished import Finished
from cellgauge.report.perturbation_section import perturbation_section


def write_report(settings: dict[str, Any], page: str, figure_folder: str) -> None:
    Path(figure_folder).mkdir(parents=True, exist_ok=True)
    sections: dict[str, Any] = {"embedding": None, "perturbation": None}
    with figure_style():
        if "embedding" in settings:
            sections["embedding"] = embedding_section(
                Finished.of(settings, "embedding"), settings["family_weights"], figure_folder
            )
        if "perturbation" in settings:
            sections["perturbation"] = perturbation_section(Finished.of(settings, "perturbation"), figure_folder)
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    write_text(page, template.render(**sections, show=show, version=__version__, as_published=settings["as_published"]))


def publish_figures(drawn: str, folder: str) -> list[str]:
    """Copy the figures into `folder`, where users keep files of their own too, and remove our earlier ones from it."""
    copies, facts = {str(Path(folder, own.name)): own for own in Path(drawn).iterdir()}, {"report": uuid.uuid4().hex}
    with open_ledger(folder, []) as ledger:
        with ledger.writing(copies, facts):
            for copy, original in copies.items():
                with atomic(copy) as partial:
                    shutil.copyfile(original, partial)
        ledger.remove_outdated(facts)
    return list(copies)
