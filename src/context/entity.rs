//! Handles, and side tables keyed by them.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicU32, Ordering};

/// A small `Copy` name for something that is stored elsewhere.
pub trait Handle: Copy + Eq + sealed::Sealed {}

pub(crate) mod sealed {
    /// Tells the handles of one function from those of all others. A clone of the function has the same.
    #[derive(Copy, Clone, Debug, PartialEq, Eq)]
    pub struct Owner(pub(super) u32);

    pub trait Sealed: Sized {
        fn new(owner: Owner, index: usize) -> Self;
        fn index(self) -> usize;
        fn belongs_to(self, owner: Owner) -> bool;
    }
}

use sealed::Owner;

impl Owner {
    /// For the kinds of handle that do not store one.
    pub(super) const NONE: Self = Self(0);

    pub(crate) fn fresh() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        Self(COUNT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Declares handles. They have no `Ord`: numbering can vary with threads, and output must not.
///
/// One that is declared as `struct Name(owner);` knows its [`Owner`], which takes it from four bytes to eight.
macro_rules! handles {
    ($($(#[$doc:meta])* $vis:vis struct $name:ident $(($owner:ident))?;)*) => {$(
        $(#[$doc])*
        #[derive(Copy, Clone, PartialEq, Eq)]
        $vis struct $name {
            number: std::num::NonZeroU32,
            $($owner: $crate::context::Owner,)?
        }

        impl $crate::context::Handle for $name {}

        impl $crate::context::Sealed for $name {
            #[inline]
            fn new(_owner: $crate::context::Owner, index: usize) -> Self {
                let number = u32::try_from(index + 1).ok().and_then(std::num::NonZeroU32::new);
                Self { number: number.expect("fewer than 2^32 handles of one kind"), $($owner: _owner,)? }
            }

            #[inline]
            fn index(self) -> usize {
                self.number.get() as usize - 1
            }

            #[inline]
            fn belongs_to(self, _owner: $crate::context::Owner) -> bool {
                true $(&& self.$owner == _owner)?
            }
        }

        // Owners differ from run to run, so they stay out of the order of hash tables.
        impl std::hash::Hash for $name {
            #[inline]
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.number.hash(state);
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}#{}", stringify!($name), self.number.get() - 1)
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
    owner: Owner,
    key: PhantomData<K>,
}

impl<K, V> Default for Arena<K, V> {
    fn default() -> Self {
        Self { defs: Vec::new(), owner: Owner::NONE, key: PhantomData }
    }
}

impl<K: Handle, V> Arena<K, V> {
    pub fn owned_by(owner: Owner) -> Self {
        Self { owner, ..Self::default() }
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    #[inline]
    pub fn handle(&self, index: usize) -> K {
        K::new(self.owner, index)
    }

    /// The handles that it has given out so far.
    pub fn handles(&self) -> impl Iterator<Item = K> + Clone + use<K, V> {
        let owner = self.owner;
        (0..self.len()).map(move |index| K::new(owner, index))
    }

    /// Panics on a handle of another function, whose number would name something else here.
    #[inline]
    #[track_caller]
    pub fn check(&self, key: K) {
        assert!(key.belongs_to(self.owner), "a node, region or value of another function is used");
    }

    #[inline]
    pub fn push(&mut self, def: V) -> K {
        self.defs.push(def);
        self.handle(self.defs.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.defs.len()
    }

    pub fn contains(&self, key: K) -> bool {
        key.belongs_to(self.owner) && key.index() < self.defs.len()
    }

    pub fn reserve(&mut self, additional: usize) {
        self.defs.reserve(additional);
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.handles().zip(&self.defs)
    }

    pub fn defs_mut(&mut self) -> &mut [V] {
        &mut self.defs
    }
}

impl<K: Handle, V> Index<K> for Arena<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, key: K) -> &V {
        self.check(key);
        &self.defs[key.index()]
    }
}

impl<K: Handle, V> IndexMut<K> for Arena<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        self.check(key);
        &mut self.defs[key.index()]
    }
}
