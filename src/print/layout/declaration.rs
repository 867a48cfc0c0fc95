//! Types and literals, and declarations, which read as in PTX.

use std::fmt::{self, Display};

use super::{Escaped, Key, Sheet, Style};
use crate::ir::{Initializer, Symbol, Type, VarDef, VarType};
use crate::isa::{FuncDirective, Linkage, Number, ScalarType};
use crate::syntax::{TokenKind, tokenize};
use crate::{Context, lift};

/// How many lines of an initialiser a page shows before it folds them.
const INITIALIZER_LINES: usize = 3;

/// Integers beyond these are mostly masks and descriptors, which read better in hexadecimal.
const DECIMAL: std::ops::Range<i64> = -(1 << 32)..1 << 24;

pub(super) fn value_type(ty: Type) -> impl Display {
    fmt::from_fn(move |f| match ty {
        Type::Reg(reg) if reg.lanes() > 1 => write!(f, "<{} x {}>", reg.lanes(), &reg.scalar().name()[1..]),
        Type::Reg(reg) => f.write_str(&reg.scalar().name()[1..]),
        Type::Carry | Type::Selector => ty.fmt(f),
    })
}

/// Styles a piece of PTX, and gives its floats in decimal. `name` writes what each `@` in it stands for.
pub(super) fn ptx(out: &mut Sheet, text: impl Display, mut name: impl FnMut(&mut Sheet)) -> &mut Sheet {
    let (text, mut done) = (text.to_string(), 0);
    for token in tokenize(&text) {
        out.put(&text[done..token.span.range().start]);
        done = token.span.range().end;
        let bits = || u64::from_str_radix(token.text.get(2..)?, 16).ok();
        match (token.kind, token.text) {
            (_, "@") => name(out),
            (_, "=") => _ = out.mark_equals().put("="),
            (_, ";") => {}
            (TokenKind::Directive, word) if ScalarType::from_name(word).is_some() => {
                _ = out.word(Style::Type, word)
            }
            (TokenKind::Directive, word) => _ = out.keyword(word),
            (TokenKind::String, word) => _ = out.show(Style::Literal, Escaped(word)),
            // Numbers have no style, since a table may have millions.
            (_, word)
                if word.starts_with("0f")
                    && let Some(bits) = bits() =>
            {
                _ = out.put_shown(number(Number::F32(bits as u32)))
            }
            (_, word)
                if word.starts_with("0d")
                    && let Some(bits) = bits() =>
            {
                _ = out.put_shown(number(Number::F64(bits)))
            }
            (_, word) => _ = out.put(word),
        }
    }
    out
}

pub(super) fn linkage(out: &mut Sheet, linkage: Linkage) {
    match linkage {
        Linkage::Internal => out,
        Linkage::Extern => out.keyword("import").put(" "),
        Linkage::Visible => out.keyword("export").put(" "),
        Linkage::Weak | Linkage::Common => out.keyword(&linkage.name()[1..]).put(" "),
    };
}

/// `.param .u32 _`, or for a register `u32`.
pub(super) fn unnamed(out: &mut Sheet, ty: &VarType) {
    match ty.as_register() {
        Some(ty) => out.show(Style::Type, value_type(ty)),
        None => ptx(out, lift::declaration("_", ty), |_| {}),
    };
}

/// What follows a signature: ` .maxntid 256, 1, 1`.
pub(super) fn directives(out: &mut Sheet, list: &[FuncDirective]) {
    list.iter().for_each(|directive| _ = ptx(out.put(" "), directive, |_| {}));
}

/// A whole row. `name` writes the variable's own name if it is given `None`, and else one in its initialiser.
pub(super) fn variable(
    out: &mut Sheet,
    cx: &Context,
    key: Key,
    def: &VarDef,
    name: impl Fn(&mut Sheet, Option<Symbol>),
) {
    let mut symbols =
        [None].into_iter().chain(def.initializer.iter().flat_map(Initializer::symbols).map(Some));
    let mut declared = lift::variable(cx, "@", def, &mut |_| "@");
    linkage(out, std::mem::take(&mut declared.linkage));
    ptx(out, declared, |out| name(out, symbols.next().flatten())).end_row(key);
    match c_string(def) {
        Some(text) => out.comment(format_args!("// \"{}\"", text.escape_ascii())),
        None => out.fold_after(INITIALIZER_LINES),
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
