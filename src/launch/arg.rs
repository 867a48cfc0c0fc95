//! The arguments of a kernel, and where their fields lie.

use super::tensor_map::MAP_BYTES;
use super::{Scalar, TensorMap};

/// The value of one kernel parameter. Rust's integers and floats convert with `into()`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Arg {
    /// A number.
    Scalar(Scalar),
    /// The address of a place in a buffer. It has 64 bits, unless the module has `.address_size 32`.
    Pointer {
        /// The buffer's name.
        buffer: String,
        /// How far from its start.
        offset_bytes: i64,
    },
    /// Fields laid end to end, with no padding.
    Struct(Vec<Arg>),
    /// A `CUtensorMap`, passed by value.
    TensorMap(Box<TensorMap>),
    /// The 64-bit handle of the launch's texture with this name, as a texture object or a surface object.
    Texture(String),
}

impl Arg {
    /// The address of the start of a buffer.
    pub fn pointer(buffer: impl Into<String>) -> Self {
        Self::Pointer { buffer: buffer.into(), offset_bytes: 0 }
    }

    /// Its size, with addresses of 64 bits.
    pub fn size_bytes(&self) -> u64 {
        self.size_with(8)
    }

    pub(crate) fn size_with(&self, pointer_bytes: u64) -> u64 {
        self.leaves().map(|(_, leaf)| leaf.leaf_bytes(pointer_bytes)).sum()
    }

    /// The name of the buffer that a pointer or a tensor map leads to.
    pub(crate) fn buffer(&self) -> Option<&str> {
        match self {
            Self::Pointer { buffer, .. } => Some(buffer),
            Self::TensorMap(map) => Some(&map.buffer),
            _ => None,
        }
    }

    /// What it is made of, apart from structs, each with its offset in bytes.
    pub fn leaves(&self) -> impl Iterator<Item = (u64, &Arg)> {
        let (mut lists, mut end) = (vec![std::slice::from_ref(self).iter()], 0);
        std::iter::from_fn(move || {
            loop {
                match lists.last_mut()?.next() {
                    Some(Self::Struct(fields)) => lists.push(fields.iter()),
                    Some(leaf) => {
                        let start = end;
                        end += leaf.leaf_bytes(8);
                        return Some((start, leaf));
                    }
                    None => _ = lists.pop(),
                }
            }
        })
    }

    fn leaf_bytes(&self, pointer_bytes: u64) -> u64 {
        match self {
            Self::Scalar(scalar) => scalar.ty().size_bytes() as u64,
            Self::Pointer { .. } => pointer_bytes,
            Self::TensorMap(_) => MAP_BYTES as u64,
            _ => 8,
        }
    }
}

impl<T: Into<Scalar>> From<T> for Arg {
    fn from(number: T) -> Self {
        Self::Scalar(number.into())
    }
}
