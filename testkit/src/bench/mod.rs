//! The benchmarks. Each prints a Markdown table, and its targets with what was measured.

mod measure;
mod pin;
mod registry;
mod report;
mod serve;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use serde_json::Value;

/// Measures a release build of digestpin. Ratios mean most on a machine that is otherwise idle.
#[derive(Parser)]
#[command(name = "cargo benchmark")]
struct Arguments {
    /// Measure this binary instead of building one
    #[arg(long, global = true, value_name = "PATH")]
    digestpin: Option<PathBuf>,
    /// One benchmark; by default all
    #[command(subcommand)]
    only: Option<Benchmark>,
}

#[derive(Subcommand)]
enum Benchmark {
    /// `digestpin pin` on small and large inputs, beside kbld if that is on PATH
    Pin,
    /// Choosing among many tags in a slow registry
    Registry,
    /// Refreshes under Argo CD: native Helm, the stock server and `digestpin serve`
    Serve,
    #[command(hide = true, name = measure::SUBCOMMAND)]
    Measure {
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

const ALL: &[Benchmark] = &[Benchmark::Pin, Benchmark::Registry, Benchmark::Serve];

pub fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let digestpin = || match &arguments.digestpin {
        Some(path) => path
            .canonicalize()
            .with_context(|| format!("no {}", path.display())),
        None => build(),
    };
    for benchmark in arguments.only.as_ref().map_or(ALL, std::slice::from_ref) {
        match benchmark {
            Benchmark::Pin => pin::run(&digestpin()?)?,
            Benchmark::Registry => registry::run(&digestpin()?)?,
            Benchmark::Serve => serve::run(&digestpin()?)?,
            Benchmark::Measure { command } => measure::in_between(command)?,
        }
    }
    Ok(())
}

fn build() -> Result<PathBuf> {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--release", "--package=digestpin"])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "digestpin does not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .context("cargo named no executable")
}
