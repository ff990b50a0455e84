//! Which entries of which ImageUpdaters apply to an Application, and what is left of them after.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use digestpin_plugin::problem::{Problem, Problems};
use digestpin_plugin::select::compile_glob;
use globset::GlobMatcher;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use super::input::{Object, items, string};
use super::report::{Remarks, Report, Topic};
use super::template::{Syntax, UNKNOWN};
use super::updater::read;

const GROUP: &str = "argocd-image-updater.argoproj.io";
const INHERITED: [&str; 3] = [
    "commonUpdateSettings",
    "writeBackConfig",
    "imagesVerification",
];

/// An Application as an ImageUpdater sees it. [`UNKNOWN`] stands for what a generator decides.
#[derive(Clone)]
pub struct Identity {
    namespace: String,
    name: String,
    labels: BTreeMap<String, String>,
}

impl Identity {
    fn new(metadata: &Value, namespace: &Value, fill: impl Fn(&str) -> String) -> Self {
        let labels = metadata["labels"].as_object().into_iter().flatten();
        Self {
            namespace: string(namespace).into(),
            name: fill(string(&metadata["name"])),
            labels: labels
                .map(|(key, value)| (key.clone(), fill(string(value))))
                .collect(),
        }
    }

    fn of(application: &Value) -> Self {
        Self::new(
            &application["metadata"],
            &application["metadata"]["namespace"],
            str::to_owned,
        )
    }
}

/// The name of the ApplicationSet that generated an Application.
pub fn owner(application: &Value) -> Option<&str> {
    let mut owners = items(&application["metadata"]["ownerReferences"]).iter();
    owners.find(|owner| owner["kind"] == "ApplicationSet")?["name"].as_str()
}

/// One of `applicationRefs`.
pub struct Entry {
    pub place: String,
    /// What it inherits.
    pub spec: Value,
    pub data: Value,
    object: usize,
    namespace: String,
    pattern: GlobMatcher,
    selector: Selector,
    has_migrated: bool,
    has_unmigrated: bool,
}

impl Entry {
    fn read(object: usize, updater: &Object, data: &Value) -> Result<Self, Problem> {
        let place = format!("{}, `{}`", updater.label(), string(&data["namePattern"]));
        let refuse = |cause: String| Problem::new(&place, cause, "correct or remove the field");
        let spec = &updater.data["spec"];
        let own_keys: [(_, &[_]); 2] = [
            (spec, &["applicationRefs", "namespace"]),
            (
                data,
                &["namePattern", "labelSelectors", "useAnnotations", "images"],
            ),
        ];
        for (level, own) in own_keys {
            let mut keys = level
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, _)| key.as_str());
            if let Some(key) = keys.find(|key| !own.contains(key) && !INHERITED.contains(key)) {
                return Err(refuse(format!("unknown field `{key}`")));
            }
        }
        let selector: Option<LabelSelector> = read(&place, data["labelSelectors"].clone())?;
        let namespace = spec
            .get("namespace")
            .unwrap_or(&updater.data["metadata"]["namespace"]);
        Ok(Self {
            spec: INHERITED
                .iter()
                .map(|&key| (key, spec[key].clone()))
                .collect(),
            data: data.clone(),
            object,
            namespace: string(namespace).into(),
            pattern: compile_glob(string(&data["namePattern"])).map_err(refuse)?,
            selector: Selector::try_from(selector.unwrap_or_default())
                .map_err(|error| refuse(error.to_string()))?,
            has_migrated: false,
            has_unmigrated: false,
            place,
        })
    }

    pub fn uses_annotations(&self) -> bool {
        self.data["useAnnotations"] == true
    }

    pub fn names_one(&self) -> bool {
        !self.pattern.glob().glob().contains(['*', '?', '[', ']'])
    }

    /// argocd-image-updater's score, of which the highest wins.
    fn specificity(&self) -> usize {
        let pattern = self.pattern.glob().glob().split('[');
        let outside_sets = pattern.flat_map(|piece| piece.rsplit(']').next());
        let literals = outside_sets
            .flat_map(str::bytes)
            .filter(|byte| !b"*?".contains(byte))
            .count();
        let selector = &self.data["labelSelectors"];
        let terms = selector["matchLabels"]
            .as_object()
            .map_or(0, |labels| labels.len())
            + items(&selector["matchExpressions"]).len();
        1_000_000 * usize::from(self.names_one())
            + 10_000 * usize::from(!selector.is_null())
            + 100 * terms
            + literals
    }

    /// `None` if it depends on what a generator decides.
    fn selects(&self, it: &Identity) -> Option<bool> {
        let namespace =
            self.namespace == it.namespace || self.namespace.is_empty() || it.namespace.is_empty();
        let selector = self.data["labelSelectors"].to_string();
        let is_open = |(key, value): (&String, &String)| {
            value.contains(UNKNOWN) && selector.contains(&format!("\"{key}\""))
        };
        let labels = (!it.labels.iter().any(is_open)).then(|| self.selector.matches(&it.labels));
        match [Some(namespace), self.matches_name(&it.name), labels] {
            verdicts if verdicts.contains(&Some(false)) => Some(false),
            verdicts => (!verdicts.contains(&None)).then_some(true),
        }
    }

    fn matches_name(&self, name: &str) -> Option<bool> {
        let is_match = self.pattern.is_match(name);
        if !name.contains(UNKNOWN) {
            return Some(is_match);
        }
        let (pattern, is_wild) = (self.pattern.glob().glob(), |c| {
            c == UNKNOWN || "*?[]".contains(c)
        });
        let [starts, ends] = [
            name.chars().zip(pattern.chars()).collect::<Vec<_>>(),
            name.chars().rev().zip(pattern.chars().rev()).collect(),
        ]
        .map(|pairs| {
            pairs
                .into_iter()
                .take_while(|&(a, b)| !is_wild(a) && !is_wild(b))
                .all(|(a, b)| a == b)
        });
        if is_match && !pattern.contains(['?', '[']) {
            Some(true)
        } else {
            (!(starts && ends)).then_some(false)
        }
    }
}

pub struct Updaters {
    entries: Vec<Entry>,
    /// The Applications in the input, by the ApplicationSet that generated them.
    generated: HashMap<String, Vec<Identity>>,
}

impl Updaters {
    pub fn among(objects: &[Object]) -> Result<Self, Problems> {
        let (mut problems, mut entries) = (Problems::default(), Vec::new());
        let mut generated = HashMap::<_, Vec<_>>::new();
        for (index, object) in objects.iter().enumerate() {
            if object.is(GROUP, "ImageUpdater") {
                let listed = items(&object.data["spec"]["applicationRefs"]).iter();
                entries.extend(
                    listed.filter_map(|data| problems.take(Entry::read(index, object, data))),
                );
            } else if let Some(set) = owner(&object.data) {
                generated
                    .entry(set.into())
                    .or_default()
                    .push(Identity::of(&object.data));
            }
        }
        problems.or(Self { entries, generated })
    }

    /// The Applications that an object stands for.
    pub fn identities(&self, object: &Value, syntax: Syntax) -> Vec<Identity> {
        if syntax == Syntax::None {
            return vec![Identity::of(object)];
        }
        if let Some(generated) = self.generated.get(string(&object["metadata"]["name"])) {
            return generated.clone();
        }
        let template = &object["spec"]["template"]["metadata"];
        let parameters = items(&object["spec"]["generators"])
            .iter()
            .flat_map(|generator| {
                generator["list"]["elements"]
                    .as_array()
                    .filter(|it| !it.is_empty())
                    .map_or(&[Value::Null][..], Vec::as_slice)
            });
        let identity = |parameters: &Value| {
            let fill = |text: &str| syntax.fill(text, |key| parameters[key].as_str());
            Identity::new(template, &object["metadata"]["namespace"], fill)
        };
        parameters.map(identity).collect()
    }

    /// The best entry of each ImageUpdater, which must be the same for all of `identities`.
    pub fn choose(
        &self,
        identities: &[Identity],
        has_annotations: bool,
    ) -> Result<Vec<&Entry>, Problem> {
        let mut chosen = Vec::new();
        for entries in self.entries.chunk_by(|a, b| a.object == b.object) {
            let mut ranked: Vec<_> = entries
                .iter()
                .filter(|it| has_annotations || !it.uses_annotations())
                .collect();
            ranked.sort_by_key(|entry| Reverse(entry.specificity()));
            let best = |it| {
                ranked
                    .iter()
                    .position(|entry| entry.selects(it) != Some(false))
            };
            let Some(rank) = identities.iter().filter_map(best).min() else {
                continue;
            };
            let entry = ranked[rank];
            let is_open = |it| entry.selects(it).is_none() && !entry.uses_annotations();
            if identities.iter().any(is_open) {
                let remedy = "add the generated Applications to the input (`kubectl get applications -o yaml`), or migrate the two apart if they are unrelated";
                return Err(Problem::new(
                    &entry.place,
                    "whether it selects this set's Applications depends on the generators",
                    remedy,
                ));
            }
            if identities.iter().any(|it| best(it) != Some(rank)) {
                let remedy = "split the ApplicationSet, or write annotations with a parameter for what differs";
                return Err(Problem::new(
                    &entry.place,
                    "it applies to only some of this set's Applications",
                    remedy,
                ));
            }
            chosen.push(entry);
        }
        Ok(chosen)
    }

    /// Notes what became of an object, for [`retire`](Self::retire).
    pub fn record(&mut self, identities: &[Identity], has_annotations: bool, is_migrated: bool) {
        for entry in self
            .entries
            .iter_mut()
            .filter(|it| has_annotations || !it.uses_annotations())
        {
            let mut verdicts = identities.iter().map(|it| entry.selects(it));
            if is_migrated {
                entry.has_migrated |= verdicts.any(|it| it.unwrap_or(entry.uses_annotations()));
            } else {
                entry.has_unmigrated |= verdicts.any(|it| it != Some(false));
            }
        }
    }

    /// Removes the entries that have done their work, and the ImageUpdaters that have no other.
    pub fn retire(self, objects: &mut [Object], report: &mut Report) {
        for entries in self.entries.chunk_by(|a, b| a.object == b.object) {
            let (mut remarks, mut kept) = (Remarks::default(), Vec::new());
            for entry in entries {
                let pattern = entry.pattern.glob();
                match (entry.has_migrated, entry.has_unmigrated) {
                    (true, false) if entry.names_one() => continue,
                    (true, false) => {
                        remarks.differs(format!("The entry `{pattern}` is removed. Any Application that it selects and that was not in the input gets no more updates."));
                        continue;
                    }
                    (true, true) => remarks.add(Topic::Remove, format!("The migrated Applications from the entry `{pattern}`, which stays for those that were not migrated.")),
                    (false, true) => {}
                    (false, false) => remarks.differs(format!("The entry `{pattern}` stays, because it selects nothing in the input.")),
                }
                kept.push(entry.data.clone());
            }
            let object = &mut objects[entries[0].object];
            let label = object.label();
            if kept.is_empty() {
                remarks.add(Topic::Remove, "This ImageUpdater, from Git and from the cluster. It is left out of the output.");
                object.data = Value::Null;
            } else {
                object.data["spec"]["applicationRefs"] = kept.into();
            }
            report.add(&label, remarks);
        }
    }
}
