//! Textures and surfaces: views of a buffer as an image.

use serde::{Deserialize, Serialize};

use super::{Buffer, mistake};
use crate::Diagnostic;

/// A buffer as a dense image of one mipmap level, which serves as a texture and as a surface.
///
/// A kernel gets it as an [`Arg::Texture`](super::Arg::Texture), or through the `.texref` or `.surfref` of its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a texture")]
#[non_exhaustive]
pub struct Texture {
    /// Its name.
    pub name: String,
    /// The buffer, whose type is that of a channel.
    pub buffer: String,
    /// The width, the height and the depth, as far as it has them. The last may count layers, or the faces of cubes.
    pub dims: Vec<u32>,
    /// How many channels a texel has: 1, 2 or 4.
    #[serde(default = "one")]
    pub channels: u32,
    /// Whether it interpolates between texels.
    #[serde(default)]
    pub linear: bool,
    /// Whether coordinates run from 0 to 1.
    #[serde(default)]
    pub normalized_coords: bool,
    /// What lies outside.
    #[serde(default)]
    pub address_mode: AddressMode,
}

/// What a texture gives outside its image.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum AddressMode {
    /// The nearest texel.
    #[default]
    Clamp,
    /// Zeros.
    Border,
    /// The image again.
    Wrap,
    /// Its mirror image.
    Mirror,
}

fn one() -> u32 {
    1
}

impl Texture {
    /// An image of one channel, with the defaults.
    pub fn new(name: impl Into<String>, buffer: impl Into<String>, dims: impl Into<Vec<u32>>) -> Self {
        let (linear, normalized_coords, address_mode) = Default::default();
        let (name, buffer, dims) = (name.into(), buffer.into(), dims.into());
        Self { name, buffer, dims, channels: 1, linear, normalized_coords, address_mode }
    }

    pub(super) fn check(&self, buffer: &Buffer) -> Result<(), Diagnostic> {
        let count =
            self.dims.iter().fold(u64::from(self.channels), |count, &size| count.saturating_mul(size.into()));
        let complaint = match () {
            () if !(1..=3).contains(&self.dims.len()) || self.dims.contains(&0) => {
                "`dims` are not 1 to 3 sizes above 0".into()
            }
            () if ![1, 2, 4].contains(&self.channels) => "`channels` are not 1, 2 or 4".into(),
            () if buffer.ty().size_bytes() > 4 => {
                format!("`buffer` holds `{}`, which is wider than a channel", buffer.ty())
            }
            () if count > buffer.count() => {
                format!("`dims` take {count} elements, and its buffer has {}", buffer.count())
            }
            () => return Ok(()),
        };
        Err(mistake(complaint).prefixed(&format!("texture `{}`", self.name)))
    }
}
