use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::kubernetes::Api;

/// What becomes of the Jobs in a namespace, hooks among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    #[default]
    Succeed,
    Fail,
    KeepRunning,
}

/// Stands in for the Job controller and the kubelet: it writes the status that they would.
#[derive(Clone)]
pub(super) struct Jobs {
    api: Api,
    outcomes: Arc<Mutex<HashMap<String, Outcome>>>,
}

impl Jobs {
    pub fn start(api: &Api) -> Self {
        let jobs = Self {
            api: api.clone(),
            outcomes: Arc::default(),
        };
        let controller = jobs.clone();
        api.watch("Job", "", 0, move |event| {
            if event["type"] == "ADDED" {
                controller.finish(&event["object"]);
            }
            true
        });
        jobs
    }

    /// Sets the outcome of the namespace's running and future Jobs.
    pub fn set(&self, namespace: &str, outcome: Outcome) {
        self.outcomes
            .lock()
            .unwrap()
            .insert(namespace.to_owned(), outcome);
        for job in self.api.list("Job", namespace) {
            self.finish(&job);
        }
    }

    fn finish(&self, job: &Value) {
        let metadata = |key: &str| job["metadata"][key].as_str().unwrap_or_default();
        let outcome = self
            .outcomes
            .lock()
            .unwrap()
            .get(metadata("namespace"))
            .copied();
        let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        let conditions =
            |types: [&str; 2]| types.map(|name| json!({"type": name, "status": "True"}));
        let status = match outcome.unwrap_or_default() {
            Outcome::KeepRunning => return,
            Outcome::Succeed => json!({
                "startTime": now, "completionTime": now, "succeeded": 1,
                "conditions": conditions(["SuccessCriteriaMet", "Complete"]),
            }),
            Outcome::Fail => json!({
                "startTime": now, "failed": 1, "conditions": conditions(["FailureTarget", "Failed"]),
            }),
        };
        if job["status"]["conditions"].is_null() {
            let patch = json!({"metadata": {"uid": metadata("uid")}, "status": status});
            let name = format!("{}/status", metadata("name"));
            // This is refused if the Job has been finished, deleted or replaced meanwhile.
            let _ = self
                .api
                .try_patch("Job", metadata("namespace"), &name, &patch);
        }
    }
}
