//! Many Applications under a real Argo CD, with random news and faults for a long time.

mod tenant;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use fastrand::Rng;

use self::tenant::{Repository, Tenant};
use crate::faulty::{Fault, Server};
use crate::kubernetes::ARGOCD;
use crate::lab::{Lab, Options};
use crate::memory::resident_bytes;
use crate::registry::Registry;

/// The sidecar and the watcher are killed only in this first part, so that the rest shows their memory.
const KILLING_PART: f64 = 0.6;
const SETTLING_TIME: Duration = Duration::from_secs(600);

/// Checks that every Application ends on the image that its rule chooses, that no image ran ahead of
/// its hook, that no spec changed, and that memory is flat.
#[derive(Parser)]
#[command(name = "cargo soak")]
struct Arguments {
    #[arg(long, default_value_t = 30)]
    minutes: u64,
    #[arg(long, default_value_t = 50)]
    applications: usize,
    /// The pause between two random events
    #[arg(long, default_value_t = 1500)]
    pause_ms: u64,
    /// Repeats the choice of events, though not their timing
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Use this binary instead of building one
    #[arg(long, value_name = "PATH")]
    digestpin: Option<PathBuf>,
}

pub fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let digestpin = arguments
        .digestpin
        .clone()
        .unwrap_or_else(|| crate::build_digestpin(true));
    let lab = Lab::start(Options {
        registry: Registry::start,
        watcher_args: vec!["--interval=5s".into()],
        ..Options::new(std::path::absolute(digestpin)?)
    });
    let proxy = Server::proxy(&lab.registry.host());
    let spec_changes = watch_specs(&lab);
    let mut repositories: Vec<Repository> = (0..arguments.applications.div_ceil(2))
        .map(|index| Repository::create(&lab, &proxy, index))
        .collect();
    let mut tenants: Vec<Tenant> = (0..arguments.applications)
        .map(|index| Tenant::create(&lab, index, &repositories[index / 2]))
        .collect();
    settle(&tenants, &repositories)?;

    let (start, length) = (Instant::now(), Duration::from_secs(arguments.minutes * 60));
    let (mut rng, mut counts) = (Rng::with_seed(arguments.seed), BTreeMap::<&str, u32>::new());
    let mut memory: Vec<[u64; 2]> = Vec::new();
    while start.elapsed() < length {
        let may_kill = start.elapsed() < length.mul_f64(KILLING_PART);
        let (tenant, repository) = (rng.usize(..tenants.len()), rng.usize(..repositories.len()));
        *counts
            .entry(disturb(
                &lab,
                &proxy,
                &mut tenants[tenant],
                &mut repositories[repository],
                may_kill,
                &mut rng,
            ))
            .or_default() += 1;
        proxy.take_requests();
        if start.elapsed().as_secs() / 60 > memory.len() as u64 {
            let sample = [&lab.sidecar, &lab.watcher.service].map(resident_bytes);
            memory.push(sample);
            println!(
                "minute {}: sidecar {} kB, watcher {} kB",
                memory.len(),
                sample[0] / 1000,
                sample[1] / 1000
            );
        }
        std::thread::sleep(Duration::from_millis(arguments.pause_ms));
    }
    proxy.heal();
    println!("Events: {counts:?}");

    // Argo CD would look at Git within three minutes by itself.
    tenants.iter().for_each(|tenant| drop(tenant.app.refresh()));
    settle(&tenants, &repositories)?;
    println!("Every Application runs the image that its rule chooses.");
    let rollouts = tenants
        .iter()
        .map(Tenant::check_rollouts)
        .sum::<Result<usize>>()?;
    println!("Each of {rollouts} rollouts followed its hook.");
    let changed: Vec<String> = spec_changes.try_iter().collect();
    ensure!(changed.is_empty(), "specs changed: {changed:?}");
    println!("No spec changed.");
    check_memory(&memory[(memory.len() as f64 * KILLING_PART) as usize..])
}

/// Does one random thing and names it.
fn disturb(
    lab: &Lab,
    proxy: &Server,
    tenant: &mut Tenant,
    repository: &mut Repository,
    may_kill: bool,
    rng: &mut Rng,
) -> &'static str {
    let (name, action): (_, &mut dyn FnMut()) = match rng.u8(..100) {
        0..35 => ("push", &mut || repository.push(lab)),
        35..52 => ("commit", &mut || tenant.commit()),
        52..68 => ("hard refresh", &mut || tenant.request_refresh("hard")),
        68..80 => ("preview", &mut || tenant.preview()),
        80..82 => ("outage", &mut || proxy.fail("", Fault::outage())),
        82..84 => ("rate limit", &mut || {
            proxy.fail_times(3, "", Fault::rate_limit(2))
        }),
        84..86 => ("broken reply", &mut || {
            proxy.fail_times(5, "tags", Fault::Truncate)
        }),
        86..88 if may_kill => ("sidecar killed", &mut || lab.sidecar.restart()),
        88..90 if may_kill => ("watcher killed", &mut || lab.watcher.service.restart()),
        90 => ("Redis killed", &mut || lab.argocd.redis.restart()),
        _ => ("registry healed", &mut || proxy.heal()),
    };
    action();
    name
}

fn settle(tenants: &[Tenant], repositories: &[Repository]) -> Result<()> {
    let start = Instant::now();
    for (index, tenant) in tenants.iter().enumerate() {
        while !tenant.runs(&repositories[index / 2]) {
            ensure!(
                start.elapsed() < SETTLING_TIME,
                "{} did not settle: {}",
                tenant.app.name,
                tenant.app.lock()["status"]
            );
            std::thread::sleep(Duration::from_millis(500));
        }
    }
    Ok(())
}

/// Yields the name of an Application whenever its spec changes.
fn watch_specs(lab: &Lab) -> Receiver<String> {
    let ((sender, changes), mut specs) = (channel(), HashMap::new());
    lab.cluster
        .watch("Application", ARGOCD, 0, move |mut event| {
            let (name, spec) = (
                event["object"]["metadata"]["name"].to_string(),
                event["object"]["spec"].take(),
            );
            specs
                .insert(name.clone(), spec.clone())
                .is_none_or(|before| before == spec)
                || sender.send(name).is_ok()
        });
    changes
}

/// The later half of the samples may exceed the earlier by a tenth, which the locks' growing history explains.
fn check_memory(samples: &[[u64; 2]]) -> Result<()> {
    ensure!(samples.len() >= 2, "the run was too short to judge memory");
    let (earlier, later) = samples.split_at(samples.len() / 2);
    for (server, name) in ["sidecar", "watcher"].into_iter().enumerate() {
        let [earlier, later] = [earlier, later].map(|samples| {
            samples
                .iter()
                .map(|sample| sample[server])
                .max()
                .unwrap_or_default()
        });
        println!(
            "The {name} held at most {} kB, and then {} kB.",
            earlier / 1000,
            later / 1000
        );
        ensure!(later <= earlier + earlier / 10, "the {name}'s memory grows");
    }
    Ok(())
}
