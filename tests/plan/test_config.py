import re
import tomllib
from dataclasses import asdict

import pytest
import yaml

from cellgauge import InputError
from cellgauge.embedding.settings import EmbeddingSettings
from cellgauge.perturbation.settings import ScreenSettings
from cellgauge.plan import costs
from cellgauge.plan.config import resolve
from cellgauge.plan.run import Plan
from support import ROOT, atlas, real, saved

EMBEDDING = {"methods": {"m": "m"}}
SCREENS = {"datasets": {"s": {"real": "real.h5ad", "predictions": {"m": "real.h5ad"}}}}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"embedding": EMBEDDING, "devise": "gpu"}, "unknown key 'devise'.*Did you mean 'device'"),
        (
            {"embedding": EMBEDDING | {"datasets": {"colon": {"batchkey": "b"}}}},
            "'batchkey' in embedding.datasets.colon",
        ),
        ({"embedding": EMBEDDING | {"datasets": {"colon": {"clustering": "kmeans"}}}}, "unknown key 'clustering'"),
        (
            {"embedding": EMBEDDING | {"datasets": {"colom": {}}}},
            "'colom' matches no method's file.*Did you mean 'colon'",
        ),
        ({"embedding": EMBEDDING | {"metrics": "all"}}, "need a `batch_key`"),
        ({"embedding": {"methods": {"a/b": "m", "a-b": "m"}}}, "would share an output path"),
        ({"embedding": {"methods": {"m": {"obsm": "x"}}}}, "either `path` or `files`"),
        ({"perturbation": SCREENS | {"epsilon": float("nan")}}, "epsilon.* not of type 'number'"),
        ({"perturbation": {"datasets": {"s": {"real": "real.h5ad"}}}}, "nothing to compute"),
        (
            {"perturbation": {"datasets": {"s": {"real": "real.h5ad", "predictions": {"Baseline": "real.h5ad"}}}}},
            "is reserved",
        ),
        ({"perturbation": SCREENS, "plugins": ["mine.py"]}, "no such plugin"),
        ({"embedding": {"methods": {"m": "{1}/colon.h5ad"}}}, "braces as a wildcard"),
        ({"results": "out"}, "nothing to score"),
    ],
)
def test_mistakes(config, message):
    saved(atlas(), "m/colon.h5ad"), saved(atlas(), "{1}/colon.h5ad"), saved(real(), "real.h5ad")
    with pytest.raises(InputError, match=message):
        Plan(config).check()


def test_yamls_exponents_are_numbers():
    section = resolve({"perturbation": SCREENS | yaml.safe_load("{target_sum: 1e4, epsilon: 1e-9, pert_col: 1e4}")})[
        "perturbation"
    ]
    assert (section["target_sum"], section["epsilon"], section["pert_col"]) == (1e4, 1e-9, "1e4")


def test_the_schemas_defaults_are_the_functions():
    config = resolve({"embedding": EMBEDDING, "perturbation": SCREENS})
    for section, settings in (("embedding", EmbeddingSettings()), ("perturbation", ScreenSettings())):
        defaults, own = config | config[section], asdict(settings)
        common = own.keys() & defaults.keys()
        assert len(common) > 8
        assert {key: list(own[key]) if own[key] == () else own[key] for key in common} == {
            key: defaults[key] for key in common
        }


def test_the_device_is_chosen_by_run_job_kind_or_data_set():
    saved(atlas(), "m/colon.h5ad"), saved(atlas(), "m/lung.h5ad")
    plan = Plan(
        {
            "device": "gpu",
            "embedding": EMBEDDING | {"datasets": {"lung": {"device": "cpu"}}},
            "perturbation": SCREENS | {"device": "cpu"},
        }
    )
    assert [plan.embedding.options("m", name)["device"] for name in ("colon", "lung")] == ["gpu", "cpu"]
    assert plan.perturbation.datasets["s"].device == "cpu"
    assert (
        Plan({"device": "gpu", "perturbation": SCREENS | {"profile": "pds"}}).perturbation.datasets["s"].device == "cpu"
    )


def test_resources_follow_the_stored_values_not_the_bytes_and_grow():
    saved(real(), "real.h5ad", compression="gzip")
    assert Plan({"perturbation": SCREENS}).perturbation.datasets["s"].size({"path": "real.h5ad"}).values == real().X.nnz
    small, large = (costs.neighbours(costs.EmbeddingSize(n, 512, 20, n // 4, 2048 * n), 90) for n in (2000, 500_000))
    assert (small.threads(), small.threads(attempt=2), large.threads(), large.threads(attempt=2)) == (1, 2, 16, 16)
    assert large.mem_mb(1) > 2048 * 500_000 * 2 / 2**20 > small.mem_mb(1) and large.minutes(16) > small.minutes(1)
    assert (large.mem_mb(16, attempt=2), large.minutes(16, attempt=2)) == (2 * large.mem_mb(16), 2 * large.minutes(16))


def test_the_cpu_environment_has_the_locked_versions():
    locked = {
        package["name"]: package.get("version") for package in tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    }
    needed = {
        re.match(r"[\w-]+", own)[0]
        for own in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    }
    pinned = yaml.safe_load((ROOT / "envs/cpu.yaml").read_text())["dependencies"][-1]["pip"]
    assert set(pinned) == {f"{name}=={locked[name]}" for name in needed if not name.startswith("snakemake")}
