"""Validate a config against the schema, and fill in the schema's defaults."""

import copy
import math
import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError

from cellgauge.errors import InputError, Problems, choices
from cellgauge.inputs.text import require_file
from cellgauge.plan.bundle import BUNDLE

type Config = dict[str, Any]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_EXPONENT = re.compile(r"\d+\.?\d*[eE][+-]?\d+")


@cache
def schema() -> Config:
    return yaml.load((BUNDLE / "workflow/schemas/config.schema.yaml").read_bytes(), _LOADER)


def read_config(path: str | os.PathLike[str]) -> Config:
    """Refuses the two faults that YAML lets pass in silence: a repeated key, and a name that it would respell."""
    require_file(path)
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        _check_keys(yaml.compose(text, _LOADER), path)
        config = yaml.load(text, _LOADER)
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise InputError(f"{path}: not valid UTF-8 YAML ({cause}). Mend it; indent with spaces.") from None
    if not isinstance(config, dict):
        raise InputError(f"{path}: it holds no settings. Write `key: value` lines, as in config/README.md.")
    return config


def _check_keys(node: yaml.Node | None, path: object) -> None:
    seen = set()
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        where = f"{path}, line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{where}: a key must be a name. Put a value with braces in quotes.")
        if key.value in seen:
            raise InputError(f"{where}: the key {key.value!r} is repeated, and the first would be lost. Keep one.")
        if not key.tag.endswith((":str", ":merge")) and str(yaml.safe_load(key.value)) != key.value:
            raise InputError(
                f"{where}: YAML reads the name {key.value} as {yaml.safe_load(key.value)}. Put it in quotes."
            )
        seen.add(key.value)
        _check_keys(value, path)


def resolve(config: Mapping[Any, Any], name: str = "config") -> Config:
    tidy, problems = _tidy(config, schema()), Problems()
    for error in Draft202012Validator(schema()).iter_errors(tidy):
        for message in _describe(error):
            problems.add(f"{name}: {message}")
    if not tidy.keys() & {"embedding", "perturbation"}:
        problems.add(f"{name}: there is nothing to score. Add an `embedding` or a `perturbation` section.")
    problems.raise_any()
    _fill_defaults(tidy, schema())
    return tidy


def validate_options(section: str, options: Mapping[str, Any]) -> None:
    """Hold a command's or a function's options to the rules of the config."""
    rules = schema()["properties"] | schema()["properties"][section]["properties"]
    errors = Draft202012Validator({"properties": rules, "additionalProperties": False}).iter_errors(_tidy(options, {}))
    if messages := [message for error in errors for message in _describe(error)]:
        raise InputError("\n".join(messages))


def _tidy(value: Any, rules: Any) -> Any:
    """A copy in which names are text, a blank mapping is empty, and 1e4, text to YAML 1.1, is a number."""
    rules = rules if isinstance(rules, dict) else {}
    if isinstance(value, Mapping):
        inner = rules.get("properties", {})
        return {str(key): _tidy(own, inner.get(key, rules.get("additionalProperties"))) for key, own in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_tidy(own, rules.get("items")) for own in value]
    types = rules.get("type", ())
    if value is None and types == "object":
        return {}
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str) and "string" not in types and _EXPONENT.fullmatch(value):
        value = float(value)
    return int(value) if isinstance(value, float) and types == "integer" and value.is_integer() else value


def _describe(error: ValidationError) -> list[str]:
    where = ".".join(map(str, error.absolute_path))
    if (
        error.validator == "additionalProperties"
        and isinstance(error.schema, dict)
        and isinstance(error.instance, dict)
    ):
        known = error.schema["properties"]
        return [
            f"unknown key {key!r}{where and ' in '}{where}. {choices(key, known)}"
            for key in error.instance
            if key not in known
        ]
    return [f"`{where}`: {error.message}. See config/README.md."]


def _fill_defaults(section: Config, rules: Config) -> None:
    """Data sets get none: what they leave out comes from their section."""
    for key, own in rules.get("properties", {}).items():
        if "default" in own:
            section.setdefault(key, copy.deepcopy(own["default"]))
        if isinstance(section.get(key), dict):
            _fill_defaults(section[key], own)


def as_file(entry: str | Config) -> Config:
    """A file's entry as a mapping, with `~` expanded in its paths."""
    entry = {"path": entry} if isinstance(entry, str) else entry
    return {
        key: os.path.expanduser(value) if key in ("path", "de") else value
        for key, value in entry.items()
        if value is not None
    }


def pick(options: Config, *keys: str) -> Config:
    return {key: options[key] for key in keys}
