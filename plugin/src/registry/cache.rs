//! What is remembered for a session, and for longer.

use std::collections::HashMap;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use tokio::sync::OnceCell;

/// No code here leaves a value half changed, so a poisoned lock is as good as any.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Works out each key's value once, however many ask at the same time.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub async fn get<F: Future<Output = V>>(&self, key: K, work: impl FnOnce() -> F) -> V {
        let cell = lock(&self.0).entry(key).or_default().clone();
        // Boxed, so that the many who only wait for an answer stay small.
        cell.get_or_init(|| Box::pin(work())).await.clone()
    }
}

/// Holds the `N` values that were used last.
pub struct Recent<K, V, const N: usize>(Mutex<LruCache<K, V>>);

impl<K: Hash + Eq, V, const N: usize> Default for Recent<K, V, N> {
    fn default() -> Self {
        // A bounded one would allocate all its room at once.
        let mut cache = LruCache::unbounded();
        cache.resize(NonZeroUsize::new(N).unwrap_or(NonZeroUsize::MIN));
        Self(Mutex::new(cache))
    }
}

impl<K: Hash + Eq, V: Clone, const N: usize> Recent<K, V, N> {
    pub fn get(&self, key: &K) -> Option<V> {
        lock(&self.0).get(key).cloned()
    }

    pub fn put(&self, key: K, value: V) {
        lock(&self.0).put(key, value);
    }

    pub fn get_or_default(&self, key: K) -> V
    where
        V: Default,
    {
        lock(&self.0).get_or_insert(key, V::default).clone()
    }
}
