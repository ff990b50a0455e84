//! Keeps a change from spreading through aliases.
//!
//! An anchored node is changed where it is written. Each alias of it stays if it needs the very same
//! changes, and is otherwise replaced by a copy that has its own.

use std::collections::BTreeMap;

use super::edit::{Patch, Put};
use super::emit::{flow_entry, flow_value, quote, split_properties};
use super::tree::{Id, Kind, Tree, Typing};

/// What to write, by route.
type Puts<'a> = BTreeMap<&'a [Id], &'a Put<'a>>;

impl Tree<'_> {
    pub fn has_aliases(&self) -> bool {
        self.has_aliases
    }

    /// The patches to aliases that must go with the [`Put::patch`] of each of `puts`.
    pub fn unshare(&self, puts: &[Put]) -> Vec<Patch> {
        let puts: Puts = puts.iter().map(|put| (&put.spot.route[..], put)).collect();
        let starting_in = |first: Id, after: Id| {
            let found = puts.range::<[Id], _>((
                std::ops::Bound::Included(&[first][..]),
                std::ops::Bound::Excluded(&[after][..]),
            ));
            found
                .map(|(route, put)| (*route, (put.spot.missing, &put.value)))
                .collect::<Vec<_>>()
        };
        let mut patches = Vec::new();
        for (id, node) in self.nodes.iter().enumerate() {
            let Kind::Alias(target) = node.kind else {
                continue;
            };
            let needed = starting_in(id, id + 1)
                .into_iter()
                .map(|(route, change)| (&route[1..], change));
            if !needed.eq(starting_in(target, self.nodes[target].after)) {
                let mut text = String::new();
                self.copy(id, &mut Vec::new(), &puts, &mut text);
                let span = node.span.clone();
                patches.push(Patch { span, text });
            }
        }
        patches
    }

    /// Writes a node in flow style, with no anchors or aliases.
    fn copy(&self, id: Id, route: &mut Vec<Id>, puts: &Puts, out: &mut String) {
        route.push(id);
        if let Kind::Alias(target) = self.nodes[id].kind {
            self.copy(target, route, puts, out);
            route.pop();
            return;
        }
        let put = puts.get(&route[..]);
        route.pop();
        if let Some((text, typing)) = self.scalar(id) {
            *out += &match put {
                Some(put) => flow_value(put.spot.missing, &put.value),
                None => self.copy_scalar(id, text, typing),
            };
            return;
        }
        let is_mapping = self.is_mapping(id);
        out.push(if is_mapping { '{' } else { '[' });
        if let Some(put) = put {
            *out += &flow_entry(put.spot.missing, &put.value);
        }
        for (index, child) in self.children(id).enumerate() {
            if is_mapping && index % 2 == 1 {
                *out += ": ";
            } else if index > 0 || put.is_some() {
                *out += ", ";
            }
            self.copy(child, route, puts, out);
        }
        out.push(if is_mapping { '}' } else { ']' });
    }

    fn copy_scalar(&self, id: Id, text: &str, typing: Typing) -> String {
        match typing {
            Typing::String => quote(text),
            Typing::Bare if self.is_null(id) => "null".into(),
            Typing::Bare => text.into(),
            Typing::Tagged => {
                let (properties, _) = split_properties(&self.text[self.nodes[id].span.clone()]);
                let tag = properties.iter().find(|token| token.starts_with('!'));
                format!("{} {}", tag.unwrap_or(&""), quote(text))
            }
        }
    }
}
