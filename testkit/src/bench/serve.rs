//! Refreshes under a real Argo CD: native Helm, the stock plugin server, `serve`, and the floor.

mod floor;
mod stopwatch;

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use self::stopwatch::Stopwatch;
use super::measure::median;
use super::pin::deployment;
use super::report::{self, megabytes, milliseconds};
use crate::lab::{App, Case, Lab, Options, Sidecar};
use crate::memory::peak_bytes;
use crate::process::run as run_command;
use crate::tools::Tool;
use crate::wait::wait_until;

const BURST: usize = 200;
/// The plugins' names, after native Helm.
const CONTENDERS: [Option<&str>; 4] = [None, Some("stock"), Some("digestpin"), Some("floor")];

/// Median times.
struct Times {
    native: Duration,
    serve: Duration,
    image_only: Duration,
    floor: Duration,
}

pub fn run(digestpin: &Path) -> Result<()> {
    // The stock server finds the program by name.
    let bin = tempfile::tempdir()?;
    fs::copy(digestpin, bin.path().join("digestpin"))?;
    let lab = Lab::start(Options {
        sidecar: Sidecar::Native,
        watcher: true,
        repo_server_args: vec!["--plugin-use-manifest-generate-paths".into()],
        ..Options::new(bin.path().join("digestpin"))
    });
    let plugin = fs::read_to_string(crate::project_path("plugin.yaml"))?;
    lab.write(
        "stock/plugin.yaml",
        plugin.replace("name: digestpin", "name: stock"),
    );
    let stock = lab.start_plugin(
        "stock",
        lab.argocd.cmp_server(&lab.cluster.scratch.dir("stock")),
    );
    let _floor = floor::start(&format!("{}/floor.sock", lab.argocd.sockets()))?;
    let stopwatch = Stopwatch::start(&lab);

    let columns = [
        "Repository",
        "Native Helm",
        "Stock server",
        "serve",
        "serve, image update",
        "Floor",
    ];
    report::table(
        "serve: from the refresh annotation to its removal",
        &columns,
    );
    let (small, large) = (
        repository(&lab, "small", 0)?,
        repository(&lab, "large", 5_000)?,
    );
    let alone = race("The chart alone", &small, false, 21, &stopwatch)?;
    let whole = race("Plus 5,000 files (22 MB)", &large, false, 15, &stopwatch)?;
    let narrowed = race("The same, narrowed", &large, true, 21, &stopwatch)?;

    report::table("serve: memory", &["Server", "Peak, one refresh at a time"]);
    let memory = peak_bytes(&lab.sidecar);
    report::row(&["Stock", &megabytes(peak_bytes(&stock))]);
    report::row(&["serve", &megabytes(memory)]);
    let failed = burst(&small);

    report::table(
        "serve: larger charts, with one image for 20 Deployments",
        &columns,
    );
    for (deployments, rounds) in [(200, 9), (2_000, 5)] {
        let case = repository(&lab, &format!("wide-{deployments}"), 0)?;
        add_deployments(&case, deployments);
        race(
            &format!("Plus {deployments} Deployments"),
            &case,
            false,
            rounds,
            &stopwatch,
        )?;
    }

    report::targets("serve");
    for (what, time, base, base_time, most) in [
        ("A hard refresh", alone.serve, "native", alone.native, 1.1),
        (
            "An image update",
            alone.image_only,
            "native",
            alone.native,
            0.65,
        ),
        (
            "With 5,000 files",
            whole.serve,
            "the floor",
            whole.floor,
            1.15,
        ),
        (
            "With 5,000 files, narrowed",
            narrowed.serve,
            "native",
            narrowed.native,
            1.1,
        ),
    ] {
        let ratio = time.div_duration_f64(base_time);
        report::target(
            &format!("{what} in at most {most} times {base}"),
            &format!("{ratio:.2} times"),
            ratio <= most,
        );
    }
    report::target(
        "At most 25 MB in the server",
        &megabytes(memory),
        memory <= 25_000_000,
    );
    report::target(
        &format!("{BURST} refreshes at once all succeed"),
        &format!("{failed} failed"),
        failed == 0,
    );
    Ok(())
}

/// The chart that `helm create` makes, on the lab's registry, beside some unrelated files.
fn repository<'a>(lab: &'a Lab, name: &str, files: usize) -> Result<Case<'a>> {
    let case = lab.case(name);
    case.push("web:dev");
    run_command(
        Tool::HELM_3
            .command()
            .arg("create")
            .arg(case.git.dir().join("chart")),
    );
    for (file, old, new) in [
        (
            "values.yaml",
            "repository: nginx",
            format!("repository: {}", case.image("web")),
        ),
        ("values.yaml", "tag: \"\"", "tag: dev".into()),
        (
            "templates/tests/test-connection.yaml",
            "busybox",
            case.image("web:dev"),
        ),
    ] {
        let path = format!("chart/{file}");
        let text = fs::read_to_string(case.git.dir().join(&path))?;
        ensure!(text.contains(old), "{path} has no `{old}`");
        case.git.write(&path, text.replace(old, &new));
    }
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..files {
        let text: String = (0..4_400).map(|_| random.digit(16)).collect();
        case.git
            .write(&format!("other/{}/{index}.txt", index % 50), text);
    }
    case.git.commit();
    Ok(case)
}

fn add_deployments(case: &Case, count: usize) {
    for index in 0..count {
        let image = format!("app-{}:1.0.0", index / 20);
        if index % 20 == 0 {
            case.push(&image);
        }
        let text = deployment(index, &case.image(&image)).replace("  namespace: shop\n", "");
        case.git
            .write(&format!("chart/templates/{index}.yaml"), text);
    }
    case.git.commit();
}

fn application<'a>(case: &Case<'a>, name: &str, plugin: Option<&str>, narrowed: bool) -> App<'a> {
    let source = json!({"path": "chart", "plugin": plugin.map(|name| json!({"name": name}))});
    let mut object = case.application(name, json!({"source": source}));
    if narrowed {
        object["metadata"]["annotations"] =
            json!({"argocd.argoproj.io/manifest-generate-paths": "."});
    }
    case.lab.cluster.apply_object("argocd", &object);
    case.app(name)
}

fn wait_for_first_render(app: &App) {
    app.wait_until("the first render", |app| {
        app["status"]["reconciledAt"].is_string()
    });
}

/// The contenders take turns, so that other load on the machine slows them alike.
fn race(
    title: &str,
    case: &Case,
    narrowed: bool,
    rounds: usize,
    stopwatch: &Stopwatch,
) -> Result<Times> {
    let apps = CONTENDERS.map(|plugin| {
        let name = format!("{}-{}-{narrowed}", case.name, plugin.unwrap_or("native"));
        let app = application(case, &name, plugin, narrowed);
        wait_for_first_render(&app);
        app
    });
    // The pushes go to an Application of their own, so that the others keep running Helm.
    case.push("web:moving");
    let moving = application(
        case,
        &format!("{}-moving-{narrowed}", case.name),
        Some("digestpin"),
        narrowed,
    );
    let helm = json!({"name": "HELM", "string": "{valuesObject: {image: {tag: moving}}}"});
    moving.patch(json!({"spec": {"source": {"plugin": {"parameters": [helm]}}}}));
    wait_until("the watcher to adopt the lock", || {
        let lock = moving.lock();
        lock["spec"]["watched"] == true && lock["spec"].to_string().contains("moving@sha256:")
    });
    moving.refresh();

    let mut samples: [Vec<Duration>; 5] = Default::default();
    for _ in 0..rounds {
        for (app, samples) in apps.iter().zip(&mut samples) {
            samples.push(stopwatch.time(app, || request_refresh(app))?);
        }
        let mut pushed = String::new();
        samples[4].push(stopwatch.time(&moving, || pushed = case.push("web:moving"))?);
        ensure!(
            json!(moving.targets()).to_string().contains(&pushed),
            "the refresh did not bring {pushed}"
        );
    }
    ensure!(
        apps[2].lock()["spec"]["update"].is_null(),
        "the hard refreshes may have reused a render"
    );
    for app in apps.iter().chain([&moving]) {
        case.lab.cluster.delete("Application", "argocd", &app.name);
    }

    let [native, stock, serve, floor, image_only] = samples.map(median);
    let cells = [native, stock, serve, image_only, floor].map(milliseconds);
    report::row(&[&[title][..], &cells.each_ref().map(String::as_str)].concat());
    Ok(Times {
        native,
        serve,
        image_only,
        floor,
    })
}

fn request_refresh(app: &App) {
    app.patch(json!({"metadata": {"annotations": {stopwatch::REFRESH: "hard"}}}));
}

/// How many renders failed.
fn burst(case: &Case) -> usize {
    let apps: Vec<_> = (0..BURST)
        .map(|index| application(case, &format!("burst-{index}"), Some("digestpin"), false))
        .collect();
    apps.iter().for_each(wait_for_first_render);
    report::table(
        &format!("serve: {BURST} at once"),
        &["Through", "Time", "Failed", "Peak memory"],
    );
    let row = |through: &str, start: Instant, failed: usize| {
        let memory = megabytes(peak_bytes(&case.lab.sidecar));
        report::row(&[
            through,
            &milliseconds(start.elapsed()),
            &failed.to_string(),
            &memory,
        ]);
        failed
    };

    let start = Instant::now();
    apps.iter().for_each(request_refresh);
    let refreshed = apps
        .iter()
        .map(|app| app.wait_until("the refresh", |app| !stopwatch::is_refreshing(app)));
    let failed = row(
        "The controller, 20 at a time",
        start,
        refreshed
            .filter(|app| !stopwatch::has_rendered(app))
            .count(),
    );

    let (start, base, client) = (
        Instant::now(),
        case.lab.argocd.url(),
        crate::http::client(None),
    );
    let failed_too = std::thread::scope(|scope| {
        let render = |app: &App| {
            let request = client.get(format!(
                "{base}/api/v1/applications/{}/manifests?noCache=true",
                app.name
            ));
            scope.spawn(|| request.timeout(Duration::from_secs(90)).send()?.text())
        };
        let calls: Vec<_> = apps.iter().map(render).collect();
        let replies = calls.into_iter().map(|call| call.join().ok()?.ok());
        replies
            .filter(|reply| reply.as_ref().is_none_or(|text| !text.contains("@sha256:")))
            .count()
    });
    let failed = failed + row("The API server, all together", start, failed_too);
    for app in &apps {
        case.lab.cluster.delete("Application", "argocd", &app.name);
    }
    failed
}
