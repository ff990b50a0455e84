//! Prints results as Markdown, a row at a time, so that a long run shows its progress.

use std::time::Duration;

use super::measure::Cost;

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

/// What each of some commands costs on one input.
pub type Costs = Vec<(&'static str, Cost)>;

/// A row for each command, and a column for each input.
pub fn costs(title: &str, inputs: &[(String, Costs)]) {
    let sizes = inputs.iter().map(|(size, _)| size.as_str());
    table(title, &Vec::from_iter(["Command"].into_iter().chain(sizes)));
    for (index, (command, _)) in inputs[0].1.iter().enumerate() {
        let cell = |(_, costs): &(String, Costs)| {
            let Cost { time, peak_bytes } = costs[index].1;
            format!("{}, {}", milliseconds(time), megabytes(peak_bytes))
        };
        row(&[
            command,
            &Vec::from_iter(inputs.iter().map(cell)).join(" | "),
        ]);
    }
}
