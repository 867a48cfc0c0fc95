//! An allocation in global memory: what it starts as, and what it should end as.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::random::Random;
use super::{Budget, DataType, Exhausted, Scalar, mistake, npy};
use crate::source::io_error;
use crate::{Diagnostic, Error};

/// An allocation in global memory, aligned to 256 bytes.
///
/// Its name is made of letters, digits, `_`, `-` and `.`.
#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    name: String,
    ty: DataType,
    count: u64,
    initial: Contents,
    /// Written over `initial`.
    pub(crate) pointers: Vec<StoredPointer>,
    expected: Option<Contents>,
    compare: Compare,
}

/// The address of a place in a buffer, which another holds at the start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `at` and `buffer`")]
pub(crate) struct StoredPointer {
    pub at: u64,
    pub buffer: String,
    #[serde(default)]
    pub offset: i64,
}

/// Where a buffer's bytes come from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Contents {
    /// Every byte is this.
    Fill(u8),
    /// Every element is this number, of the buffer's type.
    Repeat(Scalar),
    /// These little-endian bytes.
    Bytes(Vec<u8>),
    /// A NumPy array if the name ends in `.npy`; otherwise raw little-endian bytes.
    File(PathBuf),
    /// Uniform integers from `min` to `max`, times `scale`. For a buffer of integers that rounds towards zero.
    Random {
        /// The least integer.
        min: i64,
        /// The greatest integer.
        max: i64,
        /// What each is multiplied by.
        scale: f64,
        /// Equal seeds give equal numbers, in every release.
        seed: u64,
    },
}

/// When two elements count as the same. Each [`Buffer`] has its own rule.
#[derive(Copy, Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Compare {
    /// When their bits are.
    Exact,
    /// When `|got - want| <= abs + rel * |want|`, or both are NaN.
    Tolerance {
        /// The relative error allowed.
        rel: f64,
        /// The absolute error allowed.
        abs: f64,
    },
    /// Always, as suits scratch space.
    Ignore,
}

impl Compare {
    /// Whether `got` passes for `want`.
    pub fn accepts(self, got: Scalar, want: Scalar) -> bool {
        let Self::Tolerance { rel, abs } = self else { return got == want || self == Self::Ignore };
        if !got.ty().is_float() && !want.ty().is_float() {
            // Two integers of 64 bits may round to one `f64`.
            return got.int().abs_diff(want.int()) <= (abs + rel * want.to_f64().abs()) as u128;
        }
        let (got, want) = (got.to_f64(), want.to_f64());
        got == want
            || got.is_nan() && want.is_nan()
            || want.is_finite() && (got - want).abs() <= abs + rel * want.abs()
    }
}

impl Buffer {
    /// A buffer of `count` elements.
    pub fn new(name: impl Into<String>, ty: DataType, count: u64, initial: Contents) -> Self {
        Self {
            name: name.into(),
            ty,
            count,
            initial,
            pointers: Vec::new(),
            expected: None,
            compare: Compare::Exact,
        }
    }

    /// A buffer of `count` zeros.
    pub fn zeroed(name: impl Into<String>, ty: DataType, count: u64) -> Self {
        Self::new(name, ty, count, Contents::Fill(0))
    }

    /// A buffer that starts as these Rust numbers.
    pub fn of<T: Into<Scalar> + Default>(
        name: impl Into<String>,
        numbers: impl IntoIterator<Item = T>,
    ) -> Self {
        let ty = T::default().into().ty();
        let bytes: Vec<u8> = numbers.into_iter().flat_map(|number| number.into().bytes()).collect();
        Self::new(name, ty, (bytes.len() / ty.size_bytes()) as u64, Contents::Bytes(bytes))
    }

    /// A buffer with the type, the length and the contents of a NumPy array.
    pub(super) fn from_npy(name: impl Into<String>, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let header = File::open(path).and_then(|file| npy::read_header(BufReader::new(file)));
        let (ty, count) = header.map_err(|error| unreadable(path, &error))?;
        Ok(Self::new(name, ty, count, Contents::File(path.into())))
    }

    /// Says what it should hold after the run.
    #[must_use]
    pub fn with_expected(mut self, expected: Contents) -> Self {
        self.expected = Some(expected);
        self
    }

    /// Says how to compare its elements, with those expected or with those of another run.
    #[must_use]
    pub fn with_compare(mut self, compare: Compare) -> Self {
        self.compare = compare;
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements.
    pub fn ty(&self) -> DataType {
        self.ty
    }

    /// How many elements it has.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Its size, or `u64::MAX` if that overflows.
    pub(crate) fn size_bytes(&self) -> u64 {
        self.count.saturating_mul(self.ty.size_bytes() as u64)
    }

    /// What it starts as.
    pub fn initial(&self) -> &Contents {
        &self.initial
    }

    /// What it should hold after the run.
    pub(crate) fn expected(&self) -> Option<&Contents> {
        self.expected.as_ref()
    }

    /// How its elements are compared.
    pub(crate) fn compare(&self) -> Compare {
        self.compare
    }

    /// What it starts as, and then what it should end as.
    pub(super) fn contents(&self) -> impl Iterator<Item = &Contents> {
        [&self.initial].into_iter().chain(&self.expected)
    }

    pub(super) fn check_name(&self) -> Result<(), Diagnostic> {
        // The name becomes that of a file.
        let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        if self.name.is_empty() || !self.name.chars().all(is_plain) {
            let help = "use letters, digits, `_`, `-` and `.`";
            return Err(
                mistake(format!("`{}` cannot name a buffer", self.name.escape_debug())).with_help(help)
            );
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<(), Diagnostic> {
        let Self { name, ty, .. } = self;
        if let Some(pointer) = self.pointers.iter().find(|it| it.at.saturating_add(8) > self.size_bytes()) {
            return Err(mistake(format!("`{name}` has no room for a pointer at byte {}", pointer.at)));
        }
        for contents in self.contents() {
            let complaint = match *contents {
                Contents::Random { min, max, .. } if min > max => {
                    format!("is random from {min} to {max}, which is empty")
                }
                // The whole range stands for any bits, whatever the type.
                Contents::Random { min: i64::MIN, max: i64::MAX, scale: 1.0, .. } if !ty.is_float() => {
                    continue;
                }
                Contents::Random { min, max, scale, .. }
                    if let Some(end) =
                        [min, max].into_iter().find(|&end| self.scaled(end, scale).is_none()) =>
                {
                    let times = if scale == 1.0 { String::new() } else { format!(" times {scale}") };
                    format!("holds `{ty}`, which cannot be {end}{times}")
                }
                Contents::Repeat(scalar) if scalar.ty() != *ty => {
                    format!("holds `{ty}`, not `{}`", scalar.ty())
                }
                _ => continue,
            };
            return Err(mistake(format!("`{name}` {complaint}")));
        }
        Ok(())
    }

    /// `number` times `scale`, if an element can hold that.
    fn scaled(&self, number: i64, scale: f64) -> Option<Scalar> {
        match self.ty.is_float() {
            true => Scalar::from_f64(self.ty, number as f64 * scale).filter(|it| it.to_f64().is_finite()),
            false if scale == 1.0 => Scalar::from_int(self.ty, number.into()),
            false if scale.is_finite() => Scalar::from_int(self.ty, (number as f64 * scale) as i128),
            false => None,
        }
    }

    /// Writes its pointers over the bytes that it starts as, if the launch's buffers start at `addresses`.
    pub(crate) fn store_pointers(
        &self,
        bytes: &mut [u8],
        addresses: &FxHashMap<&str, u64>,
        pointer_bytes: u64,
    ) {
        for pointer in &self.pointers {
            let address =
                addresses[pointer.buffer.as_str()].wrapping_add_signed(pointer.offset).to_le_bytes();
            bytes[pointer.at as usize..][..pointer_bytes as usize]
                .copy_from_slice(&address[..pointer_bytes as usize]);
        }
    }

    /// The bytes of a checked buffer with these contents.
    pub(crate) fn load(&self, contents: &Contents, budget: &mut Budget) -> Result<Vec<u8>, Error> {
        budget.charge(self.size_bytes()).map_err(Exhausted::refusal)?;
        let (ty, size) = (self.ty, self.size_bytes() as usize);
        let bytes = match *contents {
            Contents::Fill(byte) => vec![byte; size],
            Contents::Repeat(scalar) => scalar.bytes().collect::<Vec<_>>().repeat(self.count as usize),
            Contents::Bytes(ref bytes) => bytes.clone(),
            Contents::File(ref path) => self.read(path).map_err(|error| unreadable(path, &error))?,
            Contents::Random { min, max, scale, seed } => {
                let mut random = Random::new(seed);
                let scaled = |number| {
                    self.scaled(number, scale).unwrap_or(Scalar::from_bits(ty, number.cast_unsigned()))
                };
                let mut bytes = Vec::with_capacity(size);
                (0..self.count).for_each(|_| bytes.extend(scaled(random.between(min, max)).bytes()));
                bytes
            }
        };
        if bytes.len() == size {
            return Ok(bytes);
        }
        let source = match contents {
            Contents::File(path) => format!("`{}`", path.display()),
            _ => "what it was given".to_owned(),
        };
        let found = if bytes.len() < size { bytes.len().to_string() } else { "more".to_owned() };
        let Self { name, count, .. } = self;
        Err(mistake(format!("`{name}` is {count} × {ty}, or {size} bytes, but {source} holds {found}"))
            .into())
    }

    /// Reads at most one byte too many.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut file = BufReader::new(File::open(path)?);
        if npy::is_array(path) {
            let (ty, _) = npy::read_header(&mut file)?;
            // NumPy has no bf16 or fp8, and keeps their bits as integers.
            use DataType::{Bf16, E4M3, E5M2, U8, U16};
            if ty != self.ty && !matches!((ty, self.ty), (U16, Bf16) | (U8, E4M3 | E5M2)) {
                return Err(io::Error::other(format!("it holds `{ty}`, and the buffer `{}`", self.ty)));
            }
        }
        let mut bytes = Vec::with_capacity(self.size_bytes() as usize + 1);
        file.take(self.size_bytes() + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    io_error("read", &path.display().to_string(), error)
}
