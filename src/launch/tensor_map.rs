//! Tensor maps, which tell a tensor copy (TMA) how a tensor lies in global memory and a box of it in shared memory.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{DataType, mistake};
use crate::Diagnostic;
use crate::isa::{MapField, Packing};

/// The size of a `CUtensorMap`.
pub(crate) const MAP_BYTES: usize = 128;

/// The names of element types, in the order of their codes in `tensormap.replace`.
const ELEMENTS: [&str; 16] = [
    "u8",
    "u16",
    "u32",
    "s32",
    "u64",
    "s64",
    "f16",
    "f32",
    "f32_ftz",
    "f64",
    "bf16",
    "tf32",
    "tf32_ftz",
    "16u4_align8b",
    "16u4_align16b",
    "16u6_align16b",
];
/// The name of each swizzle, with the codes of its mode and its atomicity.
const SWIZZLES: [(&str, [u32; 2]); 6] = [
    ("none", [0, 0]),
    ("32B", [1, 0]),
    ("64B", [2, 0]),
    ("128B", [3, 0]),
    ("128B_atom_32B", [3, 1]),
    ("128B_atom_64B", [3, 3]),
];

/// A `CUtensorMap` argument, with the fields and limits of `cuTensorMapEncodeTiled`. Lists start with the innermost
/// dimension.
///
/// ```
/// use ptxt::launch::{Arg, TensorMap};
///
/// let mut map = TensorMap::new("x", [256, 64], [64, 32]);
/// map.swizzle = Some("128B".into());
/// assert_eq!(Arg::TensorMap(map.into()).size_bytes(), 128);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a tensor map")]
#[non_exhaustive]
pub struct TensorMap {
    /// The name of the buffer that holds the tensor.
    pub buffer: String,
    /// Where its first element is, in bytes.
    #[serde(default)]
    pub offset: i64,
    /// The type of its elements, such as `f16` or `tf32`; by default that of the buffer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
    /// The sizes of the tensor, in elements.
    pub dims: Vec<u64>,
    /// In bytes, for each dimension but the innermost; by default those of a dense tensor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strides: Option<Vec<u64>>,
    /// The sizes of what one copy moves, in elements.
    #[serde(default, rename = "box", skip_serializing_if = "Vec::is_empty")]
    pub box_dims: Vec<u32>,
    /// What a map of `cuTensorMapEncodeIm2col` has in place of a box.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub im2col: Option<Im2col>,
    /// The step along each dimension; 1 by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element_strides: Option<Vec<u32>>,
    /// `none`, the default, `16B` or `32B`. The interpreter copies only with the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interleave: Option<String>,
    /// `none`, the default, `32B`, `64B`, `128B`, `128B_atom_32B` or `128B_atom_64B`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swizzle: Option<String>,
    /// What a load gives outside the tensor: `zero`, the default, or `nan`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oob_fill: Option<String>,
}

/// The pixels that a copy in im2col mode unrolls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Im2col {
    /// Where the bounding box starts along each spatial dimension, from the start of the tensor.
    pub lower_corner: Vec<i16>,
    /// Where it ends, from the end of the tensor.
    pub upper_corner: Vec<i16>,
    /// How many elements a copy takes of each pixel.
    pub channels: u32,
    /// How many pixels it takes.
    pub pixels: u32,
}

impl TensorMap {
    /// A map of a dense tensor that starts its buffer, with the defaults.
    pub fn new(buffer: impl Into<String>, dims: impl Into<Vec<u64>>, box_dims: impl Into<Vec<u32>>) -> Self {
        Self { buffer: buffer.into(), dims: dims.into(), box_dims: box_dims.into(), ..Self::default() }
    }

    /// The map from the keys that a launch file gives it, without `type`.
    ///
    /// # Errors
    /// If a key is unknown or missing, or has a value of the wrong kind.
    pub fn from_json(text: &str) -> Result<Self, Diagnostic> {
        Self::from_value(
            &serde_json::from_str(text).map_err(|error| mistake(format!("not a tensor map: {error}")))?,
        )
    }

    /// An error names the key that is wrong by itself.
    pub(super) fn from_value(keys: &Value) -> Result<Self, Diagnostic> {
        Self::deserialize(keys).map_err(|error| {
            let is_wrong = |&(key, value): &(&String, &Value)| {
                let mut alone = json!({"buffer": "", "dims": []});
                alone[key] = value.clone();
                Self::deserialize(alone).is_err()
            };
            mistake(match keys.as_object().into_iter().flatten().find(is_wrong) {
                Some((key, _)) => format!("the tensor map's `{key}`: {error}"),
                None => format!("not a tensor map: {error}"),
            })
        })
    }

    /// Its bytes, for a buffer of `ty` that starts at `address`.
    pub(crate) fn encode(&self, ty: DataType, address: u64) -> Result<EncodedMap, Diagnostic> {
        let code = |field: &str, name: &str, names: &[&str]| {
            let complaint =
                || format!("the tensor map's `{field}` is `{name}`, not one of {}", names.join(", "));
            names.iter().position(|known| *known == name).ok_or_else(|| mistake(complaint()))
        };
        let element = match self.element.clone().unwrap_or_else(|| ty.to_string()) {
            name if ["s8", "e4m3", "e5m2"].contains(&&*name) => 0,
            name if name == "s16" => 1,
            name => code("element", &name, &ELEMENTS)?,
        };
        let swizzle = code("swizzle", self.swizzle.as_deref().unwrap_or("none"), &SWIZZLES.map(|it| it.0))?;
        let interleave =
            code("interleave", self.interleave.as_deref().unwrap_or("none"), &["none", "16B", "32B"])?;
        let fill = code("oob_fill", self.oob_fill.as_deref().unwrap_or("zero"), &["zero", "nan"])?;
        let (rank, least_rank) = (self.dims.len(), if self.im2col.is_some() { 3 } else { 1 });
        if !(least_rank..=5).contains(&rank) {
            return Err(mistake(format!("the tensor map's `dims` has {rank} sizes, not {least_rank} to 5")));
        }
        let im2col = self.im2col.as_ref();
        for (field, found, wanted) in [
            ("strides", self.strides.as_ref().map(Vec::len), rank - 1),
            ("box", Some(self.box_dims.len()), if im2col.is_some() { 0 } else { rank }),
            ("element_strides", self.element_strides.as_ref().map(Vec::len), rank),
            ("lower_corner", im2col.map(|it| it.lower_corner.len()), rank.saturating_sub(2)),
            ("upper_corner", im2col.map(|it| it.upper_corner.len()), rank.saturating_sub(2)),
        ] {
            if let Some(found) = found.filter(|&found| found != wanted) {
                return Err(mistake(format!("the tensor map's `{field}` has {found} numbers, not {wanted}")));
            }
        }
        let mut map = EncodedMap([0; MAP_BYTES]);
        map.set(MapField::Address, 0, address.wrapping_add_signed(self.offset));
        map.set(MapField::Rank, 0, rank as u64 - 1);
        map.set(MapField::Element, 0, element as u64);
        map.set(MapField::Swizzle, 0, SWIZZLES[swizzle].1[0].into());
        map.set(MapField::Atomicity, 0, SWIZZLES[swizzle].1[1].into());
        map.set(MapField::Interleave, 0, interleave as u64);
        map.set(MapField::Fill, 0, fill as u64);
        let box_dims = im2col.map_or(self.box_dims.clone(), |it| vec![it.channels, it.pixels]);
        let mut dense_bits = u64::from(map.element().bits());
        for (axis, &size) in self.dims.iter().enumerate() {
            if size > 1 << 32 {
                return Err(mistake(format!("the tensor map's `dims` has {size}, which is more than 2^32")));
            }
            // No coordinate can tell 2^32 from one less.
            map.set(MapField::Size, axis, size.min(u32::MAX.into()));
            map.set(MapField::Box, axis, box_dims.get(axis).map_or(1, |&size| size.into()));
            map.set(
                MapField::ElementStride,
                axis,
                self.element_strides.as_ref().map_or(1, |it| it[axis].into()),
            );
            if let Some(below) = axis.checked_sub(1) {
                map.set(
                    MapField::Stride,
                    below,
                    self.strides.as_ref().map_or(dense_bits / 8, |it| it[below]),
                );
            }
            dense_bits = dense_bits.saturating_mul(size);
        }
        if let Some(Im2col { lower_corner, upper_corner, .. }) = im2col {
            map.0[EncodedMap::IM2COL] = 1;
            let corners = lower_corner.iter().zip(upper_corner).flat_map(|(lower, upper)| [lower, upper]);
            let bytes = corners.flat_map(|corner| corner.to_le_bytes());
            map.0[EncodedMap::CORNERS..].iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte);
        }
        map.check().map_err(|complaint| mistake(format!("the tensor map's {complaint}")))?;
        Ok(map)
    }
}

/// The type of a tensor's elements, by its code.
#[derive(Copy, Clone, PartialEq)]
pub(crate) struct MapElement(usize);

impl MapElement {
    pub fn name(self) -> &'static str {
        ELEMENTS[self.0]
    }

    /// What it is computed with; `None` for those below a byte.
    pub fn data_type(self) -> Option<DataType> {
        self.name().trim_start_matches('t').trim_end_matches("_ftz").parse().ok()
    }

    pub fn is_tf32(self) -> bool {
        matches!(self.0, 11 | 12)
    }

    pub fn flushes(self) -> bool {
        matches!(self.0, 8 | 12)
    }

    /// How its groups of 16 are padded in shared memory.
    pub fn packing(self) -> Option<Packing> {
        [Packing::Fours, Packing::Sixes].get(self.0.checked_sub(14)?).copied()
    }

    /// Its width in global memory.
    pub fn bits(self) -> u32 {
        self.data_type()
            .map_or(self.packing().map_or(4, Packing::element_bits), |ty| 8 * ty.size_bytes() as u32)
    }

    /// Its share of shared memory.
    pub fn padded_bits(self) -> u32 {
        self.packing().map_or(self.bits(), |_| 8)
    }
}

/// The bytes of a map. NVIDIA's layout is not public, and a kernel only replaces whole fields, so this one is ptxt's own.
#[derive(Clone)]
pub(crate) struct EncodedMap(pub [u8; MAP_BYTES]);

impl EncodedMap {
    const IM2COL: usize = 115;
    const CORNERS: usize = 116;

    /// Where a field lies, and how many bytes it has.
    pub fn place_of(field: MapField, axis: usize) -> (usize, usize) {
        match field {
            MapField::Address => (0, 8),
            // There is no stride past the last dimension, but `tensormap.replace` takes a fifth.
            MapField::Stride => (8 + 8 * axis, 8),
            MapField::Size => (48 + 4 * axis, 4),
            MapField::Box => (68 + 4 * axis, 4),
            MapField::ElementStride => (88 + 2 * axis, 2),
            MapField::Rank => (100, 4),
            MapField::Element => (104, 2),
            MapField::Interleave => (106, 2),
            MapField::Swizzle => (108, 2),
            MapField::Atomicity => (110, 2),
            MapField::Fill => (112, 2),
        }
    }

    pub fn get(&self, field: MapField, axis: usize) -> u64 {
        let (start, size) = Self::place_of(field, axis);
        self.0[start..][..size].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    /// A number that is too large for the field stays too large.
    pub fn set(&mut self, field: MapField, axis: usize, number: u64) {
        let (start, size) = Self::place_of(field, axis);
        self.0[start..][..size]
            .copy_from_slice(&number.min(u64::MAX >> (64 - 8 * size)).to_le_bytes()[..size]);
    }

    pub fn rank(&self) -> usize {
        self.get(MapField::Rank, 0) as usize + 1
    }

    pub fn element(&self) -> MapElement {
        MapElement(self.get(MapField::Element, 0) as usize % ELEMENTS.len())
    }

    pub fn is_im2col(&self) -> bool {
        self.0[Self::IM2COL] != 0
    }

    /// The lower and the upper corner along a spatial dimension, of which the first is dimension 1.
    pub fn corners(&self, axis: usize) -> [i64; 2] {
        let at = Self::CORNERS + 4 * (axis - 1);
        [at, at + 2].map(|at| i16::from_le_bytes([self.0[at], self.0[at + 1]]).into())
    }

    /// Holds it to the limits of the driver. The error starts with the name of the field.
    pub fn check(&self) -> Result<(), String> {
        use MapField::{Address, Atomicity, Box, Element, ElementStride, Fill, Rank, Size, Stride, Swizzle};
        let require =
            |holds: bool, complaint: &dyn Fn() -> String| if holds { Ok(()) } else { Err(complaint()) };
        let within = |name: &str, field, axis, least: u64, most: u64| {
            let number = self.get(field, axis);
            require((least..=most).contains(&number), &|| {
                format!("`{name}` has {number}, not {least} to {most}")
            })
        };
        within("rank", Rank, 0, 0, 4)?;
        within("element", Element, 0, 0, 15)?;
        within("swizzle", Swizzle, 0, 0, 4)?;
        within("swizzle_atomicity", Atomicity, 0, 0, if self.get(Swizzle, 0) == 3 { 3 } else { 0 })?;
        let (element, address) = (self.element(), self.get(Address, 0));
        let is_float = element.data_type().is_some_and(DataType::is_float);
        require(self.get(Fill, 0) <= is_float.into(), &|| {
            format!("`oob_fill` is not `zero`, for `{}`", element.name())
        })?;
        let align = if element.packing().is_some() { 32 } else { 16 };
        require(address % align == 0, &|| {
            format!("`offset` gives an address that is no multiple of {align}")
        })?;
        for axis in 0..self.rank() {
            within("dims", Size, axis, 1, u32::MAX.into())?;
            match (self.is_im2col(), axis) {
                (true, 0) => within("channels", Box, 0, 1, 256)?,
                (true, _) => within("pixels", Box, 1, 1, 1024)?,
                _ => within("box", Box, axis, 1, 256)?,
            }
            within("element_strides", ElementStride, axis, 1, 8)?;
            let stride = if axis > 0 { self.get(Stride, axis - 1) } else { 0 };
            let complaint = || format!("`strides` has {stride}, which is no multiple of {align} below 2^40");
            require(stride % align == 0 && stride < 1 << 40, &complaint)?;
        }
        let (name, width) = (if self.is_im2col() { "channels" } else { "box" }, self.get(Box, 0));
        let row_bits = width * u64::from(element.padded_bits());
        require(row_bits % 128 == 0, &|| {
            format!("`{name}` has rows of {} bytes, which is no multiple of 16", row_bits / 8)
        })?;
        let span = [u64::MAX, 32, 64, 128, 96][self.get(Swizzle, 0) as usize];
        let complaint =
            || format!("`{name}` has rows of {} bytes, more than the {span} of its `swizzle`", row_bits / 8);
        require(row_bits / 8 <= span, &complaint)?;
        let is_whole = element.packing().is_none() || width == 128 && self.get(Size, 0).is_multiple_of(128);
        require(is_whole, &|| {
            format!("`box` and `dims` do not start with 128 and a multiple, for `{}`", element.name())
        })
    }
}
