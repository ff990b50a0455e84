//! Writes new text. What is written for a flow mapping is also JSON.

use std::fmt::Write;

/// A double-quoted scalar on one line.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            c if needs_escape(c) => drop(write!(quoted, "\\u{:04x}", u32::from(c))),
            c => quoted.push(c),
        }
    }
    quoted.push('"');
    quoted
}

/// YAML 1.1 forbids these, or reads them as line breaks.
pub(super) fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// `value` inside one flow mapping for each key.
pub(super) fn flow_value(keys: &[&str], value: &str) -> String {
    match keys {
        [] => quote(value),
        _ => format!("{{{}}}", flow_entry(keys, value)),
    }
}

/// [`flow_value`] without its outer braces.
pub(super) fn flow_entry(keys: &[&str], value: &str) -> String {
    format!("{}: {}", quote(keys[0]), flow_value(&keys[1..], value))
}

/// An entry that goes in front of a key at `indent`. The keys must need no quotes.
pub(super) fn block_entry(keys: &[&str], value: &str, indent: usize, newline: &str) -> String {
    let next_line = |depth: usize| format!("{newline}{:1$}", "", indent + 2 * depth);
    let mut entry = String::new();
    for (depth, key) in keys.iter().enumerate() {
        if depth > 0 {
            entry += &next_line(depth);
        }
        entry.extend([key, ":"]);
    }
    let is_tidy =
        |line: &str| !line.is_empty() && line.trim() == line && !line.contains(needs_escape);
    if value.contains('\n') && value.split('\n').all(is_tidy) {
        entry += " |-";
        let line_start = next_line(keys.len());
        entry.extend(value.split('\n').flat_map(|line| [&line_start, line]));
    } else {
        entry.extend([" ", &quote(value)]);
    }
    entry + &next_line(0)
}

/// The anchor and the tag at the start of a node's text, and what follows them.
pub(super) fn split_properties(mut text: &str) -> (Vec<&str>, &str) {
    let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '&' | '_' | '-');
    let mut properties = Vec::new();
    loop {
        let end = match text.as_bytes().first() {
            Some(b'&') => text.find(|c| !is_name(c)),
            Some(b'!') => text.find(char::is_whitespace),
            Some(b'#') => text.find(['\n', '\r']),
            _ => return (properties, text),
        };
        let (token, rest) = text.split_at(end.unwrap_or(text.len()));
        properties.extend((!token.starts_with('#')).then_some(token));
        text = rest.trim_ascii_start();
    }
}
