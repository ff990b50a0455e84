//! Prints results as Markdown, a row at a time, so that a long run shows its progress.

use std::time::Duration;

pub fn table(title: &str, columns: &[&str]) {
    println!("\n## {title}\n");
    row(columns);
    println!("{}|", "|---".repeat(columns.len()));
}

pub fn row(cells: &[&str]) {
    println!("| {} |", cells.join(" | "));
}

/// Starts the table that [`target`] fills.
pub fn targets(title: &str) {
    table(&format!("{title}: targets"), &["Target", "Measured", "Met"]);
}

pub fn target(wanted: &str, measured: &str, is_met: bool) {
    row(&[wanted, measured, if is_met { "yes" } else { "NO" }]);
}

pub fn milliseconds(time: Duration) -> String {
    format!("{:.0} ms", time.as_secs_f64() * 1e3)
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.0} MB", bytes as f64 / 1e6)
}
