//! Carries out what [`decide`](super::decide) plans for one Application.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action as Requeue;
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Resource, ResourceExt};
use serde_json::{Value, json};

use super::decide::{self, Action, Facts, Mail, Plan};
use super::mirror::{Key, key_of};
use super::state::Watcher;
use crate::cluster::application::REFRESH;
use crate::cluster::{self, Application, ApplicationSet, ImageLock};

/// For waits that no watch ends.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

pub async fn reconcile(app: Arc<Application>, watcher: Arc<Watcher>) -> kube::Result<Requeue> {
    let key = key_of(app.as_ref());
    let (mail, tries, is_outdated) = {
        let mut memory = watcher.memory();
        let is_outdated = memory.patched.get(&key) == app.metadata.resource_version.as_ref();
        if !is_outdated {
            memory.patched.remove(&key);
        }
        (
            memory.mail.get(&key).cloned().unwrap_or_default(),
            memory.tries.get(&key).cloned().unwrap_or_default(),
            is_outdated,
        )
    };
    let leads = watcher.leads();
    if is_outdated || (!leads && mail.replies.is_empty()) {
        return Ok(Requeue::await_change());
    }
    let lock = watcher
        .lock_of(&key)
        .unwrap_or_else(|| Arc::new(ImageLock::for_application(&app.metadata)));
    let facts = Facts {
        lock: &lock,
        app: &app,
        mail: &mail,
        tries: &tries,
        obstacle: None,
        now: Timestamp::now(),
    };
    let mut plan = if leads {
        decide::lead(facts)
    } else {
        decide::follow(facts)
    };
    if let Some(Action::Refresh { .. }) = plan.action
        && let Some(obstacle) = obstacle(&watcher, &key, &app, &plan).await?
    {
        plan = Plan {
            wake: Some(LOOK_AGAIN),
            ..decide::lead(Facts {
                obstacle: Some(obstacle),
                ..facts
            })
        };
    }

    // Before an action even an unchanged lock is written, which proves that the copy is current.
    let locks = Api::namespaced(watcher.client.clone(), &app.namespace().unwrap_or_default());
    if (plan.lock != *lock || plan.action.is_some())
        && !cluster::write_lock(&locks, &plan.lock).await?
    {
        return Ok(Requeue::requeue(LOOK_AGAIN));
    }
    acknowledge(&watcher, &key, &mail);
    if plan.ask_now {
        watcher.ask_now(|urgent| urgent.applications.extend([key.clone()]));
    }

    let acted = match plan.action {
        Some(action) => act(&watcher, &app, action).await,
        None => Ok(true),
    };
    if plan.action.is_none() && app.requested_refresh().is_none() {
        watcher.release_slot(&key);
    }
    if let Ok(true) = acted {
        let mut memory = watcher.memory();
        memory.patched.extend(
            plan.action
                .and(app.resource_version())
                .map(|version| (key.clone(), version)),
        );
        match plan.tries == decide::Tries::default() {
            true => memory.tries.remove(&key),
            false => memory.tries.insert(key.clone(), plan.tries.clone()),
        };
    }
    announce(&watcher, &app, &plan).await;
    acted?;
    Ok(plan.wake.map_or(Requeue::await_change(), Requeue::requeue))
}

pub fn on_error(app: Arc<Application>, error: &kube::Error, watcher: Arc<Watcher>) -> Requeue {
    tracing::warn!(
        application = app.name_any(),
        namespace = app.namespace(),
        error = cluster::describe(error),
        "cannot reconcile"
    );
    watcher.counters.errors.inc();
    watcher.release_slot(&key_of(app.as_ref()));
    Requeue::requeue(LOOK_AGAIN)
}

async fn obstacle(
    watcher: &Watcher,
    key: &Key,
    app: &Application,
    plan: &Plan,
) -> kube::Result<Option<&'static str>> {
    let owner = app
        .owner_references()
        .iter()
        .find(|owner| owner.kind == "ApplicationSet");
    let is_ordered = plan
        .lock
        .spec
        .update
        .as_ref()
        .is_some_and(|update| update.approved.is_some());
    // A RollingSync turns automated sync off. It could not go on past an Application that turns
    // OutOfSync, and it is stuck already behind one that cannot render.
    if let Some(owner) = owner
        .filter(|_| app.automated().is_none() && app.status.sync.status != "Unknown" && !is_ordered)
    {
        let sets: Api<ApplicationSet> =
            Api::namespaced(watcher.client.clone(), &app.namespace().unwrap_or_default());
        if sets
            .get_opt(&owner.name)
            .await?
            .is_some_and(|set| set.is_rolling_out())
        {
            return Ok(Some("waiting for the ApplicationSet's RollingSync to end"));
        }
    }
    Ok((!watcher.memory().slots.take(key)).then_some("waiting for other Applications' refreshes"))
}

/// Removes the mail that has been dealt with. More may have come meanwhile.
fn acknowledge(watcher: &Watcher, key: &Key, read: &Mail) {
    let mut memory = watcher.memory();
    if let Some(mail) = memory.mail.get_mut(key) {
        mail.replies
            .retain(|reply| !read.replies.iter().any(|read| Arc::ptr_eq(read, reply)));
        if mail.replies.is_empty() && mail.checked == read.checked {
            memory.mail.remove(key);
        }
    }
}

/// `false` if the Application has changed since it was read.
async fn act(watcher: &Watcher, app: &Application, action: Action) -> kube::Result<bool> {
    let applications: Api<Application> =
        Api::namespaced(watcher.client.clone(), &app.namespace().unwrap_or_default());
    let patch = Patch::Merge(patch(app, action));
    let is_done = cluster::unless_overtaken(
        applications
            .patch(&app.name_any(), &PatchParams::default(), &patch)
            .await,
    )?;
    if is_done {
        tracing::info!(
            application = app.name_any(),
            namespace = app.namespace(),
            "asked Argo CD for a {action}"
        );
        watcher
            .counters
            .actions
            .get_or_create(&[("action", action.to_string())])
            .inc();
    }
    Ok(is_done)
}

fn patch(app: &Application, action: Action) -> Value {
    let mut patch = json!({"metadata": {"resourceVersion": app.metadata.resource_version}});
    match action {
        Action::Refresh { hard, forget } => {
            patch["metadata"]["annotations"] =
                json!({REFRESH: if hard { "hard" } else { "normal" }});
            if forget {
                patch["status"] = json!({"operationState": null});
            }
        }
        Action::Sync => {
            let policy = app.spec.sync_policy.clone().unwrap_or_default();
            let mut sync = json!({"prune": app.automated().is_some_and(|automated| automated.prune), "syncOptions": policy.sync_options});
            match (
                &app.status.sync.target.revisions[..],
                app.spec.sources.sources.is_empty(),
            ) {
                ([revision], true) => sync["revision"] = json!(revision),
                (revisions, _) => sync["revisions"] = json!(revisions),
            }
            // As Argo CD's own automated syncs do. One that a person ordered is tried once.
            let retries = json!({"limit": if app.automated().is_some() { 5 } else { 0 }});
            patch["operation"] = json!({
                "initiatedBy": {"automated": app.automated().is_some(), "username": "digestpin"},
                "info": [{"name": "Reason", "value": "digestpin moved an image pin"}],
                "retry": policy.retry.map_or(retries, |retry| *retry),
                "sync": sync,
            });
            patch["status"] = json!({"operationState": null});
        }
    }
    patch
}

async fn announce(watcher: &Watcher, app: &Application, plan: &Plan) {
    let (application, namespace) = (app.name_any(), app.namespace());
    for (deployment, detected) in &plan.deployed {
        let images: Vec<String> = deployment.images().map(ToString::to_string).collect();
        tracing::info!(
            application, namespace, number = deployment.number, time = %deployment.sync.time,
            revision = deployment.revisions.join(","), cause = %deployment.cause, images = images.join(","),
            "deployed",
        );
        watcher
            .counters
            .deployments
            .get_or_create(&[("cause", deployment.cause.to_string())])
            .inc();
        detected.iter().for_each(|detected| {
            watcher
                .counters
                .update_seconds
                .observe(Timestamp::now().duration_since(*detected).as_secs_f64())
        });
    }
    for notice in &plan.notices {
        let type_ = if notice.is_warning {
            EventType::Warning
        } else {
            EventType::Normal
        };
        if notice.is_warning {
            tracing::warn!(
                application,
                namespace,
                reason = notice.reason,
                "{}",
                notice.message
            );
        }
        let event = Event {
            type_,
            reason: notice.reason.into(),
            note: Some(notice.message.clone()),
            action: "Pin".into(),
            secondary: None,
        };
        // A recorder of its own: a shared one would fold Events of one reason into the first one's text.
        let recorder = Recorder::new(watcher.client.clone(), "digestpin".into());
        if let Err(error) = recorder.publish(&event, &app.object_ref(&())).await {
            tracing::warn!(
                application,
                namespace,
                error = cluster::describe(&error),
                "cannot record an Event"
            );
        }
    }
}
