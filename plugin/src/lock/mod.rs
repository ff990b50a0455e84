//! The lock: an Application's questions with their pins, its recent renders, its holds and its history.
//!
//! A render resolves the questions that the lock lacks; only the watcher moves a pin.

mod file;
mod history;
mod model;
mod queries;
mod rendering;

use async_trait::async_trait;

pub use file::FileStore;
pub use model::{Cause, Deployment, Entry, Hold, Lock, Mark, Pinned, Render, RuleName, Update};
pub use rendering::{HISTORY, Situation};

use crate::problem::Problem;

pub const API_VERSION: &str = "digestpin.dev/v1alpha1";
pub const KIND: &str = "ImageLock";

/// Where one render finds its lock.
#[async_trait]
pub trait Store: Send + Sync {
    /// Nothing if the render is not the Application's own, and so must leave its lock alone.
    async fn load(&mut self) -> Result<Option<(Lock, Situation)>, Problem>;

    /// `false`, with nothing written, if someone else has written since the last load.
    async fn save(&mut self, lock: Lock) -> Result<bool, Problem>;
}
