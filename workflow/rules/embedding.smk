# neighbours ─┬─ leiden_scan ── bio_metrics ─┬─ method tables
#             └─ batch_metrics ──────────────┘
# On a cluster, one file's CPU rules form a group and go in as one submission.
embeddings = plan.embedding

# Each rule's outputs.
NEIGHBOURS = embeddings.summary_path("{method}", "{dataset}", "neighbours.{device}.npz")
LEIDEN_SCAN = embeddings.summary_path("{method}", "{dataset}", "leiden.{device}.npz")
KMEANS = embeddings.summary_path("{method}", "{dataset}", "kmeans.npz")
BIO_METRICS = embeddings.table_paths("bio", "{method}", "{dataset}")
BATCH_METRICS = embeddings.table_paths("batch", "{method}", "{dataset}")
FURTHER_METRICS = embeddings.table_paths("scib", "{method}", "{dataset}")
BIO_TABLES = embeddings.method_paths("bio", "{method}")
BATCH_TABLES = embeddings.method_paths("batch", "{method}")
FURTHER_TABLES = embeddings.method_paths("scib", "{method}")
PCA_REFERENCE = embeddings.reference_path("{dataset}")
PICTURE = embeddings.summary_path("{method}", "{dataset}", "umap.csv")


wildcard_constraints:
    method="[^/]+",
    dataset="[^/]+",


rule neighbours:
    input:
        tracked(NEIGHBOURS, embeddings.own_input),
    output:
        NEIGHBOURS,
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
        tracked(LEIDEN_SCAN, embeddings.scan_inputs),
    output:
        LEIDEN_SCAN,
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
        tracked(KMEANS, embeddings.own_input),
    output:
        KMEANS,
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
        tracked(BIO_METRICS, embeddings.bio_inputs),
    output:
        **BIO_METRICS,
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
        tracked(BATCH_METRICS, embeddings.batch_inputs),
    output:
        **BATCH_METRICS,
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
        tracked(FURTHER_METRICS, embeddings.scib_inputs),
    output:
        **FURTHER_METRICS,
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
        tracked(BIO_TABLES, partial(embeddings.method_inputs, "bio")),
    output:
        **BIO_TABLES,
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
        tracked(BATCH_TABLES, partial(embeddings.method_inputs, "batch")),
    output:
        **BATCH_TABLES,
    log:
        f"{LOGS}/batch_tables/{{method}}.log",
    localrule: True


use rule bio_tables as further_tables with:
    input:
        tracked(FURTHER_TABLES, partial(embeddings.method_inputs, "scib")),
    output:
        **FURTHER_TABLES,
    log:
        f"{LOGS}/further_tables/{{method}}.log",
    localrule: True


rule pca_reference:
    input:
        tracked(PCA_REFERENCE, embeddings.reference_inputs),
    output:
        PCA_REFERENCE,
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
        tracked(PICTURE, embeddings.own_input),
    output:
        PICTURE,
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
