//! Whole resources that stand inside a custom resource.

use crate::{resource, sites};

const JOB: &str = "spec: {template: {spec: {containers: [{name: c, image: cart}]}}}";

fn inside(outer: &str, inner: &str, fields: &str) -> Vec<String> {
    sites(
        outer,
        &format!("spec: {{it: {}}}", resource(inner, fields).trim()),
    )
}

#[test]
fn an_inner_resource_is_searched_as_its_own_kind() {
    assert_eq!(
        inside(
            "argoproj.io/Sensor",
            "argoproj.io/Workflow",
            "spec: {templates: [{container: {image: a}}, {script: {image: SET BY EVENT}}]}"
        ),
        [
            "/spec/it/spec/templates/0/container/image a",
            "/spec/it/spec/templates/1/script/image SET BY EVENT left: NoReference"
        ]
    );
    assert!(inside("example.com/Wrapper", "kyverno.io/Policy", JOB).is_empty());
}

#[test]
fn an_inner_run_is_pinned_where_each_event_creates_a_new_one() {
    assert_eq!(
        inside(
            "triggers.tekton.dev/TriggerTemplate",
            "tekton.dev/TaskRun",
            "spec: {taskSpec: {steps: [{image: a}]}}"
        ),
        ["/spec/it/spec/taskSpec/steps/0/image a"]
    );
    assert_eq!(
        inside("argoproj.io/Sensor", "batch/Job", JOB),
        ["/spec/it/spec/template/spec/containers/0/image cart"]
    );
}

#[test]
fn a_wrapped_job_is_left_unless_the_wrapper_is_recreated() {
    let (job, web) = (resource("batch/Job", JOB), resource("apps/Deployment", JOB));
    let fields = format!("spec: [{}, {}]", job.trim(), web.trim());
    let site = |index| format!("/spec/{index}/spec/template/spec/containers/0/image cart");
    assert_eq!(
        sites("example.com/Wrapper", &fields),
        [site(0) + " left: RunsOnce", site(1)]
    );
    for annotation in [
        "helm.sh/hook: pre-install",
        "argocd.argoproj.io/sync-options: 'Force=true,Replace=true'",
    ] {
        let fields = format!("metadata: {{annotations: {{{annotation}}}}}, {fields}");
        assert_eq!(sites("example.com/Wrapper", &fields), [site(0), site(1)]);
    }
}
