//! The instructions on textures and surfaces.

use super::codec::{families, words};
use super::{CacheOperator, InstType, Update};

families! {
    /// Samples or queries a texture, or accesses or queries a surface.
    struct TextureOp {
        pub(crate) kind: TextureKind,
        pub(crate) mipmap: Option<Mipmap>,
        pub(crate) component: Option<Component>,
        pub(crate) update: Option<Update>,
        pub(crate) geometry: Option<Geometry>,
        pub(crate) query: Option<TextureQuery>,
        pub(crate) cache: Option<CacheOperator>,
        pub(crate) lanes: u8 = ".v",
        /// The type of each lane.
        pub ty: InstType,
        pub(crate) coordinate_ty: Option<InstType>,
        pub(crate) boundary: Option<Boundary>,
    }
}

words! {
    pub(crate) enum TextureKind {
        Sample "tex", Gather "tld4", Query "txq", Load "suld.b", Store "sust.b", Reduce "sured.b",
        SurfaceQuery "suq",
    }

    pub(crate) enum Mipmap { Base ".base", Level ".level", Gradient ".grad", }

    pub(crate) enum Component { Red ".r", Green ".g", Blue ".b", Alpha ".a", }

    pub(crate) enum Geometry {
        Line ".1d", Plane ".2d", Volume ".3d", Lines ".a1d", Planes ".a2d", Cube ".cube", Cubes ".acube",
        Multisampled ".2dms", MultisampledPlanes ".a2dms",
    }

    pub(crate) enum TextureQuery {
        Width ".width", Height ".height", Depth ".depth", Normalized ".normalized_coords",
        Levels ".num_mipmap_levels",
    }

    pub(crate) enum Boundary { Trap ".trap", Clamp ".clamp", Zero ".zero", }
}

impl TextureOp {
    /// Whether it is `tex` or `tld4`.
    pub fn samples(self) -> bool {
        matches!(self.kind, TextureKind::Sample | TextureKind::Gather)
    }
}
