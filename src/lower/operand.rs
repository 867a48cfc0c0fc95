//! Resolves the names in operands, and boils their shapes down to a key that is cheap to look up.

use super::body::BodyLowerer;
use super::scope::Meaning;
use super::{name_error, type_error};
use crate::context::{Leaf, Sealed};
use crate::ir::hints::RegDecl;
use crate::ir::{ConstKind, Func, Str, Symbol, Type, Value, Var};
use crate::isa::{Arg, Number, RegType, Shape, Sign, SpecialReg, Term, Version};
use crate::syntax::ast::{Ident, NameUse, Operand, OperandKind};
use crate::{Context, Diagnostic, Severity, Span};

/// What one leaf of an operand turned out to be.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Resolved {
    /// A register, as its undefined value.
    Reg(Value, RegType),
    Int(i64),
    F32(u32),
    F64(u64),
    Var(Var),
    Func(Func),
    Name(Str),
    /// The label of a `.callprototype` or `.calltargets`.
    Callees(Value),
    Special(SpecialReg),
    Sink,
}

impl Resolved {
    pub fn constant(self) -> Option<ConstKind> {
        Some(match self {
            Self::Int(value) => ConstKind::Int(value),
            Self::F32(bits) => ConstKind::F32(bits),
            Self::F64(bits) => ConstKind::F64(bits),
            Self::Var(var) => ConstKind::Var(var),
            Self::Func(func) => ConstKind::Func(func),
            Self::Name(name) => ConstKind::Name(name),
            Self::Reg(..) | Self::Callees(_) | Self::Special(_) | Self::Sink => return None,
        })
    }

    pub fn arg(self, cx: &Context) -> Arg {
        match self {
            Self::Reg(_, ty) => Arg::Reg(ty),
            Self::Special(reg) => Arg::Special(reg),
            Self::Sink => Arg::Sink,
            _ => self.constant().and_then(|constant| constant.as_arg(cx)).unwrap_or(Arg::MetadataLabel),
        }
    }

    pub fn leaf(self, cx: &Context) -> Leaf {
        match self {
            Self::Reg(value, _) => Leaf::Value(value.index()),
            Self::Var(_) if matches!(self.arg(cx), Arg::Reg(_)) => Leaf::RegVariable,
            _ => Leaf::Other,
        }
    }
}

/// The operands of one instruction, flattened. The buffers are used again for the next.
#[derive(Default)]
pub(super) struct Flat {
    /// In the order of [`Shape::for_each_leaf`].
    pub leaves: Vec<Resolved>,
    /// All that the table's verdict depends on, apart from the values of numbers.
    pub key: Vec<u16>,
}

// The words of a key. Each keeps its details in its low twelve bits, or in words without a tag beside it.
const REG: u16 = 0x1000;
const OTHER_LEAF: u16 = 0x2000;
const VAR: u16 = 0x3000;
const OPEN: u16 = 0x4000;
const CLOSE: u16 = 0x5000;
const DECORATION: u16 = 0x6000;
pub(super) const VALUES: u16 = 0x7000;

#[inline]
fn type_word(ty: RegType) -> u16 {
    ty.scalar() as u16 | u16::from(ty.lanes()) << 6
}

impl Flat {
    #[inline]
    pub fn clear(&mut self) {
        self.leaves.clear();
        self.key.clear();
    }

    #[inline(always)]
    fn push(&mut self, cx: &Context, leaf: Resolved) {
        self.leaves.push(leaf);
        let word = match leaf {
            Resolved::Reg(_, ty) => REG | type_word(ty),
            Resolved::Int(_) => OTHER_LEAF,
            Resolved::F32(_) => OTHER_LEAF | 1,
            Resolved::F64(_) => OTHER_LEAF | 2,
            Resolved::Sink => OTHER_LEAF | 3,
            Resolved::Name(_) | Resolved::Callees(_) => OTHER_LEAF | 4,
            Resolved::Func(func) => OTHER_LEAF | (5 + cx.func_kind(func) as u16),
            Resolved::Special(reg) => {
                self.key.extend(reg.name().bytes().map(u16::from));
                OTHER_LEAF | 7
            }
            Resolved::Var(var) => {
                let facts = cx.var_facts(var);
                let flags = [facts.is_array, facts.is_input_param, facts.is_kernel_param]
                    .into_iter()
                    .fold(0, |flags, flag| flags << 1 | u16::from(flag));
                match facts.element.data() {
                    Some(ty) => self.key.push(type_word(ty)),
                    None => self.key.extend(facts.element.to_string().bytes().map(u16::from)),
                }
                VAR | (facts.space as u16) << 3 | flags
            }
        };
        self.key.push(word);
    }
}

impl<'a> BodyLowerer<'_, 'a> {
    #[inline(always)]
    pub fn flatten(&mut self, operand: &Operand<'a>, flat: &mut Flat) -> Result<(), Diagnostic> {
        if let OperandKind::Name(NameUse { sign: None, name, selector: None, offset: None }) = operand.kind
            && let Some((decl, number)) = self.scopes.find_quickly(name)
            && let leaf @ Resolved::Reg(_, ty) = self.resolve_register(decl, number)
        {
            flat.leaves.push(leaf);
            flat.key.push(REG | type_word(ty));
            return Ok(());
        }
        if let OperandKind::Number(Number::Signed(value), _) = operand.kind {
            flat.push(self.cx, Resolved::Int(value));
            return Ok(());
        }
        self.flatten_any(operand, flat)
    }

    #[inline(always)]
    fn resolve_register(&mut self, decl: RegDecl, number: u32) -> Resolved {
        let (value, Type::Reg(ty)) = self.register(decl, number) else {
            unreachable!("only registers have names")
        };
        Resolved::Reg(value, ty)
    }

    fn flatten_any(&mut self, operand: &Operand<'a>, flat: &mut Flat) -> Result<(), Diagnostic> {
        match &operand.kind {
            OperandKind::Name(name) => {
                let ident = Ident { text: name.name, span: operand.span };
                let leaf = match self.resolve(ident) {
                    Ok(Resolved::Callees(_)) => {
                        let message =
                            format!("`{}` is a label, which only an indirect `call` takes", name.name);
                        return Err(type_error(operand.span, message));
                    }
                    Ok(leaf) => leaf,
                    Err(error) => self.keep_undeclared(ident, error)?,
                };
                flat.push(self.cx, leaf);
                if name.sign.is_some() || name.selector.is_some() || name.offset.is_some() {
                    let sign = name.sign.map_or(0, |sign| 1 + u16::from(sign == Sign::Minus));
                    flat.key.extend(
                        name.selector.iter().flat_map(|selector| selector.name().bytes().map(u16::from)),
                    );
                    flat.key.push(DECORATION | sign << 1 | u16::from(name.offset.is_some()));
                    flat.leaves.extend(name.offset.map(Resolved::Int));
                }
            }
            &OperandKind::Number(number, _) => flat.push(self.cx, resolve_number(number)),
            OperandKind::Sink => flat.push(self.cx, Resolved::Sink),
            OperandKind::Vector(parts) => self.flatten_parts(0, parts, flat)?,
            OperandKind::Pair(parts) => self.flatten_parts(1, parts, flat)?,
            OperandKind::Address(parts) => self.flatten_parts(2, parts, flat)?,
            OperandKind::Element(parts) => self.flatten_parts(3, parts, flat)?,
            OperandKind::List(parts) => self.flatten_parts(4, parts, flat)?,
        }
        Ok(())
    }

    fn flatten_parts(
        &mut self,
        bracket: u16,
        parts: &[Operand<'a>],
        flat: &mut Flat,
    ) -> Result<(), Diagnostic> {
        flat.key.push(OPEN | bracket);
        parts.iter().try_for_each(|part| self.flatten(part, flat))?;
        flat.key.push(CLOSE);
        Ok(())
    }

    #[inline]
    pub fn resolve(&mut self, name: Ident<'a>) -> Result<Resolved, Diagnostic> {
        if let Some((decl, number)) = self.scopes.find_quickly(name.text) {
            return Ok(self.resolve_register(decl, number));
        }
        let Some((binding, number)) = self.scopes.find(name.text) else { return self.resolve_outside(name) };
        match binding.meaning {
            Meaning::Regs(decl) => Ok(self.resolve_register(decl, number)),
            Meaning::Var(var) => Ok(Resolved::Var(var)),
            Meaning::Callees(value) => Ok(Resolved::Callees(value)),
            Meaning::Label(_) | Meaning::JumpTable(_) => {
                let message = format!("`{}` is a label, which only `bra` and `brx.idx` take", name.text);
                Err(type_error(name.span, message).also(binding.name.span, "defined here"))
            }
        }
    }

    fn resolve_outside(&mut self, name: Ident<'a>) -> Result<Resolved, Diagnostic> {
        if self.outline.globals.contains_key(name.text) {
            return Ok(match self.outline.resolve(name)? {
                Symbol::Var(var) => Resolved::Var(var),
                Symbol::Func(func) => Resolved::Func(func),
            });
        }
        if let Some(reg) = SpecialReg::from_name(name.text) {
            return Ok(Resolved::Special(reg));
        }
        if self.outline.metadata_labels.contains(name.text) {
            return Ok(Resolved::Name(self.cx.intern(name.text)));
        }
        let error = name_error(name.span, format!("`{}` is not declared", name.text));
        if !self.caches.take_explanation() {
            return Err(error);
        }
        let specials = SpecialReg::all().map(|reg| -> &str { reg.name() });
        let error = error.suggest(name.text, specials.chain(self.outline.globals.keys().copied()));
        Err(self.scopes.explain(name.text, error))
    }

    /// In PTX newer than the table, a name that nothing declares may be a new special register or keyword.
    #[cold]
    fn keep_undeclared(&mut self, name: Ident<'a>, error: Diagnostic) -> Result<Resolved, Diagnostic> {
        let is_declared =
            self.scopes.find(name.text).is_some() || self.outline.globals.contains_key(name.text);
        let is_newer = self.outline.module.version > Version::NEWEST;
        if is_declared || !is_newer || self.report.tolerable_severity == Severity::Error {
            return Err(error);
        }
        self.report.add_tolerable(error);
        self.jumps.kept_names.push(name);
        Ok(Resolved::Name(self.cx.intern(name.text)))
    }
}

pub(super) fn resolve_number(number: Number) -> Resolved {
    match number {
        Number::Signed(value) => Resolved::Int(value),
        Number::Unsigned(value) => Resolved::Int(value.cast_signed()),
        Number::F32(bits) => Resolved::F32(bits),
        Number::F64(bits) => Resolved::F64(bits),
    }
}

/// The shape of an operand, with the span of each leaf in its place.
pub(super) fn shape_of(operand: &Operand<'_>) -> Shape<Span> {
    let all = |parts: &[Operand<'_>]| parts.iter().map(shape_of).collect();
    match &operand.kind {
        OperandKind::Name(name) => Shape::Term(Term {
            sign: name.sign,
            leaf: operand.span,
            selector: name.selector,
            offset: name.offset.map(|_| operand.span),
        }),
        OperandKind::Number(..) | OperandKind::Sink => Shape::Term(Term::new(operand.span)),
        OperandKind::Vector(parts) => Shape::Vector(all(parts)),
        OperandKind::Pair(parts) => Shape::Pair(all(parts)),
        OperandKind::Address(parts) => Shape::Address(all(parts)),
        OperandKind::Element(parts) => Shape::Element(all(parts)),
        OperandKind::List(parts) => Shape::List(all(parts)),
    }
}
