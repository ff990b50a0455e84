//! Bounds on input. The operator's file can change each under `limits:`.

use serde::Deserialize;

const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Limits {
    /// The rendered text of one source. Argo CD takes no larger message.
    pub manifest_bytes: u64,
    /// Mappings and sequences inside one another.
    pub nesting: usize,
    /// The nodes that YAML aliases stand for, in one document.
    pub alias_nodes: usize,
    /// Distinct images in one render.
    pub images: usize,
    /// A repository or a chart, unpacked.
    pub archive_bytes: u64,
    /// Entries in such an archive.
    pub archive_files: usize,
    /// Tags in one repository.
    pub tags: usize,
    /// One reply from a registry.
    pub response_bytes: u64,
}

impl Limits {
    /// A settings file of any kind.
    pub const SETTINGS_BYTES: u64 = 4 * MIB;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            manifest_bytes: 100 * MIB,
            nesting: 500,
            alias_nodes: 1_000_000,
            images: 5_000,
            archive_bytes: 4096 * MIB,
            archive_files: 500_000,
            tags: 500_000,
            response_bytes: 64 * MIB,
        }
    }
}
