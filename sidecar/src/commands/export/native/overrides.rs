//! Guesses at the options that would make Helm or Kustomize write a pinned image.

use digestpin_plugin::image::Reference;
use digestpin_plugin::limits::Limits;
use digestpin_plugin::render::{Context, HelmParameter, Options};
use digestpin_plugin::settings::Settings;
use digestpin_plugin::text;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Override {
    /// Values by path.
    Helm(Vec<(String, String)>),
    /// An entry of `images`.
    Kustomize(String),
}

impl Override {
    pub fn applied_to(&self, options: &Options) -> Options {
        let mut options = options.clone();
        match self {
            Self::Kustomize(image) => options
                .kustomize
                .get_or_insert_default()
                .images
                .push(image.clone()),
            Self::Helm(values) => {
                let parameters = &mut options.helm.get_or_insert_default().parameters;
                parameters
                    .retain(|parameter| values.iter().all(|(name, _)| *name != parameter.name));
                parameters.extend(values.iter().cloned().map(|(name, value)| HelmParameter {
                    name,
                    value,
                    force_string: true,
                }));
            }
        }
        options
    }
}

/// The likeliest first. None for a plain directory, which has no such options.
pub fn candidates(
    context: &Context,
    settings: &Settings,
    options: &Options,
    written: &str,
    pinned: &str,
) -> Vec<Override> {
    let read = |path: &str| -> Option<Value> {
        serde_saphyr::from_str(
            &text::read_file(&context.resolve(path).ok()?, Limits::SETTINGS_BYTES).ok()?,
        )
        .ok()
    };
    let name = Reference::split_name(written.split('@').next().unwrap_or_default()).0;
    let is_helm = options.helm.is_some() || options.chart.is_some();
    let kustomization = ["kustomization.yaml", "kustomization.yml", "Kustomization"]
        .into_iter()
        .find_map(read);
    match (kustomization, pinned.parse()) {
        _ if options.directory.is_some() => Vec::new(),
        (Some(kustomization), _) if !is_helm => {
            // An image that the kustomization renames goes by its earlier name.
            let renamed = kustomization["images"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|image| image["newName"] == name);
            let overridden = options
                .kustomize
                .iter()
                .flat_map(|options| &options.images)
                .filter_map(|image| image.split_once('='));
            let earlier = renamed.filter_map(|image| image["name"].as_str()).chain(
                overridden
                    .filter(|(_, new)| new.starts_with(name))
                    .map(|(old, _)| old),
            );
            earlier
                .chain([name])
                .map(|name| Override::Kustomize(format!("{name}={pinned}")))
                .collect()
        }
        (_, Ok(pinned)) if is_helm || read("Chart.yaml").is_some() => {
            let helm = options.helm.clone().unwrap_or_default();
            let files = ["values.yaml"]
                .into_iter()
                .chain(helm.value_files.iter().map(String::as_str))
                .filter_map(read);
            let inline = helm
                .values_object
                .map(Value::Object)
                .or_else(|| serde_saphyr::from_str(&helm.values).ok());
            let mut leaves: Vec<(String, String)> = helm
                .parameters
                .into_iter()
                .map(|parameter| (parameter.name, parameter.value))
                .collect();
            files
                .chain(inline)
                .for_each(|values| collect_leaves(&values, String::new(), &mut leaves));
            helm_candidates(settings, &leaves, written, name, &pinned)
        }
        _ => Vec::new(),
    }
}

fn helm_candidates(
    settings: &Settings,
    leaves: &[(String, String)],
    written: &str,
    name: &str,
    pinned: &Reference,
) -> Vec<Override> {
    let sibling = |path: &str, key: &str| {
        path.rsplit_once('.')
            .map_or(key.into(), |(parent, _)| format!("{parent}.{key}"))
    };
    let rules = || {
        settings
            .rules
            .iter()
            .filter(|rule| *rule.name() == pinned.name)
    };
    let holding = |is_it: &dyn Fn(&str) -> bool| {
        Vec::from_iter(
            leaves
                .iter()
                .filter(|(_, value)| is_it(value))
                .map(|(path, _)| path.clone()),
        )
    };
    let is_end_of =
        |whole: &str, value: &str| whole == value || whole.ends_with(&format!("/{value}"));

    let whole = rules()
        .flat_map(|rule| rule.helm_image.clone())
        .chain(holding(&|value| value == written || value == name));
    let mut candidates: Vec<Override> = whole
        .map(|path| Override::Helm(vec![(path, pinned.to_string())]))
        .collect();
    let (Some(tag), Some(digest)) = (&pinned.tag, &pinned.digest) else {
        return candidates;
    };
    let beside_name = holding(&|value| is_end_of(name, value))
        .into_iter()
        .map(|path| sibling(&path, "tag"));
    let old_tag = holding(&|value| {
        written
            .strip_prefix(name)
            .and_then(|rest| rest.strip_prefix(':'))
            == Some(value)
    });
    for path in rules()
        .flat_map(|rule| rule.helm_tag.clone())
        .chain(beside_name)
        .chain(old_tag)
        .chain(["image.tag".into()])
    {
        let apart = |key: &str, digest: &str| {
            Override::Helm(vec![
                (path.clone(), tag.to_string()),
                (sibling(&path, key), digest.into()),
            ])
        };
        let more = [
            Override::Helm(vec![(path.clone(), format!("{tag}@{digest}"))]),
            apart("digest", digest.as_str()),
            apart("sha", digest.hex()),
        ];
        let more: Vec<Override> = more
            .into_iter()
            .filter(|candidate| !candidates.contains(candidate))
            .collect();
        candidates.extend(more);
    }
    candidates
}

/// Every string with its path, as `--set` would write it.
fn collect_leaves(value: &Value, path: String, leaves: &mut Vec<(String, String)>) {
    match value {
        Value::String(text) => leaves.push((path, text.clone())),
        Value::Object(fields) => {
            for (key, field) in fields {
                let key = key.replace('.', "\\.");
                collect_leaves(
                    field,
                    if path.is_empty() {
                        key
                    } else {
                        format!("{path}.{key}")
                    },
                    leaves,
                );
            }
        }
        // `--set` on one item would drop the rest of a list.
        _ => {}
    }
}
