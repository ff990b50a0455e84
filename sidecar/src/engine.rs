//! What `generate`, `explain` and `serve` share: the operator's settings, the registries and the locks.

use std::collections::BTreeMap;

use digestpin_plugin::lock::{FileStore, Store};
use digestpin_plugin::operator::Operator;
use digestpin_plugin::pipeline::{Explanation, Output, Renderer, Source, Uncached};
use digestpin_plugin::problem::{Problem, Problems};
use digestpin_plugin::registry::{self, Session};
use digestpin_plugin::render::Context;
use tokio::sync::OnceCell;

use crate::cluster::KubernetesStore;

pub const STORE: &str = "DIGESTPIN_STORE";

pub struct Engine {
    pub registries: registry::Client,
    cluster: OnceCell<kube::Client>,
}

impl Engine {
    /// Reads nothing yet, so that a fault fails each render with its reason instead of the process.
    pub fn from_env() -> Self {
        Self {
            registries: registry::Client::new(Operator::from_env()),
            cluster: OnceCell::new(),
        }
    }

    pub async fn generate(
        &self,
        context: &Context,
        renderer: &dyn Renderer,
        session: Session,
    ) -> Result<Output, Problems> {
        let (source, mut store) = self.open(context, renderer, session).await?;
        source.job().run(Some(store.as_mut())).await
    }

    pub async fn explain(&self, context: &Context) -> Result<Explanation, Problems> {
        let session = self.registries.session(None);
        let (source, mut store) = self.open(context, &Uncached, session).await?;
        source.job().explain(Some(store.as_mut())).await
    }

    async fn open<'a>(
        &self,
        context: &'a Context,
        renderer: &'a dyn Renderer,
        session: Session,
    ) -> Result<(Source<'a>, Box<dyn Store + 'a>), Problems> {
        let mut store = self.store(context).await?;
        let mut project = project(&context.env).map(str::to_owned);
        if project.as_deref() == Some("") {
            // Argo CD before 3.0 sends no project, but the live Application has one.
            project = Some(
                store
                    .load()
                    .await?
                    .map(|(_, situation)| situation.project)
                    .unwrap_or_default(),
            );
        }
        let registries = session.project(project.as_deref());
        Ok((Source::open(context, renderer, registries)?, store))
    }

    async fn store<'a>(&self, context: &'a Context) -> Result<Box<dyn Store + 'a>, Problem> {
        if !keeps_locks_in_cluster()? {
            return Ok(Box::new(FileStore::for_source(context)?));
        }
        let client = self
            .cluster
            .get_or_try_init(kube::Client::try_default)
            .await;
        let client = client.map_err(|error| {
            Problem::new(
                STORE,
                error,
                "mount a service account token, or set `KUBECONFIG`",
            )
        })?;
        Ok(Box::new(KubernetesStore::new(client, context)))
    }
}

pub fn keeps_locks_in_cluster() -> Result<bool, Problem> {
    match std::env::var(STORE)
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
        .as_str()
    {
        "" | "file" => Ok(false),
        "kubernetes" => Ok(true),
        other => Err(Problem::new(
            STORE,
            format!("`{other}` is no kind of store"),
            "set it to `kubernetes` or `file`",
        )),
    }
}

/// The Argo CD project that a render is for. Only a laptop, which may use every credential, has none.
pub fn project(env: &BTreeMap<String, String>) -> Option<&str> {
    let name = env
        .get("ARGOCD_APP_PROJECT_NAME")
        .map_or("", String::as_str);
    env.contains_key("ARGOCD_APP_NAME").then_some(name)
}

/// What Argo CD tells a plugin that it runs as a command.
pub fn argocd_env() -> BTreeMap<String, String> {
    let lossy = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        (
            name.to_string_lossy().into_owned(),
            value.to_string_lossy().into_owned(),
        )
    };
    std::env::vars_os()
        .map(lossy)
        .filter(|(name, _)| name.starts_with("ARGOCD_") || name.starts_with("KUBE_"))
        .collect()
}
