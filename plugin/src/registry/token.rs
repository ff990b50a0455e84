//! Bearer tokens. Most last about as long as a cycle of the watcher, so one token per repository
//! would double its requests. One token is therefore asked for several.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use url::Url;

use super::Error;
use super::auth::{Answer, Identity, hides};
use super::cache::lock;
use super::exchange::{Repository, check_onward};
use super::http::{self, Request};
use super::zone::Zone;
use crate::operator::{Login, Secret};

/// These keep a token, which repeats its scopes, within the usual 8 kB for a header.
const MOST_SCOPES: usize = 20;
const MOST_SCOPE_BYTES: usize = 1500;
/// How long a repository that nobody asks about is kept, and how long one stays alone.
const MEMORY: Duration = Duration::from_secs(3600);

/// A token service.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Realm {
    pub url: Url,
    pub service: Option<String>,
    pub reach: Zone,
}

#[derive(Clone)]
pub struct Token {
    pub secret: Secret,
    half_life: Instant,
    renew_at: Instant,
}

/// A token, or how the service refused to give one.
type Granted = Result<Token, String>;

/// One request for a token, which all of its repositories share.
struct Grant {
    repositories: Vec<String>,
    asked: Instant,
    result: OnceCell<Result<Granted, Error>>,
}

impl Grant {
    /// Whether it is under way, or gave a token that is good until `end` of it.
    fn is_live(&self, end: impl Fn(&Token) -> Instant) -> bool {
        match self.result.get() {
            None => true,
            Some(Ok(Ok(token))) => Instant::now() < end(token),
            Some(_) => false,
        }
    }
}

/// The tokens of one source at one registry, by repository.
#[derive(Default)]
pub struct Wallet(Mutex<HashMap<String, Slot>>);

struct Slot {
    grant: Option<Arc<Grant>>,
    wanted: Instant,
    /// Some services read one scope only, and some refuse all scopes if they refuse one.
    alone_until: Instant,
}

impl Wallet {
    /// Notes that `repository` may soon need a token, so that another's request can include it.
    pub fn expect(&self, repository: &str) {
        self.with_slot(repository, |slot| slot.wanted = Instant::now());
    }

    fn with_slot<T>(&self, repository: &str, change: impl FnOnce(&mut Slot) -> T) -> T {
        let now = Instant::now();
        change(lock(&self.0).entry(repository.into()).or_insert(Slot {
            grant: None,
            wanted: now,
            alone_until: now,
        }))
    }

    /// The live grant for `repository`, or a new one.
    fn grant(&self, repository: &str, alone: bool) -> Arc<Grant> {
        self.expect(repository);
        let (mut slots, now) = (lock(&self.0), Instant::now());
        let own = slots.get(repository);
        if let Some(grant) = own.and_then(|slot| slot.grant.as_ref())
            && grant.is_live(|token| token.renew_at)
            && (!alone || grant.repositories.len() == 1)
        {
            return grant.clone();
        }
        let mut repositories = vec![repository.to_owned()];
        if !alone && own.is_some_and(|slot| slot.alone_until <= now) {
            slots.retain(|_, slot| now - slot.wanted < MEMORY);
            let mut needy: Vec<_> = (slots.iter())
                .filter(|&(other, slot)| other != repository && slot.alone_until <= now)
                .filter(|(_, slot)| !slot.grant.iter().any(|it| it.is_live(|it| it.half_life)))
                .map(|(other, slot)| (slot.grant.as_ref().map(|grant| grant.asked), other))
                .collect();
            needy.sort_unstable();
            let mut bytes = repository.len();
            let fitting = needy
                .into_iter()
                .take(MOST_SCOPES - 1)
                .take_while(|(_, other)| {
                    bytes += other.len();
                    bytes <= MOST_SCOPE_BYTES
                });
            repositories.extend(fitting.map(|(_, other)| other.clone()));
        }
        let grant = Arc::new(Grant {
            repositories,
            asked: now,
            result: OnceCell::new(),
        });
        for member in &grant.repositories {
            if let Some(slot) = slots.get_mut(member) {
                slot.grant = Some(grant.clone());
            }
        }
        grant
    }

    fn discard(&self, repository: &str, grant: &Arc<Grant>) {
        self.with_slot(repository, |slot| {
            slot.grant.take_if(|it| Arc::ptr_eq(it, grant))
        });
    }

    fn keep_alone(&self, repository: &str) {
        self.with_slot(repository, |slot| {
            slot.alone_until = Instant::now() + MEMORY
        });
    }
}

impl Repository {
    /// A refusal or a 404 counts only under a token that is this repository's alone, and a 401
    /// only under a new one.
    pub async fn send_with_token(
        &self,
        request: &Request,
        realm: &Realm,
        identity: Identity<'_>,
    ) -> Result<Answer, Error> {
        let repository = &self.route.repository;
        let wallet = self.wallet(identity.map(|(source, _)| source));
        let (began, mut is_last) = (Instant::now(), false);
        loop {
            let grant = wallet.grant(repository, is_last);
            let is_shared = grant.repositories.len() > 1;
            let scopes = grant
                .repositories
                .iter()
                .map(|it| format!("repository:{it}:pull"));
            let fetch = || async {
                let login = identity.map(|(_, login)| login);
                self.fetch_token(realm, &scopes.collect::<Vec<_>>(), login)
                    .await
            };
            let granted = grant.result.get_or_init(fetch).await.clone();
            if !is_shared && !matches!(granted, Ok(Ok(_))) {
                wallet.keep_alone(repository);
            }
            if granted.is_err() || (!is_shared && matches!(granted, Ok(Err(_)))) {
                *lock(&self.host.challenge) = None;
            }
            match granted? {
                Err(_) if is_shared => {}
                Err(how) => return Ok(Answer::Refused(how)),
                Ok(token) => {
                    let reply = self.send_own(request.clone().bearer(&token.secret)).await?;
                    if is_shared && hides(&reply) {
                        wallet.keep_alone(repository);
                    }
                    if reply.is_refusal() {
                        wallet.discard(repository, &grant);
                    }
                    let is_doubtful = match is_shared {
                        true => hides(&reply),
                        false => reply.is_refusal() && grant.asked < began,
                    };
                    if is_last || !is_doubtful {
                        return Ok(Answer::Reply(reply));
                    }
                }
            }
            is_last = true;
        }
    }

    pub async fn fetch_token(
        &self,
        realm: &Realm,
        scopes: &[String],
        login: Option<&Login>,
    ) -> Result<Granted, Error> {
        check_onward(&self.route.api, &realm.url)?;
        let asked = Instant::now();
        let service = realm.service.as_deref().map(|service| ("service", service));
        let mut reply = None;
        if let Some(Login::Identity(token)) = login {
            let scope = scopes.join(" ");
            let mut form = vec![
                ("grant_type", "refresh_token"),
                ("refresh_token", token.expose()),
                ("client_id", "digestpin"),
                ("scope", &scope),
            ];
            form.extend(service);
            let posted = self
                .exchange(Request::form(realm.url.clone(), &form), realm.reach)
                .await?;
            reply = Some(posted).filter(|reply| !matches!(reply.status.as_u16(), 404 | 405));
        }
        let reply = match reply {
            Some(reply) => reply,
            None => {
                let mut url = realm.url.clone();
                let scopes = scopes.iter().map(|scope| ("scope", &**scope));
                url.query_pairs_mut()
                    .extend_pairs(service)
                    .extend_pairs(scopes);
                let as_password = match login {
                    Some(Login::Identity(token)) => {
                        Some(Login::password("<token>", token.expose()))
                    }
                    other => other.cloned(),
                };
                let request = Request::new(Method::GET, url).login(as_password.as_ref());
                self.exchange(request, realm.reach).await?
            }
        };
        if reply.status.is_client_error() {
            return Ok(Err(reply.outcome()));
        } else if reply.status != 200 {
            return Err(self.unexpected(&reply));
        }
        let body: TokenReply = reply.json("token")?;
        let mut secrets = [body.token, body.access_token].into_iter().flatten();
        let secret = secrets.find(|it| !it.expose().is_empty()).ok_or_else(|| {
            Error::nonsense(format!(
                "the reply of `{}` has no token",
                http::host(&reply.url)
            ))
        })?;
        // Counted by our clock from before the request, so that no skew can lengthen it.
        let seconds = body.expires_in.as_u64().filter(|&seconds| seconds > 0);
        let lifetime = Duration::from_secs(seconds.unwrap_or(60).min(86_400));
        Ok(Ok(Token {
            secret,
            half_life: asked + lifetime / 2,
            renew_at: asked + lifetime * 9 / 10,
        }))
    }
}

#[derive(Deserialize)]
struct TokenReply {
    token: Option<Secret>,
    access_token: Option<Secret>,
    #[serde(default)]
    expires_in: serde_json::Value,
}
