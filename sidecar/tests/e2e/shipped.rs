//! The shipped alternatives to what the other tests run on.

use digestpin_testkit::kubernetes::ARGOCD;
use digestpin_testkit::lab::Sidecar;
use digestpin_testkit::process::run;
use digestpin_testkit::{documents, read_project_file};
use regex::Regex;
use serde_json::json;

use crate::{lab, own_lab, web_and_migration};

#[test]
fn a_push_is_deployed_through_the_stock_server_with_rights_in_one_namespace() {
    let lab = own_lab(|options| {
        options.sidecar = Sidecar::Stock;
        options.watcher_args = vec!["--interval=500ms".into()];
    });
    let case = lab.case("stock");
    let first = case.push("api:dev");
    case.git
        .write("app.yaml", web_and_migration(&case.image("api:dev")))
        .commit();
    let app = case.create_app(json!({"syncPolicy": {"automated": {}}}));
    case.wait_for_image("Deployment", "web", &first);
    app.wait_for_status("Synced");

    let record = case.record();
    let second = case.push("api:dev");
    case.wait_for_image("Deployment", "web", &second);
    assert_eq!(
        record.story(),
        [
            format!("Job/migrate started {second}"),
            "Job/migrate succeeded".into(),
            format!("Deployment/web runs {second}")
        ]
    );
}

#[test]
fn the_role_for_people_and_ci_suffices_for_their_commands() {
    let cluster = &lab().cluster;
    run(cluster.kubectl().args(["create", "serviceaccount", "ci"]));
    run(cluster.kubectl().args([
        "create",
        "rolebinding",
        "ci",
        "--role=digestpin-user",
        &format!("--serviceaccount={ARGOCD}:ci"),
    ]));
    let kubeconfig = cluster.kubeconfig_of("ci");
    let digestpin = |args: &[&str]| {
        run(lab()
            .digestpin()
            .env("KUBECONFIG", &kubeconfig)
            .args(args)
            .arg("user-role"))
    };

    let case = lab().case("user-role");
    let first = case.push("api:dev");
    case.git
        .write("app.yaml", web_and_migration(&case.image("api:dev")))
        .commit();
    let app = case.create_app(json!({"syncPolicy": {"automated": {}}}));
    app.wait_for_status("Synced");
    digestpin(&["wait"]);
    digestpin(&["hold"]);
    digestpin(&["release"]);
    let second = case.push("api:dev");
    digestpin(&["wait", "--image", &second]);
    for report in ["status", "history", "export"] {
        digestpin(&[report]);
    }
    digestpin(&["rollback"]);
    case.wait_for_image("Deployment", "web", &first);
}

#[test]
fn the_alerts_use_only_samples_that_the_watcher_serves() {
    let served = lab().watcher.metrics();
    let alerts = documents(&read_project_file("manifests/alerts/alerts.yaml"));
    let sample = Regex::new(r"digestpin_\w+(\{.*?\})?").unwrap();
    for rule in alerts[1]["spec"]["groups"][0]["rules"].as_array().unwrap() {
        let name = sample
            .find(rule["expr"].as_str().unwrap())
            .unwrap()
            .as_str();
        assert!(
            served.contains(&format!("\n{name} ")),
            "{name} is not in\n{served}"
        );
    }
}
