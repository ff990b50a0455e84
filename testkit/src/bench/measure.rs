//! Times a command and takes its peak memory.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

pub const SUBCOMMAND: &str = "measure";
const OUTPUT: &str = "output";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub time: Duration,
    pub peak_bytes: u64,
}

/// Runs a command in `home`, with none of the user's settings, and returns its output too.
///
/// Linux counts a parent's memory into its child's peak, so a small process stands in between.
pub fn measure(home: &Path, program: &Path, arguments: &[&str]) -> Result<(Cost, String)> {
    let ran = Command::new(std::env::current_exe()?)
        .args([SUBCOMMAND, "--"])
        .arg(program)
        .args(arguments)
        .current_dir(home)
        .env_clear()
        .env("HOME", home)
        .output()?;
    let errors = String::from_utf8_lossy(&ran.stderr);
    ensure!(
        ran.status.success(),
        "{} failed: {errors}",
        program.display()
    );
    let cost = serde_json::from_slice(&ran.stdout)?;
    Ok((cost, fs::read_to_string(home.join(OUTPUT))?))
}

pub fn in_between(command: &[OsString]) -> Result<()> {
    let output = fs::File::create(OUTPUT)?;
    let start = Instant::now();
    let child = Command::new(&command[0])
        .args(&command[1..])
        .stdout(output)
        .spawn()?;
    let ended = child.wait4()?;
    let cost = Cost {
        time: start.elapsed(),
        peak_bytes: ended.rusage.maxrss,
    };
    ensure!(ended.status.success(), "{}", ended.status);
    println!("{}", serde_json::to_string(&cost)?);
    Ok(())
}

pub fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> T {
    let mut values = Vec::from_iter(values);
    values.sort();
    values[values.len() / 2]
}
