//! All that lifting needs to give ptxas the same text again, and that no pass has to know about.
//!
//! Hints never carry meaning: with all of them dropped, a function lifts to PTX that computes the same.

use super::{Loc, Region, Str, Symbol, Value, Var, VarType};
use crate::context::{Arena, handles};
use crate::isa::{RegType, SourcePosition, SymbolAttribute};

handles! {
    /// A register of the source.
    pub(crate) struct Reg;
    /// One name, or one range of names, in a `.reg` declaration.
    pub(crate) struct RegDecl;
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Hints {
    /// No pass has changed the function. Its registers and scopes are then known to be free of conflicts, and its
    /// unreachable code, promises and debug information still hold.
    pub is_exact: bool,
    pub decls: Arena<RegDecl, RegDeclDef>,
    pub regs: Arena<Reg, RegDef>,
    /// The registers that are the function's `.reg` results.
    pub result_regs: Vec<Reg>,
    /// The blocks of the source, in its order.
    pub blocks: Vec<SourceBlock>,
    /// Blocks that nothing reaches. Their values are their own, and they jump by [`Mark::Goto`].
    pub unreachable: Vec<Region>,
    pub jump_tables: Vec<JumpTable>,
    pub intermediate_locs: Vec<SourcePosition>,
}

#[derive(Clone, Debug)]
pub(crate) struct RegDeclDef {
    pub name: Str,
    /// The `n` of `%r<n>`.
    pub count: Option<u32>,
    pub kind: DeclKind,
}

#[derive(Copy, Clone, Debug, PartialEq, Eq)]
pub(crate) enum DeclKind {
    Local {
        ty: RegType,
        align_bytes: Option<u32>,
    },
    /// A `.reg` parameter or result, which the function's header declares.
    Param,
    /// The label of a `.callprototype` or `.calltargets`.
    Callees,
    /// The carry flag, which SSA construction treats as one more register.
    Carry,
}

#[derive(Copy, Clone, Debug)]
pub(crate) struct RegDef {
    pub decl: RegDecl,
    /// Its number in a range.
    pub number: u32,
}

#[derive(Copy, Clone, Debug, Default)]
pub(crate) struct SourceBlock {
    pub label: Option<Str>,
    /// Whether a branch or a jump table names the label, and not only debug information.
    pub is_target: bool,
}

/// What a declaration said that a symbol's definition need not repeat. ptxas heeds each of them.
#[derive(Clone, Debug)]
pub(crate) struct Redeclaration {
    pub symbol: Symbol,
    /// Of a variable.
    pub ty: Option<VarType>,
    pub attributes: Vec<SymbolAttribute>,
}

/// A variable in memory that was declared as one of `stem<count>`. ptxas lays those out only as they are used.
#[derive(Copy, Clone, Debug)]
pub(crate) enum RangeMember {
    First { stem: Str, count: u32 },
    Later,
}

/// A `.branchtargets` declaration.
#[derive(Clone, Debug)]
pub(crate) struct JumpTable {
    pub name: Str,
    /// Indices into [`Hints::blocks`].
    pub targets: Vec<u32>,
}

/// A hidden node that holds the place of a statement with no meaning of its own.
#[derive(Copy, Clone, Debug)]
pub(crate) enum Mark {
    /// The start of this entry of [`Hints::blocks`].
    Block(u32),
    /// An unconditional `bra` ended the block, even if only to get to the next line.
    Jump {
        is_uniform: bool,
    },
    /// Unreachable code goes on at this entry of [`Hints::blocks`].
    Goto(u32),
    OpenScope,
    CloseScope,
    DeclareRegs(RegDecl),
    DeclareVar(Var),
    /// A `.callprototype` or `.calltargets`; the value is the constant, and its register the label.
    DeclareCallees(Value),
    /// An index into [`Hints::jump_tables`].
    DeclareJumpTable(u32),
    Loc(Loc),
    /// An index into [`Hints::intermediate_locs`].
    IntermediateLoc(u32),
    /// A `used_bytes_mask` pragma. It speaks of all uses of the next load, so any change can make it false.
    Promise(Str),
}

#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum BranchHint {
    #[default]
    None,
    /// The branch named the label of this arm, and fell through to the other.
    JumpsTo(u8),
    /// An index into [`Hints::jump_tables`].
    Table(u32),
}

#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum ExitHint {
    #[default]
    None,
    /// `ret.uni`
    Uniform,
    /// The function ran into its closing brace.
    Implicit,
}
