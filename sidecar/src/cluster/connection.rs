//! A person's way to the locks: through their kubeconfig, with the options that `kubectl` has.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::PartialObjectMeta;
use kube::{Api, Client, Config, ResourceExt};

use super::{Application, ImageLock, api, describe, is_object_name, write_lock};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The Applications' namespace [default: the context's]
    #[arg(long, short)]
    namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

/// Some Applications, by name or by label.
#[derive(Clone, Debug, clap::Args)]
pub struct Selection {
    /// Applications, as NAME or NAMESPACE/NAME
    #[arg(value_name = "APP", conflicts_with_all = ["selector", "all_namespaces"])]
    pub names: Vec<String>,
    /// Only Applications with these labels, as in `tier=production`
    #[arg(long, short = 'l')]
    pub selector: Option<String>,
    /// Look in all namespaces
    #[arg(long, short = 'A')]
    pub all_namespaces: bool,
}

/// One Application and its lock.
pub struct Subject {
    pub name: String,
    pub applications: Api<Application>,
    pub locks: Api<ImageLock>,
}

pub fn failure(error: kube::Error) -> anyhow::Error {
    match &error {
        kube::Error::Api(status) if status.is_not_found() => {
            anyhow!("this cluster lacks digestpin or Argo CD; check `--context`")
        }
        kube::Error::Api(_) => anyhow!(describe(&error)),
        _ => anyhow!(
            "cannot ask the cluster: {}; check `--context`",
            describe(&error)
        ),
    }
}

impl Connection {
    pub async fn client(&self) -> Result<Client> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let config = async {
            anyhow::Ok(match (&self.kubeconfig, &self.context) {
                (Some(path), _) => {
                    Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
                }
                (None, Some(_)) => Config::from_kubeconfig(&options).await?,
                (None, None) => Config::infer().await?,
            })
        };
        let mut config = config.await.map_err(|error| {
            anyhow!(
                "cannot use the kubeconfig: {}; set KUBECONFIG, or check `--context`",
                error.root_cause()
            )
        })?;
        if let Some(namespace) = &self.namespace {
            ensure!(is_object_name(namespace), "`{namespace}` is no namespace");
            config.default_namespace.clone_from(namespace);
        }
        Ok(Client::try_from(config)?)
    }
}

impl Selection {
    /// The selected locks in the order of their names. With no name and no selector, all of them.
    pub async fn locks(&self, client: &Client) -> Result<Vec<ImageLock>> {
        if !self.names.is_empty() {
            let named = self
                .names
                .iter()
                .map(async |name| Subject::new(client, name)?.lock().await);
            return futures::future::try_join_all(named).await;
        }
        // From the API server's cache, which halves the time and lags by milliseconds.
        let mut locks = api::<ImageLock>(client, self.all_namespaces)
            .list(&ListParams::default().match_any())
            .await
            .map_err(failure)?
            .items;
        if let Some(selector) = &self.selector {
            let labelled = api::<PartialObjectMeta<Application>>(client, self.all_namespaces)
                .list(&ListParams::default().labels(selector))
                .await;
            let labelled: HashSet<_> = labelled
                .map_err(failure)?
                .iter()
                .map(|app| (app.namespace(), app.name_any()))
                .collect();
            locks.retain(|lock| labelled.contains(&(lock.namespace(), lock.name_any())));
        }
        locks.retain(|lock| lock.status.orphaned_since.is_none());
        Ok(locks)
    }

    /// Says where nothing was found.
    pub fn nothing_found(&self, client: &Client) -> String {
        let which = self.selector.as_ref().map_or(String::new(), |selector| {
            format!(" with the labels `{selector}`")
        });
        match self.all_namespaces {
            true => format!("no Application{which} uses digestpin"),
            false => format!(
                "no Application{which} in the namespace `{}` uses digestpin; `-n` names another",
                client.default_namespace()
            ),
        }
    }
}

impl Subject {
    pub fn new(client: &Client, written: &str) -> Result<Self> {
        let (namespace, name) = written
            .split_once('/')
            .unwrap_or((client.default_namespace(), written));
        ensure!(
            is_object_name(namespace) && is_object_name(name),
            "`{written}` is no name of an Application"
        );
        Ok(Self {
            name: name.into(),
            applications: Api::namespaced(client.clone(), namespace),
            locks: Api::namespaced(client.clone(), namespace),
        })
    }

    pub async fn application(&self) -> Result<Application> {
        let namespace = self.applications.namespace().unwrap_or_default();
        let app = self
            .applications
            .get_opt(&self.name)
            .await
            .map_err(failure)?;
        let app = app.with_context(|| {
            format!(
                "there is no Application `{}` in the namespace `{namespace}`; `-n` names another",
                self.name
            )
        })?;
        ensure!(
            app.uses_digestpin(),
            "the Application `{}` has no source with `plugin: {{name: digestpin}}`",
            self.name
        );
        Ok(app)
    }

    pub async fn lock(&self) -> Result<ImageLock> {
        match self.locks.get_opt(&self.name).await.map_err(failure)? {
            Some(lock) => Ok(lock),
            None => {
                self.application().await?;
                bail!(
                    "the Application `{}` has no lock yet; if that lasts, run `digestpin doctor`",
                    self.name
                )
            }
        }
    }

    /// Applies `change` to the lock, and again to a newer copy if another writer came first.
    pub async fn change<T>(
        &self,
        change: impl AsyncFn(&mut ImageLock, &Application) -> Result<T>,
    ) -> Result<T> {
        const MOST_ATTEMPTS: usize = 20;
        for _ in 0..MOST_ATTEMPTS {
            let (mut lock, app) = tokio::try_join!(self.lock(), self.application())?;
            let outcome = change(&mut lock, &app).await?;
            if write_lock(&self.locks, &lock).await.map_err(failure)? {
                return Ok(outcome);
            }
        }
        bail!("the lock of `{}` keeps changing; try again", self.name)
    }
}
