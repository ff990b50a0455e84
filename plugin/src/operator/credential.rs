//! Logins, and the places that they come from.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};

/// Text that cannot be printed by accident. Unlike `secrecy`'s, it can be part of a cache's key.
#[derive(Clone, Default, PartialEq, Eq, Hash, serde::Deserialize)]
pub struct Secret(Arc<str>);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Login {
    Password {
        user: Secret,
        password: Secret,
    },
    /// An OAuth refresh token, for the registry's token service.
    Identity(Secret),
    /// A bearer token, for the registry itself.
    Bearer(Secret),
}

impl Login {
    pub fn password(user: &str, password: &str) -> Self {
        Self::Password {
            user: user.into(),
            password: password.into(),
        }
    }

    /// Reads `user:password`. The password may span lines, as a Google key file does.
    pub fn from_pair(text: &str) -> Option<Self> {
        let (user, password) = text.trim().split_once(':')?;
        let valid = !user.is_empty() && !user.contains('\n') && !password.is_empty();
        valid.then(|| Self::password(user, password))
    }

    /// Reads `user:password` in base64.
    pub fn from_base64(text: &str) -> Option<Self> {
        // `base64` wraps long lines, and some tools drop the padding.
        let mut text: String = text.split_whitespace().collect();
        text += &"=".repeat(text.len().next_multiple_of(4) - text.len());
        let pair = String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?;
        let (user, password) = pair.trim_end_matches(['\r', '\n']).split_once(':')?;
        Some(Self::password(user, password))
    }
}

/// Equal sources give equal rights, so caches are keyed by them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// Read with the settings. `origin` names the file or variable.
    Stored {
        login: Login,
        origin: Arc<str>,
    },
    /// `docker-credential-<name>`.
    Helper {
        name: String,
        server: String,
    },
    /// A program that prints `user:password`.
    Script {
        path: PathBuf,
        lifetime: Option<Duration>,
    },
    Cloud(Cloud),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cloud {
    Ecr {
        region: String,
        fips: bool,
        dual_stack: bool,
    },
    EcrPublic,
    Google,
    Azure {
        registry: url::Url,
    },
}

impl Cloud {
    /// The ECR that serves `host`.
    pub fn ecr(host: &str) -> Option<Self> {
        let (service, region, dual_stack) = match host.split('.').collect::<Vec<_>>()[..] {
            ["public", "ecr", "aws"] | ["ecr-public", "aws", "com"] => {
                return Some(Self::EcrPublic);
            }
            [
                _,
                "dkr",
                service @ ("ecr" | "ecr-fips"),
                region,
                "amazonaws",
                "com",
            ]
            | [_, "dkr", service @ "ecr", region, "amazonaws", "com", "cn"] => {
                (service, region, false)
            }
            [
                _,
                service @ ("dkr-ecr" | "dkr-ecr-fips"),
                region,
                "on",
                "aws",
            ] => (service, region, true),
            _ => return None,
        };
        Some(Self::Ecr {
            region: region.into(),
            fips: service.ends_with("-fips"),
            dual_stack,
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stored { origin, .. } => write!(f, "`{origin}`"),
            Self::Helper { name, .. } => write!(f, "`docker-credential-{name}`"),
            Self::Script { path, .. } => write!(f, "`ext:{}`", path.display()),
            Self::Cloud(Cloud::Ecr { .. } | Cloud::EcrPublic) => f.write_str("the AWS identity"),
            Self::Cloud(Cloud::Google) => f.write_str("the Google identity"),
            Self::Cloud(Cloud::Azure { .. }) => f.write_str("the Azure identity"),
        }
    }
}
