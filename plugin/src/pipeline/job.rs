//! One run through the stages: render, scan, resolve, rewrite, and note the result in the lock.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use jiff::Timestamp;

use super::changes::{self, Spelling};
use crate::image::Digest;
use crate::limits::Limits;
use crate::lock::{Lock, Situation, Store};
use crate::problem::{Problem, Problems};
use crate::registry::Registry;
use crate::resolve::{self, Fate, Image, Resolved};
use crate::rewrite::{Changes, Spliced};
use crate::scan::{self, Scan};
use crate::select::{Pin, Question};
use crate::settings::{Format, Rule, Settings};

/// Where the unpinned text comes from.
#[async_trait]
pub trait Manifests: Send + Sync {
    /// An earlier text with the digest `reusable` will do: this run is only there to bring in new pins.
    async fn text(
        &self,
        helm_values: &[(String, String)],
        reusable: Option<&Digest>,
    ) -> Result<Arc<String>, Problems>;
}

#[async_trait]
impl Manifests for Arc<String> {
    async fn text(
        &self,
        _: &[(String, String)],
        _: Option<&Digest>,
    ) -> Result<Arc<String>, Problems> {
        Ok(self.clone())
    }
}

pub struct Job<'a> {
    pub settings: &'a Settings,
    pub limits: &'a Limits,
    pub manifests: &'a dyn Manifests,
    pub registry: &'a dyn Registry,
    pub annotate: bool,
}

pub struct Output {
    pub text: Spliced,
    pub scan: Scan,
    pub changes: Changes,
    /// Argo CD shows these to nobody, so none is a substitute for an error.
    pub warnings: Vec<String>,
}

/// The unpinned text and what was found in it.
pub(super) struct Draft<'a> {
    helm_values: Vec<(String, String)>,
    text: Arc<String>,
    pub scan: Scan,
    pub images: Vec<Image<'a>>,
    pub problems: Problems,
}

/// A question, the first place that asks it, and how it was answered.
pub(super) struct Asked {
    pub place: String,
    pub resolved: Resolved,
}

/// Writers of one lock are the renders of one Application and its watcher, so few ever collide.
const MOST_ATTEMPTS: usize = 12;

impl<'a> Job<'a> {
    pub async fn run(&self, mut store: Option<&mut dyn Store>) -> Result<Output, Problems> {
        let mut state = self.load(&mut store).await?;
        // The controller decides on the Application as it was before the render began.
        let could_move = state
            .as_ref()
            .is_some_and(|(_, situation)| situation.may_move);
        let mut draft = None;
        let mut is_fresh = false;
        for _ in 0..MOST_ATTEMPTS {
            let has_lock = state.is_some();
            let (mut lock, mut situation) = state.unwrap_or_default();
            situation.may_move &= could_move;
            let loaded = lock.clone();
            let (asked, is_slow) = self.answer(&mut draft, &mut lock, &situation).await?;

            // Argo CD's cache keeps the last reply, so the lock is read again after slow work.
            if !has_lock || (is_fresh && !is_slow) {
                let outcome = self.rewrite(draft.as_ref(), &asked);
                let is_answered = asked.iter().all(|asked| asked.resolved.pin.is_ok());
                let is_saved = match &mut store {
                    Some(store) if has_lock && (outcome.is_ok() || !is_answered) => {
                        let results = asked
                            .into_iter()
                            .map(|Asked { resolved, .. }| (resolved.entry, resolved.pin.ok()));
                        // Only a cluster's lock has a watcher, and so updates that could reuse the text.
                        let text = draft
                            .as_ref()
                            .filter(|_| !situation.source.is_empty())
                            .map(|draft| Digest::of(draft.text.as_bytes()));
                        lock.record(
                            &situation,
                            results.collect(),
                            self.settings.rules.iter().map(Rule::stored_name).collect(),
                            text,
                        );
                        lock == loaded || store.save(lock).await?
                    }
                    _ => true,
                };
                if is_saved {
                    let scan = draft.map(|draft| draft.scan).unwrap_or_default();
                    return outcome.map(|output| Output { scan, ..output });
                }
            }
            state = self.load(&mut store).await?;
            is_fresh = true;
        }
        Err(Problem::new(
            "the lock",
            "it kept changing during the render",
            "refresh the Application again",
        )
        .into())
    }

    pub(super) async fn load(
        &self,
        store: &mut Option<&mut dyn Store>,
    ) -> Result<Option<(Lock, Situation)>, Problem> {
        match store {
            Some(store) => store.load().await,
            None => Ok(None),
        }
    }

    /// Brings `draft` up to date and answers its questions. Says whether it had to render.
    ///
    /// With no answer for a rule that feeds Helm there is no draft.
    pub(super) async fn answer(
        &self,
        draft: &mut Option<Draft<'a>>,
        lock: &mut Lock,
        situation: &Situation,
    ) -> Result<(Vec<Asked>, bool), Problems> {
        if lock.project != situation.project {
            let changed = resolve::change_project(lock, &situation.project, self.registry).await;
            changed.map_err(|error| {
                Problem::new("the Application's new project", error.cause, error.remedy)
            })?;
        }
        let feeding: Vec<&Rule> = self
            .settings
            .rules
            .iter()
            .filter(|rule| rule.feeds_helm())
            .collect();
        let early = || {
            feeding
                .iter()
                .map(|rule| (&rule.question, rule.place.clone()))
        };
        let asked = self.resolve(early(), lock, situation).await;
        let pins = pins(&asked);
        if pins.len() < asked.len() {
            *draft = None;
            return Ok((asked, false));
        }

        let helm_values: Vec<(String, String)> = feeding
            .iter()
            .flat_map(|rule| helm_values(rule, pins[&rule.question], self.settings.format))
            .collect();
        let earlier = draft
            .take()
            .filter(|draft| draft.helm_values == helm_values);
        let is_slow = earlier.is_none();
        let draft = draft.insert(match earlier {
            Some(draft) => draft,
            None => {
                self.draft(helm_values, &pins, lock.reusable_text(situation))
                    .await?
            }
        });

        let found = draft.images.iter().filter_map(|image| {
            let place = match image.fate {
                Fate::Ruled(rule) => rule.place.clone(),
                _ => resolve::place(&draft.scan, &draft.scan.sites[image.sites[0]]),
            };
            Some((image.question()?, place))
        });
        let questions: Vec<(&Question, String)> = early().chain(found).collect();
        Ok((
            self.resolve(questions.into_iter(), lock, situation).await,
            is_slow,
        ))
    }

    async fn resolve<'q>(
        &self,
        questions: impl Iterator<Item = (&'q Question, String)>,
        lock: &Lock,
        situation: &Situation,
    ) -> Vec<Asked> {
        let (mut seen, now) = (HashSet::new(), Timestamp::now());
        let mut asking = Vec::new();
        for (question, place) in questions {
            if seen.insert(question) {
                asking.push(async move {
                    Asked {
                        place,
                        resolved: resolve::resolve(question, lock, situation, self.registry, now)
                            .await,
                    }
                });
            }
        }
        join_all(asking).await
    }

    async fn draft(
        &self,
        helm_values: Vec<(String, String)>,
        pins: &HashMap<&Question, &Pin>,
        reusable: Option<&Digest>,
    ) -> Result<Draft<'a>, Problems> {
        let text = self.manifests.text(&helm_values, reusable).await?;
        let scan = scan::scan(&text, &self.settings.image_paths, self.limits)?;
        let mut problems = Problems::default();
        let images = resolve::assign(&scan, self.settings, self.limits, &mut problems);
        for rule in self.settings.rules.iter().filter(|rule| !rule.optional) {
            let given = pins
                .get(&rule.question)
                .map(|pin| self::helm_values(rule, pin, self.settings.format));
            if let Some((path, value)) = given
                .into_iter()
                .flatten()
                .find(|(_, value)| !text.contains(value))
            {
                let cause = format!(
                    "the chart does not use the Helm value `{path}`: `{value}` is nowhere in its output"
                );
                problems.push(Problem::new(
                    &rule.place,
                    cause,
                    "name the value that the chart's templates read",
                ));
            } else if rule.helm_image.is_empty()
                && !images.iter().any(|image| image.is_ruled_by(rule))
            {
                problems.push(resolve::unmatched(rule, &images));
            }
        }
        Ok(Draft {
            helm_values,
            text,
            scan,
            images,
            problems,
        })
    }

    /// The output, but for its scan.
    fn rewrite(&self, draft: Option<&Draft>, asked: &[Asked]) -> Result<Output, Problems> {
        let mut problems = draft
            .map(|draft| draft.problems.clone())
            .unwrap_or_default();
        problems.0.extend(failures(asked).0);
        let Some(draft) = draft.filter(|_| problems.is_empty()) else {
            return Err(problems);
        };
        let changes = changes::plan(
            &draft.scan,
            &draft.images,
            &pins(asked),
            self.settings.format,
            self.annotate,
        )?;
        let warnings = asked.iter().filter_map(|asked| {
            Some(format!(
                "{}: {}",
                asked.place,
                asked.resolved.warning.as_ref()?
            ))
        });
        Ok(Output {
            text: Spliced::new(draft.text.clone(), &draft.scan, &changes)?,
            scan: Scan::default(),
            changes,
            warnings: warnings
                .chain(changes::unpinned_runs(&draft.scan))
                .collect(),
        })
    }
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

/// The values that `_HELM_TAG` and `_HELM_IMAGE` give to the chart.
pub fn helm_values(rule: &Rule, pin: &Pin, format: Format) -> Vec<(String, String)> {
    let tag = pin.tag().map(ToString::to_string).unwrap_or_default();
    let image = Spelling {
        name: &rule.spelling,
        format,
    }
    .of(&pin.images[rule.member]);
    let tags = rule.helm_tag.iter().map(|path| (path.clone(), tag.clone()));
    tags.chain(
        rule.helm_image
            .iter()
            .map(|path| (path.clone(), image.clone())),
    )
    .collect()
}
