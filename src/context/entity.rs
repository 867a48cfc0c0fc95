//! Handles, and side tables keyed by them.

use std::marker::PhantomData;
use std::num::{NonZeroU32, NonZeroU64};
use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicU32, Ordering};

/// A small `Copy` name for something that is stored elsewhere.
pub trait Handle: Copy + Eq + Sealed {}

pub(crate) mod sealed {
    /// Tells the handles of one function from those of all others. A clone of the function has the same.
    ///
    /// It holds the bits of the handle with index 0.
    #[derive(Copy, Clone, Debug, PartialEq, Eq)]
    pub struct Owner(pub(super) u64);

    pub trait Sealed: Sized {
        fn new(owner: Owner, index: usize) -> Self;
        fn index(self) -> usize;
        /// Its index if it belongs to `owner`, and otherwise a greater number than any index.
        fn index_in(self, owner: Owner) -> usize;
    }
}

use sealed::{Owner, Sealed};

impl Owner {
    /// For the kinds of handle that do not store one.
    pub(super) const NONE: Self = Self(1);

    pub(crate) fn fresh() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        Self(u64::from(COUNT.fetch_add(1, Ordering::Relaxed)) << 32 | 1)
    }
}

const TOO_MANY: &str = "fewer than 2^32 handles of one kind";

/// The inside of a handle: one more than its index.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(crate) struct Number(NonZeroU32);

impl Sealed for Number {
    #[inline]
    fn new(_: Owner, index: usize) -> Self {
        Self(u32::try_from(index + 1).ok().and_then(NonZeroU32::new).expect(TOO_MANY))
    }

    #[inline]
    fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    #[inline]
    fn index_in(self, _: Owner) -> usize {
        self.index()
    }
}

/// A [`Number`] with its owner in the upper half, so that the bounds check of an arena checks the owner too.
#[derive(Copy, Clone, PartialEq, Eq)]
#[repr(C, packed(4))]
pub(crate) struct OwnedNumber(NonZeroU64);

impl Sealed for OwnedNumber {
    #[inline]
    fn new(owner: Owner, index: usize) -> Self {
        assert!(index < u32::MAX as usize, "{TOO_MANY}");
        Self(NonZeroU64::MIN.saturating_add(owner.0 - 1 + index as u64))
    }

    #[inline]
    fn index(self) -> usize {
        (self.0.get() as u32).wrapping_sub(1) as usize
    }

    #[inline]
    fn index_in(self, owner: Owner) -> usize {
        self.0.get().wrapping_sub(owner.0).try_into().unwrap_or(usize::MAX)
    }
}

/// Declares handles. They have no `Ord`: numbering can vary with threads, and output must not.
///
/// One that is declared as `struct Name(owner);` knows its [`Owner`], which takes it from four bytes to eight.
macro_rules! handles {
    (@number) => { $crate::context::Number };
    (@number $owner:ident) => { $crate::context::OwnedNumber };
    ($($(#[$doc:meta])* $vis:vis struct $name:ident $(($owner:ident))?;)*) => {$(
        $(#[$doc])*
        #[derive(Copy, Clone, PartialEq, Eq)]
        $vis struct $name {
            number: $crate::context::handles!(@number $($owner)?),
        }

        impl $crate::context::Handle for $name {}

        impl $crate::context::Sealed for $name {
            #[inline]
            fn new(owner: $crate::context::Owner, index: usize) -> Self {
                Self { number: $crate::context::Sealed::new(owner, index) }
            }

            #[inline]
            fn index(self) -> usize {
                $crate::context::Sealed::index(self.number)
            }

            #[inline]
            fn index_in(self, owner: $crate::context::Owner) -> usize {
                $crate::context::Sealed::index_in(self.number, owner)
            }
        }

        // Owners differ from run to run, so they stay out of the order of hash tables.
        impl std::hash::Hash for $name {
            #[inline]
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                state.write_u32($crate::context::Sealed::index(self.number) as u32 + 1);
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}#{}", stringify!($name), $crate::context::Sealed::index(self.number))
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
            self.grow_past(key.index());
        }
        &mut self.values[key.index()]
    }
}

impl<K, V: Clone> EntityMap<K, V> {
    #[cold]
    fn grow_past(&mut self, index: usize) {
        const SPARE: usize = 64;
        self.values.resize(index + SPARE, self.default.clone());
    }
}

#[cold]
#[track_caller]
fn refuse_foreign() -> ! {
    panic!("a node, region or value of another function is used")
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
        if !self.contains(key) {
            refuse_foreign();
        }
    }

    #[inline]
    pub fn push(&mut self, def: V) -> K {
        self.defs.push(def);
        self.handle(self.defs.len() - 1)
    }

    pub fn len(&self) -> usize {
        self.defs.len()
    }

    #[inline]
    pub fn contains(&self, key: K) -> bool {
        key.index_in(self.owner) < self.defs.len()
    }

    /// The definition after that of `key`, with its handle.
    #[inline]
    pub fn after(&self, key: K) -> Option<(K, &V)> {
        let index = key.index() + 1;
        self.defs.get(index).map(|def| (self.handle(index), def))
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
        &self.defs[key.index_in(self.owner)]
    }
}

impl<K: Handle, V> IndexMut<K> for Arena<K, V> {
    #[inline]
    fn index_mut(&mut self, key: K) -> &mut V {
        self.check(key);
        &mut self.defs[key.index_in(self.owner)]
    }
}
