//! Handles, and side tables keyed by them.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

/// A small `Copy` name for something that is stored elsewhere.
pub trait Handle: Copy + Eq + sealed::Sealed {}

pub(crate) mod sealed {
    pub trait Sealed {
        fn from_index(index: usize) -> Self;
        fn index(self) -> usize;
    }
}

/// Declares four-byte handles. They have no `Ord`: numbering can vary with threads, and output must not.
macro_rules! handles {
    ($($(#[$doc:meta])* $vis:vis struct $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Copy, Clone, PartialEq, Eq, Hash)]
        $vis struct $name(std::num::NonZeroU32);

        impl $crate::context::Handle for $name {}

        impl $crate::context::Sealed for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                let number = u32::try_from(index + 1).ok().and_then(std::num::NonZeroU32::new);
                Self(number.expect("fewer than 2^32 handles of one kind"))
            }

            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}#{}", stringify!($name), self.0.get() - 1)
            }
        }
    )*};
}
pub(crate) use handles;

/// A dense side table. Every key starts with the default value, so an analysis can write without sizing it.
#[derive(Clone, Debug)]
pub struct EntityMap<K, V> {
    values: Vec<V>,
    default: V,
    key: PhantomData<K>,
}

impl<K, V: Default> Default for EntityMap<K, V> {
    fn default() -> Self {
        Self { values: Vec::new(), default: V::default(), key: PhantomData }
    }
}

impl<K: Handle, V: Clone + Default> EntityMap<K, V> {
    /// A table in which every key has the default value.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether no key has been written.
    pub(crate) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub(crate) fn with_len(len: usize) -> Self {
        Self { values: vec![V::default(); len], ..Self::default() }
    }
}

impl<K: Handle, V> Index<K> for EntityMap<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        self.values.get(key.index()).unwrap_or(&self.default)
    }
}

impl<K: Handle, V: Clone> IndexMut<K> for EntityMap<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        if key.index() >= self.values.len() {
            self.values.resize(key.index() + 1, self.default.clone());
        }
        &mut self.values[key.index()]
    }
}

/// Definitions that get their handles in order and are never freed, so a handle never changes its meaning.
#[derive(Clone, Debug)]
pub(crate) struct Arena<K, V> {
    defs: Vec<V>,
    key: PhantomData<K>,
}

impl<K, V> Default for Arena<K, V> {
    fn default() -> Self {
        Self { defs: Vec::new(), key: PhantomData }
    }
}

impl<K: Handle, V> Arena<K, V> {
    #[inline]
    pub fn push(&mut self, def: V) -> K {
        self.defs.push(def);
        K::from_index(self.defs.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.defs.len()
    }

    pub fn contains(&self, key: K) -> bool {
        key.index() < self.defs.len()
    }

    pub fn reserve(&mut self, additional: usize) {
        self.defs.reserve(additional);
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.defs.iter().enumerate().map(|(index, def)| (K::from_index(index), def))
    }

    pub fn defs_mut(&mut self) -> &mut [V] {
        &mut self.defs
    }
}

impl<K: Handle, V> Index<K> for Arena<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        &self.defs[key.index()]
    }
}

impl<K: Handle, V> IndexMut<K> for Arena<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        &mut self.defs[key.index()]
    }
}
