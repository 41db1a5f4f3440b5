"""Both jobs through the shipped profile, on a real SLURM."""

import io
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from slurm import on_slurm
from support import STAND_INS, assert_same, atlas, predicted, real, saved, snakemake, tables_in

pytestmark = pytest.mark.xdist_group("slurm")
# Fails the first job that runs it on a node, as a job that ran out of memory would.
FLAKY_PLUGIN = """
import os, cellgauge

@cellgauge.register_embedding_metric("flaky", group="batch")
def flaky(embedding):
    if "SLURM_JOB_ID" in os.environ and embedding.n_cells == 300 and not os.path.exists("failed"):
        open("failed", "w").close()
        raise MemoryError
    return 1.0
"""


def require_slurm():
    missing = [name for name in ("slurmctld", "slurmd", "sbatch", "munged", "ip", "unshare") if not shutil.which(name)]
    reason = f"{', '.join(missing)} not installed" if missing else None
    if (
        not reason
        and subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], capture_output=True).returncode
    ):
        reason = "it needs root, for namespaces"
    if reason:
        (pytest.fail if os.environ.get("CELLGAUGE_REQUIRE_SLURM") else pytest.skip)(f"no test SLURM: {reason}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("slurm")


@pytest.fixture(scope="module")
def submitted(folder):
    """SLURM's record of each job. The same study also runs without SLURM and without a GPU."""
    require_slurm()
    Path(folder, "plugin.py").write_text(FLAKY_PLUGIN)
    saved(atlas(), folder / "m/my colon.h5ad"), saved(atlas(320), folder / "m/lung.h5ad")
    saved(atlas(310), folder / "m/my gut.h5ad")  # it shares the colon's jobs
    screen = {
        "real": saved(real(), folder / "real.h5ad"),
        "predictions": {"my model": saved(predicted(), folder / "pred.h5ad")},
    }

    def config(device):
        embedding = {
            "methods": {"m": str(folder / "m")},
            "batch_key": "batch",
            "datasets": {"lung": {"device": device, "metrics": "batch"}},
        }
        perturbation = {
            "device": device,
            "baseline": False,
            "skip_metrics": ["clustering_agreement"],
            "datasets": {"s": screen},
        }
        return {"plugins": [str(folder / "plugin.py")], "embedding": embedding, "perturbation": perturbation}

    targets = ["embedding", "perturbation"]
    snakemake(folder / "local", config("cpu"), *targets)
    return on_slurm(folder / "cluster", config("gpu"), *targets, PYTHONPATH=str(STAND_INS))


def test_the_shipped_profile_gives_a_workstations_tables(folder, submitted):
    expected, found = tables_in(folder / "local/results"), tables_in(folder / "cluster/results")
    assert found.keys() == expected.keys()
    for name in expected:
        read = (
            pd.read_parquet
            if name.endswith(".parquet")
            else lambda file, name=name: pd.read_csv(file, sep="\t" if name.endswith("tsv") else ",")
        )
        assert_same(read(io.BytesIO(found[name])), read(io.BytesIO(expected[name])), rtol=1e-5)


def test_each_job_stays_under_its_request_and_goes_to_its_partition(submitted):
    tagged = [job for job in submitted if re.search(r"_gpu(_|$)", job["Comment"])]
    assert len(tagged) == 3
    for job in submitted:
        assert 100 < job["reached"] < job["asked"], job["Comment"]
        assert (job["Partition"], "gpu" in job.get("TresPerJob", "")) == (
            ("gpu", True) if job in tagged else ("cpu", False)
        )


def test_a_failed_job_goes_in_again_with_more(submitted):
    # The colon's metrics went in twice; the method's tables were made without SLURM.
    (failed,) = (job for job in submitted if job["JobState"] == "FAILED")
    (retried,) = (job for job in submitted if job["Comment"] == failed["Comment"] and job is not failed)
    assert retried["asked"] >= 2 * failed["asked"] and int(retried["NumCPUs"]) > int(failed["NumCPUs"])
    assert len(submitted) == 3 + 3 + 3  # then the lung's metrics, the real DE table and the comparison
