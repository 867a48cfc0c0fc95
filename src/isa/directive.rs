//! What directives say of a declaration or a statement. They hold no names, so the AST and the IR share them.

use super::requirement::{Requirement, ptx};
use super::{Arch, ElementType, StateSpace, Version};
use crate::{Diagnostic, DiagnosticKind};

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

impl FuncDirective {
    /// Its name; whether it is only for kernels or only for other functions; and what it asks of the module.
    fn row(&self) -> (&'static str, Option<bool>, Requirement) {
        const KERNEL: Option<bool> = Some(true);
        const FUNC: Option<bool> = Some(false);
        match self {
            Self::MaxNReg(_) => (".maxnreg", KERNEL, ptx(1, 3)),
            Self::MaxNTid(_) => (".maxntid", KERNEL, ptx(1, 3)),
            Self::ReqNTid(_) => (".reqntid", KERNEL, ptx(2, 1)),
            Self::MinNCtaPerSm(_) => (".minnctapersm", KERNEL, ptx(2, 0)),
            Self::MaxNCtaPerSm(_) => (".maxnctapersm", KERNEL, ptx(1, 3)),
            Self::MinPerCtaMemory(_) => (".minperctamemory", KERNEL, ptx(9, 4).sm(80)),
            Self::ReqNCtaPerCluster(_) => (".reqnctapercluster", KERNEL, ptx(7, 8).sm(90)),
            Self::ExplicitCluster => (".explicitcluster", KERNEL, ptx(7, 8).sm(90)),
            Self::MaxClusterRank(_) => (".maxclusterrank", KERNEL, ptx(7, 8).sm(90)),
            Self::BlocksAreClusters => (".blocksareclusters", KERNEL, ptx(9, 0).sm(90)),
            Self::NoReturn => (".noreturn", FUNC, ptx(6, 4).sm(30)),
            Self::AbiPreserve(_) => (".abi_preserve", FUNC, ptx(9, 0).sm(80)),
            Self::AbiPreserveControl(_) => (".abi_preserve_control", FUNC, ptx(9, 0).sm(80)),
            Self::Pragma(_) => (".pragma", None, ptx(2, 0)),
            Self::Language(_) => (".language", None, ptx(9, 2)),
            Self::LocalMaxNReg(_) => (".local_maxnreg", None, ptx(8, 8)),
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.row().0
    }

    /// Why this cannot stand among `all` the directives of a function.
    pub(crate) fn conflict<'a>(&self, all: impl Iterator<Item = &'a Self> + Clone) -> Option<String> {
        let has_threads = || all.clone().any(|it| matches!(it, Self::ReqNTid(_)));
        let has_cluster = || all.clone().any(|it| matches!(it, Self::ReqNCtaPerCluster(_)));
        let problem = match self {
            Self::MaxNTid(extents) | Self::ReqNTid(extents) if extents.contains(&0) => {
                "needs extents above zero"
            }
            Self::MaxNReg(0) | Self::MinNCtaPerSm(0) => "needs a number above zero",
            Self::MaxNTid(_) if has_threads() => "cannot go with `.reqntid`",
            Self::MaxClusterRank(_) if has_cluster() => "cannot go with `.reqnctapercluster`",
            Self::BlocksAreClusters if !(has_threads() && has_cluster()) => {
                "needs both `.reqntid` and `.reqnctapercluster`"
            }
            _ => return None,
        };
        Some(format!("`{self}` {problem}"))
    }

    /// Why this cannot stand on a kernel, or on a `.func` or a prototype, in such a module.
    pub(crate) fn availability(&self, is_kernel: bool, version: Version, arch: Arch) -> Option<Diagnostic> {
        let (name, only_on, requirement) = self.row();
        if only_on == Some(!is_kernel) {
            let place = if is_kernel { "a `.func`" } else { "an `.entry`" };
            let message = format!("`{name}` is allowed only on {place}");
            return Some(Diagnostic::error(DiagnosticKind::Syntax, message));
        }
        if matches!(self, Self::MaxNCtaPerSm(_)) && version >= Version::new(2, 1) {
            let error =
                Diagnostic::error(DiagnosticKind::Version, "`.maxnctapersm` is not allowed from PTX 2.1 on");
            return Some(error.with_help("its new name is `.minnctapersm`"));
        }
        requirement.check(|| format!("`{name}`"), version, arch).err()
    }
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
    /// Whether `.align` follows the type with no `.ptr`. ptxas then records the alignment and no space.
    pub omits_ptr: bool,
}

/// Which kind of function.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FuncKind {
    /// `.entry`
    Kernel,
    /// `.func`
    Device,
}

/// A place in a source file.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SourcePosition {
    /// The index of a `.file`.
    pub file: u32,
    /// The line, from 1; 0 for none.
    pub line: u32,
    /// The column, from 1; 0 for none.
    pub column: u32,
}

impl SourcePosition {
    /// A place in the `.file` with this index.
    pub fn new(file: u32, line: u32, column: u32) -> Self {
        Self { file, line, column }
    }
}
