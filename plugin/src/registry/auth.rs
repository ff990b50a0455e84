//! Answers a registry's challenge with each login that the project may use, in turn.

use std::time::Duration;

use reqwest::Method;
use reqwest::header::WWW_AUTHENTICATE;
use tokio::time::Instant;
use url::Url;

use super::cache::lock;
use super::exchange::Repository;
use super::http::{Reply, Request};
use super::token::Realm;
use super::zone::Zone;
use super::{Error, ErrorKind};
use crate::operator::{Login, Source};

/// How long a login that worked is tried before the ones ahead of it, which were refused.
const PREFERENCE: Duration = Duration::from_secs(300);

#[derive(Clone, PartialEq, Eq)]
pub enum Challenge {
    Basic,
    Bearer(Realm),
}

/// Who a request is sent as. `None` is nobody.
pub type Identity<'a> = Option<(&'a Source, &'a Login)>;

/// A registry's reply, or the reply of a token service that gave no token.
pub enum Answer {
    Reply(Reply),
    Refused(String),
}

impl Repository {
    /// A reply that is no refusal.
    pub async fn request(&self, request: &Request) -> Result<Reply, Error> {
        self.wallet(self.route.sources.first())
            .expect(&self.route.repository);
        let remembered = lock(&self.host.challenge).clone();
        if let Some(challenge) = &remembered {
            let result = Box::pin(self.try_sources(request, challenge)).await;
            // A failed token request forgets the challenge, which may have been out of date.
            if !result
                .as_ref()
                .is_err_and(|it| it.kind == ErrorKind::Denied)
                || lock(&self.host.challenge).as_ref() == Some(challenge)
            {
                return result;
            }
        }
        let reply = self.send_own(request.clone()).await?;
        let mut challenge = self.own_challenge(&reply);
        if challenge.is_none() && hides(&reply) && !self.route.sources.is_empty() {
            // Some registries tell a stranger that there is nothing, and challenge only here.
            let ping = Request::new(Method::GET, self.route.api.clone());
            challenge = self.own_challenge(&self.send_own(ping).await?);
        }
        match challenge {
            Some(challenge) => Box::pin(self.try_sources(request, &challenge)).await,
            None if reply.is_refusal() => Err(self.denied(&[], &reply.outcome())),
            None => Ok(reply),
        }
    }

    /// For a Helm repository, which need not challenge.
    pub async fn request_with_password(&self, request: &Request) -> Result<Reply, Error> {
        self.try_sources(request, &Challenge::Basic).await
    }

    /// Tries each source, and then no login, since a public image needs none.
    async fn try_sources(&self, request: &Request, challenge: &Challenge) -> Result<Reply, Error> {
        let client = &self.session.client;
        let sources = self.route.sources.iter().map(Some).chain([None]);
        let mut order: Vec<_> = sources.enumerate().collect();
        if let Some((index, since)) = client.preferred.get(&self.access)
            && since.elapsed() < PREFERENCE
        {
            order.sort_by_key(|&(at, _)| at != index);
        }
        let (mut refused, mut outcome) = (Vec::new(), String::new());
        let (mut missing, mut missing_to_anyone, mut failure) = (None, None, None);
        for (tried, (index, source)) in order.into_iter().enumerate() {
            if source.is_none() && missing.is_some() {
                continue;
            }
            match self.try_source(request, challenge, source).await? {
                Tried::NoLogin => {}
                Tried::Failed(error) => failure = failure.or(Some(error)),
                Tried::Answered(Answer::Refused(how)) => {
                    if source.is_some() || refused.is_empty() {
                        outcome = how;
                    }
                    refused.extend(source);
                }
                Tried::Answered(Answer::Reply(reply)) if reply.status == 404 => match source {
                    Some(_) => missing = Some(reply),
                    None => missing_to_anyone = Some(reply),
                },
                Tried::Answered(Answer::Reply(reply)) => {
                    if tried > 0 {
                        client.preferred.put(self.access, (index, Instant::now()));
                    }
                    for source in refused {
                        tracing::warn!("`{}` refused the login from {source}", self.host_name());
                    }
                    return Ok(reply);
                }
            }
        }
        // What a stranger cannot see may still be there for the login that failed.
        let missing = missing.or(missing_to_anyone.filter(|_| refused.is_empty()));
        match failure {
            Some(error) => Err(error),
            None => missing.ok_or_else(|| self.denied(&refused, &outcome)),
        }
    }

    /// After a refusal, asks the source once whether it has a newer login.
    async fn try_source(
        &self,
        request: &Request,
        challenge: &Challenge,
        source: Option<&Source>,
    ) -> Result<Tried, Error> {
        let Some(source) = source else {
            return self
                .answer(request, challenge, None)
                .await
                .map(Tried::Answered);
        };
        let login = match self.login(source, false).await {
            Ok(Some(login)) => login,
            Ok(None) => return Ok(Tried::NoLogin),
            Err(error) => return Ok(Tried::Failed(error)),
        };
        let mut answer = self
            .answer(request, challenge, Some((source, &login)))
            .await?;
        if let Answer::Refused(_) = answer {
            match self.login(source, true).await {
                Ok(Some(newer)) if newer != login => {
                    answer = self
                        .answer(request, challenge, Some((source, &newer)))
                        .await?;
                }
                Ok(_) => {}
                Err(error) => return Ok(Tried::Failed(error)),
            }
        }
        Ok(Tried::Answered(answer))
    }

    /// Answers `challenge`, and then another if the registry changes its mind.
    async fn answer(
        &self,
        request: &Request,
        challenge: &Challenge,
        identity: Identity<'_>,
    ) -> Result<Answer, Error> {
        let mut answer = self.answer_once(request, challenge, identity).await?;
        if let Answer::Reply(reply) = &answer
            && let Some(other) = self.own_challenge(reply).filter(|it| it != challenge)
        {
            answer = self.answer_once(request, &other, identity).await?;
        }
        Ok(match answer {
            Answer::Reply(reply) if reply.is_refusal() => Answer::Refused(reply.outcome()),
            answer => answer,
        })
    }

    async fn answer_once(
        &self,
        request: &Request,
        challenge: &Challenge,
        identity: Identity<'_>,
    ) -> Result<Answer, Error> {
        match (challenge, identity.map(|(_, login)| login)) {
            (Challenge::Basic, login) | (_, login @ Some(Login::Bearer(_))) => {
                (self.send_own(request.clone().login(login)).await).map(Answer::Reply)
            }
            (Challenge::Bearer(realm), _) => self.send_with_token(request, realm, identity).await,
        }
    }

    /// Sends to the registry. A host that it redirects to is answered as nobody.
    pub async fn send_own(&self, request: Request) -> Result<Reply, Error> {
        let reply = self.exchange(request.clone(), Zone::Loopback).await?;
        if !self.is_own(&reply.url)
            && let Some((Challenge::Bearer(realm), scope)) = self.challenge(&reply)
            && let Ok(token) = self.fetch_token(&realm, scope.as_slice(), None).await?
        {
            let url = reply.url.clone();
            let request = Request { url, ..request }.bearer(&token.secret);
            return self.exchange(request, self.reach_of(&reply)).await;
        }
        Ok(reply)
    }

    /// Reads, and remembers, a challenge of the registry itself.
    fn own_challenge(&self, reply: &Reply) -> Option<Challenge> {
        let (challenge, _) = self.challenge(reply).filter(|_| self.is_own(&reply.url))?;
        *lock(&self.host.challenge) = Some(challenge.clone());
        Some(challenge)
    }

    /// The best challenge of a 401, with its scope.
    fn challenge(&self, reply: &Reply) -> Option<(Challenge, Option<String>)> {
        let headers = reply.headers.get_all(WWW_AUTHENTICATE).iter();
        let offered = headers
            .filter(|_| reply.status == 401)
            .filter_map(|header| header.to_str().ok())
            .flat_map(|header| http_auth::ChallengeParser::new(header).flatten());
        let mut basic = None;
        for offer in offered {
            let parameter = |name: &str| {
                let found = offer
                    .params
                    .iter()
                    .find(|it| it.0.eq_ignore_ascii_case(name));
                found.map(|(_, value)| value.to_unescaped())
            };
            if offer.scheme.eq_ignore_ascii_case("basic") {
                basic = Some((Challenge::Basic, None));
            } else if offer.scheme.eq_ignore_ascii_case("bearer")
                && let Some(url) = parameter("realm").and_then(|it| Url::parse(&it).ok())
            {
                let reach = match url.origin() == reply.url.origin() && self.is_own(&url) {
                    true => Zone::Loopback,
                    false => self.reach_of(reply),
                };
                let service = parameter("service");
                return Some((
                    Challenge::Bearer(Realm {
                        url,
                        service,
                        reach,
                    }),
                    parameter("scope"),
                ));
            }
        }
        basic
    }

    fn denied(&self, refused: &[&Source], outcome: &str) -> Error {
        let (host, label) = (self.host_name(), &self.label);
        let sources: Vec<String> = refused.iter().map(ToString::to_string).collect();
        let (cause, remedy) = match sources.join(" and ").as_str() {
            "" => (
                format!(
                    "`{host}` wants a login for `{label}`, or has no such repository ({outcome})"
                ),
                format!(
                    "check the name, then run `docker login {host}` or have the operator add a credential for this project"
                ),
            ),
            sources => (
                format!("`{host}` refused the login from {sources} for `{label}` ({outcome})"),
                "check the name, and that the login is current and may pull it".into(),
            ),
        };
        Error::new(ErrorKind::Denied, cause, remedy)
    }
}

enum Tried {
    /// The source has none for this registry.
    NoLogin,
    /// The source did not work.
    Failed(Error),
    Answered(Answer),
}

/// Whether better rights might get another reply.
pub fn hides(reply: &Reply) -> bool {
    reply.is_refusal() || reply.status == 404
}
