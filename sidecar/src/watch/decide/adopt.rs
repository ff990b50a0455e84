//! Finds the renders that Argo CD is using.

use digestpin_plugin::image::Digest;
use digestpin_plugin::lock::{Lock, Pinned, Render};
use digestpin_plugin::select::Pin;

use super::Plan;
use crate::cluster::Application;
use crate::cluster::source::{Input, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The lock has the render of each source that Argo CD last compared.
    Known,
    /// Argo CD compared a render that the lock does not list, so its pins could be any.
    Unrecorded,
    /// Argo CD could not compare, most often because the render failed.
    Failing,
    /// Argo CD has yet to compare the present spec.
    NotCompared,
}

pub fn adopt(plan: &mut Plan, app: &Application) -> Standing {
    let lock = &mut plan.lock.spec;
    let sources: Vec<String> = app.spec.sources.ours().map(Source::fingerprint).collect();
    if app.status.sync.status == "Unknown" {
        // A failed comparison does not say which revision it tried.
        for render in lock.renders.iter_mut().filter(|render| render.failed()) {
            render.adopted = sources.contains(&render.source);
        }
        return Standing::Failing;
    }
    let inputs = &app.status.sync.target.inputs;
    if !inputs.iter().map(|input| &input.source).eq(&sources) {
        return Standing::NotCompared;
    }

    if app.skips_unrelated_commits() {
        inputs.iter().for_each(|input| carry_over(lock, input));
    }
    lock.renders
        .retain(|render| !(render.failed() && render.adopted));
    for render in &mut lock.renders {
        let is_compared = !render.failed() && inputs.iter().any(|input| input.names(render));
        plan.ask_now |= render.adopted && !is_compared;
        render.adopted = is_compared;
    }
    believe_the_sync(lock, app);
    let is_recorded = |input: &Input| lock.render(&input.source, &input.revision).is_some();
    if lock.project == app.spec.project && inputs.iter().all(is_recorded) {
        Standing::Known
    } else {
        Standing::Unrecorded
    }
}

/// Follows Argo CD in reusing the last render for a commit that did not touch the source.
fn carry_over(lock: &mut Lock, input: &Input) {
    if lock.render(&input.source, &input.revision).is_some() {
        return;
    }
    let last = lock
        .adopted()
        .find(|render| render.source == input.source && !render.failed());
    let carried = last.map(|render| Render {
        revision: input.revision.clone(),
        adopted: false,
        ..render.clone()
    });
    lock.renders.extend(carried);
}

/// Where the last sync applied an earlier pin in place of a recorded one, that is what the cache holds.
fn believe_the_sync(lock: &mut Lock, app: &Application) {
    let Some((state, ended)) = app.last_operation() else {
        return;
    };
    let result = &state.sync_result;
    let is_applied = |digest: &Digest| {
        result
            .images
            .iter()
            .any(|image| image.ends_with(digest.as_str()))
    };
    let was_applied = |pin: &Pin| pin.digests().any(|(_, digest)| is_applied(digest));
    for render in &mut lock.renders {
        if !render.adopted
            || render.after >= Some(ended)
            || !result.target.inputs.iter().any(|input| input.names(render))
        {
            continue;
        }
        let recorded = render.pins.clone();
        let is_recorded = |pin: &Pin| {
            recorded.iter().any(|pinned| {
                pin.digests()
                    .any(|digest| pinned.pin.digests().any(|other| other == digest))
            })
        };
        for pinned in render
            .pins
            .iter_mut()
            .filter(|pinned| !was_applied(&pinned.pin))
        {
            let mut earlier = lock
                .history
                .iter()
                .rev()
                .filter_map(|deployment| Pinned::find(&deployment.pins, &pinned.id));
            if let Some(pin) = earlier.find(|pin| was_applied(pin) && !is_recorded(pin)) {
                pinned.pin = pin.clone();
            }
        }
    }
}
