# The plan of the run, and the few helpers that turn it into rule directives.
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

# A checkout runs its own copy of the package, and so do its jobs, whatever is installed where they run.
# An installed copy reaches the jobs through the search path that Snakemake hands to scripts.
_checkout = Path(str(workflow.current_basedir), "../../scripts").resolve()
if (_checkout / "cellgauge").is_dir():
    sys.path.insert(0, str(_checkout))
    _search_path = [str(_checkout), os.environ.get("PYTHONPATH")]
    os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, _search_path)))

from cellgauge.errors import InputError, explain
from cellgauge.plan import costs
from cellgauge.plan.bundle import BUNDLE, code_hash
from cellgauge.plan.config import read_config
from cellgauge.plan.run import Plan
from cellgauge.receipts import Freshness


def make_plan():
    # The demo stands in only where there is no other config, so none of it can leak into one.
    demo = not workflow.configfiles and not config.keys() & {"embedding", "perturbation"}
    try:
        for path in workflow.configfiles if workflow.is_main_process else []:
            read_config(path)
        defaults = read_config(BUNDLE / "config/config.yaml") if demo else {}
        plan = Plan(defaults | config, ", ".join(map(str, workflow.configfiles)) or "config")
        for line in plan.check() if workflow.is_main_process else []:
            logger.info(line)
        return plan
    except InputError as error:
        logger.error(explain(error))
        sys.exit(1)


def by_wildcards(function, *args):
    return lambda wildcards: function(*args, **wildcards)


def tracked(outputs, inputs):
    """A job's `inputs` by name, such that it runs again exactly when what it read, or what it wrote, has changed."""
    patterns = (
        list(outputs.values()) if isinstance(outputs, dict) else [outputs] if isinstance(outputs, str) else outputs
    )

    def listed(wildcards):
        stamps, redated = freshness.of([pattern.format(**wildcards) for pattern in patterns])

        def mark(own):
            return list(map(mark, own)) if isinstance(own, list) else ancient(own) if own in redated else own

        return {name: mark(own) for name, own in inputs(**wildcards).items()} | {"stamps": stamps}

    return unpack(listed)


def threads_for(cost):
    return lambda wildcards, attempt: cost(**wildcards).threads(attempt)


def resources_for(cost, gpu=False):
    """Memory and minutes, which double with each attempt. `cost` is a Cost, or gives one from the wildcards."""
    of = cost if callable(cost) else lambda **_: cost
    return {
        "mem_mb": lambda wildcards, threads, attempt: of(**wildcards).mem_mb(threads, attempt, gpu),
        "runtime": lambda wildcards, threads, attempt: of(**wildcards).minutes(threads, attempt),
    } | ({"gpu": 1} if gpu else {})


def on_cpu(group):
    """A rule's GPU form inherits this, and so stays out of the group: it needs another kind of node."""
    return lambda wildcards: group if wildcards.device == "cpu" else None


def report_what_finished():
    from cellgauge.report.leaderboards import write_leaderboards
    from cellgauge.report.page import publish_figures, write_report
    from cellgauge.report.provenance import write_provenance

    # A table that was due to be remade is out of date, even if it is still there.
    unfinished = {str(path) for job in workflow.dag.needrun_jobs() for path in job.output}
    if unfinished.isdisjoint(plan.leaderboards().values()):  # they were not asked for
        return
    settings = plan.report_settings("report") | {"unfinished": unfinished}
    with plan.plugins.in_use(), tempfile.TemporaryDirectory() as drawn:
        write_leaderboards(settings, plan.leaderboards())
        write_report(settings, f"{RESULTS}/report.html", drawn)
        publish_figures(drawn, f"{RESULTS}/figures")
    finished = [path for path in plan.report_inputs("report") if path not in unfinished]
    write_provenance(f"{RESULTS}/provenance.yaml", finished, **plan.provenance_settings())
    logger.warning(f"allow_missing: the leaderboards and {RESULTS}/report.html hold what finished, and list the gaps.")


def show_errors_from_logs():
    """A cluster job cannot reach the terminal itself."""
    logs = {str(path) for job in workflow.dag.needrun_jobs() for path in job.log}
    for log in sorted(filter(os.path.isfile, logs)):
        for line in Path(log).read_text(errors="replace").splitlines():
            if line.startswith("error: "):
                logger.error(line)


def on_start():
    # Snakemake's default limit on submissions per second holds every local run open for a last, idle second.
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if workflow.local_exec and limit and limit.max_jobs >= 100 * limit.timespan:
        workflow.scheduler.job_rate_limiter = None
    if plan.config["allow_missing"]:
        workflow.scheduler.keepgoing = True


def on_error():
    if workflow.non_local_exec:
        show_errors_from_logs()
    if plan.config["allow_missing"]:
        report_what_finished()


def check_and_add_handlers(check):
    """Snakemake keeps one `onstart` and one `onerror`, and none of a module's. Ours run before those that it kept.

    It calls `check` once all Snakefiles are read, so a handler that the host declares later cannot replace ours.
    """
    check()
    started, failed = workflow._onstart, workflow._onerror
    workflow._onstart = lambda log: (on_start(), started(log))
    workflow._onerror = lambda log: (on_error(), failed(log))


plan = make_plan()
freshness = Freshness(may_write=workflow.is_main_process)
workflow.check = partial(check_and_add_handlers, workflow.check)
RESULTS = plan.results
LOGS = f"{RESULTS}/logs"
