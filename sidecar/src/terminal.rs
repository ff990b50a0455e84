//! Data goes to standard output and messages to standard error, in colour only on a terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use digestpin_plugin::problem::{Problem, Problems};
use digestpin_plugin::{settings, text};
use serde::Serialize;

pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// The forms of a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Reads an argument such as `90s` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = settings::duration(text)?.unsigned_abs();
    if duration.is_zero() {
        Err("it must be longer than 0".into())
    } else {
        Ok(duration)
    }
}

/// The name and text of each file, or of standard input if there are none. `limit` is for all together.
pub fn read_inputs(files: &[PathBuf], mut limit: u64) -> Result<Vec<(String, String)>, Problems> {
    if files.is_empty() && io::stdin().is_terminal() {
        return Err(Problem::new(
            "standard input",
            "it is a terminal",
            "pipe manifests in, or name their files",
        )
        .into());
    }
    let standard_input = [PathBuf::from("-")];
    let (mut problems, mut inputs) = (Problems::default(), Vec::new());
    for path in if files.is_empty() {
        &standard_input
    } else {
        files
    } {
        let (name, read) = match path.to_string_lossy() {
            dash if dash == "-" => (
                "standard input".into(),
                text::read(io::stdin().lock(), limit),
            ),
            name => (name, text::read_file(path, limit)),
        };
        let read = read.map_err(|error| {
            let remedy = match error.kind() {
                io::ErrorKind::FileTooLarge => {
                    "split the input, or raise `limits.manifestBytes` in the operator's file"
                }
                io::ErrorKind::IsADirectory => "name its files",
                _ => "check the path, and save the file as UTF-8",
            };
            Problem::new(&name, format!("cannot read it: {error}"), remedy)
        });
        let text = problems.take(read).unwrap_or_default();
        limit -= text.len() as u64;
        inputs.push((name.into_owned(), text));
    }
    problems.or(inputs)
}

/// Aligns rows of cells under a heading, as `kubectl get` does. The last cell may be styled.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<[String; N]> = std::iter::once(heading.map(String::from))
        .chain(rows)
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or_default()
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}   "));
        cells.collect::<String>().trim_end().replace('\n', " ") + "\n"
    };
    rows.iter().map(line).collect()
}

/// Prints data exactly as it is.
pub fn print(data: impl AsRef<[u8]>) -> io::Result<()> {
    write(io::stdout().lock(), data.as_ref())
}

/// Prints `data` as JSON, or the styled text that `text` makes of it.
pub fn report<T: Serialize>(
    format: Format,
    data: &T,
    text: impl FnOnce(&T) -> String,
) -> io::Result<()> {
    match format {
        Format::Json => print(serde_json::to_string_pretty(data)? + "\n"),
        Format::Text => write(anstream::stdout().lock(), text(data).as_bytes()),
    }
}

fn write(mut out: impl Write, data: &[u8]) -> io::Result<()> {
    match out.write_all(data).and_then(|()| out.flush()) {
        // The reader, such as `head`, has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub fn note(message: impl Display) {
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{message}");
}

pub fn warning(message: impl Display) {
    note(format_args!("{NOTABLE}warning:{NOTABLE:#} {message}"));
}

pub fn error(error: &anyhow::Error) {
    note(format_args!("{BAD}error:{BAD:#} {error:#}"));
}
