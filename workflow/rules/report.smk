report: "../report/workflow.rst"


rule leaderboards:
    input:
        tracked(plan.leaderboards(), lambda: {"tables": plan.report_inputs("leaderboards")}),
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
        tracked(f"{RESULTS}/report.html", lambda: {"tables": plan.report_inputs("report")}),
    output:
        page=report(f"{RESULTS}/report.html", caption="../report/page.rst", category="Report"),
        # Snakemake deletes a folder that is an output, so the one that users see gets copies.
        figures=report(
            directory(f"{RESULTS}/summaries/figures"),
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
        figure_folder=f"{RESULTS}/figures",
    script:
        "../../scripts/report.py"


rule provenance:
    input:
        tracked(f"{RESULTS}/provenance.yaml", plan.provenance_inputs),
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
        settings=lambda _: plan.provenance_settings(),
    script:
        "../../scripts/provenance.py"


rule tidy:
    output:
        plan.tidy_path("{job}"),
    log:
        f"{LOGS}/tidy/{{job}}.log",
    wildcard_constraints:
        job="embedding|perturbation",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    resources:
        **resources_for(costs.SMALL),
    params:
        settings=by_wildcards(plan.tidy_settings),
    script:
        "../../scripts/tidy.py"
