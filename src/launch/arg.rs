//! The arguments of a kernel, and where their fields lie.

use super::Scalar;

/// The value of one kernel parameter. Rust's integers and floats convert with `into()`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Arg {
    /// A number.
    Scalar(Scalar),
    /// The 64-bit address of a place in a buffer.
    Pointer {
        /// The buffer's name.
        buffer: String,
        /// How far from its start.
        offset_bytes: i64,
    },
    /// Fields laid end to end, with no padding.
    Struct(Vec<Arg>),
}

impl Arg {
    /// The address of the start of a buffer.
    pub fn pointer(buffer: impl Into<String>) -> Self {
        Self::Pointer { buffer: buffer.into(), offset_bytes: 0 }
    }

    /// Its size.
    pub fn size_bytes(&self) -> u64 {
        self.leaves().map(|(_, leaf)| leaf.leaf_bytes()).sum()
    }

    /// The scalars and pointers that it is made of, each with its offset in bytes.
    pub fn leaves(&self) -> impl Iterator<Item = (u64, &Arg)> {
        let (mut lists, mut end) = (vec![std::slice::from_ref(self).iter()], 0);
        std::iter::from_fn(move || {
            loop {
                match lists.last_mut()?.next() {
                    Some(Self::Struct(fields)) => lists.push(fields.iter()),
                    Some(leaf) => {
                        let start = end;
                        end += leaf.leaf_bytes();
                        return Some((start, leaf));
                    }
                    None => _ = lists.pop(),
                }
            }
        })
    }

    fn leaf_bytes(&self) -> u64 {
        match self {
            Self::Scalar(scalar) => scalar.ty().size_bytes() as u64,
            _ => 8,
        }
    }
}

impl<T: Into<Scalar>> From<T> for Arg {
    fn from(number: T) -> Self {
        Self::Scalar(number.into())
    }
}
