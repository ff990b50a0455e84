//! What a render asks of the network.

use std::sync::Arc;

use async_trait::async_trait;
use url::Url;

use crate::image::{Name, Tag};
use crate::registry::Error;

/// Chart repositories as one Argo CD project sees them.
///
/// digestpin downloads charts itself, so that no credential has to enter the sandbox.
#[async_trait]
pub trait Downloads: Send + Sync {
    /// An `index.yaml`, a chart archive or a values file, over HTTP or HTTPS.
    async fn file(&self, url: &Url) -> Result<Vec<u8>, Error>;

    /// Every tag of a chart in an OCI registry.
    async fn chart_tags(&self, name: &Name) -> Result<Arc<[Tag]>, Error>;

    /// The archive of a chart in an OCI registry, checked against its digest.
    async fn chart(&self, name: &Name, tag: &Tag) -> Result<Vec<u8>, Error>;

    /// The URL of the operator's repository that a dependency calls `@name`.
    fn repository_named(&self, name: &str) -> Option<Url>;
}
