//! The deployed pins as native sources. Each override is kept only if a render shows that it works.

mod overrides;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use async_trait::async_trait;
use digestpin_plugin::lock::{Deployment, Lock, Pinned, Render, Situation, Store};
use digestpin_plugin::pipeline::{Job, Source, Uncached, helm_values};
use digestpin_plugin::problem::{Problem, Problems};
use digestpin_plugin::render::{Context, Options};
use digestpin_plugin::{resolve, scan};
use serde_json::{Value, json};

use crate::cluster::source::Source as ApplicationSource;
use crate::cluster::{Subject, failure};
use crate::engine::Engine;

/// `{source: …}` or `{sources: […]}`, to put into the Application's spec.
pub async fn sources(
    subject: &Subject,
    checkout: &Path,
    lock: &Lock,
    deployed: &Deployment,
) -> Result<Value> {
    subject.application().await?;
    let request = kube::core::Request::new(subject.applications.resource_url())
        .get(&subject.name, &kube::api::GetParams::default())?;
    let app: Value = subject
        .applications
        .clone()
        .into_client()
        .request(request)
        .await
        .map_err(failure)?;
    let listed = app["spec"]["sources"]
        .as_array()
        .filter(|sources| !sources.is_empty());

    let mut native = Vec::new();
    for (at, source) in listed
        .map_or(std::slice::from_ref(&app["spec"]["source"]), Vec::as_slice)
        .iter()
        .enumerate()
    {
        let typed: ApplicationSource = serde_json::from_value(source.clone())?;
        if typed.is_ours() {
            let revision = deployed.revisions.get(at).map_or("", String::as_str);
            let context = context(checkout, &app, source, &typed, revision)?;
            native.extend(spell(
                source,
                pinned_options(&context, lock, deployed).await?,
                at,
            )?);
        } else {
            native.push(source.clone());
        }
    }
    Ok(match (listed, &native[..]) {
        (None, [source]) => json!({"source": source}),
        _ => json!({"sources": native}),
    })
}

/// What Argo CD would tell the plugin.
fn context(
    checkout: &Path,
    app: &Value,
    source: &Value,
    typed: &ApplicationSource,
    revision: &str,
) -> Result<Context> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let parameters = typed.plugin.as_ref().map(|plugin| &plugin.parameters);
    let env = [
        ("NAME", text(&app["metadata"]["name"])),
        ("NAMESPACE", text(&app["spec"]["destination"]["namespace"])),
        ("PROJECT_NAME", text(&app["spec"]["project"])),
        ("REVISION", revision.into()),
        ("SOURCE_REPO_URL", typed.repo_url.clone()),
        ("SOURCE_PATH", typed.path.clone()),
        ("SOURCE_TARGET_REVISION", text(&source["targetRevision"])),
        ("PARAMETERS", serde_json::to_string(&parameters)?),
    ];
    let env: BTreeMap<String, String> = env
        .into_iter()
        .map(|(name, value)| (format!("ARGOCD_APP_{name}"), value))
        .collect();
    let mut context = Context::discover(&checkout.join(typed.path.trim_start_matches('/')), env)?;
    let variables: Vec<_> = typed
        .variables()
        .into_iter()
        .map(|(name, value)| (format!("ARGOCD_ENV_{name}"), context.expand(value)))
        .collect();
    context.env.extend(variables);
    Ok(context)
}

/// A lock that gives the deployed pins, and notices a render that needs any other.
struct Deployed {
    lock: Lock,
    needs_others: bool,
}

#[async_trait]
impl Store for Deployed {
    async fn load(&mut self) -> Result<Option<(Lock, Situation)>, Problem> {
        Ok(Some((self.lock.clone(), Situation::default())))
    }

    async fn save(&mut self, lock: Lock) -> Result<bool, Problem> {
        let known = |id| self.lock.wanted(id).is_some();
        self.needs_others = !lock.renders.iter().flat_map(Render::questions).all(known);
        Ok(true)
    }
}

async fn pinned_options(context: &Context, lock: &Lock, deployed: &Deployment) -> Result<Options> {
    let engine = Engine::from_env();
    let source = Source::open(
        context,
        &Uncached,
        &engine.operator,
        engine.registries.session(None).project(None),
    )?;
    let job = Job {
        annotate: false,
        ..source.job()
    };
    let mut images = lock.images.clone();
    images.iter_mut().for_each(|entry| {
        (entry.pin, entry.pending) = (Pinned::find(&deployed.pins, &entry.id).cloned(), None)
    });
    let mut store = Deployed {
        lock: Lock {
            watched: true,
            images,
            ..Lock::default()
        },
        needs_others: false,
    };
    let outcome = job.run(Some(&mut store)).await;
    ensure!(
        !store.needs_others,
        "the checkout has images or rules that are not deployed; check out {}",
        context.var("ARGOCD_APP_REVISION")
    );
    let output = outcome?;
    let find = |text: &str| scan::scan(text, &job.settings.image_paths, job.limits);
    let pinned = output.text.to_string();
    let expected = find(&pinned)?;

    // Which sites a native render has right.
    let trial = async |options: &Options| {
        let text = source.render(options, &[], None).await?;
        let found = find(&text)?;
        let is_right = |at: usize| {
            found.sites.len() == expected.sites.len()
                && found.sites[at].written == expected.sites[at].written
        };
        // A digest in a label or a version field would make the resource invalid.
        let is_clean = stray_digests(&text, &found) <= stray_digests(&pinned, &expected);
        Ok::<_, Problems>(Vec::from_iter(
            (0..expected.sites.len()).map(|at| is_clean && is_right(at)),
        ))
    };
    let mut options = job.settings.render.clone();
    for rule in job.settings.rules.iter().filter(|rule| rule.feeds_helm()) {
        let values = Pinned::find(&deployed.pins, &rule.question.id())
            .map(|pin| helm_values(rule, pin, job.settings.format));
        options = overrides::Override::Helm(values.unwrap_or_default()).applied_to(&options);
    }
    let mut right = trial(&options).await?;
    let mut tried = std::collections::HashSet::new();
    for (at, site) in expected.sites.iter().enumerate() {
        if right[at] || !tried.insert(&site.written) {
            continue;
        }
        let written = &output
            .scan
            .sites
            .get(at)
            .context("pinning changed the manifests' structure")?
            .written;
        for candidate in
            overrides::candidates(context, job.settings, &options, written, &site.written)
        {
            let candidate = candidate.applied_to(&options);
            if let Ok(now) = trial(&candidate).await
                && now != right
                && now.iter().zip(&right).all(|(now, before)| *now || !before)
            {
                (options, right) = (candidate, now);
            }
        }
    }

    let wrong = expected
        .sites
        .iter()
        .zip(right)
        .filter(|(_, is_right)| !is_right)
        .map(|(site, _)| {
            let remedy = format!("write `{}` there in Git, and export again", site.written);
            Problem::new(
                resolve::place(&expected, site),
                "no option of a native source was found that sets this image",
                remedy,
            )
        });
    Ok(Problems(wrong.collect()).or(options)?)
}

fn stray_digests(text: &str, scan: &scan::Scan) -> usize {
    let in_images = scan
        .sites
        .iter()
        .filter(|site| site.written.contains("sha256:"))
        .count();
    text.matches("sha256:").count().saturating_sub(in_images)
}

/// The native source, or with a remote chart the two that stand for it.
fn spell(source: &Value, mut options: Options, index: usize) -> Result<Vec<Value>> {
    let mut own = source.clone();
    own.as_object_mut()
        .and_then(|fields| fields.shift_remove("plugin"));
    let Some(chart) = options.chart.take() else {
        json_patch::merge(&mut own, &without_defaults(serde_json::to_value(options)?));
        return Ok(vec![own]);
    };
    let (mut helm, name) = (options.helm.unwrap_or_default(), format!("values{index}"));
    let directory = own
        .as_object_mut()
        .and_then(|fields| fields.shift_remove("path"))
        .unwrap_or_default();
    if !helm.file_parameters.is_empty() {
        bail!(
            "a native source cannot take `fileParameters` from another repository; move them into a values file"
        );
    }
    for file in helm
        .value_files
        .iter_mut()
        .filter(|file| !file.contains("://"))
    {
        *file = format!(
            "${name}/{}",
            Path::new(directory.as_str().unwrap_or_default())
                .join(&file)
                .to_string_lossy()
                .trim_start_matches('/')
        );
    }
    own["ref"] = name.into();
    let mut remote = serde_json::to_value(chart)?;
    remote["helm"] = serde_json::to_value(helm)?;
    Ok(vec![without_defaults(remote), own])
}

/// Leaves out the fields that are not set. What is in `valuesObject` and in maps of labels is data.
fn without_defaults(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                if !["valuesObject", "commonLabels", "commonAnnotations"].contains(&name.as_str()) {
                    *field = without_defaults(field.take());
                }
            }
            fields.retain(|_, field| {
                ![json!(null), json!(""), json!(false), json!([]), json!({})].contains(field)
            });
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| *item = without_defaults(item.take())),
        _ => {}
    }
    value
}
