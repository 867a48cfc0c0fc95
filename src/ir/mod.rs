//! The IR: a [`Module`] of functions, each a tree of [`Region`]s that hold [`Node`]s, which read and make [`Value`]s.
//!
//! | To | Use |
//! | --- | --- |
//! | look at each node | [`FuncBody::nodes`], which gives cursors ([`At`]) |
//! | also know where regions start and end | [`FuncBody::walk`] |
//! | take a loop or a select apart | [`At::as_loop`], [`At::as_select`] |
//! | find who reads a value | [`Uses`] |
//! | keep a fact for each value or node | [`EntityMap`] |
//! | change anything | an [`Editor`]; [`FuncBody::rewrite`] and [`FuncBody::builder`] are short ways into it |
//!
//! [`Module::verify`] lists the rules that the IR has to keep.

mod address;
mod at;
mod attr;
mod body;
mod builder;
mod editor;
mod expr;
mod feature;
pub(crate) mod hints;
mod legality;
mod legalize;
mod list;
mod module;
mod motion;
mod name;
mod node;
mod operand;
mod position;
mod section;
mod signature;
mod special;
mod symbol;
mod uses;
mod view;
mod walk;

pub use at::{At, Call};
pub use attr::Subject;
pub use body::FuncBody;
pub use builder::Builder;
pub(crate) use editor::OpenEdit;
pub use editor::{Editor, Mapping, Snippet};
pub use expr::Expr;
pub(crate) use legalize::{Legalizer, arg_of, call_usage, legal_operands};
pub(crate) use list::List;
pub use module::Module;
pub(crate) use module::{Item, SourceFile, free_name};
#[cfg(any(unix, feature = "cli"))]
pub(crate) use name::short_name;
pub use name::{NamePattern, demangle};
pub(crate) use node::{Branch, BranchDef, Op};
pub use node::{Exit, Node, NodeKind, Origin, Region, Test, Value};
pub use operand::Operand;
pub use position::Position;
pub(crate) use section::{Datum, Section, SectionAddress};
pub(crate) use signature::{
    CallMismatch, Formals, Passed, check_call, describe as describe_type, mixes_with,
};
pub(crate) use symbol::is_part_of_type;
pub use symbol::{FuncDef, InitialAddress, Initializer, Symbol, VarDef};
pub use uses::{Use, Uses};
pub use view::{Carried, LoopView, SelectView, Yield};
pub use walk::{Changed, Step};

pub(crate) use crate::context::InlinedAt;
pub use crate::context::{
    Attr, Const, ConstDef, ConstKind, EntityMap, Func, Handle, Inst, InstDef, Intern, Loc, LocDef, Opcode,
    Prototype, Slot, Str, Type, Var, VarType,
};
