//! Choosing among many tags in a registry that takes 50 ms to reply.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::measure::Home;
use super::pin::deployment;
use super::report::{self, megabytes, milliseconds};
use crate::faulty::{Image, Registry, Request};
use crate::lab::{Lab, Options};
use crate::wait::wait_until;

const TAG_LIST: &str = "/tags/list";

struct Outcome {
    time: Duration,
    pages: usize,
    heads: usize,
    requests: usize,
}

pub fn run(digestpin: &Path) -> Result<()> {
    let columns = [
        "Strategy",
        "Tags",
        "Time",
        "Tag pages",
        "HEADs",
        "All requests",
        "Peak memory",
    ];
    report::table("registry", &columns);

    let registry = Registry::start();
    let digest = registry.push("app", "0.0.0");
    registry.tag(
        "app",
        &digest,
        (0..10_000).map(|n| format!("{}.{}.0", n / 100, n % 100)),
    );
    let semver = choose(
        digestpin,
        &registry,
        "semver",
        10_000,
        &format!("99.99.0@{digest}"),
    )?;

    let (registry, mut newest) = (Registry::start(), String::new());
    for n in 0..500 {
        // The order of the names says nothing about the dates.
        let tag = format!("build-{}", n * 37 % 500);
        let created = &format!("2025-01-01T00:{:02}:{:02}Z", n / 60, n % 60);
        let image = Image {
            created,
            ..Image::default()
        };
        newest = format!("{tag}@{}", registry.push_image("app", &tag, image));
    }
    let newest = choose(digestpin, &registry, "newest-build", 500, &newest)?;

    let cycle = unchanged_cycle(digestpin, &registry);

    report::targets("registry");
    let Outcome {
        pages,
        heads,
        requests,
        ..
    } = semver;
    report::target(
        "semver costs the tag pages and one HEAD",
        &format!("{requests} requests, of which {pages} pages"),
        heads == 1 && requests == pages + 1,
    );
    let is_quick = newest.time <= Duration::from_secs(5);
    report::target(
        "newest-build takes at most 5 s",
        &milliseconds(newest.time),
        is_quick,
    );
    let bodies = cycle
        .iter()
        .filter(|line| line.starts_with("GET ") && !line.contains(TAG_LIST));
    let bodies = bodies.count();
    report::target(
        "The watcher's unchanged cycle fetches no manifest or blob",
        &format!("{bodies} of {} requests", cycle.len()),
        bodies == 0,
    );
    Ok(())
}

/// The requests of one cycle of a watcher that has already seen every tag.
fn unchanged_cycle(digestpin: &Path, registry: &Registry) -> Vec<String> {
    registry.set_delay(Duration::ZERO);
    let (lab, name) = (Lab::start(Options::new(digestpin)), registry.name("app"));
    let case = lab.case("newest-build");
    case.git.write("app.yaml", deployment(0, &name));
    case.git
        .write("plugin.env", settings(&name, "newest-build"))
        .commit();
    case.create_app(json!({})).wait_for_status("OutOfSync");
    registry.take_requests();
    let once_a_cycle = "/manifests/build-499";
    wait_until("three cycles", || registry.count(once_a_cycle) > 3);
    let lines: Vec<_> = registry.take_requests().iter().map(Request::line).collect();
    let starts: Vec<_> = (0..lines.len())
        .filter(|&at| lines[at].contains(once_a_cycle))
        .collect();
    lines[starts[2]..starts[3]].to_vec()
}

fn settings(name: &str, strategy: &str) -> String {
    format!("IMAGE_APP={name}\nIMAGE_APP_STRATEGY={strategy}\n")
}

fn choose(
    digestpin: &Path,
    registry: &Registry,
    strategy: &str,
    tags: usize,
    winner: &str,
) -> Result<Outcome> {
    let (home, name) = (Home::new()?, registry.name("app"));
    home.write("input.yaml", &deployment(0, &name))?;
    home.write("rules.env", &settings(&name, strategy))?;
    registry.set_delay(Duration::from_millis(50));

    let arguments = ["pin", "--env-file=rules.env", "input.yaml"];
    let (cost, output) = home.measure(digestpin, &arguments)?;
    ensure!(
        output.contains(winner),
        "{strategy} did not choose {winner}"
    );
    let outcome = Outcome {
        time: cost.time,
        pages: registry.count(TAG_LIST),
        heads: registry.count("HEAD "),
        requests: registry.take_requests().len(),
    };
    report::row(&[
        strategy,
        &tags.to_string(),
        &milliseconds(cost.time),
        &outcome.pages.to_string(),
        &outcome.heads.to_string(),
        &outcome.requests.to_string(),
        &megabytes(cost.peak_bytes),
    ]);
    Ok(outcome)
}
