report: "../report/workflow.rst"


rule leaderboards:
    input:
        lambda _: plan.report_inputs("leaderboards"),
    output:
        **{
            job: report(path, caption=f"../report/{job}.rst", category="Leaderboards")
            for job, path in plan.leaderboards().items()
        },
    log:
        f"{LOGS}/leaderboards.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    resources:
        **resources_for(costs.PAGE),
    params:
        settings=lambda _: plan.report_settings("leaderboards"),
    script:
        "../../scripts/leaderboards.py"


rule html_report:
    input:
        lambda _: plan.report_inputs("report"),
    output:
        page=report(f"{RESULTS}/report.html", caption="../report/page.rst", category="Report"),
        figures=report(
            directory(f"{RESULTS}/figures"),
            patterns=["{figure}.png"],
            caption="../report/figure.rst",
            category="Figures",
        ),
    log:
        f"{LOGS}/report.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    resources:
        **resources_for(costs.PAGE),
    params:
        settings=lambda _: plan.report_settings("report"),
    script:
        "../../scripts/report.py"


rule provenance:
    input:
        lambda _: plan.input_files(),
    output:
        f"{RESULTS}/provenance.yaml",
    log:
        f"{LOGS}/provenance.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    resources:
        **resources_for(costs.SMALL),
    params:
        settings=lambda _: {"config": plan.config, "code": package_hash()},
    script:
        "../../scripts/provenance.py"
