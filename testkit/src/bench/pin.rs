//! `digestpin pin` on Deployments of about 900 bytes, beside kbld.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::measure::{Cost, Home, median};
use super::report::{self, megabytes, milliseconds};
use crate::faulty::Registry;

#[derive(Clone, Copy)]
struct Case {
    documents: usize,
    images: usize,
    delay: Duration,
}

const fn case(documents: usize, images: usize, delay_in_ms: u64) -> Case {
    Case {
        documents,
        images,
        delay: Duration::from_millis(delay_in_ms),
    }
}

const INPUT: &str = "input.yaml";
const RUNS: usize = 9;
/// kbld takes seconds, and varies less.
const KBLD_RUNS: usize = 3;

pub fn run(digestpin: &Path) -> Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let kbld = env::split_paths(&path)
        .map(|dir| dir.join("kbld"))
        .find(|file| file.is_file());
    let columns = [
        "Documents",
        "Images",
        "Registry delay",
        "Program",
        "Time",
        "Requests",
        "Peak memory",
    ];
    report::table("pin", &columns);
    let ours = |case| time(case, "digestpin", digestpin, &["pin", INPUT], RUNS);
    let both = |case| -> Result<(Cost, Option<Cost>)> {
        let theirs = |kbld| time(case, "kbld", kbld, &["-f", INPUT], KBLD_RUNS);
        Ok((ours(case)?, kbld.as_deref().map(theirs).transpose()?))
    };
    both(case(10, 3, 0))?;
    let small = both(case(10, 3, 50))?;
    let medium = both(case(200, 50, 50))?;
    let large = both(case(5_000, 200, 0))?;
    both(case(5_000, 200, 50))?;
    let tenfold = ours(case(50_000, 2_000, 0))?;

    report::targets("pin");
    let growth = tenfold.time.div_duration_f64(large.0.time);
    let wanted = "Ten times the input in at most 12 times the time";
    report::target(wanted, &format!("{growth:.1} times"), growth <= 12.0);
    for (input, costs, least) in [
        ("10 documents, 50 ms", small, 3.0),
        ("200 documents, 50 ms", medium, 10.0),
        ("5,000 documents", large, 20.0),
    ] {
        if let (ours, Some(theirs)) = costs {
            let speed = theirs.time.div_duration_f64(ours.time);
            let wanted = format!("{input}: {least} times kbld's speed");
            report::target(&wanted, &format!("{speed:.1} times"), speed >= least);
        }
    }
    if let (ours, Some(theirs)) = large {
        let share = 100.0 * ours.peak_bytes as f64 / theirs.peak_bytes as f64;
        let wanted = "5,000 documents: 25% of kbld's memory";
        report::target(wanted, &format!("{share:.0}%"), share <= 25.0);
    } else {
        println!("\nkbld is not on PATH, so the targets beside it were not measured.");
    }
    Ok(())
}

/// The medians of `runs`, each of which must have pinned every image to the right digest.
fn time(case: Case, name: &str, program: &Path, arguments: &[&str], runs: usize) -> Result<Cost> {
    let (registry, home) = (Registry::start(), Home::new()?);
    let repository = |document| format!("team/app-{}", document % case.images);
    let digests: Vec<_> = (0..case.images)
        .map(|n| registry.push(&repository(n), "1.0.0"))
        .collect();
    let deployment = |n| deployment(n, &format!("{}:1.0.0", registry.name(&repository(n))));
    home.write(
        INPUT,
        &String::from_iter((0..case.documents).map(deployment)),
    )?;
    registry.set_delay(case.delay);

    let (mut costs, mut requests) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        let (cost, output) = home.measure(program, arguments)?;
        let images = output.lines().filter(|line| line.contains(" image: "));
        let pins = images.filter_map(|line| Some(line.split_once('@')?.1));
        let expected = digests.iter().cycle().take(case.documents);
        ensure!(
            pins.eq(expected),
            "{name} did not pin every image to its digest"
        );
        costs.push(cost);
        requests.push(registry.take_requests().len());
    }
    let cost = Cost::median(&costs);
    report::row(&[
        &case.documents.to_string(),
        &case.images.to_string(),
        &milliseconds(case.delay),
        name,
        &milliseconds(cost.time),
        &median(requests).to_string(),
        &megabytes(cost.peak_bytes),
    ]);
    Ok(cost)
}

pub fn deployment(number: usize, image: &str) -> String {
    include_str!("deployment.yaml")
        .replace("NAME", &format!("service-{number}"))
        .replace("IMAGE", image)
}
