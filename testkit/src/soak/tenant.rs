//! One Application of the soak, and the image repository that it shares with another.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::faulty::Server;
use crate::kubernetes::Record;
use crate::lab::{App, Case, Lab};

const MANIFESTS: &str = include_str!("../../../testdata/web-and-migration.yaml");

pub struct Repository {
    /// Through the proxy.
    name: String,
    path: String,
    /// Whether each push is a new version, or moves `dev`.
    has_versions: bool,
    pushes: u32,
    latest: String,
}

impl Repository {
    pub fn create(lab: &Lab, proxy: &Server, index: usize) -> Self {
        let path = format!("soak/image-{index}");
        let mut repository = Self {
            name: format!("{}/{path}", proxy.host()),
            path,
            has_versions: index % 2 == 1,
            pushes: 0,
            latest: String::new(),
        };
        repository.push(lab);
        repository
    }

    pub fn push(&mut self, lab: &Lab) {
        self.pushes += 1;
        let tag = if self.has_versions {
            format!("1.{}.0", self.pushes)
        } else {
            "dev".into()
        };
        self.latest = format!(
            "{}:{tag}@{}",
            self.name,
            lab.registry.push(&format!("{}:{tag}", self.path))
        );
    }
}

pub struct Tenant<'a> {
    pub app: App<'a>,
    case: Case<'a>,
    workloads: Record,
    commits: u32,
    has_preview: bool,
}

impl<'a> Tenant<'a> {
    /// Every other one heals itself, and every third is a chart.
    pub fn create(lab: &'a Lab, index: usize, repository: &Repository) -> Self {
        let case = lab.case(&format!("soak-{index}"));
        case.git.write(
            "templates/app.yaml",
            MANIFESTS.replace("IMAGE", &format!("{}:dev", repository.name)),
        );
        let mut settings = if repository.has_versions {
            format!("IMAGE_APP={}:^1\n", repository.name)
        } else {
            String::new()
        };
        match index % 3 {
            0 => drop(
                case.git
                    .write("Chart.yaml", "{apiVersion: v2, name: soak, version: 1.0.0}"),
            ),
            _ => settings += "DIRECTORY={recurse: true}",
        }
        case.git.write("plugin.env", settings).commit();
        let workloads = case.record();
        let app = case.create_app(json!({"syncPolicy": {"automated": {"selfHeal": index.is_multiple_of(2), "prune": true}}}));
        Self {
            app,
            case,
            workloads,
            commits: 0,
            has_preview: false,
        }
    }

    fn write_commit(&mut self) -> String {
        self.commits += 1;
        let counter = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "counter"}, "data": {"commits": self.commits.to_string()}});
        self.case
            .git
            .write("templates/counter.yaml", counter.to_string())
            .commit()
    }

    /// Merges the previewed commit, whose render Argo CD has cached, or else makes a new one.
    pub fn commit(&mut self) {
        if std::mem::take(&mut self.has_preview) {
            self.case.git.git(&["merge", "--ff-only", "preview"]);
        } else {
            self.write_commit();
        }
        self.request_refresh("normal");
    }

    pub fn preview(&mut self) {
        self.case.git.git(&["switch", "-C", "preview"]);
        let commit = self.write_commit();
        self.case.git.git(&["switch", "main"]);
        self.has_preview = true;
        let url = format!(
            "{}/api/v1/applications/{}/manifests?revision={commit}",
            self.case.lab.argocd.url(),
            self.app.name
        );
        // It may well fail, as a preview does while the sidecar is down.
        let _ = crate::http::client(None).get(url).send();
    }

    /// As Argo CD's Git webhook does, with no regard for a refresh that is under way.
    pub fn request_refresh(&self, kind: &str) {
        self.app
            .patch(json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": kind}}}));
    }

    pub fn runs(&self, repository: &Repository) -> bool {
        self.case.images("Deployment", "web") == [repository.latest.as_str()]
            && self.app.lock()["status"]["state"] == "Deployed"
    }

    /// Counts the Deployment's rollouts, each of which must come straight after its hook.
    pub fn check_rollouts(&self) -> Result<usize> {
        let (story, mut rollouts) = (self.workloads.story(), 0);
        for (at, line) in story.iter().enumerate() {
            if let Some(image) = line.strip_prefix("Deployment/web runs ") {
                let hook = [
                    format!("Job/migrate started {image}"),
                    "Job/migrate succeeded".into(),
                ];
                ensure!(
                    story[..at].ends_with(&hook),
                    "{}: {image} ran ahead of its hook: {:#?}",
                    self.app.name,
                    &story[at.saturating_sub(6)..=at]
                );
                rollouts += 1;
            }
        }
        Ok(rollouts)
    }
}
