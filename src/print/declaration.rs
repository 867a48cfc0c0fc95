//! Types, literals and variables.

use std::fmt::{self, Display, Write};

use super::page::commas;
use crate::Context;
use crate::ir::{InitialAddress, Initializer, Prototype, Symbol, Type, VarDef, VarType};
use crate::isa::{ElementType, FuncDirective, Linkage, SymbolAttribute};
use crate::syntax::ast::Number;

/// Integers beyond these are mostly masks and descriptors, which read better in hexadecimal.
const DECIMAL: std::ops::Range<i64> = -(1 << 32)..1 << 24;

/// A word of PTX without its dot.
fn bare(word: &str) -> &str {
    word.trim_start_matches('.')
}

pub(super) fn value_type(ty: Type) -> impl Display {
    fmt::from_fn(move |f| match ty {
        Type::Reg(reg) if reg.lanes() > 1 => write!(f, "<{} x {}>", reg.lanes(), bare(reg.scalar().name())),
        Type::Reg(reg) => f.write_str(bare(reg.scalar().name())),
        Type::Carry | Type::Selector => ty.fmt(f),
    })
}

fn element_type(element: ElementType) -> impl Display {
    fmt::from_fn(move |f| match element.data() {
        Some(ty) => value_type(Type::Reg(ty)).fmt(f),
        None => f.write_str(bare(&element.to_string())),
    })
}

/// `shared @tile: f32[16][16] align 8`, or without a name `shared f32[16][16] align 8`.
pub(super) fn storage(name: Option<&str>, ty: &VarType) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str(bare(ty.space.name()))?;
        ty.bank.map_or(Ok(()), |bank| write!(f, "[{bank}]"))?;
        name.map_or(Ok(()), |name| write!(f, " @{name}:"))?;
        write!(f, " {}", element_type(ty.element))?;
        for extent in &ty.dimensions {
            match extent {
                Some(extent) => write!(f, "[{extent}]")?,
                None => f.write_str("[]")?,
            }
        }
        ty.align_bytes.map_or(Ok(()), |bytes| write!(f, " align {bytes}"))?;
        let Some(pointer) = ty.pointer else { return Ok(()) };
        let words = [
            pointer.space.map(|space| bare(space.name()).to_owned()),
            pointer.opaque.map(|opaque| element_type(opaque).to_string()),
            pointer.align_bytes.map(|bytes| format!("align {bytes}")),
        ];
        write!(f, " ptr({})", words.into_iter().flatten().collect::<Vec<_>>().join(" "))
    })
}

/// What stands before `func`, `kernel` or a state space.
pub(super) fn qualifiers(linkage: Linkage, attributes: &[SymbolAttribute]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str(match linkage {
            Linkage::Internal => "",
            Linkage::Extern => "import ",
            Linkage::Visible => "export ",
            Linkage::Weak => "export weak ",
            Linkage::Common => "export common ",
        })?;
        attributes.iter().try_for_each(|attribute| match attribute {
            SymbolAttribute::Managed => f.write_str("managed "),
            SymbolAttribute::Unified(upper, lower) => write!(f, "unified({upper:#x}, {lower:#x}) "),
        })
    })
}

/// What follows a signature: ` maxntid(256, 1, 1) noreturn`.
pub(super) fn directives(list: &[FuncDirective]) -> impl Display {
    fmt::from_fn(move |f| {
        list.iter().try_for_each(|directive| {
            let text = directive.to_string();
            let text = bare(text.trim_end_matches(';'));
            match text.split_once(' ') {
                Some((name, arguments)) => write!(f, " {name}({})", Escaped(arguments)),
                None => write!(f, " {text}"),
            }
        })
    })
}

pub(super) fn prototype(prototype: &Prototype) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "func({})", commas(prototype.params.iter().map(|ty| storage(None, ty))))?;
        if !prototype.results.is_empty() {
            write!(f, " -> ({})", commas(prototype.results.iter().map(|ty| storage(None, ty))))?;
        }
        directives(&prototype.directives).fmt(f)
    })
}

pub(super) fn variable<'a>(
    cx: &Context,
    name: &str,
    def: &VarDef,
    name_of: impl Fn(Symbol) -> &'a str,
) -> String {
    let first = fmt::from_fn(|f| {
        let Some(first) = &def.initializer else { return Ok(()) };
        f.write_str(" = ")?;
        initializer(f, cx, first, &name_of)
    });
    format!("{}{}{first}", qualifiers(def.linkage, &def.attributes), storage(Some(name), &def.ty))
}

fn initializer<'a>(
    f: &mut fmt::Formatter<'_>,
    cx: &Context,
    whole: &Initializer,
    name_of: impl Fn(Symbol) -> &'a str,
) -> fmt::Result {
    let mut open = vec![std::slice::from_ref(whole).iter().enumerate()];
    while let Some(list) = open.last_mut() {
        let Some((index, element)) = list.next() else {
            open.pop();
            f.write_str(if open.is_empty() { "" } else { "}" })?;
            continue;
        };
        f.write_str(if index > 0 { ", " } else { "" })?;
        match element {
            Initializer::Number(value) => number(*value).fmt(f)?,
            Initializer::Address(place) => address(f, place, name_of(place.symbol))?,
            Initializer::List(elements) => {
                f.write_char('{')?;
                open.push(elements.iter().enumerate());
            }
            Initializer::Fields(fields) => {
                let fields =
                    fields.iter().map(|&(name, value)| format!("{}: {}", &cx[name], Escaped(&cx[value])));
                write!(f, "{{{}}}", commas(fields))?;
            }
        }
    }
    Ok(())
}

fn address(f: &mut fmt::Formatter<'_>, address: &InitialAddress, name: &str) -> fmt::Result {
    address.mask.map_or(Ok(()), |mask| write!(f, "{mask:#x}("))?;
    if address.is_generic {
        write!(f, "generic(@{name})")?
    } else {
        write!(f, "@{name}")?
    }
    address.offset.map_or(Ok(()), |offset| write!(f, "{offset:+}"))?;
    f.write_str(if address.mask.is_some() { ")" } else { "" })
}

/// A finite float is the shortest decimal that gives its bits; any other keeps them in PTX's notation.
pub(super) fn number(number: Number) -> impl Display {
    fmt::from_fn(move |f| match number {
        Number::F32(bits) if f32::from_bits(bits).is_finite() => write!(f, "{:?}f", f32::from_bits(bits)),
        Number::F64(bits) if f64::from_bits(bits).is_finite() => write!(f, "{:?}", f64::from_bits(bits)),
        Number::Signed(value) if DECIMAL.contains(&value) => value.fmt(f),
        Number::Signed(value) => write!(f, "{value:#x}"),
        Number::Unsigned(value) if value < DECIMAL.end.cast_unsigned() => value.fmt(f),
        Number::Unsigned(value) => write!(f, "{value:#x}"),
        Number::F32(_) | Number::F64(_) => number.fmt(f),
    })
}

/// Text from the input, with escapes for what would break a line or drive a terminal.
pub(super) struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '\\' | '\'' | '"' => f.write_char(character),
            _ => character.escape_debug().fmt(f),
        })
    }
}

pub(super) struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", Escaped(self.0))
    }
}
