//! The watcher: what an idle cycle costs, and how long a push takes to arrive.

mod fleet;

use std::path::Path;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use self::fleet::Fleet;
use super::measure::median;
use super::report::{self, megabytes, milliseconds};
use crate::faulty::{Auth, Registry};
use crate::kubernetes::images;
use crate::lab::{Lab, Options};
use crate::memory::peak_bytes;
use crate::process::run as run_command;
use crate::wait::wait_until;

/// Every question has its slow check once in this many cycles.
const CYCLES: usize = 15;

pub fn run(digestpin: &Path) -> Result<()> {
    report::table(
        "watch: from the webhook to the changed Deployment",
        &["Sync policy", "Median of 9", "Slowest"],
    );
    let slowest = latency(digestpin)?;

    let columns = [
        "Applications",
        "Requests a cycle",
        "Most in one cycle",
        "Kubernetes writes",
        "Peak memory",
        "`status`",
    ];
    report::table("watch: idle, over 300 distinct images", &columns);
    let thousand = idle(digestpin, 1_000)?;
    idle(digestpin, 10_000)?;

    report::targets("watch");
    report::target(
        "At most 330 requests a cycle",
        &thousand.most_requests.to_string(),
        thousand.most_requests <= 330,
    );
    report::target(
        "No Kubernetes write but the Lease",
        &thousand.writes.to_string(),
        thousand.writes == 0,
    );
    report::target(
        "At most 64 MB",
        &megabytes(thousand.memory),
        thousand.memory <= 64_000_000,
    );
    report::target(
        "`status` in under a second",
        &milliseconds(thousand.status),
        thousand.status < Duration::from_secs(1),
    );

    report::target(
        "A push deployed in at most 2 s",
        &milliseconds(slowest),
        slowest <= Duration::from_secs(2),
    );
    Ok(())
}

struct Idle {
    most_requests: usize,
    writes: usize,
    memory: u64,
    status: Duration,
}

/// A third of the images have a semver rule, and the others follow a tag. The registry gives out tokens.
fn idle(digestpin: &Path, applications: usize) -> Result<Idle> {
    let registry = Registry::start();
    registry.require(Auth::token(None));
    let sources = (0..100).map(|source| {
        let [api, web, worker] =
            ["api", "web", "worker"].map(|name| format!("team-{source}/{name}"));
        let digest = registry.push(&api, "1.0.0");
        registry.tag(&api, &digest, (1..50).map(|minor| format!("1.{minor}.0")));
        let followed = [web, worker].map(|name| {
            registry.push(&name, "dev");
            registry.name(&name) + ":dev"
        });
        (
            [vec![registry.name(&api)], followed.into()].concat(),
            format!("IMAGE_API={}:^1", registry.name(&api)),
        )
    });
    let fleet = Fleet::start(digestpin, &Vec::from_iter(sources), applications);

    let before = fleet.versions();
    fleet.pass_cycle();
    registry.take_requests();
    let requests = [(); CYCLES].map(|()| {
        fleet.pass_cycle();
        registry.take_requests().len()
    });
    let status = median((0..(5_000 / applications).max(1)).map(|_| {
        let start = Instant::now();
        let table = run_command(fleet.command().arg("status"));
        assert_eq!(
            table
                .lines()
                .filter(|line| line.ends_with("Current"))
                .count(),
            3 * applications
        );
        start.elapsed()
    }));
    let idle = Idle {
        most_requests: requests.into_iter().max().unwrap_or_default(),
        writes: fleet.versions().difference(&before).count(),
        memory: peak_bytes(&fleet.watcher.service),
        status,
    };
    ensure!(
        requests.iter().all(|count| *count >= 300),
        "a cycle left questions out: {requests:?}"
    );
    let mean = requests.iter().sum::<usize>() / CYCLES;
    let cells =
        [applications, mean, idle.most_requests, idle.writes].map(|count| count.to_string());
    report::row(&[
        &cells[0],
        &cells[1],
        &cells[2],
        &cells[3],
        &megabytes(idle.memory),
        &milliseconds(status),
    ]);
    Ok(idle)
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
