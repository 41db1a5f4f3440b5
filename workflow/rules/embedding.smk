# neighbours ─┬─ leiden_scan ── bio_metrics ─┬─ method tables
#             └─ batch_metrics ──────────────┘
# On a cluster, one file's CPU rules form a group and go in as one submission.
embeddings = plan.embedding


wildcard_constraints:
    method="[^/]+",
    dataset="[^/]+",


rule neighbours:
    input:
        lambda wildcards: embeddings.path(wildcards.method, wildcards.dataset),
    output:
        embeddings.summary_path("{method}", "{dataset}", "neighbours.{device}.npz"),
    log:
        f"{LOGS}/neighbours/{{method}}/{{dataset}}.{{device}}.log",
    benchmark:
        f"{LOGS}/neighbours/{{method}}/{{dataset}}.{{device}}.tsv"
    wildcard_constraints:
        device="cpu",
    group:
        on_cpu("embedding_file")
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(embeddings.cost, "neighbours"))
    resources:
        **resources_for(partial(embeddings.cost, "neighbours")),
    params:
        settings=by_wildcards(embeddings.settings, "neighbours"),
    script:
        "../../scripts/neighbours.py"


use rule neighbours as neighbours_gpu with:
    wildcard_constraints:
        device="gpu",
    conda:
        "../../envs/gpu.yaml"
    resources:
        **resources_for(partial(embeddings.cost, "neighbours"), gpu=True),


rule leiden_scan:
    input:
        lambda wildcards: embeddings.neighbours_path(wildcards.method, wildcards.dataset),
    output:
        embeddings.summary_path("{method}", "{dataset}", "leiden.{device}.npz"),
    log:
        f"{LOGS}/leiden_scan/{{method}}/{{dataset}}.{{device}}.log",
    benchmark:
        f"{LOGS}/leiden_scan/{{method}}/{{dataset}}.{{device}}.tsv"
    wildcard_constraints:
        device="cpu",
    priority: 1
    group:
        on_cpu("embedding_file")
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(embeddings.cost, "leiden_scan"))
    resources:
        **resources_for(partial(embeddings.cost, "leiden_scan")),
    params:
        settings=by_wildcards(embeddings.settings, "leiden_scan"),
    script:
        "../../scripts/leiden_scan.py"


use rule leiden_scan as leiden_scan_gpu with:
    wildcard_constraints:
        device="gpu",
    conda:
        "../../envs/gpu.yaml"
    resources:
        **resources_for(partial(embeddings.cost, "leiden_scan"), gpu=True),


rule kmeans:
    input:
        by_wildcards(embeddings.path),
    output:
        embeddings.summary_path("{method}", "{dataset}", "kmeans.npz"),
    log:
        f"{LOGS}/kmeans/{{method}}/{{dataset}}.log",
    benchmark:
        f"{LOGS}/kmeans/{{method}}/{{dataset}}.tsv"
    group:
        "embedding_file"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(embeddings.cost, "kmeans"))
    resources:
        **resources_for(partial(embeddings.cost, "kmeans")),
    params:
        settings=by_wildcards(embeddings.settings, "kmeans"),
    script:
        "../../scripts/kmeans.py"


rule bio_metrics:
    input:
        unpack(by_wildcards(embeddings.bio_inputs)),
    output:
        **embeddings.table_paths("bio", "{method}", "{dataset}"),
    log:
        f"{LOGS}/bio_metrics/{{method}}/{{dataset}}.log",
    benchmark:
        f"{LOGS}/bio_metrics/{{method}}/{{dataset}}.tsv"
    group:
        None if embeddings.leiden_on_gpu else "embedding_file"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(embeddings.cost, "bio_metrics"))
    resources:
        **resources_for(partial(embeddings.cost, "bio_metrics")),
    params:
        settings=by_wildcards(embeddings.settings, "bio_metrics"),
    script:
        "../../scripts/bio_metrics.py"


rule batch_metrics:
    input:
        unpack(by_wildcards(embeddings.batch_inputs)),
    output:
        **embeddings.table_paths("batch", "{method}", "{dataset}"),
    log:
        f"{LOGS}/batch_metrics/{{method}}/{{dataset}}.log",
    benchmark:
        f"{LOGS}/batch_metrics/{{method}}/{{dataset}}.tsv"
    group:
        "embedding_file"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(embeddings.cost, "batch_metrics"))
    resources:
        **resources_for(partial(embeddings.cost, "batch_metrics")),
    params:
        settings=by_wildcards(embeddings.settings, "batch_metrics"),
    script:
        "../../scripts/batch_metrics.py"


rule further_metrics:
    input:
        unpack(by_wildcards(embeddings.scib_inputs)),
    output:
        **embeddings.table_paths("scib", "{method}", "{dataset}"),
    log:
        f"{LOGS}/further_metrics/{{method}}/{{dataset}}.log",
    benchmark:
        f"{LOGS}/further_metrics/{{method}}/{{dataset}}.tsv"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(embeddings.cost, "further_metrics"))
    resources:
        **resources_for(partial(embeddings.cost, "further_metrics")),
    params:
        settings=by_wildcards(embeddings.settings, "further_metrics"),
    script:
        "../../scripts/further_metrics.py"


rule bio_tables:
    input:
        by_wildcards(embeddings.method_inputs, "bio"),
    output:
        **embeddings.method_paths("bio", "{method}"),
    log:
        f"{LOGS}/bio_tables/{{method}}.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    threads: 1
    resources:
        **resources_for(costs.SMALL),
    params:
        settings={"code": code_hash("method_tables")},
    script:
        "../../scripts/method_tables.py"


use rule bio_tables as batch_tables with:
    input:
        by_wildcards(embeddings.method_inputs, "batch"),
    output:
        **embeddings.method_paths("batch", "{method}"),
    log:
        f"{LOGS}/batch_tables/{{method}}.log",
    localrule: True


use rule bio_tables as further_tables with:
    input:
        by_wildcards(embeddings.method_inputs, "scib"),
    output:
        **embeddings.method_paths("scib", "{method}"),
    log:
        f"{LOGS}/further_tables/{{method}}.log",
    localrule: True


rule pca_reference:
    input:
        lambda wildcards: embeddings.expression(wildcards.dataset)["path"],
    output:
        embeddings.reference_path("{dataset}"),
    log:
        f"{LOGS}/pca_reference/{{dataset}}.log",
    benchmark:
        f"{LOGS}/pca_reference/{{dataset}}.tsv"
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(embeddings.reference_cost)
    resources:
        **resources_for(embeddings.reference_cost),
    params:
        settings=by_wildcards(embeddings.reference_settings),
    script:
        "../../scripts/pca_reference.py"


rule picture:
    input:
        by_wildcards(embeddings.path),
    output:
        embeddings.summary_path("{method}", "{dataset}", "umap.csv"),
    log:
        f"{LOGS}/picture/{{method}}/{{dataset}}.log",
    conda:
        "../../envs/cpu.yaml"
    threads: threads_for(partial(embeddings.cost, "picture"))
    resources:
        **resources_for(partial(embeddings.cost, "picture")),
    params:
        settings=by_wildcards(embeddings.settings, "picture"),
    script:
        "../../scripts/picture.py"
