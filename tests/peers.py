"""The peers, each in an environment of its own. `python tests/peers.py NAME...` installs them."""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(os.environ.get("CELLGAUGE_PEERS", Path(__file__).parents[1] / ".peers")).absolute()
# Without these two, a resolver may pair the newest NumPy with a numba that cannot load it.
NUMBA = ["numba>=0.68", "numpy<2.6"]
PACKAGES = {
    "scfoundry": ["scfoundry==0.2.1", "scib-metrics", "pandas<3", "scanpy", "igraph", *NUMBA],
    "cell-eval": ["cell-eval==0.8.2", *NUMBA],
    "cell-eval2": ["cell-eval2==0.20.0", "pdex", *NUMBA],  # pdex is its fastest DE on a CPU
    "scperteval": ["scperteval==0.2.0", *NUMBA],
    "scgraph": ["scgraph-eval==0.1.2", "scanpy<1.13", *NUMBA],  # it passes an argument that 1.13 has dropped
    "vcc": ["vcc-cli==0.3.0"],
    "illico": ["illico==0.6.0", "statsmodels", *NUMBA],
    # Our own first release, from this repository's history.
    "0.1.0": [f"git+file://{Path(__file__).parents[1].absolute()}@52b2c04", *NUMBA],
}


def program(peer, name=None):
    return FOLDER / peer / "bin" / (name or peer)


def install(peer, compiled=True):
    """A timed peer needs all its bytecode. The tests compile the little that they import."""
    uv = os.environ.get("UV", "uv")
    if peer == "rapids-singlecell":  # only its source is read, so it needs none of RAPIDS
        wheel = ["rapids-singlecell-cu12==0.18.1", "--no-deps", "--python-platform", "x86_64-manylinux_2_28"]
        subprocess.run(
            [uv, "pip", "install", "-q", "--python", sys.executable, "--target", FOLDER / peer, *wheel], check=True
        )
        return
    if not program(peer, "python").exists():
        python = "3.12" if peer == "0.1.0" else sys.executable  # that release runs on no other
        subprocess.run([uv, "venv", "-q", "--no-project", "--python", python, FOLDER / peer], check=True)
    target = ["--python", program(peer, "python")]
    subprocess.run(
        [uv, "pip", "install", "-q", "--no-config", *["--compile-bytecode"] * compiled, *target, *PACKAGES[peer]],
        check=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        install(name, compiled=False)
