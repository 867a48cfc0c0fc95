//! Counts the sectors or the bank conflicts of one warp's addresses.

use smallvec::SmallVec;

use crate::analysis::Offset;

const SECTOR_BYTES: u32 = 32;
const BANKS: u32 = 32;
const BANK_BYTES: u32 = 4;

/// What an access is measured in.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Measure {
    /// In global memory: aligned blocks of 32 bytes.
    Sectors,
    /// In shared memory; 1 is no conflict. Accesses of 8 and 16 bytes go by half and quarter warps.
    BankWays,
}

/// What an access costs a warp. In global memory that is the sectors of 32 bytes that it touches, and in shared memory
/// the most words that one bank has to serve at once.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// The least that it can cost.
    pub least: u32,
    /// The most. It is more than the least where the alignment of the base, the factor or the case is unknown.
    pub most: u32,
    /// What it would cost if the bytes that the lanes want were next to each other.
    pub ideal: u32,
}

impl Cost {
    /// That of an access which costs either.
    pub(super) fn join(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            ideal: self.ideal.max(other.ideal),
        }
    }
}

/// One lane that runs.
#[derive(Copy, Clone)]
pub(super) struct Lane {
    pub number: u32,
    pub offset: i64,
    /// Lanes with different multiples of an unknown factor can be anywhere from each other.
    pub multiple: i64,
}

impl Measure {
    /// What these lanes can cost, over all that the unknown parts of their address can be.
    pub(super) fn cost(self, lanes: &mut [Lane], shared: Offset, size_bytes: u32) -> Cost {
        lanes.sort_unstable_by_key(|lane| (lane.multiple, lane.offset));
        let (mut least, mut most) = (0, 0);
        for group in lanes.chunk_by(|a, b| a.multiple == b.multiple) {
            let shared = if group[0].multiple == 0 { shared } else { shared.within(0) };
            let period = if self == Self::Sectors { SECTOR_BYTES } else { BANK_BYTES.max(size_bytes) };
            // The hardware takes only addresses that are multiples of the size.
            let aligned = (0..period.div_ceil(size_bytes))
                .map(|slot| i64::from(slot * size_bytes).wrapping_sub(group[0].offset));
            let known = shared.within(period.ilog2());
            let fits = |base: &i64| Offset::new(*base as u64, known.known_bits) == known;
            let is_possible = aligned.clone().any(|base| fits(&base));
            let costs = aligned
                .filter(|base| !is_possible || fits(base))
                .map(|base| self.count(group, base, size_bytes));
            let (low, high) = costs.fold((u32::MAX, 0), |(low, high), cost| (low.min(cost), high.max(cost)));
            (least, most) = (least.max(low), most + high);
        }
        Cost { least, most, ideal: self.ideal(lanes, size_bytes) }
    }

    /// What lanes with these numbers and addresses do cost.
    pub(crate) fn cost_at(self, addresses: impl Iterator<Item = (u32, u64)>, size_bytes: u32) -> Cost {
        let lane =
            |(number, address): (u32, u64)| Lane { number, offset: address.cast_signed(), multiple: 0 };
        let mut lanes: SmallVec<[_; 32]> = addresses.map(lane).collect();
        lanes.sort_unstable_by_key(|lane| lane.offset);
        let count = self.count(&lanes, 0, size_bytes);
        Cost { least: count, most: count, ideal: self.ideal(&lanes, size_bytes) }
    }

    /// The cost if the bytes that these lanes want were next to each other. They are sorted.
    fn ideal(self, lanes: &[Lane], size_bytes: u32) -> u32 {
        let distinct = lanes.chunk_by(|a, b| (a.multiple, a.offset) == (b.multiple, b.offset)).count() as u32;
        if self == Self::Sectors { (distinct * size_bytes).div_ceil(SECTOR_BYTES) } else { distinct.min(1) }
    }

    fn count(self, sorted: &[Lane], base: i64, size_bytes: u32) -> u32 {
        let unit = |lane: &Lane, unit_bytes: u32| base.wrapping_add(lane.offset) >> unit_bytes.ilog2();
        if self == Self::Sectors {
            return sorted.chunk_by(|a, b| unit(a, SECTOR_BYTES) == unit(b, SECTOR_BYTES)).count() as u32;
        }
        // An aligned access of several words meets another in all of its banks or in none.
        let unit_bytes = size_bytes.clamp(BANK_BYTES, BANKS * BANK_BYTES);
        let lanes_at_once = BANKS * BANK_BYTES / unit_bytes;
        let place = |lane: &Lane| {
            let unit = unit(lane, unit_bytes);
            (lane.number / lanes_at_once, unit.rem_euclid(lanes_at_once.into()), unit)
        };
        let mut places: SmallVec<[_; 32]> = sorted.iter().map(place).collect();
        places.sort_unstable();
        places.dedup();
        places.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).map(<[_]>::len).max().unwrap_or(0) as u32
    }
}
