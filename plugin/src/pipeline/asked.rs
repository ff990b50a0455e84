//! The questions of one run, with their answers.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;
use jiff::Timestamp;

use crate::lock::{Lock, Situation};
use crate::problem::{Problem, Problems};
use crate::registry::Registry;
use crate::resolve::{self, Resolved};
use crate::select::{Pin, Question};

/// A question, the first place that asks it, and how it was answered.
pub(super) struct Asked {
    pub place: String,
    pub resolved: Resolved,
}

impl Asked {
    pub fn warning(&self) -> Option<String> {
        Some(format!(
            "{}: {}",
            self.place,
            self.resolved.warning.as_ref()?
        ))
    }
}

/// Answers each distinct question, all at the same time.
pub(super) async fn ask<'q>(
    questions: impl Iterator<Item = (&'q Question, String)>,
    lock: &Lock,
    situation: &Situation,
    registry: &dyn Registry,
) -> Vec<Asked> {
    let (mut seen, now) = (HashSet::new(), Timestamp::now());
    let mut asking = Vec::new();
    for (question, place) in questions {
        if seen.insert(question) {
            asking.push(async move {
                let resolved = resolve::resolve(question, lock, situation, registry, now).await;
                Asked { place, resolved }
            });
        }
    }
    join_all(asking).await
}

pub(super) fn pins(asked: &[Asked]) -> HashMap<&Question, &Pin> {
    let answered = asked.iter().filter_map(|Asked { resolved, .. }| {
        Some((&resolved.entry.question, resolved.pin.as_ref().ok()?))
    });
    answered.collect()
}

pub(super) fn failures(asked: &[Asked]) -> Problems {
    let failure = |asked: &Asked| {
        asked
            .resolved
            .pin
            .as_ref()
            .err()
            .map(|error| Problem::new(&asked.place, &error.cause, &error.remedy))
    };
    Problems(asked.iter().filter_map(failure).collect())
}
