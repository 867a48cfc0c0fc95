//! What an instruction means, decoded from its spelling once so that nothing else reads the text.
//!
//! Invariant: but for [`Semantics::Other`] and [`Semantics::Opaque`], decoding loses nothing. A spelling with a word that
//! no field takes is `Other`, so a modifier that is new to the table is never silently ignored.

mod arithmetic;
mod asynchronous;
mod codec;
mod collective;
mod inst_type;
mod memory;
#[cfg(test)]
mod tests;
mod texture;

use std::borrow::Cow;

pub(crate) use arithmetic::{BitMode, VideoKind};
pub use arithmetic::{
    ChooseOp, CompareKind, CompareOp, Condition, ConvertOp, FloatKind, FloatOp, IntKind, IntOp, Logic,
    MoveOp, Part, Rounding, VideoOp,
};
pub(crate) use asynchronous::{Broadcast, MapField, TensorMemoryKind, TensorMode, TensorShape};
pub use asynchronous::{BulkOp, RemoteOp, TensorMapOp, TensorMemoryOp, TensorMmaOp, WgmmaOp};
pub(super) use codec::Field;
use codec::words;
pub use collective::{BarrierKind, BarrierOp, MatrixOp, WarpKind, WarpMode, WarpOp};
pub(crate) use collective::{Layout, MatrixKind, MmaKind, Packing, ScaleType};
pub(crate) use inst_type::Encoding;
pub use inst_type::InstType;
pub use memory::{
    AccessKind, AccessOp, AddressKind, AddressOp, AddressSpace, CacheOperator, CopyOp, Eviction, FenceOp,
    MbarrierOp, MemoryOrder, Scope, Update,
};
pub(crate) use memory::{FenceOrder, MbarrierKind, MbarrierLayout, Proxy};
pub use texture::TextureOp;
pub(crate) use texture::{Boundary, Geometry, Mipmap, TextureKind, TextureQuery};

use super::OpcodeDef;
use super::spelling::Spelling;

macro_rules! semantics {
    ($($variant:ident($family:ident) $(if $is_it:expr)?,)*) => {
        /// What an instruction does. To change one, edit a copy and give it wherever a spelling is taken.
        ///
        /// ```
        /// use ptxt::isa::{CacheOperator, Semantics};
        ///
        /// let cx = ptxt::Context::new();
        /// let Semantics::Access(mut load) = cx[cx.opcode("ld.f32.v4.global")].semantics() else { panic!() };
        /// assert_eq!(load.size_bytes(), 16);
        /// load.cache = Some(CacheOperator::Streaming);
        /// assert_eq!(cx[cx.opcode(Semantics::Access(load))].spelling(), "ld.global.cs.v4.f32");
        /// ```
        #[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Semantics {
            $(#[doc = concat!("See [`", stringify!($family), "`].")] $variant($family),)*
            /// Known by its operands and effects, and perhaps its kind. Two such are equal even if their modifiers
            /// differ: compare [`OpcodeDef::meaning_key`] instead.
            Other(OtherKind),
            /// Not in the table, so it may do anything.
            Opaque,
        }

        impl Semantics {
            fn decode_family(words: &Spelling<'_>) -> Option<Self> {
                None$(.or_else(|| decode_all(words)$(.filter($is_it))?.map(Self::$variant)))*
            }

            fn encode_family(self) -> Option<String> {
                let mut text = String::new();
                match self {
                    $(Self::$variant(op) => op.put("", &mut text),)*
                    Self::Other(_) | Self::Opaque => return None,
                }
                Some(text)
            }
        }
    };
}

semantics! {
    Access(AccessOp),
    Move(MoveOp),
    Int(IntOp) if |op: &IntOp| !op.ty.is_float(),
    Float(FloatOp) if |op: &FloatOp| op.ty.is_float(),
    Compare(CompareOp),
    Choose(ChooseOp),
    Convert(ConvertOp),
    Address(AddressOp),
    Barrier(BarrierOp),
    Warp(WarpOp),
    Copy(CopyOp),
    Mbarrier(MbarrierOp),
    Matrix(MatrixOp),
    Video(VideoOp),
    Fence(FenceOp),
    Bulk(BulkOp),
    TensorMap(TensorMapOp),
    Remote(RemoteOp),
    Wgmma(WgmmaOp),
    TensorMemory(TensorMemoryOp),
    TensorMma(TensorMmaOp),
    Texture(TextureOp),
}

words! {
    /// What kind of instruction a [`Semantics::Other`] is, by the first words of its spelling.
    pub enum OtherKind {
        Alloca "alloca", StackSave "stacksave", StackRestore "stackrestore", Fill "st.bulk",
        Prefetch "prefetch" | "prefetchu", BulkPriority "applypriority.async", ApplyPriority "applypriority",
        Discard "discard", CreatePolicy "createpolicy", BulkPrefetch "cp.async.bulk.prefetch",
        CommitBulk "cp.async.bulk.commit_group", WaitForBulkReads "cp.async.bulk.wait_group.read",
        WaitForBulk "cp.async.bulk.wait_group",
        /// The forms that a [`BulkOp`] has no fields for.
        BulkReduce "cp.reduce",
        /// Likewise.
        BulkCopy "cp.async.bulk",
        CommitCopies "cp.async.commit_group", WaitForCopies "cp.async.wait_group" | "cp.async.wait_all",
        CopyTensorMap "tensormap.cp_fenceproxy", WgmmaFence "wgmma.fence", CommitWgmma "wgmma.commit_group",
        WaitForWgmma "wgmma.wait_group", WaitForTensorLoads "tcgen05.wait::ld", WaitForTensorStores "tcgen05.wait::st",
        TensorFence "tcgen05.fence::before_thread_sync" | "tcgen05.fence::after_thread_sync",
        /// The forms that a [`TensorMmaOp`] has no fields for.
        TensorMma "tcgen05.mma",
        MapToBlock "mapa", BlockOfAddress "getctarank",
        CancelForCluster "clusterlaunchcontrol.try_cancel.multicast::cluster::all",
        Cancel "clusterlaunchcontrol.try_cancel", IsCanceled "clusterlaunchcontrol.is_canceled",
        CanceledBlock "clusterlaunchcontrol.get_first_ctaid", CanceledX "clusterlaunchcontrol.get_first_ctaid::x",
        CanceledY "clusterlaunchcontrol.get_first_ctaid::y", CanceledZ "clusterlaunchcontrol.get_first_ctaid::z",
        IsTexture "istypep.texref", IsSampler "istypep.samplerref", IsSurface "istypep.surfref",
        FabricWait "fabric.wait" | "fabric.submit", SetMaxRegisters "setmaxnreg", GridDependency "griddepcontrol",
        Sleep "nanosleep", Breakpoint "brkpt", PerformanceEvent "pmevent",
        /// Any other, and all that users register.
        Unlisted "",
    }
}

/// Decodes a family that has a field for each of the words.
fn decode_all<T: Field>(words: &Spelling<'_>) -> Option<T> {
    let mut rest = Spelling { text: words.text, words: words.words[..].into() };
    T::take(&mut rest, "").filter(|_| rest.words.is_empty())
}

impl Semantics {
    /// The meaning of a spelling that the built-in table has.
    pub(super) fn decode(spelling: &Spelling<'_>) -> Self {
        let mut words = spelling.clone();
        // Leave out what is the default, and spell out what is implied.
        words.take(".weak");
        match words.words[0] {
            "bar" | "barrier" if !words.has(".warp") => {
                words.take(".cta");
                if std::mem::replace(&mut words.words[0], "barrier") == "bar" {
                    words.words.push(".aligned");
                }
            }
            // The count in `vadd4` is a word of its own.
            video if video.starts_with('v') && video.ends_with(['2', '4']) => {
                let (opcode, count) = video.split_at(video.len() - 1);
                words.words[0] = opcode;
                words.words.push(count);
            }
            _ => {}
        }
        Self::decode_family(&words)
            .unwrap_or_else(|| Self::Other(Field::take(&mut words, "").unwrap_or(OtherKind::Unlisted)))
    }

    /// Whether it runs on the tensor cores.
    pub(crate) fn multiplies_matrices(self) -> bool {
        matches!(self, Self::Matrix(op) if matches!(op.kind, MatrixKind::Mma | MatrixKind::Wmma))
            || matches!(self, Self::Wgmma(_) | Self::TensorMma(_) | Self::Other(OtherKind::TensorMma))
    }

    /// A spelling with this meaning; `None` for [`Semantics::Other`] and [`Semantics::Opaque`].
    ///
    /// Fields that do not go together give a spelling that the table lacks.
    pub fn encode(self) -> Option<String> {
        match self {
            // Every version of PTX has `bar`.
            Self::Barrier(op) if op.is_aligned && op.is_for_block() => {
                let text = Self::Barrier(BarrierOp { is_aligned: false, ..op }).encode_family()?;
                Some(text.replace("barrier", "bar"))
            }
            // These came after `.shared::cta`, and do not take its short form.
            Self::Bulk(_) | Self::TensorMap(_) | Self::TensorMemory(_) | Self::Fence(_) => {
                let text = self.encode_family()?;
                let words = Spelling::new(&text).words;
                Some(
                    words.iter().map(|&word| if word == ".shared" { ".shared::cta" } else { word }).collect(),
                )
            }
            _ => self.encode_family(),
        }
    }
}

/// What names an opcode: its text, its definition or its [`Semantics`].
pub trait ToSpelling {
    /// The text. For a meaning that cannot be encoded, that of an opaque instruction.
    fn to_spelling(&self) -> Cow<'_, str>;
}

impl<T: AsRef<str> + ?Sized> ToSpelling for &T {
    fn to_spelling(&self) -> Cow<'_, str> {
        Cow::Borrowed((*self).as_ref())
    }
}

impl ToSpelling for &OpcodeDef {
    fn to_spelling(&self) -> Cow<'_, str> {
        Cow::Borrowed(self.spelling())
    }
}

impl ToSpelling for Semantics {
    fn to_spelling(&self) -> Cow<'_, str> {
        Cow::Owned(self.encode().unwrap_or_else(|| format!("{self:?}")))
    }
}
