//! The spelling of names.

/// Splits `%r12` into the name of its range and its number there.
#[inline]
pub(crate) fn split_number(name: &str) -> Option<(&str, u32)> {
    let bytes = name.as_bytes();
    let (mut start, mut number, mut scale) = (bytes.len(), 0u64, 1u64);
    while start > 0 && bytes[start - 1].is_ascii_digit() {
        start -= 1;
        number = number.saturating_add(scale.saturating_mul(u64::from(bytes[start] - b'0')));
        scale = scale.saturating_mul(10);
    }
    (start < bytes.len()).then_some((name.get(..start)?, u32::try_from(number).ok()?))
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
