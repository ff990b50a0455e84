//! Times refreshes by the API server's events, since polling would add load and error.

use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::lab::{App, Lab};

pub const REFRESH: &str = "argocd.argoproj.io/refresh";
/// For what the last refresh set off to end.
const PAUSE: Duration = Duration::from_millis(300);

pub struct Stopwatch(Receiver<(Instant, Value)>);

impl Stopwatch {
    pub fn start(lab: &Lab) -> Self {
        let (sender, receiver) = channel();
        lab.cluster
            .watch("Application", "argocd", 0, move |mut event| {
                sender
                    .send((Instant::now(), event["object"].take()))
                    .is_ok()
            });
        Self(receiver)
    }

    /// How long the refresh that `cause` leads to takes.
    pub fn time(&self, app: &App, cause: impl FnOnce()) -> Result<Duration> {
        while self.0.recv_timeout(PAUSE).is_ok() {}
        cause();
        let events = std::iter::from_fn(|| self.0.recv_timeout(Duration::from_secs(90)).ok());
        let mut events = events.filter(|(_, object)| object["metadata"]["name"] == app.name);
        let (start, _) = events
            .find(|(_, object)| is_refreshing(object))
            .context("no refresh began")?;
        let (end, object) = events
            .find(|(_, object)| !is_refreshing(object))
            .context("the refresh did not end")?;
        ensure!(
            has_rendered(&object),
            "{}: {}",
            app.name,
            object["status"]["conditions"]
        );
        Ok(end - start)
    }
}

pub fn is_refreshing(app: &Value) -> bool {
    app["metadata"]["annotations"][REFRESH].is_string()
}

pub fn has_rendered(app: &Value) -> bool {
    matches!(
        app["status"]["sync"]["status"].as_str(),
        Some("Synced" | "OutOfSync")
    )
}
