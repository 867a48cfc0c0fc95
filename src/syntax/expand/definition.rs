//! A macro's definition, and the copy of its body that each use gets.

use std::borrow::Cow;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::locals::{Renaming, renamings};
use super::registers::split_index;
use super::{
    Expanded, Expander, Origin, Piece, Use, evaluate, joined, macro_error, pieces, quote, significant,
    substitute,
};
use crate::Span;
use crate::isa::ScalarType;
use crate::syntax::TokenKind;

pub(super) struct Macro<'a> {
    name: Span,
    params: Vec<Param>,
    index_of_param: FxHashMap<String, usize>,
    body: Vec<Piece<'a>>,
    /// One for each piece of the body.
    renamings: Vec<Renaming>,
}

struct Param {
    span: Span,
    kind: ParamKind,
}

/// What a parameter takes.
#[derive(Copy, Clone, PartialEq, Eq)]
enum ParamKind {
    Any,
    /// A register or a number that an instruction of this type could take.
    Value(ScalarType),
    /// `.imm`
    Constant,
    /// `.modifier`
    Modifier,
}

impl<'a> Expander<'a> {
    /// Reads the definition after a `.MACRO`, and gives what follows its `.ENDMACRO`.
    pub(super) fn define<'p>(
        &mut self,
        keyword: &Piece,
        after: &'p [Piece<'a>],
    ) -> Expanded<&'p [Piece<'a>]> {
        let end = after.iter().position(|piece| matches!(&*piece.text, ".ENDMACRO" | ".MACRO"));
        let Some(end) = end.filter(|&end| after[end].text == ".ENDMACRO") else {
            let error = self.error(keyword.origin, "this `.MACRO` has no `.ENDMACRO`");
            return Err(end
                .into_iter()
                .fold(error, |error, next| error.also(after[next].origin.span, "before the next one")));
        };
        let definition = &after[..end];
        let open = definition.iter().position(|piece| piece.text == "{").unwrap_or(end);
        let close =
            definition.iter().rposition(|piece| !piece.is_trivia()).filter(|&last| after[last].text == "}");
        let header: Vec<_> = significant(&definition[..open]).collect();
        let ([name, params @ .., semicolon], Some(close)) =
            (header.as_slice(), close.filter(|&close| open < close))
        else {
            return Err(self.malformed_definition(keyword.origin));
        };
        if name.kind != TokenKind::Name || semicolon.text != ";" {
            return Err(self.malformed_definition(name.origin));
        }
        if let Some(earlier) = self.macros.get(&*name.text) {
            let error = self.error(name.origin, format!("the macro {} is defined twice", quote(&name.text)));
            return Err(error.also(earlier.name, "first defined here"));
        }

        let body = definition[open + 1..close].to_vec();
        let (renamings, index_of_param) = (renamings(&body), FxHashMap::default());
        let mut defined =
            Macro { name: name.origin.span, params: Vec::new(), index_of_param, body, renamings };
        for param in params.split(|comma| comma.text == ",").filter(|_| !params.is_empty()) {
            let (kind, param_name) = match param {
                [name] if name.kind == TokenKind::Name => (ParamKind::Any, name),
                [kind, name] if kind.kind == TokenKind::Directive && name.kind == TokenKind::Name => {
                    (self.param_kind(kind)?, name)
                }
                _ => return Err(self.malformed_definition(param.first().unwrap_or(name).origin)),
            };
            if defined.index_of_param.insert(param_name.text.to_string(), defined.params.len()).is_some() {
                return Err(self.error(param_name.origin, "two parameters have this name"));
            }
            defined.params.push(Param { span: param[0].origin.span.to(param_name.origin.span), kind });
        }
        self.macros.insert(name.text.to_string(), Rc::new(defined));
        let rest = &after[end + 1..];
        Ok(if rest.first().is_some_and(|next| next.text == ";") { &rest[1..] } else { rest })
    }

    fn malformed_definition(&self, origin: Origin) -> crate::Diagnostic {
        self.error(origin, "malformed macro definition")
            .with_help("the form is `.MACRO name a, .b32 b; { body } .ENDMACRO`")
    }

    fn param_kind(&self, kind: &Piece) -> Expanded<ParamKind> {
        match &*kind.text {
            ".imm" => Ok(ParamKind::Constant),
            ".modifier" => Ok(ParamKind::Modifier),
            ty => ScalarType::from_name(ty).map(ParamKind::Value).ok_or_else(|| {
                self.error(kind.origin, format!("{} is not a type of parameter", quote(ty)))
                    .with_help("use a register type such as `.b32`, `.imm`, `.modifier`, or nothing")
            }),
        }
    }

    /// The body of `used`, with arguments in place of parameters and fresh names in place of local ones.
    pub(super) fn instantiate(
        &mut self,
        used: &Macro<'a>,
        name: &Piece,
        arguments: &[Piece<'a>],
    ) -> Expanded<Vec<Piece<'a>>> {
        let arguments = split_arguments(arguments);
        if arguments.len() != used.params.len() || arguments.iter().any(|argument| argument.is_empty()) {
            let (wanted, given) =
                (used.params.len(), arguments.iter().filter(|argument| !argument.is_empty()).count());
            let plural = if wanted == 1 { "" } else { "s" };
            let message = match wanted == given {
                true => "this use of a macro has an extra comma".into(),
                false => format!("{} takes {wanted} argument{plural}, not {given}", quote(&name.text)),
            };
            return Err(self.error(name.origin, message).also(used.name, "defined here"));
        }
        let checked =
            used.params.iter().zip(arguments).map(|(param, argument)| self.argument(param, argument));
        let arguments = checked.collect::<Expanded<Vec<_>>>()?;

        self.uses.push(Use { name: name.origin, definition: used.name });
        let within = Some(self.uses.len() as u32 - 1);
        let suffix = format!("{}{}", self.local_marker, self.uses.len());
        // All is charged before any argument is copied, so that a body past the limit is never built.
        let mut parts = Vec::with_capacity(used.body.len());
        for (piece, renaming) in used.body.iter().zip(&used.renamings) {
            let mut piece = Piece { origin: Origin { within, ..piece.origin }, ..piece.clone() };
            let param = used.index_of_param.get(piece.text.strip_prefix('.').unwrap_or(&piece.text));
            let argument = param
                .filter(|&&index| {
                    piece.kind == TokenKind::Name || used.params[index].kind == ParamKind::Modifier
                })
                .map(|&index| &*arguments[index]);
            match renaming {
                _ if argument.is_some() || !self.registers.is_in_function() => {}
                Renaming::None => {}
                Renaming::Name => piece.text.to_mut().push_str(&suffix),
                Renaming::Range => {
                    let (prefix, index) = split_index(&piece.text);
                    piece.text = format!("{prefix}{suffix}_{index}").into();
                }
            }
            self.charge(&piece, argument.unwrap_or(std::slice::from_ref(&piece)))?;
            parts.push((piece, argument));
        }
        let mut body = Vec::with_capacity(parts.iter().map(|(_, it)| it.map_or(1, <[_]>::len)).sum());
        for (piece, argument) in parts {
            match argument {
                Some(argument) => substitute(&piece, argument, &mut body),
                None => body.push(piece),
            }
        }
        Ok(body)
    }

    /// Checks an argument against its parameter. A typed constant is replaced by its value.
    fn argument<'p>(&self, param: &Param, argument: &'p [Piece<'a>]) -> Expanded<Cow<'p, [Piece<'a>]>> {
        let (first, text) = (&argument[0], joined(argument));
        let constant = evaluate(&text).ok();
        let mismatch = match (param.kind, constant, argument) {
            (ParamKind::Any, ..) => return Ok(argument.into()),
            (ParamKind::Modifier, ..) if argument.iter().all(|piece| piece.kind == TokenKind::Directive) => {
                None
            }
            (ParamKind::Modifier, ..) => Some("expected a modifier such as `.f32`".into()),
            (ParamKind::Constant, constant, _) => constant.is_none().then(|| "expected a constant".into()),
            (ParamKind::Value(ty), Some(value), _) => (!ty.is_bits()
                && ty.is_float() != value.as_integer().is_none())
            .then(|| format!("expected a `{ty}` value")),
            (ParamKind::Value(ty), None, [register]) if register.kind == TokenKind::Name => {
                let found = self.registers.type_of(&register.text).filter(|found| !fits(*found, ty));
                found.map(|found| format!("expected `{ty}`, found a `{found}` register"))
            }
            (ParamKind::Value(_), None, [register, lane])
                if register.kind == TokenKind::Name && lane.kind == TokenKind::Directive =>
            {
                None
            }
            (ParamKind::Value(ScalarType::Pred), None, [not, _]) if not.text == "!" => {
                return self.argument(param, &argument[1..]).map(|_| argument.into());
            }
            (ParamKind::Value(ty), ..) => Some(format!("expected a `{ty}` register or constant")),
        };
        if let Some(label) = mismatch {
            let error = macro_error(format!("the argument {} has the wrong type", quote(text.trim())));
            return Err(self.locate(error, first.origin, &label).also(param.span, "for this parameter"));
        }
        let Some(value) = constant.filter(|_| argument.len() > 1) else { return Ok(argument.into()) };
        let owned = |piece: Piece| Piece {
            kind: piece.kind,
            text: piece.text.to_string().into(),
            space: "",
            origin: first.origin,
        };
        Ok(pieces(&value.to_string(), 0).into_iter().map(owned).collect())
    }
}

/// PTX's rule for operands: sizes agree, and integers and floats meet only through the bit-size types.
fn fits(found: ScalarType, wanted: ScalarType) -> bool {
    found.bits() == wanted.bits()
        && (found.is_bits() || wanted.is_bits() || found.is_float() == wanted.is_float())
}

/// Splits at the commas that are outside all brackets.
fn split_arguments<'p, 'a>(arguments: &'p [Piece<'a>]) -> Vec<&'p [Piece<'a>]> {
    let mut depth = 0usize;
    let is_separator = |piece: &Piece| {
        match &*piece.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && piece.text == ","
    };
    if arguments.is_empty() { Vec::new() } else { arguments.split(is_separator).collect() }
}
