//! How long a push takes from its webhook to its Deployment, under a real Argo CD.

use std::path::Path;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::measure::median;
use super::report::{self, milliseconds};
use crate::kubernetes::images;
use crate::lab::{Lab, Options};
use crate::wait::wait_until;

pub fn run(digestpin: &Path) -> Result<()> {
    report::table(
        "webhook: until the Deployment has changed",
        &["Sync policy", "Median of 9", "Slowest"],
    );
    let slowest = latency(digestpin)?;
    report::targets("webhook");
    report::target(
        "A push deployed in at most 2 s",
        &milliseconds(slowest),
        slowest <= Duration::from_secs(2),
    );
    Ok(())
}

/// A chart with no hook, since Argo CD pauses for two seconds after one.
fn latency(digestpin: &Path) -> Result<Duration> {
    let lab = Lab::start(Options {
        watcher_args: vec!["--interval=1h".into()],
        env: vec![("GENERIC_WEBHOOK_SECRET".into(), "secret".into())],
        ..Options::new(digestpin)
    });
    let (client, mut slowest) = (crate::http::client(None), Duration::ZERO);
    for (policy, self_heal) in [("self-healing", true), ("automated", false)] {
        let case = lab.case(policy);
        case.push("api:dev");
        case.git
            .write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
        case.git
            .write(
                "templates/app.yaml",
                super::pin::deployment(0, &case.image("api:dev"))
                    .replace("  namespace: shop\n", ""),
            )
            .commit();
        let app = case.create_app(json!({"syncPolicy": {"automated": {"selfHeal": self_heal}}}));
        let (sender, seen) = channel();
        lab.cluster.watch("Deployment", policy, 0, move |event| {
            sender
                .send((Instant::now(), images(&event["object"])))
                .is_ok()
        });

        let mut times = Vec::new();
        for deployments in 1..=9 {
            wait_until("the last update to end", || {
                let lock = app.lock();
                lock["status"]["state"] == "Deployed"
                    && lock["spec"]["history"].as_array().map(Vec::len) == Some(deployments)
            });
            let pushed = case.push("api:dev");
            let start = Instant::now();
            client
                .post(lab.watcher.url(&format!(
                    "/webhook?type=generic&secret=secret&image={pushed}"
                )))
                .send()?
                .error_for_status()?;
            times.push(loop {
                let (time, images) = seen.recv_timeout(Duration::from_secs(60))?;
                if images.contains(&pushed) {
                    break time - start;
                }
            });
        }
        let worst = times.iter().copied().max().unwrap_or_default();
        report::row(&[policy, &milliseconds(median(times)), &milliseconds(worst)]);
        slowest = slowest.max(worst);
    }
    Ok(slowest)
}
