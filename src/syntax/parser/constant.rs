//! Literals and constant expressions, evaluated as ptxas does (PTX ISA, "Constants").
//!
//! Where the manual and ptxas differ, ptxas wins: `?:` takes only integers and keeps the signedness of the
//! branch it picks, shift counts wrap at 64, and a `0f` literal in parentheses is its bits read as a double.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::{Parsed, Parser, syntax_error};
use crate::isa::Number;
use crate::limits::MAX_EXPRESSION_DEPTH;
use crate::syntax::token::{self, TokenKind, span};
use crate::{Diagnostic, DiagnosticKind, Span};

pub(super) const WARP_SIZE: &str = "WARP_SZ";

/// The value of `text`, which must be one constant expression.
pub(in crate::syntax) fn evaluate(text: &str) -> Parsed<Number> {
    let mut parser = Parser::new(text, 0);
    let value = parser.constant()?;
    if parser.is_at_end() { Ok(value) } else { Err(parser.unexpected("an operator")) }
}

/// An operator that waits for its right side.
#[derive(Copy, Clone)]
enum Pending<'a> {
    Parenthesis,
    Unary(u8),
    Cast { is_signed: bool },
    Binary(Number, &'a str, u8),
    Then { condition: Number },
    Else { condition: Number, if_true: Number },
}

const CONDITIONAL_PRECEDENCE: u8 = 1;

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "*" | "/" | "%" => 11,
        "+" | "-" => 10,
        "<<" | ">>" => 9,
        "<" | ">" | "<=" | ">=" => 8,
        "==" | "!=" => 7,
        "&" => 6,
        "^" => 5,
        "|" => 4,
        "&&" => 3,
        "||" => 2,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    /// Takes a plain decimal integer too short to overflow, which is what most numbers are.
    #[inline]
    pub(super) fn short_decimal(&mut self) -> Option<u64> {
        const MOST_DIGITS: usize = 18;
        let (bytes, start) = (self.bytes(), self.position);
        let (mut end, mut value) = (start, 0);
        while let digit @ b'0'..=b'9' = token::byte(bytes, end)
            && end - start < MOST_DIGITS
        {
            value = value * 10 + u64::from(digit - b'0');
            end += 1;
        }
        let next = token::byte(bytes, end);
        if end == start || token::is_word(next) || next == b'.' || (bytes[start] == b'0' && end > start + 1) {
            return None;
        }
        self.take_to(end);
        Some(value)
    }

    /// Takes a literal or `WARP_SZ`, if one is next.
    #[inline]
    pub(super) fn literal(&mut self) -> Parsed<Option<Number>> {
        match self.short_decimal() {
            Some(value) => Ok(Some(Number::Signed(value as i64))),
            None => self.other_literal(),
        }
    }

    fn other_literal(&mut self) -> Parsed<Option<Number>> {
        let Some(token) = self.peek_token() else { return Ok(None) };
        let value = match token.kind {
            TokenKind::Integer => integer_value(token.text),
            TokenKind::Float => float_value(token.text),
            TokenKind::Name if token.text == WARP_SIZE => Ok(Number::Signed(32)),
            _ => return Ok(None),
        };
        let value = value.map_err(|why| syntax_error("this number is out of range").at(token.span, why))?;
        self.take(token.text);
        Ok(Some(value))
    }

    /// Takes an integer literal, where the grammar has no room for an expression.
    #[inline]
    pub(super) fn literal_u64(&mut self, what: &str) -> Parsed<u64> {
        let before = (self.position, self.taken_end);
        self.literal()?.and_then(Number::as_integer).ok_or_else(|| {
            (self.position, self.taken_end) = before;
            self.unexpected(what)
        })
    }

    #[inline]
    pub(super) fn literal_u32(&mut self, what: &str) -> Parsed<u32> {
        let start = self.position;
        u32::try_from(self.literal_u64(what)?).map_err(|_| {
            syntax_error("this number is out of range").at(self.span_from(start), "it must fit in 32 bits")
        })
    }

    /// Takes a constant expression that must be an integer.
    #[inline]
    pub(super) fn integer_constant(&mut self) -> Parsed<i64> {
        let start = self.position;
        let bits = self.constant()?.as_integer().ok_or_else(|| {
            syntax_error("expected an integer").at(self.span_from(start), "this is a floating-point number")
        })?;
        Ok(bits as i64)
    }

    /// Takes a constant expression.
    #[inline]
    pub(super) fn constant(&mut self) -> Parsed<Number> {
        if self.is_ir
            && let Some(number) = self.ir_float()
        {
            return Ok(number);
        }
        let before = (self.position, self.taken_end);
        let is_negative = self.eat(b'-');
        match self.literal()? {
            Some(Number::Signed(value)) if matches!(self.peek(), b',' | b';' | b']' | b'}') => {
                return Ok(Number::Signed(if is_negative { -value } else { value }));
            }
            Some(value) if !is_negative && matches!(self.peek(), b',' | b';' | b'}') => return Ok(value),
            _ => (self.position, self.taken_end) = before,
        }
        self.expression()
    }

    /// Operator-precedence parsing, with the stack on the heap.
    fn expression(&mut self) -> Parsed<Number> {
        let mut pending = SmallVec::<[(Pending<'a>, Span); 4]>::new();
        loop {
            let mut value = self.prefixes_and_literal(&mut pending)?;
            loop {
                let next = self.peek_token();
                let (operator, at) = next.map_or(("", Span::default()), |next| (next.text, next.span));
                let binary = precedence(operator);
                let floor = binary.unwrap_or(CONDITIONAL_PRECEDENCE + u8::from(operator == "?"));
                value = reduce(&mut pending, value, floor)?;
                let waiting = match (operator, binary, pending.last().copied()) {
                    (_, Some(precedence), _) => Pending::Binary(value, operator, precedence),
                    ("?", ..) => Pending::Then { condition: value },
                    (":", _, Some((Pending::Then { condition }, _))) => {
                        pending.pop();
                        Pending::Else { condition, if_true: value }
                    }
                    (")", _, Some((Pending::Parenthesis, _))) => {
                        pending.pop();
                        self.take(operator);
                        continue;
                    }
                    (_, _, Some((Pending::Parenthesis, open))) => return Err(self.unclosed(open, "`)`")),
                    (_, _, Some(_)) => return Err(self.unexpected("the `:` of `? :`")),
                    (_, _, None) => return Ok(value),
                };
                pending.push((waiting, at));
                self.take(operator);
                break;
            }
        }
    }

    fn prefixes_and_literal(&mut self, pending: &mut SmallVec<[(Pending<'a>, Span); 4]>) -> Parsed<Number> {
        loop {
            let start = self.position;
            if pending.len() > MAX_EXPRESSION_DEPTH {
                let message = format!("this expression nests more than {MAX_EXPRESSION_DEPTH} deep");
                return Err(Diagnostic::error(DiagnosticKind::Limit, message).at(span(start, start), ""));
            }
            let prefix = match self.peek() {
                operator @ (b'+' | b'-' | b'!' | b'~') => {
                    self.eat(operator);
                    Pending::Unary(operator)
                }
                b'(' => self.parenthesis_or_cast()?,
                _ => break,
            };
            pending.push((prefix, self.span_from(start)));
        }
        let start = self.position;
        let value = self.literal()?.ok_or_else(|| self.not_a_constant())?;
        let is_alone = match pending.last() {
            None => self.peek_token().is_none_or(|next| precedence(next.text).is_none()),
            Some((last, _)) => matches!(last, Pending::Parenthesis) && self.peek() == b')',
        };
        if matches!(value, Number::F32(_)) && !is_alone {
            return Err(syntax_error("a `0f` literal takes no sign or operator")
                .at(self.span_from(start), "these are exact bits")
                .with_help(
                    "write the bits of the result, such as `0fBF800000` for -1, or a decimal number",
                ));
        }
        Ok(value)
    }

    fn parenthesis_or_cast(&mut self) -> Parsed<Pending<'a>> {
        self.eat(b'(');
        let Some(ty) = self.peek_token().filter(|next| next.kind == TokenKind::Directive) else {
            return Ok(Pending::Parenthesis);
        };
        if !matches!(ty.text, ".s64" | ".u64") {
            return Err(syntax_error("a constant can only be cast to `.s64` or `.u64`").at(ty.span, ""));
        }
        self.take(ty.text);
        self.expect(b')')?;
        Ok(Pending::Cast { is_signed: ty.text == ".s64" })
    }
}

/// Applies the pending operators that bind at least as tightly as `floor`.
fn reduce(pending: &mut SmallVec<[(Pending, Span); 4]>, mut value: Number, floor: u8) -> Parsed<Number> {
    while let Some(&(operator, at)) = pending.last() {
        let result = match operator {
            Pending::Unary(operator) => unary(operator, value),
            Pending::Cast { is_signed } => need_integer(value).map(|bits| integer(bits, is_signed)),
            Pending::Binary(left, operator, precedence) if precedence >= floor => {
                binary(left, operator, value)
            }
            Pending::Else { condition, if_true } if floor <= CONDITIONAL_PRECEDENCE => {
                let condition = need_integer(if_true).and(need_integer(value)).and(need_integer(condition));
                condition.map(|condition| if condition != 0 { if_true } else { value })
            }
            _ => break,
        };
        value = result.map_err(|message| syntax_error(message).at(at, ""))?;
        pending.pop();
    }
    Ok(value)
}

type Evaluated<T = Number> = Result<T, &'static str>;

const NEEDS_INTEGERS: &str = "this operator takes only integers";
const DIVISION_BY_ZERO: &str = "this constant expression divides by zero";

fn need_integer(value: Number) -> Evaluated<u64> {
    value.as_integer().ok_or(NEEDS_INTEGERS)
}

fn integer(bits: u64, is_signed: bool) -> Number {
    if is_signed { Number::Signed(bits as i64) } else { Number::Unsigned(bits) }
}

fn is_signed(value: Number) -> bool {
    matches!(value, Number::Signed(_))
}

fn truth(holds: bool) -> Number {
    Number::Signed(holds.into())
}

fn float(value: Number) -> Option<f64> {
    match value {
        Number::F32(bits) => Some(f64::from_bits(bits.into())),
        Number::F64(bits) => Some(f64::from_bits(bits)),
        Number::Signed(_) | Number::Unsigned(_) => None,
    }
}

fn unary(operator: u8, value: Number) -> Evaluated {
    Ok(match (operator, float(value)) {
        (b'+', _) => value,
        (b'-', Some(value)) => Number::F64((-value).to_bits()),
        (b'-', None) => integer(need_integer(value)?.wrapping_neg(), is_signed(value)),
        (b'!', _) => truth(need_integer(value)? == 0),
        _ => Number::Unsigned(!need_integer(value)?),
    })
}

fn compare(operator: &str, order: Option<Ordering>) -> Option<Number> {
    let holds = match operator {
        "<" => Ordering::is_lt,
        ">" => Ordering::is_gt,
        "<=" => Ordering::is_le,
        ">=" => Ordering::is_ge,
        "==" => Ordering::is_eq,
        "!=" => Ordering::is_ne,
        _ => return None,
    };
    Some(truth(order.map_or(operator == "!=", holds)))
}

fn binary(left: Number, operator: &str, right: Number) -> Evaluated {
    match (float(left), float(right)) {
        (Some(a), Some(b)) => float_binary(a, operator, b),
        (None, None) => integer_binary(left, operator, right),
        _ => Err("a constant expression cannot mix integers and floating-point numbers"),
    }
}

fn float_binary(a: f64, operator: &str, b: f64) -> Evaluated {
    let result = match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" if b == 0.0 => return Err(DIVISION_BY_ZERO),
        "/" => a / b,
        _ => return compare(operator, a.partial_cmp(&b)).ok_or(NEEDS_INTEGERS),
    };
    Ok(Number::F64(result.to_bits()))
}

fn integer_binary(left: Number, operator: &str, right: Number) -> Evaluated {
    let (a, b) = (need_integer(left)?, need_integer(right)?);
    let are_signed = is_signed(left) && is_signed(right);
    let bits = match operator {
        "/" | "%" if b == 0 => return Err(DIVISION_BY_ZERO),
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" if are_signed => (a as i64).checked_div(b as i64).ok_or("this division overflows")? as u64,
        "/" => a / b,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "%" => return Ok(Number::Unsigned(a % b)),
        "<<" => return Ok(integer(a.wrapping_shl(b as u32), is_signed(left))),
        ">>" if is_signed(left) => return Ok(Number::Signed((a as i64).wrapping_shr(b as u32))),
        ">>" => return Ok(Number::Unsigned(a.wrapping_shr(b as u32))),
        "&&" => return Ok(truth(a != 0 && b != 0)),
        "||" => return Ok(truth(a != 0 || b != 0)),
        _ => {
            let order = if are_signed { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) };
            return Ok(compare(operator, Some(order)).expect("the operators left are comparisons"));
        }
    };
    Ok(integer(bits, are_signed))
}

fn integer_value(text: &str) -> Evaluated {
    let number = text.trim_end_matches('U');
    let (radix, digits) = match number.as_bytes() {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        [b'0', digits @ ..] => (8, digits),
        digits => (10, digits),
    };
    let mut value = 0u64;
    for &digit in digits {
        // ptxas wraps, and notices only when another digit follows a set top bit.
        if value.cast_signed() < 0 {
            return Err("it does not fit in 64 bits");
        }
        let digit = char::from(digit).to_digit(radix).expect("an integer token holds digits of its radix");
        value = value.wrapping_mul(radix.into()).wrapping_add(digit.into());
    }
    Ok(integer(value, number.len() == text.len() && value.cast_signed() >= 0))
}

fn float_value(text: &str) -> Evaluated {
    const WELL_FORMED: &str = "a float token is well formed";
    match text.as_bytes()[1] {
        b'f' | b'F' => Ok(Number::F32(u32::from_str_radix(&text[2..], 16).expect(WELL_FORMED))),
        b'd' | b'D' => Ok(Number::F64(u64::from_str_radix(&text[2..], 16).expect(WELL_FORMED))),
        _ => {
            let value: f64 = text.parse().expect(WELL_FORMED);
            let mut mantissa = text.bytes().take_while(|byte| !matches!(byte, b'e' | b'E'));
            if value.is_normal() || mantissa.all(|byte| matches!(byte, b'0' | b'.')) {
                Ok(Number::F64(value.to_bits()))
            } else {
                Err("it is not a normal `.f64`; write its bits as a `0d` literal")
            }
        }
    }
}
