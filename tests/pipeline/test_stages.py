"""The stage records, and the shape of the package that they rely on."""

import ast
import inspect
import pkgutil
import re
from annotationlib import Format
from dataclasses import MISSING, dataclass, fields, replace
from graphlib import TopologicalSorter

import pytest

from cellgauge import cost
from cellgauge.demo import DEMO_DATA
from cellgauge.embedding import stages as embedding_stages
from cellgauge.locations import PACKAGE
from cellgauge.perturbation import stages as perturbation_stages
from cellgauge.perturbation.baselines import BASELINES
from cellgauge.perturbation.settings import CompareSettings
from cellgauge.report import stages as report_stages
from cellgauge.stage import Stage, narrow
from support import ROOT, predicted, real, results

MODULES = (embedding_stages, perturbation_stages, report_stages)
STAGES = [stage for module in MODULES for stage in vars(module).values() if isinstance(stage, Stage)]
STAGES += [DEMO_DATA, *map(perturbation_stages.baseline_stage, BASELINES)]
#: A package may import only those in later rows.
LAYERS = [
    {"cli"},
    {"api"},
    {"pipeline"},
    {"report"},
    {"ranking"},
    {"embedding", "perturbation"},
    {"config", "demo"},
    {"inputs", "outputs"},
    {"kernels"},
]


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.name)
def test_a_record_says_what_its_function_takes_and_gives(stage):
    function = pkgutil.resolve_name(stage.function)
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    required = {name for name, parameter in parameters.items() if parameter.default is parameter.empty}
    assert required <= {"settings", *stage.inputs} <= parameters.keys()
    # mypy then holds the function, and all that it calls, to the fields that the record declares.
    assert issubclass(stage.settings, parameters["settings"].annotation)
    assert all(field.default is field.default_factory is MISSING for field in fields(stage.settings))
    assert stage.loaders.keys() <= set(stage.inputs)
    assert stage.output is None or callable(pkgutil.resolve_name(stage.output).save)


def test_a_setting_that_a_stage_reads_but_does_not_declare_fails(monkeypatch):
    @dataclass(frozen=True)
    class Forgetful:
        __annotations__ = {field.name: object for field in fields(CompareSettings) if field.name != "target_gene_map"}

    monkeypatch.setattr(perturbation_stages, "COMPARE", replace(perturbation_stages.COMPARE, settings=Forgetful))
    with pytest.raises(AttributeError, match="target_gene_map"):
        results(predicted(), real(), "pds")


def test_a_declared_setting_has_no_default_and_a_step_needs_every_input():
    with pytest.raises(KeyError, match="gene_col"):
        narrow(CompareSettings, {})
    with pytest.raises(TypeError, match="takes the inputs"):
        perturbation_stages.SCORE.step({"plugins": []}, model=None)


def test_work_shares_jobs_up_to_a_limit():
    limit = cost.SECONDS_PER_JOB
    assert [*cost.share_jobs([1, 2, 40, 40, 3], most_each=30)] == [range(2), range(2, 3), range(3, 4), range(4, 5)]
    assert [*cost.share_jobs([limit / 2] * 5)] == [range(2), range(2, 4), range(4, 5)]
    assert [*cost.share_jobs([])] == []


def imports():
    """By module, the modules of ours that it imports: anywhere in it, for a type checker too."""
    names = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    paths = {name.removesuffix(".__init__"): path for name, path in names.items()}
    found = {}
    for name, path in paths.items():
        found[name] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                submodules = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name] |= {module if module in paths else node.module for module in submodules}
    return found


def test_imports_go_one_way_and_none_is_snakemakes():
    graph = imports()
    TopologicalSorter(graph).prepare()  # it raises on a circle
    row = {package: i for i, layer in enumerate(LAYERS) for package in layer}
    ours = [(module.split("."), other.split(".")) for module, others in graph.items() for other in others]
    crossings = {(a[1], b[1]) for a, b in ours if len(a) > 1 and len(b) > 1 and b[0] == "cellgauge" and a[1] != b[1]}
    layered = {(a, b) for a, b in crossings if a not in ("__main__", "data") and b in row}
    assert len(layered) > 20 and [(a, b) for a, b in layered if row.get(a, len(LAYERS)) >= row[b]] == []
    assert [module for module, other in ours if other[0] == "snakemake"] == []


def test_the_rules_use_no_internals_of_snakemake():
    text = "".join(path.read_text() for path in [ROOT / "workflow/Snakefile", *ROOT.glob("workflow/rules/*")])
    assert set(re.findall(r"(?<![/\w])workflow\.(\w+)", text)) == {"basedir", "configfiles"}
