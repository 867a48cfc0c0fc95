//! Types, literals and variables.

use std::fmt::{self, Display};

use super::{Escaped, Globals, Key, Notation, Sheet, Style};
use crate::ir::{InitialAddress, Initializer, Prototype, Symbol, Type, VarDef, VarType};
use crate::isa::{ElementType, FuncDirective, Linkage, Number, SymbolAttribute};

/// How many lines of an initialiser show before it is folded.
const INITIALIZER_LINES: usize = 3;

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
pub(super) fn storage(out: &mut Sheet, name: Option<&dyn Fn(&mut Sheet)>, ty: &VarType) {
    out.keyword(bare(ty.space.name()));
    if let Some(bank) = ty.bank {
        out.put_shown(format_args!("[{bank}]"));
    }
    if let Some(name) = name {
        name(out.put(" "));
    }
    out.show(Style::Type, format_args!("{} {}", if name.is_some() { ":" } else { "" }, contents(ty)));
}

/// `f32[16][16] align 8`
fn contents(ty: &VarType) -> impl Display {
    fmt::from_fn(move |f| {
        element_type(ty.element).fmt(f)?;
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
pub(super) fn qualifiers(out: &mut Sheet, linkage: Linkage, attributes: &[SymbolAttribute]) {
    let words: &[_] = match linkage {
        Linkage::Internal => &[],
        Linkage::Extern => &["import"],
        Linkage::Visible => &["export"],
        Linkage::Weak => &["export", "weak"],
        Linkage::Common => &["export", "common"],
    };
    for word in words {
        out.keyword(word).put(" ");
    }
    for attribute in attributes {
        match attribute {
            SymbolAttribute::Managed => out.keyword("managed").put(" "),
            SymbolAttribute::Unified(upper, lower) => {
                out.keyword("unified").put_shown(format_args!("({upper:#x}, {lower:#x}) "))
            }
        };
    }
}

/// What follows a signature: ` maxntid(256, 1, 1) noreturn`.
pub(super) fn directives(out: &mut Sheet, list: &[FuncDirective]) {
    for directive in list {
        let text = directive.to_string();
        let text = bare(text.trim_end_matches(';'));
        match text.split_once(' ') {
            Some((name, arguments)) => {
                out.put(" ").keyword(name).put_shown(format_args!("({})", Escaped(arguments)))
            }
            None => out.put(" ").keyword(text),
        };
    }
}

pub(super) fn prototype(out: &mut Sheet, prototype: &Prototype) {
    let unnamed = |out: &mut Sheet, ty| storage(out, None, ty);
    out.keyword("func").put("(").list(&prototype.params, unnamed).put(")");
    if !prototype.results.is_empty() {
        out.put(" -> (").list(&prototype.results, unnamed).put(")");
    }
    directives(out, &prototype.directives);
}

/// A whole row. `name` writes the variable's own name, and `symbol` those in its initialiser.
pub(super) fn variable(
    out: &mut Sheet,
    globals: &Globals<'_>,
    (key, def): (Key, &VarDef),
    name: &dyn Fn(&mut Sheet),
    symbol: &dyn Fn(&mut Sheet, Symbol),
) {
    qualifiers(out, def.linkage, &def.attributes);
    storage(out, Some(name), &def.ty);
    if let Some(text) = c_string(def).filter(|_| globals.notation == Notation::Readable) {
        out.equals().show(Style::Literal, format_args!("c\"{}\"", text.escape_ascii()));
    } else if let Some(first) = &def.initializer {
        initializer(out.equals(), globals, first, symbol);
    }
    out.end_row(key);
    if globals.notation == Notation::Readable {
        out.fold_after(INITIALIZER_LINES);
    }
}

/// The text in an array of bytes that holds nothing else, such as the format of a `printf`, without its final zero.
fn c_string(def: &VarDef) -> Option<Vec<u8>> {
    const LENGTHS: std::ops::Range<u64> = 4..1024;
    let (Some(Initializer::List(elements)), &[Some(length)]) =
        (&def.initializer, def.ty.dimensions.as_slice())
    else {
        return None;
    };
    if def.ty.size_bytes() != Some(length) || !LENGTHS.contains(&length) {
        return None;
    }
    let bytes = elements.iter().map(|element| match *element {
        Initializer::Number(Number::Signed(byte)) => u8::try_from(byte).ok(),
        _ => None,
    });
    let mut text: Vec<_> = bytes.collect::<Option<_>>()?;
    text.resize(length as usize, 0);
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    (text.pop() == Some(0) && text.iter().all(is_text)).then_some(text)
}

fn initializer(
    out: &mut Sheet,
    globals: &Globals<'_>,
    whole: &Initializer,
    symbol: &dyn Fn(&mut Sheet, Symbol),
) {
    let cx = &globals.module.cx;
    let mut open = vec![std::slice::from_ref(whole).iter().enumerate()];
    while let Some(list) = open.last_mut() {
        let Some((index, element)) = list.next() else {
            open.pop();
            out.put(if open.is_empty() { "" } else { "}" });
            continue;
        };
        out.put(if index > 0 { ", " } else { "" });
        match element {
            // Unstyled, since a table may have millions.
            Initializer::Number(value) => _ = out.put_shown(number(*value)),
            Initializer::Address(place) => address(out, place, symbol),
            Initializer::List(elements) => {
                out.put("{");
                open.push(elements.iter().enumerate());
            }
            Initializer::Fields(fields) => {
                out.put("{").list(fields, |out, &(name, value)| {
                    out.put_shown(format_args!("{}: {}", Escaped(&cx[name]), Escaped(&cx[value])));
                });
                out.put("}");
            }
        }
    }
}

fn address(out: &mut Sheet, address: &InitialAddress, symbol: &dyn Fn(&mut Sheet, Symbol)) {
    if let Some(mask) = address.mask {
        out.put_shown(format_args!("{mask:#x}("));
    }
    let (open, close) = if address.is_generic { ("generic(", ")") } else { ("", "") };
    symbol(out.put(open), address.symbol);
    out.put(close);
    if let Some(offset) = address.offset {
        out.put_shown(format_args!("{offset:+}"));
    }
    out.put(if address.mask.is_some() { ")" } else { "" });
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
