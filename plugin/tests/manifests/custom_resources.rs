//! The custom resources that digestpin knows. Containers here have no name, so that no guess from
//! structure can stand in for the table.

use crate::sites;

const POD: &str =
    "{containers: [{image: a}], initContainers: [{image: b}], volumes: [{image: {reference: c}}]}";
const POD_SITES: [&str; 3] = [
    "containers/0/image a",
    "initContainers/0/image b",
    "volumes/0/image/reference c",
];
const HOOK: &str = "metadata: {annotations: {argocd.argoproj.io/hook: Sync}}";

/// `POD` in `fields` stands for a pod spec, and `POD` in `expected` for each of its sites.
#[track_caller]
fn check(kind: &str, fields: &str, expected: &[&str]) {
    let expand = |site: &&str| match site.contains("POD") {
        true => POD_SITES.map(|inner| site.replace("POD", inner)).to_vec(),
        false => vec![site.to_string()],
    };
    let expected: Vec<_> = expected.iter().flat_map(expand).collect();
    assert_eq!(sites(kind, &fields.replace("POD", POD)), expected, "{kind}");
}

#[test]
fn rollouts_clone_sets_and_knative_services_have_a_pod_template() {
    for kind in [
        "argoproj.io/Rollout",
        "apps.kruise.io/CloneSet",
        "serving.knative.dev/Service",
    ] {
        check(
            kind,
            "spec: {template: {spec: POD}}",
            &["/spec/template/spec/POD"],
        );
    }
    check(
        "argoproj.io/Rollout",
        "spec: {workloadRef: {name: web}}",
        &[],
    );
}

#[test]
fn a_named_knative_revision_is_left() {
    let fields = "spec: {template: {metadata: {name: web-1}, spec: POD}}";
    check(
        "serving.knative.dev/Service",
        fields,
        &["/spec/template/spec/POD left: NamedRevision"],
    );
}

#[test]
fn workflow_templates_are_searched_down_to_inline_ones() {
    let templates = "{templates: [{container: {image: a}, script: {image: b}, initContainers: [{image: c}], \
        sidecars: [{image: d}], containerSet: {containers: [{image: e}]}, podSpecPatch: 'containers: [{image: x}]', \
        resource: {manifest: 'image: x'}, steps: [[{inline: {container: {image: f}}}]], \
        dag: {tasks: [{inline: {script: {image: g}}}]}}]}";
    let found = [
        "container/image a",
        "script/image b",
        "initContainers/0/image c",
        "sidecars/0/image d",
        "containerSet/containers/0/image e",
        "steps/0/0/inline/container/image f",
        "dag/tasks/0/inline/script/image g",
    ];
    for kind in ["argoproj.io/Workflow", "argoproj.io/WorkflowTemplate"] {
        let expected = found.map(|site| format!("/spec/templates/0/{site}"));
        assert_eq!(sites(kind, &format!("spec: {templates}")), expected);
    }
    assert_eq!(
        sites(
            "argoproj.io/CronWorkflow",
            &format!("spec: {{workflowSpec: {templates}}}")
        ),
        found.map(|site| format!("/spec/workflowSpec/templates/0/{site}"))
    );
}

#[test]
fn a_scaled_job_is_a_template_for_new_jobs() {
    let fields = "spec: {jobTargetRef: {template: {spec: POD}}}";
    check(
        "keda.sh/ScaledJob",
        fields,
        &["/spec/jobTargetRef/template/spec/POD"],
    );
}

#[test]
fn tekton_tasks_are_pinned_and_their_runs_are_like_jobs() {
    check(
        "tekton.dev/Task",
        "spec: {steps: [{image: a}], sidecars: [{image: b}], stepTemplate: {image: c}}",
        &[
            "/spec/steps/0/image a",
            "/spec/sidecars/0/image b",
            "/spec/stepTemplate/image c",
        ],
    );
    let task = "{taskSpec: {steps: [{image: a}]}}";
    check(
        "tekton.dev/Pipeline",
        &format!("spec: {{finally: [{task}]}}"),
        &["/spec/finally/0/taskSpec/steps/0/image a"],
    );
    check(
        "tekton.dev/TaskRun",
        &format!("spec: {task}"),
        &["/spec/taskSpec/steps/0/image a left: RunsOnce"],
    );
    check(
        "tekton.dev/TaskRun",
        &format!("{HOOK}, spec: {task}"),
        &["/spec/taskSpec/steps/0/image a"],
    );
    check(
        "tekton.dev/PipelineRun",
        &format!("spec: {{pipelineSpec: {{tasks: [{task}]}}}}"),
        &["/spec/pipelineSpec/tasks/0/taskSpec/steps/0/image a left: RunsOnce"],
    );
}

#[test]
fn prometheus_has_its_image_pinned_and_its_version_fields_left() {
    for kind in [
        "monitoring.coreos.com/Prometheus",
        "monitoring.coreos.com/Alertmanager",
    ] {
        let fields = "spec: {image: p, version: v3.1.0, baseImage: x, tag: x, sha: x}";
        check(kind, fields, &["/spec/image p beside version=v3.1.0"]);
        check(kind, "spec: {image: p}", &["/spec/image p"]);
        check(kind, "spec: POD", &["/spec/POD"]);
    }
}

#[test]
fn a_deployment_config_keeps_the_containers_that_a_trigger_writes() {
    check(
        "apps.openshift.io/DeploymentConfig",
        "spec: {triggers: [{type: ConfigChange}, {imageChangeParams: {containerNames: [web]}}], \
         strategy: {customParams: {image: s}}, template: {spec: {containers: [{name: web, image: w}, {image: o}]}}}",
        &[
            "/spec/strategy/customParams/image s",
            "/spec/template/spec/containers/0/image w left: Triggered",
            "/spec/template/spec/containers/1/image o",
        ],
    );
}

#[test]
fn a_sidecar_set_has_its_hot_upgrade_image_pinned() {
    check("apps.kruise.io/SidecarSet", "spec: POD", &["/spec/POD"]);
    check(
        "apps.kruise.io/SidecarSet",
        "spec: {containers: [{upgradeStrategy: {hotUpgradeEmptyImage: e}}]}",
        &["/spec/containers/0/upgradeStrategy/hotUpgradeEmptyImage e"],
    );
}

#[test]
fn strimzi_is_pinned_except_for_what_it_builds() {
    check(
        "kafka.strimzi.io/Kafka",
        "spec: {kafka: {version: 3.9.0, image: k, brokerRackInitImage: r}}",
        &[
            "/spec/kafka/image k beside version=3.9.0",
            "/spec/kafka/brokerRackInitImage r",
        ],
    );
    check(
        "kafka.strimzi.io/KafkaConnect",
        "spec: {version: 3.9.0, image: k, clientRackInitImage: r, build: {output: {image: o}}}",
        &[
            "/spec/image k beside version=3.9.0",
            "/spec/clientRackInitImage r",
            "/spec/build/output/image o left: PushTarget",
        ],
    );
}

#[test]
fn cloudnative_pg_keeps_its_tags() {
    check(
        "postgresql.cnpg.io/Cluster",
        "spec: {imageName: 'pg:16'}",
        &["/spec/imageName pg:16 with tag"],
    );
    check(
        "postgresql.cnpg.io/ImageCatalog",
        "spec: {images: [{major: 16, image: 'pg:16'}]}",
        &["/spec/images/0/image pg:16 beside major=16"],
    );
}

#[test]
fn elasticsearch_and_flink_have_an_image_beside_a_version() {
    check(
        "elasticsearch.k8s.elastic.co/Elasticsearch",
        "spec: {version: 8.1.0, image: e, nodeSets: [{podTemplate: {spec: POD}}]}",
        &[
            "/spec/image e beside version=8.1.0",
            "/spec/nodeSets/0/podTemplate/spec/POD",
        ],
    );
    check(
        "flink.apache.org/FlinkDeployment",
        "spec: {flinkVersion: v1_20, image: f, podTemplate: {spec: POD}}",
        &[
            "/spec/image f beside flinkVersion=v1_20",
            "/spec/podTemplate/spec/POD",
        ],
    );
}

#[test]
fn a_spark_application_is_like_a_job() {
    let kind = "sparkoperator.k8s.io/SparkApplication";
    check(kind, "spec: {image: s}", &["/spec/image s left: RunsOnce"]);
    check(
        kind,
        &format!(
            "{HOOK}, spec: {{sparkVersion: 3.5.0, image: s, driver: {{image: d, sidecars: [{{image: x}}]}}, \
             executor: {{initContainers: [{{image: i}}], template: {{spec: POD}}}}}}"
        ),
        &[
            "/spec/image s beside sparkVersion=3.5.0",
            "/spec/driver/image d",
            "/spec/driver/sidecars/0/image x",
            "/spec/executor/initContainers/0/image i",
            "/spec/executor/template/spec/POD",
        ],
    );
}

#[test]
fn crossplane_packages_are_left() {
    for kind in ["Provider", "Configuration", "Function"] {
        check(
            &format!("pkg.crossplane.io/{kind}"),
            "spec: {package: p}",
            &["/spec/package p left: Package"],
        );
    }
}

#[test]
fn an_operator_has_its_lesser_images_pinned_too() {
    for (kind, pointer) in [
        ("monitoring.coreos.com/Prometheus", "thanos/image"),
        (
            "kafka.strimzi.io/Kafka",
            "entityOperator/userOperator/image",
        ),
        ("kafka.strimzi.io/Kafka", "cruiseControl/image"),
        ("kafka.strimzi.io/Kafka", "kafkaExporter/image"),
        ("kafka.strimzi.io/KafkaBridge", "image"),
        (
            "postgresql.cnpg.io/Cluster",
            "postgresql/extensions/0/image/reference",
        ),
        ("postgresql.cnpg.io/Pooler", "pgbouncer/image"),
        ("postgresql.cnpg.io/ImageCatalog", "componentImages/0/image"),
        (
            "postgresql.cnpg.io/ImageCatalog",
            "images/0/extensions/0/image/reference",
        ),
        ("agent.k8s.elastic.co/Agent", "image"),
        (
            "beat.k8s.elastic.co/Beat",
            "daemonSet/podTemplate/spec/containers/0/image",
        ),
        ("ceph.rook.io/CephCluster", "cephVersion/image"),
        ("opentelemetry.io/OpenTelemetryCollector", "image"),
        ("opentelemetry.io/Instrumentation", "java/image"),
    ] {
        let nest = |inner, step| match step {
            "0" => format!("[{inner}]"),
            key => format!("{{{key}: {inner}}}"),
        };
        let spec = pointer.rsplit('/').fold("a".to_owned(), nest);
        check(
            kind,
            &format!("spec: {spec}"),
            &[&format!("/spec/{pointer} a")],
        );
    }
}

#[test]
fn a_kserve_runtime_keeps_the_tag_that_its_controller_changes() {
    for kind in ["ServingRuntime", "ClusterServingRuntime"] {
        check(
            &format!("serving.kserve.io/{kind}"),
            "spec: {containers: [{name: c, image: a}], workerSpec: {containers: [{name: w, image: a}]}}",
            &[
                "/spec/containers/0/image a left: Retagged",
                "/spec/workerSpec/containers/0/image a left: Retagged",
            ],
        );
    }
}

#[test]
fn kubeflow_experiments_and_train_jobs_are_like_jobs() {
    for kind in ["kubeflow.org/Experiment", "trainer.kubeflow.org/TrainJob"] {
        check(
            kind,
            "spec: {containers: [{name: c, image: a}]}",
            &["/spec/containers/0/image a left: RunsOnce"],
        );
    }
}
