//! Runs the renders, a few at a time, and keeps their unpinned text for image updates.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use digestpin_plugin::image::Digest;
use digestpin_plugin::pipeline::Renderer;
use digestpin_plugin::problem::Problems;
use digestpin_plugin::render::Render;
use lru::LruCache;
use tokio::sync::Semaphore;

/// What an entry costs besides its text.
const ENTRY_BYTES: usize = 256;

pub struct Cache {
    turns: Semaphore,
    texts: Mutex<Texts>,
}

impl Cache {
    pub fn new(parallel: usize, room: usize) -> Self {
        Self {
            turns: Semaphore::new(parallel),
            texts: Mutex::new(Texts::new(room)),
        }
    }

    /// The renderer for an upload whose files have the digest `content`.
    pub fn for_upload<'a>(&'a self, content: &'a Digest) -> impl Renderer + 'a {
        Cached {
            cache: self,
            content,
        }
    }

    fn texts(&self) -> MutexGuard<'_, Texts> {
        self.texts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Cached<'a> {
    cache: &'a Cache,
    content: &'a Digest,
}

#[async_trait]
impl Renderer for Cached<'_> {
    async fn render(
        &self,
        render: Render<'_>,
        reusable: Option<&Digest>,
    ) -> Result<Arc<String>, Problems> {
        // The files count, not the revision: two charts of one Application can share every variable.
        let Render {
            context,
            options,
            helm_values,
            policy,
            ..
        } = render;
        let dir = context.dir.strip_prefix(&context.root);
        let key = Digest::of(
            format!(
                "{:?}",
                (
                    self.content,
                    dir,
                    &context.env,
                    options,
                    helm_values,
                    policy
                )
            )
            .as_bytes(),
        );
        if let Some(text) = reusable.and_then(|digest| self.cache.texts().find(&key, digest)) {
            tracing::debug!("reusing the unpinned render");
            return Ok(text);
        }
        let _turn = self.cache.turns.acquire().await;
        let mut text = render.run().await?;
        text.shrink_to_fit();
        let text = Arc::new(text);
        self.cache.texts().keep(key, text.clone());
        Ok(text)
    }
}

struct Texts {
    entries: LruCache<Digest, Arc<String>>,
    used: usize,
    room: usize,
}

impl Texts {
    fn new(room: usize) -> Self {
        Self {
            entries: LruCache::unbounded(),
            used: 0,
            room,
        }
    }

    /// The digest has to match too: another replica may since have rendered the same inputs with a
    /// newer chart, which an image update must not undo.
    fn find(&mut self, key: &Digest, digest: &Digest) -> Option<Arc<String>> {
        self.entries
            .get(key)
            .filter(|text| Digest::of(text.as_bytes()) == *digest)
            .cloned()
    }

    fn keep(&mut self, key: Digest, text: Arc<String>) {
        let cost = |text: Arc<String>| text.len() + ENTRY_BYTES;
        self.used -= self.entries.pop(&key).map_or(0, cost);
        if cost(text.clone()) <= self.room {
            self.entries.put(key, text.clone());
            self.used += cost(text);
        }
        while self.used > self.room
            && let Some((_, oldest)) = self.entries.pop_lru()
        {
            self.used -= cost(oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_reused_only_if_it_is_the_one_that_the_lock_names() {
        let [inputs, ours, theirs] =
            ["inputs", "ours", "theirs"].map(|it| Digest::of(it.as_bytes()));
        let mut texts = Texts::new(1000);
        texts.keep(inputs.clone(), Arc::new("ours".into()));
        assert_eq!(texts.find(&inputs, &ours), Some(Arc::new("ours".into())));
        assert_eq!(texts.find(&inputs, &theirs), None);
    }

    #[test]
    fn the_longest_unused_text_makes_room_and_an_oversized_one_evicts_nothing() {
        let key = |name: &str| Digest::of(name.as_bytes());
        let mut texts = Texts::new(2 * (1000 + ENTRY_BYTES));
        for (name, size) in [
            ("a", 1000),
            ("b", 1000),
            ("a", 1000),
            ("c", 1000),
            ("huge", 5000),
        ] {
            texts.keep(key(name), Arc::new("x".repeat(size)));
        }
        assert_eq!(
            ["a", "b", "c", "huge"].map(|name| texts.entries.contains(&key(name))),
            [true, false, true, false]
        );
        assert_eq!(texts.used, texts.room);
    }
}
