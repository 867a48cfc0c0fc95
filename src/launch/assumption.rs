//! What a specialised kernel assumes of its launch, as the lines of the comment that records it.

use std::fmt;

use super::Scalar;

/// One line of a kernel's record.
#[derive(Copy, Clone, PartialEq)]
pub(crate) enum Assumption {
    Block([u32; 3]),
    Grid([u32; 3]),
    Scalar(KnownScalar),
    NoAlias,
    /// The kernel has the code that checks the others.
    Checked,
}

/// A number among the parameters.
#[derive(Copy, Clone, PartialEq)]
pub(crate) struct KnownScalar {
    pub index: usize,
    pub offset_bytes: u64,
    pub value: Scalar,
}

impl KnownScalar {
    pub fn byte(self, at: u64) -> Option<u8> {
        self.value.bytes().nth(usize::try_from(at.checked_sub(self.offset_bytes)?).ok()?)
    }
}

impl Assumption {
    pub fn contradicts(self, other: Self) -> bool {
        match (self, other) {
            (Self::Block(a), Self::Block(b)) | (Self::Grid(a), Self::Grid(b)) => a != b,
            (Self::Scalar(a), Self::Scalar(b)) if a.index == b.index => (a.offset_bytes..)
                .zip(a.value.bytes())
                .any(|(at, byte)| b.byte(at).is_some_and(|other| other != byte)),
            _ => false,
        }
    }

    /// The inverse of `Display`.
    pub fn parse(line: &str) -> Option<Self> {
        let size = |x: &str, y: &str, z: &str| Some([x.parse().ok()?, y.parse().ok()?, z.parse().ok()?]);
        let scalar = |index: &str, ty: &str, value, offset: &str| {
            let value = Scalar::parse(ty.parse().ok()?, value).ok()?;
            Some(Self::Scalar(KnownScalar {
                index: index.parse().ok()?,
                offset_bytes: offset.parse().ok()?,
                value,
            }))
        };
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["the", "block", "is", x, "x", y, "x", z] => size(x, y, z).map(Self::Block),
            ["the", "grid", "is", x, "x", y, "x", z] => size(x, y, z).map(Self::Grid),
            ["parameter", index, "holds", "the", ty, value] => scalar(index, ty, value, "0"),
            ["parameter", index, "holds", "the", ty, value, "at", "byte", offset] => {
                scalar(index, ty, value, offset)
            }
            _ => [Self::NoAlias, Self::Checked].into_iter().find(|known| known.to_string() == line),
        }
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Block([x, y, z]) => write!(f, "the block is {x} x {y} x {z}"),
            Self::Grid([x, y, z]) => write!(f, "the grid is {x} x {y} x {z}"),
            Self::Scalar(KnownScalar { index, offset_bytes, value }) => {
                write!(f, "parameter {index} holds the {} ", value.ty())?;
                if value.to_f64().is_nan() {
                    write!(f, "{:#x}", value.bits())
                } else {
                    write!(f, "{value}")
                }?;
                if offset_bytes == 0 { Ok(()) } else { write!(f, " at byte {offset_bytes}") }
            }
            Self::NoAlias => {
                f.write_str("nothing written through one pointer parameter is reached through another")
            }
            Self::Checked => f.write_str("(it traps if a parameter or the grid differs)"),
        }
    }
}
