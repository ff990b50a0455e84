//! Requests and replies as plain data.

use axum::http::{HeaderMap, HeaderName, Version};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path with its query.
    pub target: String,
    /// The scheme and host that the client used.
    pub origin: String,
    pub version: Version,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Request {
    /// Such as `HEAD /v2/app/manifests/1.0`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.target)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Every value of a field, from the query and from a form.
    pub fn fields(&self, name: &str) -> Vec<String> {
        let query = self.target.split_once('?').unwrap_or_default().1;
        let form = String::from_utf8_lossy(&self.body);
        let url =
            Url::parse(&format!("http://localhost/?{query}&{form}")).expect("any query parses");
        let named = url.query_pairs().filter(|(key, _)| key == name);
        named.map(|(_, value)| value.into()).collect()
    }

    pub fn field(&self, name: &str) -> Option<String> {
        self.fields(name).into_iter().next()
    }

    /// The `user:password` of Basic authentication.
    pub fn login(&self) -> Option<String> {
        let encoded = self.header("authorization")?.strip_prefix("Basic ")?;
        String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: HeaderMap::new(),
            body: body.into(),
        }
    }

    pub fn json(body: Value) -> Self {
        Self::new(200, body.to_string()).with("content-type", "application/json")
    }

    /// A registry's error, such as `MANIFEST_UNKNOWN`.
    pub fn error(status: u16, code: &str) -> Self {
        let body = json!({"errors": [{"code": code, "message": code.to_lowercase()}]});
        Self {
            status,
            ..Self::json(body)
        }
    }

    pub fn redirect(location: &str) -> Self {
        Self::new(307, "").with("location", location)
    }

    /// Sets a header.
    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        let value = value.parse().expect("a valid header");
        self.headers.insert(HeaderName::from_static(name), value);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.remove(name);
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
