# judge_scale (of files with contexts) ── summarise (real, each model, baseline, halves) ── compare, ceiling, DE tables ── score
# On a cluster, a summary and the CPU rules that follow from it form a group and go in as one submission.
from cellgauge.perturbation.results import result_paths

screens = plan.perturbation
DATASET = screens.folder("{dataset}")
MODEL = screens.folder("{dataset}", "{model}")

# Each rule's outputs.
JUDGE_SCALE = screens.scale_path("{dataset}", "{role}")
SUMMARISE_REAL = screens.summary_path("{dataset}", "{prefix}", "real", None, "{device}")
SUMMARISE_PREDICTION = screens.summary_path("{dataset}", "{prefix}", "pred", "{model}", "{device}")
SUMMARISE_BASELINE = screens.summary_path("{dataset}", "{prefix}", "pred", "baseline", "{device}")
SUMMARISE_HALVES = [
    screens.summary_path("{dataset}", "{prefix}", "first_half", None, "{device}"),
    screens.summary_path("{dataset}", "{prefix}", "second_half", None, "{device}"),
]
REPLICATE = screens.summary_path("{dataset}", "{prefix}", "replicate", None, "{device}")
SUMMARISE_TRAIN = screens.summary_path("{dataset}", "{prefix}", "train", None, "cpu")
COMPARE = result_paths(f"{MODEL}{{prefix}}")
COMPARE_BASELINE_ON_SUBSET = result_paths(f"{MODEL}baseline/{{prefix}}")
CEILING = result_paths(f"{DATASET}{{prefix}}", ceiling=True)
PREP = f"{MODEL}{{model}}.prep.vcc"
REAL_DE_TABLE = f"{DATASET}{{prefix}}{{test}}real_de.parquet"
PRED_DE_TABLE = f"{MODEL}{{prefix}}{{test}}pred_de.parquet"
SCORE = f"{MODEL}{{prefix}}{{test}}score.csv"


wildcard_constraints:
    dataset="[^/]+",
    model="[^/]+",
    prefix="(?:[^/]+_)?(?<!agg_)(?<!vcc2026_)",
    test="(?:vcc2026_)?",


rule judge_scale:
    input:
        tracked(JUDGE_SCALE, partial(screens.inputs, "judge_scale")),
    output:
        JUDGE_SCALE,
    log:
        f"{LOGS}/judge_scale/{{dataset}}/{{role}}.log",
    benchmark:
        f"{LOGS}/judge_scale/{{dataset}}/{{role}}.tsv"
    wildcard_constraints:
        role="[^/]+",
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "judge_scale"))
    resources:
        **resources_for(partial(screens.cost, "judge_scale")),
    params:
        settings=by_wildcards(screens.settings, "judge_scale"),
    script:
        "../../scripts/judge_scale.py"


rule summarise_real:
    input:
        tracked(SUMMARISE_REAL, partial(screens.inputs, "summarise_real")),
    output:
        SUMMARISE_REAL,
    log:
        f"{LOGS}/summarise_real/{{dataset}}/{{prefix}}{{device}}.log",
    benchmark:
        f"{LOGS}/summarise_real/{{dataset}}/{{prefix}}{{device}}.tsv"
    wildcard_constraints:
        device="cpu",
    group:
        on_cpu("real_file")
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "summarise_real"))
    resources:
        **resources_for(partial(screens.cost, "summarise_real")),
    params:
        settings=by_wildcards(screens.settings, "summarise_real"),
    script:
        "../../scripts/summarise_real.py"


use rule summarise_real as summarise_real_gpu with:
    wildcard_constraints:
        device="gpu",
    conda:
        "../../envs/gpu.yaml"
    resources:
        **resources_for(partial(screens.cost, "summarise_real"), gpu=True),


rule summarise_prediction:
    input:
        tracked(SUMMARISE_PREDICTION, partial(screens.inputs, "summarise_prediction")),
    output:
        SUMMARISE_PREDICTION,
    log:
        f"{LOGS}/summarise_prediction/{{dataset}}/{{model}}/{{prefix}}{{device}}.log",
    benchmark:
        f"{LOGS}/summarise_prediction/{{dataset}}/{{model}}/{{prefix}}{{device}}.tsv"
    wildcard_constraints:
        model="(?!baseline/)[^/]+",
        device="cpu",
    group:
        on_cpu("prediction")
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "summarise_prediction"))
    resources:
        **resources_for(partial(screens.cost, "summarise_prediction")),
    params:
        settings=by_wildcards(screens.settings, "summarise_prediction"),
    script:
        "../../scripts/summarise_prediction.py"


use rule summarise_prediction as summarise_prediction_gpu with:
    wildcard_constraints:
        model="(?!baseline/)[^/]+",
        device="gpu",
    conda:
        "../../envs/gpu.yaml"
    resources:
        **resources_for(partial(screens.cost, "summarise_prediction"), gpu=True),


rule summarise_baseline:
    input:
        tracked(SUMMARISE_BASELINE, partial(screens.inputs, "summarise_baseline")),
    output:
        SUMMARISE_BASELINE,
    log:
        f"{LOGS}/summarise_baseline/{{dataset}}/{{prefix}}{{device}}.log",
    benchmark:
        f"{LOGS}/summarise_baseline/{{dataset}}/{{prefix}}{{device}}.tsv"
    wildcard_constraints:
        device="cpu",
    group:
        on_cpu("prediction")
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "summarise_baseline"))
    resources:
        **resources_for(partial(screens.cost, "summarise_baseline")),
    params:
        settings=by_wildcards(screens.settings, "summarise_baseline"),
    script:
        "../../scripts/summarise_baseline.py"


use rule summarise_baseline as summarise_baseline_gpu with:
    wildcard_constraints:
        device="gpu",
    conda:
        "../../envs/gpu.yaml"
    resources:
        **resources_for(partial(screens.cost, "summarise_baseline"), gpu=True),


rule summarise_halves:
    input:
        tracked(SUMMARISE_HALVES, partial(screens.inputs, "summarise_halves")),
    output:
        SUMMARISE_HALVES,
    log:
        f"{LOGS}/summarise_halves/{{dataset}}/{{prefix}}{{device}}.log",
    benchmark:
        f"{LOGS}/summarise_halves/{{dataset}}/{{prefix}}{{device}}.tsv"
    wildcard_constraints:
        device="cpu",
    group:
        on_cpu("halves")
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "summarise_halves"))
    resources:
        **resources_for(partial(screens.cost, "summarise_halves")),
    params:
        settings=by_wildcards(screens.settings, "summarise_halves"),
    script:
        "../../scripts/summarise_halves.py"


use rule summarise_halves as summarise_halves_gpu with:
    wildcard_constraints:
        device="gpu",
    conda:
        "../../envs/gpu.yaml"
    resources:
        **resources_for(partial(screens.cost, "summarise_halves"), gpu=True),


rule replicate:
    input:
        tracked(REPLICATE, partial(screens.inputs, "replicate")),
    output:
        REPLICATE,
    log:
        f"{LOGS}/replicate/{{dataset}}/{{prefix}}{{device}}.log",
    benchmark:
        f"{LOGS}/replicate/{{dataset}}/{{prefix}}{{device}}.tsv"
    wildcard_constraints:
        device="cpu",
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "replicate"))
    resources:
        **resources_for(partial(screens.cost, "replicate")),
    params:
        settings=by_wildcards(screens.settings, "replicate"),
    script:
        "../../scripts/replicate.py"


use rule replicate as replicate_gpu with:
    wildcard_constraints:
        device="gpu",
    conda:
        "../../envs/gpu.yaml"
    resources:
        **resources_for(partial(screens.cost, "replicate"), gpu=True),


rule summarise_train:
    input:
        tracked(SUMMARISE_TRAIN, partial(screens.inputs, "summarise_train")),
    output:
        SUMMARISE_TRAIN,
    log:
        f"{LOGS}/summarise_train/{{dataset}}/{{prefix}}job.log",
    benchmark:
        f"{LOGS}/summarise_train/{{dataset}}/{{prefix}}job.tsv"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "summarise_train"))
    resources:
        **resources_for(partial(screens.cost, "summarise_train")),
    params:
        settings=by_wildcards(screens.settings, "summarise_train"),
    script:
        "../../scripts/summarise_train.py"


rule compare:
    input:
        tracked(COMPARE, partial(screens.inputs, "compare")),
    output:
        **COMPARE,
    log:
        f"{LOGS}/compare/{{dataset}}/{{model}}/{{prefix}}job.log",
    benchmark:
        f"{LOGS}/compare/{{dataset}}/{{model}}/{{prefix}}job.tsv"
    group:
        "prediction"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "compare"))
    resources:
        **resources_for(partial(screens.cost, "compare")),
    params:
        settings=by_wildcards(screens.settings, "compare"),
    script:
        "../../scripts/compare.py"


rule compare_baseline_on_subset:
    input:
        tracked(COMPARE_BASELINE_ON_SUBSET, partial(screens.inputs, "compare_baseline_on_subset")),
    output:
        **COMPARE_BASELINE_ON_SUBSET,
    log:
        f"{LOGS}/compare_baseline_on_subset/{{dataset}}/{{model}}/{{prefix}}job.log",
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "compare_baseline_on_subset"))
    resources:
        **resources_for(partial(screens.cost, "compare_baseline_on_subset")),
    params:
        settings=by_wildcards(screens.settings, "compare_baseline_on_subset"),
    script:
        "../../scripts/compare.py"


rule ceiling:
    input:
        tracked(CEILING, partial(screens.inputs, "ceiling")),
    output:
        **CEILING,
    log:
        f"{LOGS}/ceiling/{{dataset}}/{{prefix}}job.log",
    group:
        "halves"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "ceiling"))
    resources:
        **resources_for(partial(screens.cost, "ceiling")),
    params:
        settings=by_wildcards(screens.settings, "ceiling"),
    script:
        "../../scripts/ceiling.py"


rule real_de_table:
    input:
        tracked(REAL_DE_TABLE, partial(screens.inputs, "de_table")),
    output:
        REAL_DE_TABLE,
    log:
        f"{LOGS}/real_de_table/{{dataset}}/{{prefix}}{{test}}job.log",
    group:
        "real_file"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "de_table"))
    resources:
        **resources_for(partial(screens.cost, "de_table")),
    params:
        settings=by_wildcards(screens.settings, "de_table"),
    script:
        "../../scripts/de_table.py"


use rule real_de_table as pred_de_table with:
    input:
        tracked(PRED_DE_TABLE, partial(screens.inputs, "de_table")),
    output:
        PRED_DE_TABLE,
    log:
        f"{LOGS}/pred_de_table/{{dataset}}/{{model}}/{{prefix}}{{test}}job.log",
    group:
        "prediction"


rule score:
    input:
        tracked(SCORE, screens.score_inputs),
    output:
        SCORE,
    log:
        f"{LOGS}/score/{{dataset}}/{{model}}/{{prefix}}{{test}}job.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    resources:
        **resources_for(costs.SMALL),
    params:
        settings=screens.score_settings(),
    script:
        "../../scripts/score.py"


rule prep:
    input:
        tracked(PREP, partial(screens.inputs, "prep")),
    output:
        PREP,
    log:
        f"{LOGS}/prep/{{dataset}}/{{model}}.log",
    benchmark:
        f"{LOGS}/prep/{{dataset}}/{{model}}.tsv"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(screens.cost, "prep"))
    resources:
        **resources_for(partial(screens.cost, "prep")),
    params:
        settings=by_wildcards(screens.settings, "prep"),
    script:
        "../../scripts/prep.py"
