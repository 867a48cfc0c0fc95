//! Numbers as PTX writes them.

/// The value of a constant expression.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Number {
    /// A signed integer.
    Signed(i64),
    /// An unsigned integer.
    Unsigned(u64),
    /// The bits of a `0f` literal.
    F32(u32),
    /// The bits of a `0d` literal, or of a decimal one.
    F64(u64),
}

impl Number {
    /// The 64 bits of an integer of either sign; `None` for a floating-point number.
    #[inline]
    pub fn as_integer(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value.cast_unsigned()),
            Self::Unsigned(value) => Some(value),
            Self::F32(_) | Self::F64(_) => None,
        }
    }
}
