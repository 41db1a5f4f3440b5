"""From a rule's plain dict and its input files to a stage's settings and screens."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from cellgauge.inputs.screen import Screen, ScreenSource
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.perturbation.shared_genes import unshared_genes


def open_screens(values: dict[str, Any], inputs: Mapping[str, Any]) -> tuple[ScreenSettings, dict[str, Screen]]:
    """The settings, and the screens by role, each with its scale if that is among the `inputs`.

    Besides settings, the dict has a hash of the code, the files, and any predictions that lack some real genes.
    """
    settings = ScreenSettings(**{key: own for key, own in values.items() if key not in ("code", "files", "narrower")})
    screens = {role: settings.open(ScreenSource(**file), role) for role, file in values["files"].items()}
    for role, screen in screens.items():
        if path := inputs.get(f"{role}_scale"):
            from cellgauge.inputs.scale import Scale

            screen.scale = Scale.load(path)
    if narrower := [settings.open(ScreenSource(**file), "") for file in values.get("narrower", ())]:
        settings = replace(settings, unshared_genes=unshared_genes(screens["real"], narrower, settings))
    return settings, screens
