//! Finds the images of one resource, and decides how each is handled.

use std::collections::BTreeMap;

use super::kinds::{self, Holds};
use super::walk::{each_child, follow};
use super::{Handling, Reason, Resource, Site, lifecycle};
use crate::image::Reference;
use crate::yaml::{Spot, Value};

const POD_IMAGES: [&str; 4] = [
    "/containers/*/image",
    "/initContainers/*/image",
    "/ephemeralContainers/*/image",
    "/volumes/*/image/reference",
];

/// How a field came to be looked at.
#[derive(Clone, Copy)]
enum Source {
    Table(Holds),
    /// It is shaped like part of a pod spec.
    Structure,
    /// An entry of `IMAGE_PATHS`.
    User,
}

pub(super) struct Finder<'a> {
    root: &'a Value<'a>,
    whole: Option<Reason>,
    triggered: Vec<String>,
    found: BTreeMap<Vec<usize>, (Site, Spot)>,
}

impl<'a> Finder<'a> {
    /// Looks wherever the kind and the structure suggest.
    pub fn new(resource: &Resource, root: &'a Value<'a>) -> Self {
        let mut finder = Self {
            root,
            whole: lifecycle::reason_to_leave(resource, root),
            triggered: lifecycle::triggered_containers(resource, root),
            found: BTreeMap::new(),
        };
        let pointer = &mut String::new();
        for &(pattern, holds) in kinds::places(resource) {
            let source = Source::Table(holds);
            match holds {
                Holds::Pod => follow(root, pattern, pointer, &mut |pod, pointer| {
                    finder.pod(pod, pointer, source);
                }),
                _ => drop(finder.fields(root, pattern, pointer, source)),
            }
        }
        if kinds::may_hide_pods(resource) {
            finder.search(root, pointer);
        }
        finder
    }

    /// Also looks at a pointer of the user's, and tells whether an image is there.
    pub fn add(&mut self, pattern: &str) -> bool {
        self.fields(self.root, pattern, &mut String::new(), Source::User)
    }

    /// In the order of the text. Lines count from 0 in the document, and `resource` is 0.
    pub fn sites(self) -> impl Iterator<Item = (Site, Spot)> {
        self.found.into_values()
    }

    fn pod(&mut self, pod: &Value<'a>, pointer: &mut String, source: Source) {
        for pattern in POD_IMAGES {
            self.fields(pod, pattern, pointer, source);
        }
    }

    fn search(&mut self, value: &Value<'a>, pointer: &mut String) {
        if value.is_mapping() {
            self.pod(value, pointer, Source::Structure);
        }
        each_child(value, pointer, &mut |key, child, pointer| {
            // Helm values are another chart's to interpret, and the cluster writes the status.
            let is_foreign = matches!(key, "values" | "valuesObject") || pointer == "/status";
            if !is_foreign {
                self.search(child, pointer);
            }
        });
    }

    fn fields(
        &mut self,
        from: &Value<'a>,
        pattern: &str,
        pointer: &mut String,
        source: Source,
    ) -> bool {
        let (to_holder, last_step) = pattern.split_at(pattern.rfind('/').unwrap_or(0));
        let mut is_found = false;
        follow(from, to_holder, pointer, &mut |holder, pointer| {
            let container = holder.text_at(&["name"]);
            if matches!(source, Source::Structure) && container.is_none() && last_step == "/image" {
                return;
            }
            let handling = self.handling(holder, container, source);
            follow(holder, last_step, pointer, &mut |field, pointer| {
                let written = field.text().unwrap_or_default().trim();
                let Some(spot) = field.spot(&[]).filter(|_| !written.is_empty()) else {
                    return;
                };
                is_found = true;
                let site = Site {
                    resource: 0,
                    pointer: pointer.clone(),
                    line: field.line(),
                    written: written.into(),
                    container: container.map(Into::into),
                    handling: reason_in(written, source)
                        .map_or_else(|| handling.clone(), Handling::Leave),
                };
                self.keep(site, spot, source);
            });
        });
        is_found
    }

    /// The first look at a field counts, but a user who names it can lift a reason to leave it.
    fn keep(&mut self, site: Site, spot: Spot, source: Source) {
        let handling = site.handling.clone();
        let (kept, _) = self.found.entry(spot.key()).or_insert((site, spot));
        let is_left = matches!(kept.handling, Handling::Leave(_));
        if matches!(source, Source::User) && is_left {
            kept.handling = handling;
        }
    }

    /// What follows from the resource and from the mapping that holds the field.
    fn handling(&self, holder: &Value, container: Option<&str>, source: Source) -> Handling {
        let policy = holder
            .get("imagePullPolicy")
            .or_else(|| holder.get("pullPolicy"));
        let is_triggered = self
            .triggered
            .iter()
            .any(|name| Some(name.as_str()) == container);
        match (source, self.whole) {
            _ if policy.and_then(|policy| policy.text()) == Some("Never") => {
                Handling::Leave(Reason::NeverPulled)
            }
            (Source::User, _) => Handling::Pin,
            (_, Some(reason)) | (Source::Table(Holds::Left(reason)), _) => Handling::Leave(reason),
            _ if is_triggered => Handling::Leave(Reason::Triggered),
            (Source::Table(Holds::ImageWithTag), _) => Handling::PinWithTag,
            (Source::Table(Holds::ImageBeside(field)), _) => match holder.text_at(&[field]) {
                Some(value) if !value.is_empty() => Handling::PinBesideVersion {
                    field: field.into(),
                    value: value.into(),
                },
                _ => Handling::Pin,
            },
            _ => Handling::Pin,
        }
    }
}

/// What follows from the value itself.
fn reason_in(written: &str, source: Source) -> Option<Reason> {
    if written == "auto" {
        Some(Reason::Injected)
    } else if written.contains('$') || written.contains("{{") {
        Some(Reason::Placeholder)
    } else if matches!(source, Source::Structure) && written.parse::<Reference>().is_err() {
        Some(Reason::NoReference)
    } else {
        None
    }
}
