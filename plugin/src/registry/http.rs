//! One HTTP request, with no redirect and no retry.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Method, NoProxy, Proxy, StatusCode, redirect};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::Url;

use super::cache::Recent;
use super::zone::{OutOfBounds, Resolver, Zone};
use super::{Error, ErrorKind};
use crate::operator::{Login, Secret, Transport, is_loopback};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Of an error or a token.
const SMALL_BODY: u64 = 64 << 10;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
    /// The most bytes that a good reply may have, and what to tell who meets it.
    pub limit: (u64, &'static str),
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
            limit: (SMALL_BODY, "check that the address is right"),
        }
    }

    pub fn form(url: Url, fields: &[(&str, &str)]) -> Self {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        Self {
            body: Some(form.extend_pairs(fields).finish()),
            ..Self::new(Method::POST, url)
        }
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
    }

    /// A value that cannot be a header is left out, and the server then refuses the request.
    pub fn header(mut self, name: HeaderName, value: &str) -> Self {
        if let Ok(mut value) = HeaderValue::from_str(value) {
            value.set_sensitive(name == AUTHORIZATION);
            self.headers.insert(name, value);
        }
        self
    }

    pub fn bearer(self, token: &Secret) -> Self {
        self.header(AUTHORIZATION, &format!("Bearer {}", token.expose()))
    }

    /// An identity token is for a token service's form alone.
    pub fn login(self, login: Option<&Login>) -> Self {
        match login {
            Some(Login::Password { user, password }) => {
                let pair = format!("{}:{}", user.expose(), password.expose());
                self.header(
                    AUTHORIZATION,
                    &format!("Basic {}", BASE64_STANDARD.encode(pair)),
                )
            }
            Some(Login::Bearer(token)) => self.bearer(token),
            Some(Login::Identity(_)) | None => self,
        }
    }
}

pub struct Reply {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Where the server is.
    pub zone: Zone,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        Some(self.headers.get(name)?.to_str().ok()?.trim())
    }

    /// The parser's message is dropped, since it can quote the body.
    pub fn json<T: DeserializeOwned>(&self, what: &str) -> Result<T, Error> {
        serde_json::from_slice(&self.body).map_err(|_| {
            Error::nonsense(format!("the reply of `{}` is no {what}", host(&self.url)))
        })
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self.status.as_u16(), 401 | 403)
    }

    /// The registry's own name for the fault. Its free text could echo a credential.
    pub fn code(&self) -> Option<String> {
        let body: serde_json::Value = serde_json::from_slice(&self.body).ok()?;
        let code = body["errors"][0]["code"].as_str()?;
        let is_name = code.len() <= 40 && code.bytes().all(|b| b.is_ascii_uppercase() || b == b'_');
        is_name.then(|| code.into())
    }

    /// Such as "404 Not Found, NAME_UNKNOWN".
    pub fn outcome(&self) -> String {
        match self.code() {
            Some(code) => format!("{}, {code}", self.status),
            None => self.status.to_string(),
        }
    }
}

/// The host and port: all of an address that is sure to hold no secret.
pub fn host(url: &Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}

pub struct Failure {
    pub error: Error,
    /// Whether another try can help.
    pub passing: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            passing: false,
        }
    }
}

/// What a connection pool is made from.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Pool {
    /// `None` for plain HTTP, which need not wait for the system's roots to load.
    tls: Option<Tls>,
    proxy: Option<(Secret, Option<String>)>,
    innermost: Zone,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Tls {
    ca: Option<Arc<str>>,
    insecure: bool,
}

#[derive(Default)]
pub struct Http {
    pools: Recent<Pool, Arc<OnceCell<reqwest::Client>>, 32>,
}

impl Http {
    /// Connects to nothing further in than `innermost`.
    pub async fn send(
        &self,
        request: &Request,
        transport: &Transport,
        innermost: Zone,
    ) -> Result<Reply, Failure> {
        let url = &request.url;
        check_zone(url, innermost)?;
        let client = self.client(Pool::new(url, transport, innermost)).await?;
        let mut builder = (client.request(request.method.clone(), url.clone()))
            .headers(request.headers.clone())
            .timeout(transport.timeout);
        if let Some(body) = &request.body {
            builder = builder.body(body.clone());
        }
        let mut response = builder.send().await.map_err(|error| failure(url, &error))?;

        let status = response.status();
        let (limit, remedy) = request.limit;
        let mut body = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| failure(url, &error))?
        {
            body.extend_from_slice(&chunk);
            if !status.is_success() {
                if body.len() as u64 > SMALL_BODY {
                    break;
                }
            } else if body.len() as u64 + response.content_length().unwrap_or(0) > limit {
                let host = host(url);
                let cause =
                    format!("a reply of `{host}` is larger than the limit of {limit} bytes");
                return Err(Error::unavailable(cause, remedy).into());
            }
        }
        // The peer may be a proxy on this machine.
        let peer = response
            .remote_addr()
            .map_or(Zone::Public, |peer| Zone::of(peer.ip()));
        Ok(Reply {
            url: url.clone(),
            status,
            headers: std::mem::take(response.headers_mut()),
            body,
            zone: Zone::of_url(url).max(peer.min(Zone::Private)),
        })
    }

    async fn client(&self, pool: Pool) -> Result<reqwest::Client, Error> {
        let cell = self.pools.get_or_default(pool.clone());
        let built = cell.get_or_try_init(|| async {
            // Loading the system's roots takes milliseconds.
            let built = tokio::task::spawn_blocking(|| pool.build()).await;
            built
                .map_err(|error| error.to_string())?
                .map_err(|error| root_cause(&error))
        });
        built.await.cloned().map_err(|cause| {
            Error::new(
                ErrorKind::Forbidden,
                format!("cannot set up a connection: {cause}"),
                "check the CA certificates and the proxy's address",
            )
        })
    }
}

impl Pool {
    fn new(url: &Url, transport: &Transport, innermost: Zone) -> Self {
        let secure = url.scheme() == "https";
        let proxy = match secure {
            true => &transport.https_proxy,
            false => &transport.http_proxy,
        };
        let proxy = proxy.clone().filter(|_| !is_loopback(url));
        let secure_proxy = (proxy.as_ref()).is_some_and(|it| it.expose().starts_with("https:"));
        Self {
            tls: (secure || secure_proxy).then(|| Tls {
                ca: transport.ca.clone(),
                insecure: transport.insecure,
            }),
            proxy: proxy.map(|proxy| (proxy, transport.no_proxy.clone())),
            innermost,
        }
    }

    fn build(self) -> reqwest::Result<reqwest::Client> {
        install_crypto();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("digestpin/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            // Finds a dead connection, on which every request would otherwise wait.
            .http2_keep_alive_interval(CONNECT_TIMEOUT)
            .http2_keep_alive_timeout(CONNECT_TIMEOUT)
            .no_proxy();
        builder = match self.tls {
            None => builder.tls_certs_only([]),
            Some(Tls { ca, insecure }) => builder
                .tls_certs_merge(Certificate::from_pem_bundle(
                    ca.unwrap_or_default().as_bytes(),
                )?)
                .tls_danger_accept_invalid_certs(insecure),
        };
        let mut resolver = Resolver {
            innermost: self.innermost,
            proxy: None,
        };
        if let Some((address, exceptions)) = &self.proxy {
            let exceptions = exceptions.as_deref().and_then(NoProxy::from_string);
            builder = builder.proxy(Proxy::all(address.expose())?.no_proxy(exceptions));
            let address = address.expose().parse::<http::Uri>().ok();
            resolver.proxy = address.and_then(|address| address.host().map(Into::into));
        }
        builder.dns_resolver(resolver).build()
    }
}

/// Makes ring the process's provider for TLS. Any call after the first does nothing.
#[expect(
    deprecated,
    reason = "it lacks post-quantum key exchange, but builds quickly and statically"
)]
pub fn install_crypto() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn check_zone(url: &Url, innermost: Zone) -> Result<(), Error> {
    (Zone::of_url(url).check(innermost)).map_err(|refusal| out_of_bounds(url, refusal))
}

fn out_of_bounds(url: &Url, refusal: OutOfBounds) -> Error {
    let remedy = match refusal.0 {
        Zone::LinkLocal => "use a registry at another address",
        _ => "have the operator list the registry under `registries`",
    };
    let cause = format!("`{}` is not asked, because {refusal}", host(url));
    Error::new(ErrorKind::Forbidden, cause, remedy)
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(std::error::Error::source(error), |error| error.source())
}

/// reqwest's own text has the whole address, which may be a signed one.
fn root_cause(error: &reqwest::Error) -> String {
    (causes(error).last()).map_or("the request failed".into(), ToString::to_string)
}

fn failure(url: &Url, error: &reqwest::Error) -> Failure {
    if let Some(&refusal) = causes(error).find_map(|cause| cause.downcast_ref()) {
        return out_of_bounds(url, refusal).into();
    }
    let (host, cause) = (host(url), root_cause(error));
    // rustls's error is out of reach, inside nested `io::Error`s.
    if cause.contains("certificate") {
        let cause = format!("cannot trust `{host}`: {cause}");
        return Error::unavailable(cause, "have the operator give its CA in `ca_file`").into();
    }
    if cause.contains("InvalidContentType") {
        let remedy = format!("have the operator set its `api_url` to `http://{host}`");
        return Error::unavailable(format!("`{host}` does not speak TLS"), remedy).into();
    }
    let cause = match (error.is_timeout(), error.is_connect()) {
        (true, _) => format!("`{host}` did not answer in time"),
        (_, true) => format!("cannot connect to `{host}`: {cause}"),
        _ => format!("the reply of `{host}` broke off: {cause}"),
    };
    Failure {
        error: Error::unavailable(
            cause,
            "check that the host is up and can be reached from here",
        ),
        passing: true,
    }
}
