//! Many Applications on a real API server with a real watcher, and no Argo CD.
//!
//! Their locks come from real renders and are filled to their limits, as after months of use.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::bench::pin::deployment;
use crate::kubernetes::{ARGOCD, Cluster, version};
use crate::lab::{Options, Watcher};
use crate::process::run;
use crate::wait::wait_until;

const REPOSITORY: &str = "https://git.example.com/fleet.git";
const RENDERS: usize = 6;
const HISTORY: usize = 20;

pub struct Fleet {
    pub watcher: Watcher,
    cluster: Cluster,
    digestpin: PathBuf,
}

impl Fleet {
    /// Each source is its images and its settings. The Applications take the sources in turn.
    pub fn start(digestpin: &Path, sources: &[(Vec<String>, String)], applications: usize) -> Self {
        let cluster = Cluster::start();
        let interval = format!("--interval={}s", 2 + applications / 2_500);
        let watcher = Watcher::new(
            &cluster,
            &Options {
                watcher_args: vec![interval],
                ..Options::new(digestpin)
            },
        );
        let fleet = Self {
            watcher,
            cluster,
            digestpin: digestpin.into(),
        };
        for (index, (images, settings)) in sources.iter().enumerate() {
            let path = format!("apps/{index}");
            let mut lock = fleet.render(&format!("app-{index}"), &path, images, settings);
            for copy in (index..applications).step_by(sources.len()) {
                lock["metadata"] = json!({"name": format!("app-{copy}")});
                fleet
                    .cluster
                    .apply_object(ARGOCD, &application(&format!("app-{copy}"), &path));
                fleet.cluster.apply_object(ARGOCD, &lock);
            }
        }
        fleet.watcher.service.start();
        // In steps, since each wait has a time limit.
        for count in (1..=applications.div_ceil(500)).map(|step| applications.min(step * 500)) {
            wait_until("the locks to be adopted", || {
                fleet.watcher.metric("digestpin_locks{state=\"Deployed\"}") >= count as f64
            });
        }
        fleet
    }

    /// `digestpin` with the administrator's kubeconfig.
    pub fn command(&self) -> Command {
        let mut command = self.cluster.scratch.command(&self.digestpin);
        command.env("KUBECONFIG", self.cluster.kubeconfig());
        command
    }

    pub fn pass_cycle(&self) {
        let cycles = || self.watcher.metric("digestpin_cycles_total");
        let next = cycles() + 1.0;
        while cycles() < next {
            // Seldom enough to cost little, and well within the pause between two cycles.
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
    }

    /// Every write to one of these gives it a new version.
    pub fn versions(&self) -> HashSet<u64> {
        let objects = ["ImageLock", "Application", "Event"]
            .into_iter()
            .flat_map(|kind| self.cluster.list(kind, ARGOCD));
        objects.map(|object| version(&object)).collect()
    }

    fn render(&self, name: &str, path: &str, images: &[String], settings: &str) -> Value {
        let scratch = &self.cluster.scratch;
        let manifests: Vec<String> = images
            .iter()
            .enumerate()
            .map(|(index, image)| deployment(index, image))
            .collect();
        scratch.write(&format!("{path}/app.yaml"), manifests.concat());
        scratch.write(&format!("{path}/plugin.env"), settings);
        self.cluster.apply_object(ARGOCD, &application(name, path));
        let told = [
            ("NAME", name),
            ("NAMESPACE", "fleet"),
            ("PROJECT_NAME", "default"),
            ("REVISION", &revision(0)),
            ("SOURCE_REPO_URL", REPOSITORY),
            ("SOURCE_PATH", path),
        ];
        let mut generate = self.command();
        generate
            .envs(told.map(|(name, value)| (format!("ARGOCD_APP_{name}"), value)))
            .env("DIGESTPIN_STORE", "kubernetes");
        run(generate.args(["generate", &scratch.path(path)]));

        let mut lock = self
            .cluster
            .get("ImageLock", ARGOCD, name)
            .expect("the render wrote a lock");
        let render = lock["spec"]["renders"][0].clone();
        let older = |age: usize| {
            let mut render = render.clone();
            render["revision"] = revision(age).into();
            render
        };
        lock["spec"]["renders"] = (0..RENDERS).rev().map(older).collect();
        // Each sync moved one image.
        let deployed = |number: usize| {
            let mut pins = render["pins"].clone();
            if number < HISTORY {
                pins = json!([pins[number % images.len()]]);
                pins[0]["pin"]["images"] = json!([format!(
                    "{}@sha256:{number:064x}",
                    images[number % images.len()]
                )]);
            }
            json!({"number": number, "sync": {"time": time(number), "historyId": number}, "revisions": [revision(HISTORY - number)], "cause": "push", "pins": pins})
        };
        lock["spec"]["history"] = (1..=HISTORY).map(deployed).collect();
        lock
    }
}

fn revision(age: usize) -> String {
    format!("{age:040x}")
}

fn time(number: usize) -> String {
    format!("2025-01-{number:02}T00:00:00Z")
}

/// With the status of one that has ten resources and has been synced often.
fn application(name: &str, path: &str) -> Value {
    let source = json!({"repoURL": REPOSITORY, "path": path, "targetRevision": "main", "plugin": {"name": "digestpin"}});
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": "fleet"});
    let resource = |index: usize| json!({"group": "apps", "version": "v1", "kind": "Deployment", "namespace": "fleet", "name": format!("{name}-{index}"), "status": "Synced"});
    let resources: Value = (0..10).map(resource).collect();
    let synced = |id: usize| json!({"id": id, "deployedAt": time(id), "revision": revision(HISTORY - id), "source": source, "initiatedBy": {"automated": true}});
    json!({
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": name},
        "spec": {"project": "default", "source": source, "destination": destination, "syncPolicy": {"automated": {"selfHeal": true}}},
        "status": {
            "sync": {"status": "Synced", "revision": revision(0), "comparedTo": {"source": source, "destination": destination}},
            "health": {"status": "Healthy"},
            "resources": resources,
            "history": Vec::from_iter((HISTORY - 9..=HISTORY).map(synced)),
            "operationState": {
                "phase": "Succeeded",
                "message": "successfully synced (all tasks run)",
                "finishedAt": time(HISTORY),
                "operation": {"sync": {"revision": revision(0)}, "initiatedBy": {"automated": true}},
                "syncResult": {"revision": revision(0), "source": source, "resources": resources},
            },
        },
    })
}
