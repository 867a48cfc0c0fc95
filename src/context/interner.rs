//! Gives equal definitions one index, from any thread. Reading a definition takes no lock.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

const SHARDS: usize = 16;

pub(super) struct Interner<T> {
    defs: boxcar::Vec<T>,
    /// Hashes with their indices in `defs`, split by hash so that threads seldom wait for each other.
    shards: [Mutex<HashTable<(u64, usize)>>; SHARDS],
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { defs: boxcar::Vec::new(), shards: Default::default() }
    }
}

impl<T> Interner<T> {
    /// The index of the definition that `is_match` accepts, made from `key` if there is none yet.
    pub fn intern<K: Hash>(
        &self,
        key: K,
        is_match: impl Fn(&T, &K) -> bool,
        make: impl FnOnce(K) -> T,
    ) -> usize {
        let hash = FxBuildHasher.hash_one(&key);
        // The table uses the lowest and the highest bits of the hash.
        let shard = &self.shards[(hash >> 32) as usize % SHARDS];
        let mut table = shard.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, index)) =
            table.find(hash, |&(known, index)| known == hash && is_match(&self.defs[index], &key))
        {
            return index;
        }
        let index = self.defs.push(make(key));
        table.insert_unique(hash, (hash, index), |&(hash, _)| hash);
        index
    }

    /// Makes later calls of [`Interner::intern`] start afresh. Earlier indices stay valid.
    pub fn forget_keys(&self) {
        self.shards.iter().for_each(|shard| shard.lock().unwrap_or_else(PoisonError::into_inner).clear());
    }

    #[inline]
    pub fn get(&self, index: usize) -> &T {
        self.defs.get(index).expect("a handle is used with the context that made it")
    }
}
