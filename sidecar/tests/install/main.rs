//! What an operator installs: the image, the manifests and the Helm values.

mod guide;
mod helm;
mod image;
mod kustomize;
mod notifications;
mod rights;

use std::sync::LazyLock;

use digestpin_testkit::kubernetes::Cluster;
use serde_json::Value;

fn cluster() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);
    &CLUSTER
}

#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let mut objects = objects.iter();
    let found = objects.find(|object| object["kind"] == kind && object["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("there is no {kind}/{name}"))
}

/// The pod spec of a Deployment.
#[track_caller]
fn pod<'a>(objects: &'a [Value], name: &str) -> &'a Value {
    &find(objects, "Deployment", name)["spec"]["template"]["spec"]
}

/// The entries of a list whose names begin with `prefix`.
fn named(list: &Value, prefix: &str) -> Vec<Value> {
    let entries = list.as_array().into_iter().flatten();
    entries
        .filter(|entry| entry["name"].as_str().unwrap().starts_with(prefix))
        .cloned()
        .collect()
}
