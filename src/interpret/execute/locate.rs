//! Finds the bytes that an address names, or says why it names none.

use itertools::Itertools;

use super::Executor;
use super::schedule::BYTES_PER_STEP;
use crate::interpret::fault::{Attempt, FaultKind, Problem};
use crate::interpret::layout::{Extent, RANK_SHIFT, window_at, window_start};
use crate::interpret::memory::{Memory, Role, Spot, WarpSpots};
use crate::interpret::program::Address;
use crate::interpret::word::{Origin, Span, Word, lanes_of};
use crate::interpret::{Allocation, LaneAccess, buffer_at};
use crate::isa::{Access, AddressSpace, StateSpace, mask};

/// The bytes that one lane asks for.
#[derive(Copy, Clone)]
pub(super) struct Request {
    pub space: Option<AddressSpace>,
    pub address: u64,
    pub lane: usize,
    pub size_bytes: u64,
    pub align_bytes: u64,
    pub kind: Access,
}

/// An allocation as one lane sees it.
#[derive(Copy, Clone)]
pub(super) struct Place {
    /// Its `start` is an address of the kind that the instruction takes.
    pub extent: Extent,
    first_byte: Spot,
    /// Whether the same addresses mean something else to another lane.
    is_on_stack: bool,
    /// Whether it is in the shared memory of a block that has ended.
    is_gone: bool,
}

/// A [`Place`] that the running warp has used.
#[derive(Copy, Clone, Default)]
pub(super) struct RecentPlace {
    space: Option<AddressSpace>,
    start: u64,
    size_bytes: u64,
    first_byte: Spot,
}

impl RecentPlace {
    /// Where the lanes of `span` access it, the lowest at `lowest`, if all are aligned and within it.
    #[inline(always)]
    pub fn spots(&self, span: Span, lowest: u64, size_bytes: usize) -> Option<WarpSpots> {
        let (Span { lanes, least, most, varying, stride }, size) = (span, size_bytes as u64);
        let (distance, length) = (lowest.checked_sub(self.start)?, (most - least).checked_add(size)?);
        (length <= self.size_bytes.checked_sub(distance)? && (lowest | varying) & (size - 1) == 0).then(
            || {
                let Spot { area, offset } = self.first_byte.plus(distance as usize);
                WarpSpots { area, lanes, least, stride, hull: offset..offset + length as usize }
            },
        )
    }
}

/// The latest first. Most accesses go where one just did.
#[derive(Default)]
pub(super) struct RecentPlaces([RecentPlace; 8]);

impl RecentPlaces {
    #[inline(always)]
    pub fn find(&self, space: Option<AddressSpace>, address: u64) -> Option<&RecentPlace> {
        self.0.iter().find(|it| address.wrapping_sub(it.start) < it.size_bytes && it.space == space)
    }
}

impl Place {
    /// The offset of an access, if it is aligned and lies within.
    #[inline(always)]
    fn offset_of(&self, address: u64, size_bytes: u64, align_bytes: u64) -> Option<u64> {
        let offset = address.wrapping_sub(self.extent.start);
        let is_within = offset < self.extent.size_bytes && size_bytes <= self.extent.size_bytes - offset;
        (is_within && address & (align_bytes - 1) == 0).then_some(offset)
    }

    #[inline(always)]
    fn spot_at(&self, offset: u64) -> Spot {
        Spot { offset: self.first_byte.offset + offset as usize, ..self.first_byte }
    }
}

impl Executor<'_, '_> {
    #[inline(always)]
    fn address_mask(&self, space: Option<AddressSpace>) -> u64 {
        self.device.program.layout.width.mask_in(space)
    }

    /// A naturally aligned one.
    #[inline(always)]
    pub(super) fn request(
        &self,
        space: Option<AddressSpace>,
        address: u64,
        lane: usize,
        size_bytes: usize,
        kind: Access,
    ) -> Request {
        let (address, size_bytes) = (address & self.address_mask(space), size_bytes as u64);
        Request { space, address, lane, size_bytes, align_bytes: size_bytes, kind }
    }

    /// The allocation at `address`, or else the nearest, among those that an instruction on `space` can reach.
    pub(super) fn place(&self, named: Option<AddressSpace>, address: u64, lane: usize) -> Option<Place> {
        let (program, memory, space) =
            (self.device.program, &self.device.memory, named.map(AddressSpace::state_space));
        let bias = if matches!(space, None | Some(StateSpace::Global)) {
            program.layout.width.generic_base()
        } else {
            0
        };
        let Some(window) = window_at(address.wrapping_sub(bias)) else {
            let is_reachable = matches!(space, None | Some(StateSpace::Global));
            let &(extent, area) = memory.globals.get(memory.global_at(address)).filter(|_| is_reachable)?;
            return Some(Place {
                extent,
                first_byte: Spot { area, offset: 0 },
                is_on_stack: false,
                is_gone: false,
            });
        };
        // The parameters of a call are on the stack, and those of the kernel in global memory.
        let is_inside = |space| {
            matches!(
                (space, window),
                (StateSpace::Param, StateSpace::Local) | (StateSpace::Global, StateSpace::Param)
            )
        };
        if space.is_some_and(|space| space != window && !is_inside(space)) {
            return None;
        }
        let (mut window_start, mut is_gone) = (bias + window_start(window)?, false);
        let (offset, layout, stack) = (address - window_start, &program.layout, &self.warp.stacks[lane]);
        let (extent, area) = match window {
            StateSpace::Shared => {
                let (members, own, named_rank) =
                    (&self.cluster.members, self.block.rank, (offset >> RANK_SHIFT) as usize);
                // An address that can only be the block's own has its rank, or none.
                let is_own = named == Some(AddressSpace::Shared) || members.len() == 1;
                let rank = if is_own && named_rank != own { 0 } else { named_rank };
                let member = members.get(if is_own { own } else { rank })?;
                let start = (rank as u64) << RANK_SHIFT;
                (window_start, is_gone) = (window_start + start, member.live_warps == 0);
                (*layout.shared.nearest(offset - start)?, member.shared_area)
            }
            StateSpace::Const => (*layout.constants.nearest(offset)?, Memory::CONSTANTS),
            StateSpace::Param => (*layout.params.nearest(offset)?, Memory::PARAMS),
            _ => (stack.nearest(program, offset)?, stack.area),
        };
        Some(Place {
            extent: Extent { start: window_start + extent.start, ..extent },
            first_byte: Spot { area, offset: extent.first_byte as usize },
            is_on_stack: window == StateSpace::Local,
            is_gone,
        })
    }

    /// The address of `.shared::cluster` that is at the same offset as `address`, in the block of this rank.
    pub(super) fn in_block(address: u64, rank: usize) -> u64 {
        address & mask(RANK_SHIFT) | (rank as u64) << RANK_SHIFT
    }

    /// Lets a word that was found unwritten at `address` say where that was.
    #[cold]
    pub(super) fn blame_read(
        &mut self,
        word: Word,
        space: Option<AddressSpace>,
        address: u64,
        lane: usize,
    ) -> Word {
        let address = address & self.address_mask(space);
        let place =
            self.place(space, address, lane).filter(|_| word.unknown != 0 && word.origin == Origin::Fresh);
        let Some(Place { extent, .. }) = place else { return word };
        let (read, _) = self.device.unwritten_reads.insert_full((self.site(), extent.allocation));
        let offset_bytes = (address - extent.start) as u32 + word.unknown.trailing_zeros() / 8;
        Word { origin: Origin::Unwritten { read: read as u32, offset_bytes }, ..word }
    }

    /// Faults unless the generic address of each of `lanes` is in one of `spaces`.
    pub(super) fn require_space(&self, address: Address, spaces: &[StateSpace], lanes: u32) -> Attempt {
        let base = self.reg(address.base);
        for lane in lanes_of(lanes & self.group.lanes & !base.tainted) {
            let address = base.bits[lane].wrapping_add(address.offset);
            // The window of a kernel's parameters lies within global memory.
            let window = window_at(address.wrapping_sub(self.device.program.layout.width.generic_base()))
                .filter(|&it| it != StateSpace::Param);
            let space = window.unwrap_or(StateSpace::Global);
            if !spaces.contains(&space) {
                let allowed = spaces.iter().map(|space| format!("`{space}`")).join(" or ");
                let complaint = format!("has an address of `{space}` memory, but works only on {allowed}");
                return Err(FaultKind::OutOfBounds.in_lane(lane, complaint));
            }
        }
        Ok(())
    }

    /// Checks an access, which no observer sees.
    pub(super) fn locate_unseen(&self, request: Request) -> Attempt<(Place, Spot)> {
        let Request { space, address, lane, size_bytes, align_bytes, kind } = request;
        let place = self.place(space, address, lane);
        let is_allowed = |place: &Place| {
            !place.is_gone && (kind == Access::Read || Memory::is_writable(place.first_byte.area))
        };
        (place.filter(is_allowed))
            .and_then(|place| {
                Some((place, place.spot_at(place.offset_of(address, size_bytes, align_bytes)?)))
            })
            .ok_or_else(|| self.bad_access(place, request))
    }

    #[cold]
    fn bad_access(&self, place: Option<Place>, request: Request) -> Box<Problem> {
        let Request { space, address, lane, size_bytes, align_bytes, kind } = request;
        let verb = match kind {
            Access::Read => "reads",
            Access::Write => "writes",
            Access::ReadWrite => "updates",
        };
        let access = format!("{verb} {size_bytes} byte{}", if size_bytes == 1 { "" } else { "s" });
        let Some(place @ Place { extent, .. }) = place else {
            let memory =
                space.map_or("no memory".to_owned(), |space| format!("no `{}` memory", space.state_space()));
            return FaultKind::OutOfBounds
                .in_lane(lane, format!("{access} at {address:#x}, where there is {memory}"));
        };
        let (offset, name) = (
            address.wrapping_sub(extent.start).cast_signed(),
            self.device.program.name_of(extent.allocation),
        );
        let (kind, why) = if place.offset_of(address, size_bytes, 1).is_none() {
            let is_dynamic = extent.allocation == Allocation::DynamicShared;
            let set_by = if is_dynamic { ": the launch sets that, as with `--shared-bytes`" } else { "" };
            (FaultKind::OutOfBounds, format!("which has {} bytes{set_by}", extent.size_bytes))
        } else if !address.is_multiple_of(align_bytes) {
            (FaultKind::Misaligned, format!("where the address is no multiple of {align_bytes}"))
        } else if place.is_gone {
            (FaultKind::OutOfBounds, "in a block of the cluster that has ended".to_owned())
        } else {
            (FaultKind::OutOfBounds, "which is read-only".to_owned())
        };
        kind.in_lane(lane, format!("{access} at offset {offset} of {name}, {why}"))
    }

    /// Checks and reports an access.
    pub(super) fn locate(&mut self, request: Request) -> Attempt<(Place, Spot)> {
        let Request { address, lane, size_bytes, kind, .. } = request;
        let (place, spot) = match self.locate_unseen(request) {
            Err(_) if self.grow_buffer(request).is_some() => self.locate_unseen(request)?,
            found => found?,
        };
        self.device.memory.areas[spot.area].note_access(spot.offset, size_bytes as usize, kind);
        if self.device.observer.is_some() {
            let node = self.step_of(self.group).node.expect("an access is a node");
            let Extent { space, allocation, start, .. } = place.extent;
            let offset_bytes = address - start;
            let access = LaneAccess { lane, space, address, size_bytes, kind, allocation, offset_bytes };
            let func = self.function_of(self.group).func;
            if let Some(supplier) = &mut self.device.supplier {
                let bytes = &mut self.device.memory.areas[spot.area].bytes[place.first_byte.offset..];
                supplier.supply(func, node, &access, &mut bytes[..place.extent.size_bytes as usize]);
            }
            self.observe(|observer, warp| observer.access(warp, node, &access));
        }
        Ok((place, spot))
    }

    /// The same for bytes that start at a multiple of `align_bytes`.
    pub(super) fn spot(
        &mut self,
        space: Option<AddressSpace>,
        address: u64,
        lane: usize,
        [size_bytes, align_bytes]: [usize; 2],
        kind: Access,
    ) -> Attempt<Spot> {
        let request = Request {
            align_bytes: align_bytes as u64,
            ..self.request(space, address, lane, size_bytes, kind)
        };
        Ok(self.locate(request)?.1)
    }

    /// Makes the buffer that a request overruns large enough, if there is a supplier and the steps for it are left.
    #[cold]
    fn grow_buffer(&mut self, Request { address, size_bytes, .. }: Request) -> Option<()> {
        let (device, (index, offset)) = (&mut *self.device, buffer_at(address)?);
        device.supplier.as_ref().and(device.program.launch.buffers().get(index))?;
        let end = (u64::try_from(offset).ok()? + size_bytes).next_multiple_of(4096);
        let (extent, area) = device.memory.globals[index];
        let worked_bytes = device.worked_bytes + end.checked_sub(extent.size_bytes)?;
        (worked_bytes / BYTES_PER_STEP < device.step_limit)
            .then(|| device.memory.grow(area, end as usize))?
            .ok()?;
        (device.worked_bytes, device.memory.globals[index].0.size_bytes) = (worked_bytes, end);
        Some(())
    }

    /// [`Executor::locate`] for every running lane. Most find their address in the allocation of the lane before.
    #[inline]
    pub(super) fn locate_all(
        &mut self,
        address: &Address,
        size_bytes: usize,
        kind: Access,
    ) -> Attempt<[Spot; 32]> {
        let bases = *self.defined(address.base, "has an undefined address")?;
        let kept = self.address_mask(address.space);
        let address_of = |lane: usize| bases[lane].wrapping_add(address.offset) & kept;
        let (mut spots, mut left) = ([Spot::default(); 32], self.group.lanes);
        while let Some(first) = lanes_of(left).next() {
            let (place, spot) =
                self.locate(self.request(address.space, address_of(first), first, size_bytes, kind))?;
            (spots[first], left) = (spot, left & (left - 1));
            if place.is_on_stack || self.device.observer.is_some() {
                continue;
            }
            for lane in lanes_of(left) {
                let Some(offset) = place.offset_of(address_of(lane), size_bytes as u64, size_bytes as u64)
                else {
                    break;
                };
                (spots[lane], left) = (place.spot_at(offset), left & (left - 1));
                self.device.memory.areas[spot.area].note_access(spots[lane].offset, size_bytes, kind);
            }
        }
        Ok(spots)
    }

    /// [`Executor::place`], for an allocation that is the same to all lanes.
    #[inline(never)]
    fn remember_place(&mut self, space: Option<AddressSpace>, address: u64) -> Option<RecentPlace> {
        let Place { extent: Extent { start, size_bytes, allocation, .. }, first_byte, .. } = self
            .place(space, address, self.group.first_lane())
            .filter(|it| !it.is_on_stack && !it.is_gone)?;
        let place = RecentPlace { space, start, size_bytes, first_byte };
        // Nothing else can go while the warp lives.
        let is_remote = self.device.memory.areas[first_byte.area].role == Role::Shared
            && first_byte.area != self.cluster.members[self.block.rank].shared_area;
        if allocation != Allocation::Heap && !is_remote {
            self.warp.recent_places.0.rotate_right(1);
            self.warp.recent_places.0[0] = place;
        }
        Some(place)
    }

    /// [`Executor::locate_all`] in the usual case: unobserved, valid accesses to one allocation. It looks only at the
    /// span of the addresses, which most accesses find in their register.
    #[inline(always)]
    pub(super) fn locate_together(
        &mut self,
        address: &Address,
        size_bytes: usize,
        kind: Access,
    ) -> Option<WarpSpots> {
        let (base, lanes) = (self.reg(address.base), self.group.lanes);
        if self.device.observer.is_some() || base.tainted & lanes != 0 {
            return None;
        }
        let span = base.span(lanes);
        let lowest = span.least.wrapping_add(address.offset) & self.address_mask(address.space);
        let recent = self.warp.recent_places.find(address.space, lowest).copied();
        let place = recent.or_else(|| self.remember_place(address.space, lowest))?;
        let is_allowed = |it: &WarpSpots| kind == Access::Read || Memory::is_writable(it.area);
        let spots = place.spots(span, lowest, size_bytes).filter(is_allowed)?;
        let bases =
            &self.warp.registers(self.group.frame, &self.device.program.constants).get(address.base).bits;
        self.device.memory.areas[spots.area].note_accesses(&spots, bases, size_bytes, kind);
        Some(spots)
    }
}
