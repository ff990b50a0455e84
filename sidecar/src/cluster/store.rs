//! Locks in Kubernetes, as a render reads and writes them.

use async_trait::async_trait;
use digestpin_plugin::lock::{Lock, Situation, Store};
use digestpin_plugin::problem::Problem;
use digestpin_plugin::render::Context;
use kube::{Api, Client};

use super::{Application, ImageLock, State, situation, write_lock};

/// More would not fit into etcd with their history.
const MOST_IMAGES: usize = 1_000;

pub struct KubernetesStore<'a> {
    context: &'a Context,
    name: String,
    applications: Api<Application>,
    locks: Api<ImageLock>,
    loaded: ImageLock,
}

impl<'a> KubernetesStore<'a> {
    pub fn new(client: &Client, context: &'a Context) -> Self {
        let instance = context.var("ARGOCD_APP_NAME");
        let (namespace, name) = instance
            .split_once('_')
            .unwrap_or((client.default_namespace(), instance));
        Self {
            context,
            name: name.into(),
            applications: Api::namespaced(client.clone(), namespace),
            locks: Api::namespaced(client.clone(), namespace),
            loaded: ImageLock::default(),
        }
    }

    fn problem(&self, action: &str, error: &kube::Error) -> Problem {
        let remedy = match error {
            kube::Error::Api(status) if status.is_not_found() => {
                "install digestpin's `ImageLock` CRD"
            }
            kube::Error::Api(status) if status.is_forbidden() => {
                "bind digestpin's sidecar role in the Application's namespace"
            }
            kube::Error::SerdeError(_) => "correct the lock, or restore it from a backup",
            _ => "refresh again, and if it lasts run `digestpin doctor`",
        };
        Problem::new(
            format!("ImageLock/{}", self.name),
            format!("cannot {action}: {}", super::describe(error)),
            remedy,
        )
    }
}

#[async_trait]
impl Store for KubernetesStore<'_> {
    async fn load(&mut self) -> Result<Option<(Lock, Situation)>, Problem> {
        // The name becomes part of a URL, and a refused `app create` can bring any.
        if !super::is_object_name(&self.context.var("ARGOCD_APP_NAME").replacen('_', ".", 1)) {
            return Ok(None);
        }
        let (app, lock) = tokio::join!(
            self.applications.get_opt(&self.name),
            self.locks.get_opt(&self.name)
        );
        let app = app.map_err(|error| self.problem("read its Application", &error))?;
        let Some((situation, app)) =
            app.and_then(|app| Some((situation::of_render(self.context, &app)?, app)))
        else {
            return Ok(None);
        };
        let lock = lock.map_err(|error| self.problem("read it", &error))?;
        self.loaded = lock.unwrap_or_else(|| ImageLock::for_application(&app.metadata));
        let is_updating =
            self.loaded.spec.update.is_some() && self.loaded.status.state != State::AwaitingSync;
        Ok(Some((
            std::mem::take(&mut self.loaded.spec),
            Situation {
                is_updating,
                ..situation
            },
        )))
    }

    async fn save(&mut self, lock: Lock) -> Result<bool, Problem> {
        if lock
            .renders
            .last()
            .is_some_and(|render| render.questions().count() > MOST_IMAGES)
        {
            let cause = format!("a lock holds at most {MOST_IMAGES} distinct images of one render");
            return Err(Problem::new(
                format!("ImageLock/{}", self.name),
                cause,
                "split the Application",
            ));
        }
        self.loaded.spec = lock;
        let written = write_lock(&self.locks, &self.loaded).await;
        written.map_err(|error| self.problem("write it", &error))
    }
}
