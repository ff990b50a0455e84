//! Writes JSON values as YAML, in styles chosen at random.

use fastrand::Rng;
use serde_json::{Map, Value};

pub struct Writer<'a> {
    rng: &'a mut Rng,
    /// The value of each anchor so far. An anchor is named by its index.
    anchors: Vec<Option<Value>>,
}

impl Writer<'_> {
    pub fn document(rng: &mut Rng, value: &Value) -> String {
        match rng.u8(..8) {
            0 => format!("{value}\n"),
            1 => format!("{value:#}\n"),
            _ => {
                let anchors = Vec::new();
                Writer { rng, anchors }.node(value, Some(0)) + "\n"
            }
        }
    }

    /// What follows `key: ` or `- `. With no `indent`, it is inside a flow collection.
    fn node(&mut self, value: &Value, indent: Option<usize>) -> String {
        if let Some(alias) = self.alias(|known| known == value) {
            return format!("*a{alias}");
        }
        let anchor = (self.rng.u8(..3) == 0).then_some(self.anchors.len());
        self.anchors.extend(anchor.map(|_| None));
        let block = indent.filter(|_| self.rng.u8(..6) > 0);
        let inner = block.map(|indent| indent + self.rng.usize(1..4));
        let text = match value {
            Value::Object(map) => {
                let entries = self.entries(map, inner);
                self.collection(entries, block, "{}")
            }
            Value::Array(items) => {
                let dash = if block.is_some() { "- " } else { "" };
                let items = items
                    .iter()
                    .map(|item| dash.to_owned() + &self.node(item, inner))
                    .collect();
                self.collection(items, block, "[]")
            }
            Value::String(text) => self.string(text, block),
            Value::Null => self
                .rng
                .choice(["null", "~", if block.is_some() { "" } else { "null" }])
                .unwrap()
                .into(),
            other => other.to_string(),
        };
        let Some(anchor) = anchor else { return text };
        self.anchors[anchor] = Some(value.clone());
        format!("&a{anchor} {text}")
    }

    fn alias(&mut self, fits: impl Fn(&Value) -> bool) -> Option<usize> {
        let found = self
            .anchors
            .iter()
            .rposition(|known| known.as_ref().is_some_and(&fits));
        found.filter(|_| self.rng.u8(..4) > 0)
    }

    fn entries(&mut self, map: &Map<String, Value>, indent: Option<usize>) -> Vec<String> {
        let has_no_other_key = |known: &Value| {
            known.as_object().is_some_and(|known| {
                !known.is_empty() && known.keys().all(|key| map.contains_key(key))
            })
        };
        let merged = self.alias(has_no_other_key);
        let inherited = merged
            .and_then(|alias| self.anchors[alias].clone())
            .unwrap_or_default();
        let mut entries: Vec<_> = merged
            .iter()
            .map(|alias| format!("<<: *a{alias}"))
            .collect();
        let mut own: Vec<_> = map
            .iter()
            .filter(|(key, value)| inherited.get(key) != Some(value))
            .collect();
        self.rng.shuffle(&mut own);
        for (key, value) in own {
            if self.rng.u8(..20) == 0 {
                entries.push(format!("{key}: overridden"));
            }
            let quote = self.rng.choice(["", "", "'", "\""]).unwrap();
            entries.push(format!("{quote}{key}{quote}: {}", self.node(value, indent)));
        }
        entries
    }

    fn collection(
        &mut self,
        entries: Vec<String>,
        indent: Option<usize>,
        brackets: &str,
    ) -> String {
        match indent {
            Some(indent) if !entries.is_empty() => {
                let line = |entry| {
                    let before = self.rng.choice(["", "", "", "\n# größer: 😀"]).unwrap();
                    format!("{before}\n{:indent$}{entry}", "")
                };
                entries.into_iter().map(line).collect()
            }
            _ => format!("{}{}{}", &brackets[..1], entries.join(", "), &brackets[1..]),
        }
    }

    fn string(&mut self, text: &str, indent: Option<usize>) -> String {
        let is_simple = text.starts_with(char::is_alphabetic) && !text.contains([' ', '\n']);
        match (self.rng.u8(..8), indent) {
            (0, _) if is_simple => format!("'{text}'"),
            (1, _) if is_simple => format!("!!str {text}"),
            (2, Some(indent)) if is_simple => format!(">-\n{:indent$} {text}", ""),
            (3, Some(indent)) if is_simple => format!("|- # {text}\n{:indent$} {text}", ""),
            (4, _) => Value::from(text).to_string().replace('a', r"\x61"),
            (5.., _) if is_simple => text.into(),
            _ => Value::from(text).to_string(),
        }
    }
}
