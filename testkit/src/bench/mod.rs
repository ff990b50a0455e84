//! The benchmarks. Each prints a Markdown table, and its targets with what was measured.

mod measure;
mod pin;
mod registry;
mod report;
mod serve;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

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
    /// The watcher over many Applications, and from a webhook to a Deployment
    Watch,
    #[command(hide = true, name = measure::SUBCOMMAND)]
    Measure {
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

const ALL: &[Benchmark] = &[
    Benchmark::Pin,
    Benchmark::Registry,
    Benchmark::Serve,
    Benchmark::Watch,
];

pub fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let digestpin = || match &arguments.digestpin {
        Some(path) => path
            .canonicalize()
            .with_context(|| format!("no {}", path.display())),
        None => Ok(crate::build_digestpin(true)),
    };
    for benchmark in arguments.only.as_ref().map_or(ALL, std::slice::from_ref) {
        match benchmark {
            Benchmark::Pin => pin::run(&digestpin()?)?,
            Benchmark::Registry => registry::run(&digestpin()?)?,
            Benchmark::Serve => serve::run(&digestpin()?)?,
            Benchmark::Watch => watch::run(&digestpin()?)?,
            Benchmark::Measure { command } => measure::in_between(command)?,
        }
    }
    Ok(())
}
