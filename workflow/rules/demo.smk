from cellgauge.demo import DEMO_FILES


rule demo_data:
    output:
        **DEMO_FILES,
    log:
        f"{LOGS}/demo_data.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    resources:
        **resources_for(costs.PAGE),
    params:
        settings={"code": code_hash("demo_data")},
    script:
        "../../scripts/demo_data.py"
