//! C's `printf`, with 64-bit `long`s. A conversion that it does not know is printed as it stands.

use super::fault::Attempt;
use crate::isa::{mask, sign_extend};
use crate::limits::MAX_PRINTF_BYTES;

/// A width, a precision or a string is cut to this, which still makes a text too long.
const TOO_LONG: usize = MAX_PRINTF_BYTES + 1;
/// Every `f64` is exact with fewer decimals, and Rust formats only so many.
const MOST_DECIMALS: usize = 1100;

/// Gives the arguments one by one.
pub(super) trait Arguments {
    fn has_more(&self) -> bool;
    fn number(&mut self, size_bytes: usize) -> Attempt<u64>;
    fn string(&mut self, most_bytes: usize) -> Attempt<Vec<u8>>;
}

/// What stands between `%` and the letter.
struct Spec<'a> {
    flags: &'a [u8],
    /// Negative to pad on the right.
    width: i64,
    precision: Option<usize>,
    int_bits: u32,
}

/// `None` if the format or the text is longer than [`MAX_PRINTF_BYTES`].
pub(super) fn format(mut rest: &[u8], args: &mut impl Arguments) -> Attempt<Option<String>> {
    if rest.len() >= TOO_LONG {
        return Ok(None);
    }
    let mut text = Vec::new();
    loop {
        text.extend(take_while(&mut rest, |byte| byte != b'%'));
        let whole = rest;
        if rest.split_off_first().is_none() || text.len() >= TOO_LONG {
            return Ok((text.len() < TOO_LONG).then(|| String::from_utf8_lossy(&text).into_owned()));
        }
        let spec = Spec::parse(&mut rest, args)?;
        let letter = rest.split_off_first().copied().filter(|&letter| letter == b'%' || args.has_more());
        let mut radix = "";
        let (prefix, body, pads_with_zeros) = match letter {
            Some(letter @ (b'd' | b'i' | b'u' | b'o' | b'x' | b'X')) => {
                let (prefix, digits) = spec.integer(letter, args.number(spec.int_bits.max(32) as usize / 8)?);
                (prefix, digits.into_bytes(), spec.precision.is_none())
            }
            Some(letter @ (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A')) => {
                let number = f64::from_bits(args.number(8)?);
                let mut digits = spec.float(letter.to_ascii_lowercase(), number.abs());
                if letter.is_ascii_uppercase() {
                    digits.make_ascii_uppercase();
                }
                if letter.eq_ignore_ascii_case(&b'a') && number.is_finite() {
                    radix = if letter == b'a' { "0x" } else { "0X" };
                }
                (spec.sign(number.is_sign_negative()), digits.into_bytes(), number.is_finite())
            }
            Some(b'p') => match args.number(8)? {
                0 => ("", b"(nil)".into(), false),
                address => ("0x", format!("{address:x}").into_bytes(), true),
            },
            Some(b'c') => ("", vec![args.number(4)? as u8], false),
            Some(b's') => ("", args.string(spec.precision.unwrap_or(TOO_LONG))?, false),
            letter => {
                text.extend(if letter == Some(b'%') { b"%" } else { &whole[..whole.len() - rest.len()] });
                continue;
            }
        };
        let prefix = [prefix, radix].concat();
        let padding =
            (spec.width.unsigned_abs() as usize).min(TOO_LONG).saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match () {
            () if spec.width < 0 || spec.has(b'-') => (0, 0, padding),
            () if spec.has(b'0') && pads_with_zeros => (0, padding, 0),
            () => (padding, 0, 0),
        };
        text.extend(
            [&b" ".repeat(before), prefix.as_bytes(), &b"0".repeat(zeros), &body, &b" ".repeat(after)]
                .concat(),
        );
    }
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| wanted(byte)).count());
    taken
}

/// Digits, or a `*` that stands for the next argument.
fn count(rest: &mut &[u8], args: &mut impl Arguments) -> Attempt<i64> {
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return Ok(if args.has_more() { sign_extend(args.number(4)?, 32) } else { 0 });
    }
    let digits = take_while(rest, |byte| byte.is_ascii_digit());
    Ok(digits.iter().fold(0, |count, digit| (10 * count + i64::from(digit - b'0')).min(TOO_LONG as i64)))
}

impl<'a> Spec<'a> {
    fn parse(rest: &mut &'a [u8], args: &mut impl Arguments) -> Attempt<Self> {
        let flags = take_while(rest, |byte| b"-+ #0".contains(&byte));
        let (width, mut precision) = (count(rest, args)?, None);
        if let Some(after) = rest.strip_prefix(b".") {
            *rest = after;
            precision = usize::try_from(count(rest, args)?).ok().map(|digits| digits.min(TOO_LONG));
        }
        let int_bits = match take_while(rest, |byte| b"hlzjtL".contains(&byte)) {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        Ok(Self { flags, width, precision, int_bits })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match () {
            () if is_negative => "-",
            () if self.has(b'+') => "+",
            () if self.has(b' ') => " ",
            () => "",
        }
    }

    fn integer(&self, letter: u8, bits: u64) -> (&'static str, String) {
        let (signed, unsigned) = (sign_extend(bits, self.int_bits), bits & mask(self.int_bits));
        let marked = |mark| if self.has(b'#') && unsigned != 0 { mark } else { "" };
        let (prefix, digits) = match letter {
            b'u' => ("", unsigned.to_string()),
            b'o' => ("", format!("{}{unsigned:o}", marked("0"))),
            b'x' => (marked("0x"), format!("{unsigned:x}")),
            b'X' => (marked("0X"), format!("{unsigned:X}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        let digits = if unsigned == 0 { "" } else { &digits };
        let least = self.precision.unwrap_or(1).max(usize::from(letter == b'o' && self.has(b'#')));
        (prefix, "0".repeat(least.saturating_sub(digits.len())) + digits)
    }

    fn float(&self, letter: u8, magnitude: f64) -> String {
        if !magnitude.is_finite() {
            return magnitude.to_string().to_lowercase();
        }
        if letter == b'a' {
            return self.hexadecimal(magnitude);
        }
        let zeros = |decimals: usize| "0".repeat(decimals.saturating_sub(MOST_DECIMALS));
        let fixed =
            |decimals: usize| format!("{magnitude:.*}{}", decimals.min(MOST_DECIMALS), zeros(decimals));
        let scientific = |decimals: usize| {
            let text = format!("{magnitude:.*e}", decimals.min(MOST_DECIMALS));
            let (digits, exponent) = text.split_once('e').expect("`e` formats with an exponent");
            (digits.to_owned() + &zeros(decimals), exponent.parse::<i64>().ok())
        };
        let precision = self.precision.unwrap_or(6);
        let (mut digits, exponent) = match (letter, scientific(precision.max(1) - 1)) {
            (b'f', _) => (fixed(precision), None),
            (b'e', _) => scientific(precision),
            (_, (_, Some(exponent))) if (-4..precision.max(1) as i64).contains(&exponent) => {
                (fixed((precision.max(1) as i64 - 1 - exponent) as usize), None)
            }
            (_, shorter) => shorter,
        };
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        } else if letter == b'g' && !self.has(b'#') && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        digits + &exponent.map_or(String::new(), |exponent| format!("e{exponent:+03}"))
    }

    /// As glibc has it: a subnormal number starts with 0, and rounding may carry into the first digit.
    fn hexadecimal(&self, magnitude: f64) -> String {
        const DIGITS: usize = 13;
        let (biased, fraction) = ((magnitude.to_bits() >> 52) as i64, magnitude.to_bits() & mask(52));
        let exponent = if magnitude == 0.0 { 0 } else { biased.max(1) - 1023 };
        let needed = DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4);
        let precision = self.precision.unwrap_or(needed);
        let kept = precision.min(DIGITS);
        // Exact, since it has 53 bits and the divisor is a power of two.
        let scaled =
            (u64::from(biased != 0) << 52 | fraction) as f64 / (1u64 << (4 * (DIGITS - kept))) as f64;
        let mut digits = format!("{:01$x}", scaled.round_ties_even() as u64, kept + 1);
        if precision > 0 || self.has(b'#') {
            digits.insert(1, '.');
        }
        format!("{digits}{}p{exponent:+}", "0".repeat(precision - kept))
    }
}
