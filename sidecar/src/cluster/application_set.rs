//! As much of an ApplicationSet as shows a RollingSync in progress.

use kube::api::ObjectMeta;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApplicationSet {
    pub metadata: ObjectMeta,
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    /// Only a RollingSync fills this in.
    application_status: Vec<Step>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Step {
    status: String,
}

impl ApplicationSet {
    pub fn is_rolling_out(&self) -> bool {
        self.status
            .application_status
            .iter()
            .any(|step| step.status != "Healthy")
    }
}

namespaced_resource!(ApplicationSet, "argoproj.io", "applicationsets");
