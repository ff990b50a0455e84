use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use digestpin_plugin::lock::{FileStore, Store};
use digestpin_plugin::pipeline::Job;
use digestpin_plugin::problem::{Problem, Problems};
use digestpin_plugin::settings::{Settings, Values};
use digestpin_plugin::{rewrite, text};

use crate::engine::{self, Engine};
use crate::terminal;

/// Pin the images of manifests that are already rendered
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kustomize build overlays/prod | digestpin pin
  digestpin pin --env-file plugin.env --lock images.lock.yaml deployment.yaml
  helm template shop ./chart --post-renderer digestpin --post-renderer-args pin")]
pub struct Args {
    /// Manifests; standard input if there are none, or for `-`
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Settings in the format of plugin.env; later files are stronger
    #[arg(long, value_name = "FILE")]
    env_file: Vec<PathBuf>,
    /// Keep the pins here, so that kept tags stay and an outage changes nothing
    #[arg(long, value_name = "FILE")]
    lock: Option<PathBuf>,
    /// What to print
    #[arg(long, short, value_enum, default_value_t)]
    output: Output,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Output {
    /// The manifests with their pins
    #[default]
    Manifests,
    /// The changes alone, as a kustomization's `patches`
    Patch,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let (engine, env) = (Engine::from_env(), engine::argocd_env());
    let limits = engine.operator.current()?.limits;
    let read = |path: &Path| Values::from_file(path, &path.to_string_lossy());
    let own = args
        .env_file
        .iter()
        .fold(Values::default(), |weaker, path| weaker.under(read(path)));
    let beside = args
        .env_file
        .last()
        .and_then(|path| path.parent())
        .unwrap_or(Path::new(""));
    let values = own.with_listed_files(Values::from_application(&env), |path| {
        read(&beside.join(path))
    });

    let mut problems = Problems::default();
    let settings = problems.take(Settings::read_without_renderer(&values));
    let manifests = problems.take(read_manifests(&args.files, limits.manifest_bytes));
    let (settings, manifests) = settings.zip(manifests).ok_or(problems)?;
    let job = Job {
        settings: &settings,
        limits: &limits,
        manifests: &Arc::new(manifests),
        registry: &engine
            .registries
            .session(None)
            .project(engine::project(&env)),
        annotate: settings.annotate.unwrap_or(false),
    };
    let mut store = args.lock.map(FileStore::at);
    let output = job
        .run(store.as_mut().map(|store| store as &mut dyn Store))
        .await?;
    output.warnings.iter().for_each(terminal::warning);
    Ok(terminal::print(match args.output {
        Output::Manifests => output.text,
        Output::Patch => rewrite::patches(&output.scan, &output.changes),
    })?)
}

fn read_manifests(files: &[PathBuf], limit: u64) -> Result<String, Problems> {
    if files.is_empty() && io::stdin().is_terminal() {
        return Err(Problem::new(
            "standard input",
            "it is a terminal",
            "pipe manifests in, or name their files",
        )
        .into());
    }
    let standard_input = [PathBuf::from("-")];
    let mut problems = Problems::default();
    let mut joined = String::new();
    for path in if files.is_empty() {
        &standard_input
    } else {
        files
    } {
        let left = limit.saturating_sub(joined.len() as u64);
        let (place, read) = match path.to_string_lossy() {
            dash if dash == "-" => (
                "standard input".into(),
                text::read(io::stdin().lock(), left),
            ),
            name => (name, text::read_file(path, left)),
        };
        let read = read.map_err(|error| {
            let remedy = match error.kind() {
                io::ErrorKind::FileTooLarge => {
                    "split the input, or raise `limits.manifestBytes` in the operator's file"
                }
                io::ErrorKind::IsADirectory => "name its files, or use `digestpin generate`",
                _ => "check the path, and save the file as UTF-8",
            };
            Problem::new(place, format!("cannot read it: {error}"), remedy)
        });
        let text = problems.take(read).unwrap_or_default();
        if files.len() < 2 {
            return problems.or(text);
        }
        // A leading marker also keeps a first file of JSON from making the whole a JSON stream.
        let has_marker = text.starts_with("---");
        joined.extend([
            if has_marker { "" } else { "---\n" },
            &text,
            if text.ends_with('\n') { "" } else { "\n" },
        ]);
    }
    problems.or(joined)
}
