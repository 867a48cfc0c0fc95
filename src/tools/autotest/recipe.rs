//! The few choices from which all the inputs of a launch follow.

use rustc_hash::FxHashMap;

use super::kernel::Kernel;
use super::roles::Role;
use crate::launch::{Random, Scalar};

/// The inputs that are drawn alike: a field of a parameter, or all that one load is the first to read.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub vertex: usize,
    pub byte: usize,
}

/// How numbers are drawn.
#[derive(Copy, Clone, Debug, PartialEq)]
pub(super) enum Style {
    /// Floats around 1, and integers up to the scale. An integer parameter is the scale itself.
    Plain,
    /// Not negative, and floats whose sums are exact.
    Small,
    /// 0 or 1.
    Binary,
    /// Each element is its index, so that no two threads scatter to one place, and lists of bounds are sorted.
    Ascending,
    Signed,
    /// Of any magnitude.
    Wide,
    /// Zeros, infinities, NaN, and the ends of ranges.
    Extreme,
    /// Each element in any of the ways above.
    Mixed,
    Exactly(u64),
    /// These bits in every other element or so.
    Often(u64),
}

impl Style {
    pub const GENERAL: [Self; 8] = [
        Self::Plain,
        Self::Small,
        Self::Binary,
        Self::Ascending,
        Self::Signed,
        Self::Wide,
        Self::Extreme,
        Self::Mixed,
    ];
}

#[derive(Clone)]
pub(super) struct Recipe {
    pub block: [u32; 3],
    pub grid: [u32; 3],
    pub shared_bytes: u32,
    /// How far into its buffer each pointer points, for code that reads before it.
    pub lead_bytes: u64,
    /// The size of the problem.
    pub scale: i64,
    pub seed: u64,
    /// Of the sites without a style of their own: integer parameters, indices in memory, and all else.
    pub params: Style,
    pub indices: Style,
    pub data: Style,
    pub styles: FxHashMap<Site, Style>,
}

/// One number that is to be drawn.
#[derive(Copy, Clone)]
pub(super) struct Cell {
    pub role: Role,
    pub size_bytes: usize,
    pub is_param: bool,
}

const SCALES: [i64; 14] = [1, 2, 3, 4, 5, 8, 13, 16, 32, 64, 100, 128, 256, 1024];

impl Recipe {
    /// Those to start from. Where all sizes and strides are equal, rows neither overlap nor leave their matrix.
    pub fn first_ones(kernel: &Kernel<'_>, random: &mut Random) -> Vec<Self> {
        use Style::*;
        let (block, [many, one]) = (kernel.blocks[0], [kernel.grids[0], kernel.smallest_grid()]);
        let threads = i64::from(block[0].saturating_mul(many[0]).min(4096));
        let rows = [
            (one, 4, Plain, Plain, Plain),
            (many, 16, Plain, Ascending, Small),
            (many, (threads - 3).max(7), Plain, Ascending, Plain),
            (one, 32, Plain, Plain, Signed),
            (one, 9, Small, Plain, Plain),
            (one, 1, Plain, Binary, Binary),
            (one, 8, Plain, Ascending, Wide),
            (one, threads.max(64), Plain, Plain, Mixed),
        ];
        let shared_bytes = if kernel.has_dynamic_shared { 48 << 10 } else { 0 };
        let recipe = |(grid, scale, params, indices, data)| {
            let (seed, styles) = (random.bits(), FxHashMap::default());
            Self { block, grid, shared_bytes, lead_bytes: 0, scale, seed, params, indices, data, styles }
        };
        rows.map(recipe).into()
    }

    /// Changes one of the choices that hold for the whole launch.
    pub fn shake(&mut self, kernel: &Kernel<'_>, random: &mut Random) {
        match random.between(0, 9) {
            0 | 1 => self.block = random.pick(&kernel.blocks),
            2 | 3 => self.grid = random.pick(&kernel.grids),
            4 | 5 => self.scale = random.pick(&SCALES),
            6 => self.indices = random.pick(&Style::GENERAL[..4]),
            7 => self.data = random.pick(&Style::GENERAL),
            8 => (self.params, self.seed) = (random.pick(&Style::GENERAL[..3]), random.bits()),
            _ => self.seed = random.bits(),
        }
    }

    /// Changes what may keep an access within bounds.
    pub fn make_room(&mut self, kernel: &Kernel<'_>, random: &mut Random) {
        self.lead_bytes = random.pick(&[4 << 10, 64 << 10]);
        if kernel.has_dynamic_shared {
            self.shared_bytes = random.pick(&[96 << 10, 227 << 10]);
        }
    }

    /// A style for one site, with nothing to go by.
    pub fn any_style(&self, cell: Cell, random: &mut Random) -> Style {
        let scale = self.scale;
        match cell.role {
            Role::Pointer => random.pick(&[Style::Plain, Style::Exactly(0), Style::Often(0), Style::Signed]),
            Role::Number | Role::Index if cell.is_param || random.one_in(3) => {
                let (any, near) = (random.pick(&SCALES), random.between(0, 2 * scale));
                Style::Exactly(
                    random
                        .pick(&[0, 0, 1, 1, any, any, any, near, near, scale * scale, 4 * scale, -1])
                        .cast_unsigned(),
                )
            }
            _ if random.one_in(8) => Style::Exactly(0),
            _ => random.pick(&Style::GENERAL),
        }
    }

    /// The bits of the element with this index. A pointer is not drawn.
    pub fn draw(&self, style: Style, cell: Cell, index: i64, random: &mut Random) -> u64 {
        let (scale, width) = (self.scale, 8 * cell.size_bytes as u32);
        match style {
            Style::Exactly(bits) => return bits,
            Style::Mixed => return self.draw(random.pick(&Style::GENERAL[..7]), cell, index, random),
            Style::Often(bits) if random.one_in(2) => return bits,
            _ => {}
        }
        if let Some(ty) = cell.role.float_type() {
            let unit = random.between(1, 1 << 53) as f64 / (1u64 << 53) as f64;
            let sign = random.pick(&[1.0, -1.0]);
            let number = match style {
                Style::Small => random.between(1, 16) as f64 / 4.0,
                Style::Binary => random.between(0, 1) as f64,
                Style::Ascending => (index + 1) as f64 / 8.0,
                Style::Signed => sign * unit * 16.0,
                Style::Wide => {
                    sign * unit
                        * libm::scalbn(1.0, random.between(-12, 12) as i32 * random.pick(&[1, 1, 3, 10]))
                }
                Style::Extreme if random.one_in(8) => return 1 + random.bits() % 255,
                Style::Extreme => {
                    sign * random.pick(&[
                        0.0,
                        1.0,
                        0.5,
                        2.0,
                        3.0,
                        2.5,
                        1e38,
                        1e308,
                        1e-38,
                        f64::INFINITY,
                        f64::NAN,
                        unit,
                    ])
                }
                _ if cell.is_param => 0.5 + unit,
                _ => sign * unit * 2.0,
            };
            return Scalar::from_f64(ty, number).map_or(0, Scalar::bits);
        }
        let number = match style {
            Style::Plain | Style::Often(_) if cell.role == Role::Data => return sane_bits(random),
            Style::Plain if cell.is_param => scale,
            Style::Small if cell.is_param => random.between(1, scale),
            Style::Binary => random.between(0, 1),
            Style::Ascending => index,
            Style::Signed => random.between(-scale, scale),
            Style::Wide if random.one_in(2) => random.bits().cast_signed(),
            Style::Wide => random.bits().cast_signed() >> (64 - random.between(1, width.into())),
            Style::Extreme => random.pick(&[0, 1, -1, 2, 1 << (width - 1), !(-1 << (width - 1))]),
            _ => random.between(0, scale.max(4) - 1),
        };
        number.cast_unsigned()
    }
}

/// Random bits that are a float of moderate size in every format of 16 bits or more.
pub(super) fn sane_bits(random: &mut Random) -> u64 {
    random.bits() & 0x83ff_83ff_83ff_83ff | 0x3c00_3c00_3c00_3c00
}
