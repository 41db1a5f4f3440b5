"""cellgauge init, check and metrics"""

from argparse import Namespace
from pathlib import Path

from cellgauge.cli.display import print_table
from cellgauge.errors import InputError, few
from cellgauge.outputs.atomic import write_text
from cellgauge.plan.bundle import BUNDLE

SNAKEFILE = """\
# Runs the installed cellgauge on config/config.yaml, or on the file given with --configfile.
import cellgauge

if not workflow.configfiles:

    configfile: f"{workflow.basedir}/config/config.yaml"


include: cellgauge.SNAKEFILE


rule default:
    input:
        rules.all.input,
    default_target: True
    localrule: True
"""


def init(args: Namespace) -> None:
    shipped = sorted(path for path in (BUNDLE / "config").rglob("*") if path.is_file())
    files = {Path(args.folder, path.relative_to(BUNDLE)): path.read_text(encoding="utf-8") for path in shipped}
    files[Path(args.folder, "Snakefile")] = SNAKEFILE
    if taken := [path for path in files if path.exists()]:
        raise InputError(f"{few(taken)} would be overwritten. Choose another folder.")
    for path, text in files.items():
        write_text(path, text)
    print(f"In {args.folder}, `snakemake --cores N` runs the demo. Edit config/config.yaml to score your own files.")


def check(args: Namespace) -> None:
    from cellgauge.plan.config import read_config
    from cellgauge.plan.run import Plan

    path = args.configfile or args.config
    print("\n".join(Plan(read_config(path), path).check()))
    print("The metadata shows no problem. The values are checked as they are read.")


def metrics(args: Namespace) -> None:
    from cellgauge.api.metrics import metric_table

    print_table(metric_table())
