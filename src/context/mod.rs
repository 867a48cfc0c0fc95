//! The [`Context`]: interners, entity allocators and custom instructions, shared by modules and threads.

mod attr;
mod defs;
mod entity;
mod inst;
mod interner;

use std::borrow::Borrow;
use std::fmt;
use std::ops::Index;

pub use attr::Attr;
pub(crate) use attr::{AttrSet, AttrSets};
pub(crate) use defs::InlinedAt;
pub use defs::{ConstDef, ConstKind, LocDef, Prototype, Type, VarType};
pub(crate) use entity::{Arena, Number, OwnedNumber, handles, sealed::Owner, sealed::Sealed};
pub use entity::{EntityMap, Handle};
pub(crate) use inst::{BasicForm, Leaf, opaque_usage};
pub use inst::{InstDef, Slot};
use interner::Interner;

use crate::isa::{Form, FuncKind, OpcodeDef, SymbolArg, ToSpelling};

handles! {
    /// An interned string.
    pub struct Str;
    /// An interned [`ConstDef`].
    pub struct Const;
    /// An interned [`OpcodeDef`]: a spelling such as `ld.global.u32`, resolved against the table once.
    pub struct Opcode;
    /// An interned [`InstDef`]: an opcode with the shapes of its operands.
    pub struct Inst;
    /// An interned [`LocDef`]: a place in the source that the PTX was compiled from.
    pub struct Loc;
    /// A function or a kernel. Its definition is in the [`Module`](crate::Module).
    pub struct Func;
    /// A variable or a parameter. Its definition is in the module or the function that declares it.
    pub struct Var;
}

/// Owns what has no identity, and gives identities to functions and variables.
///
/// Modules that share a context can share handles. It is `Send + Sync`, and only ever grows.
///
/// ```
/// let cx = ptxt::Context::new();
/// let name = cx.intern("saxpy");
/// assert_eq!(name, cx.intern("saxpy"));
/// assert_eq!(&cx[name], "saxpy");
/// ```
#[derive(Default)]
pub struct Context {
    strs: Interner<Box<str>>,
    consts: Interner<ConstDef>,
    opcodes: Interner<OpcodeDef>,
    insts: Interner<InstDef>,
    locs: Interner<LocDef>,
    pub(crate) attr_sets: AttrSets,
    /// What never changes about each entity, so that an operand can be checked without its module.
    funcs: boxcar::Vec<FuncKind>,
    vars: boxcar::Vec<SymbolArg>,
    custom_forms: elsa::sync::FrozenVec<Box<Form>>,
}

impl Context {
    /// An empty context. Wrap it in an `Arc` to make modules with it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Describes an instruction that the table lacks. From then on it is checked and optimised like any other.
    ///
    /// What has been lowered or built by now keeps the opcodes that it has.
    pub fn register(&self, form: Form) {
        self.custom_forms.push(Box::new(form));
        // After the push, so that an opcode which another thread resolves without the form is forgotten too.
        self.opcodes.forget_keys();
    }

    /// The handle of `def`. Equal definitions get equal handles, and `cx[handle]` gives the definition back.
    pub fn intern<T: Intern>(&self, def: T) -> T::Handle {
        def.intern_in(self)
    }

    /// The opcode with this spelling, such as `add.rn.f32`, or this meaning. One that the table lacks is opaque.
    pub fn opcode(&self, opcode: impl ToSpelling) -> Opcode {
        let spelling = &*opcode.to_spelling();
        let resolve =
            |spelling| OpcodeDef::resolve(spelling, &self.custom_forms.iter().cloned().collect::<Vec<_>>());
        Opcode::new(Owner::NONE, self.opcodes.intern(spelling, |def, key| def.spelling() == *key, resolve))
    }

    pub(crate) fn new_func(&self, kind: FuncKind) -> Func {
        Func::new(Owner::NONE, self.funcs.push(kind))
    }

    pub(crate) fn new_var(&self, facts: SymbolArg) -> Var {
        Var::new(Owner::NONE, self.vars.push(facts))
    }

    pub(crate) fn func_kind(&self, func: Func) -> FuncKind {
        self.funcs[func.index()]
    }

    pub(crate) fn var_facts(&self, var: Var) -> SymbolArg {
        self.vars[var.index()]
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}

/// A definition that [`Context::intern`] takes.
pub trait Intern {
    /// Its handle.
    type Handle;

    /// What [`Context::intern`] does.
    fn intern_in(self, cx: &Context) -> Self::Handle;
}

/// Each row is a handle, its definition, their table, and what [`Context::intern`] makes one from, if it does.
macro_rules! interned {
    ($($handle:ty => $def:ty, $field:ident $(, from $key:ty)?;)*) => {$(
        impl Index<$handle> for Context {
            type Output = $def;

            #[inline]
            fn index(&self, handle: $handle) -> &$def {
                self.$field.get(handle.index())
            }
        }

        $(impl Intern for $key {
            type Handle = $handle;

            fn intern_in(self, cx: &Context) -> $handle {
                let is_match = |def: &_, key: &Self| Borrow::<$def>::borrow(def) == Borrow::<$def>::borrow(key);
                <$handle>::new(Owner::NONE, cx.$field.intern(self, is_match, Into::into))
            }
        })?
    )*};
}

interned! {
    Str => str, strs, from &str;
    Const => ConstDef, consts, from ConstDef;
    Opcode => OpcodeDef, opcodes;
    Inst => InstDef, insts, from InstDef;
    Loc => LocDef, locs, from LocDef;
}
