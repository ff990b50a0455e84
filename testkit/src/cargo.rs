//! Building digestpin from inside a program that Cargo runs.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

/// Builds the `digestpin` binary and returns its path.
pub fn build_digestpin(release: bool) -> PathBuf {
    let profile = if release { "release" } else { "dev" };
    build("build", &["--bin", "digestpin", "--profile", profile])
}

/// Runs a Cargo command that builds one program, and returns the program's path.
pub fn build(command: &str, args: &[&str]) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args([command, "--message-format=json-render-diagnostics"])
        .args(args);
    // Build scripts watch these, so the values that Cargo set for this program would cause rebuilds.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(&name);
        }
    }
    let messages = crate::process::run(
        cargo
            .current_dir(crate::project_path(""))
            .stderr(Stdio::inherit()),
    );
    let mut messages = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let program = messages.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    program.expect("Cargo built a program")
}
