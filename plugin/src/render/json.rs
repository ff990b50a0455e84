//! JSON for readers of YAML.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Valid `json`, changed only where Go's YAML parser would refuse or misread it.
pub fn as_yaml(json: &str) -> Cow<'_, str> {
    static HAZARD: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x)
            \\u([dD][89abAB][[:xdigit:]]{2})\\u([[:xdigit:]]{4}) | \\.
            | [\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]
            | "[\ \t]*[\r\n]\s*:"#;
        Regex::new(pattern).expect("it is valid")
    });
    HAZARD.replace_all(json.trim(), |found: &Captures| {
        let units = [1, 2].map(|group| u16::from_str_radix(found.get(group)?.as_str(), 16).ok());
        match (&found[0], units) {
            // YAML has no surrogate pairs and no `\/`, and a key shares a line with its colon.
            (_, [Some(high), Some(low)]) => String::from_utf16_lossy(&[high, low]),
            (r"\/", _) => "/".to_owned(),
            (escape, _) if escape.starts_with('\\') => escape.to_owned(),
            (key_end, _) if key_end.starts_with('"') => "\":".to_owned(),
            (raw, _) => raw
                .chars()
                .map(|c| format!("\\u{:04x}", u32::from(c)))
                .collect(),
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn only_what_yaml_reads_otherwise_is_rewritten() {
        for (json, yaml) in [
            (
                "{\n\t\"a\": \"\\n\\u00e9\\\"\"\n}",
                "{\n\t\"a\": \"\\n\\u00e9\\\"\"\n}",
            ),
            (r#"{"a": "x\/y\\/z"}"#, r#"{"a": "x/y\\/z"}"#),
            (r#"{"a": "\ud83d\uDE00"}"#, "{\"a\": \"\u{1f600}\"}"),
            ("{\"a\": \"\u{85}\u{7f}\"}", r#"{"a": "\u0085\u007f"}"#),
            ("\t{\"a\"\r\n : 1}", "{\"a\": 1}"),
        ] {
            assert_eq!(as_yaml(json), yaml);
            assert_eq!(
                json.parse::<Value>().unwrap(),
                yaml.parse::<Value>().unwrap()
            );
        }
    }
}
