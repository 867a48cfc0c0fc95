//! Directives that qualify a declaration. They hold no names, so the AST and the IR share them.

use super::{ElementType, StateSpace};

/// A directive between a function's parameters and its body.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FuncDirective {
    /// `.maxnreg n`
    MaxNReg(u32),
    /// `.maxntid x, y, z`, with one to three extents.
    MaxNTid(Vec<u32>),
    /// `.reqntid x, y, z`, with one to three extents.
    ReqNTid(Vec<u32>),
    /// `.minnctapersm n`
    MinNCtaPerSm(u32),
    /// `.maxnctapersm n`, the old name of `.minnctapersm`.
    MaxNCtaPerSm(u32),
    /// `.minperctamemory bytes`
    MinPerCtaMemory(u64),
    /// `.reqnctapercluster x, y, z`, with one to three extents.
    ReqNCtaPerCluster(Vec<u32>),
    /// `.explicitcluster`
    ExplicitCluster,
    /// `.maxclusterrank n`
    MaxClusterRank(u32),
    /// `.blocksareclusters`
    BlocksAreClusters,
    /// `.noreturn`
    NoReturn,
    /// `.abi_preserve n`
    AbiPreserve(u32),
    /// `.abi_preserve_control n`
    AbiPreserveControl(u32),
    /// `.pragma "a", "b";`
    Pragma(Vec<String>),
    /// `.language "cuda c++", 3`
    Language(Vec<Language>),
    /// `.local_maxnreg n`, which ptxas takes though the manual does not have it.
    LocalMaxNReg(u32),
}

/// One entry of `.language`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// A name such as `"nvvm"`, without the quotes.
    Name(String),
    /// The number that stands for a name.
    Code(u32),
}

/// One entry of `.attribute(..)`.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SymbolAttribute {
    /// `.managed`
    Managed,
    /// `.unified(upper, lower)`: the halves of a UUID.
    Unified(u64, u64),
}

/// What `.ptr` promises about a kernel parameter.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct PointerInfo {
    /// The space that it points into; `None` for a generic address.
    pub space: Option<StateSpace>,
    /// `.texref`, `.samplerref` or `.surfref`, in place of a space.
    pub opaque: Option<ElementType>,
    /// The alignment of what it points at.
    pub align_bytes: Option<u32>,
}
