//! The spelling of names.

/// Splits `%r12` into the name of its range and its number there.
#[inline]
pub(crate) fn split_number(name: &str) -> Option<(&str, u32)> {
    let digit_count = name.bytes().rev().take_while(u8::is_ascii_digit).count();
    let (stem, digits) = name.split_at_checked(name.len() - digit_count)?;
    // Nine digits cannot overflow.
    let number = match digit_count {
        1..=9 => digits.bytes().fold(0, |number, digit| 10 * number + u32::from(digit - b'0')),
        _ => digits.parse().ok()?,
    };
    Some((stem, number))
}

/// Whether PTX allows `name` as the name of a symbol.
pub(crate) fn is_identifier(name: &str) -> bool {
    let is_word =
        |rest: &[u8]| rest.iter().all(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$'));
    let is_reserved = matches!(name, "WARP_SZ" | "function_name" | "inlined_at");
    match name.as_bytes() {
        [b'_' | b'$' | b'%', rest @ ..] => !rest.is_empty() && is_word(rest),
        [first, rest @ ..] => first.is_ascii_alphabetic() && is_word(rest) && !is_reserved,
        [] => false,
    }
}
