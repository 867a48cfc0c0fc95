//! The functions that the driver gives a kernel: `vprintf`, `__assertfail`, `malloc` and `free`.

use super::Executor;
use crate::interpret::Allocation;
use crate::interpret::fault::{Attempt, FaultKind, Problem};
use crate::interpret::layout::global_at;
use crate::interpret::outcome::Printed;
use crate::interpret::printf::{self, Arguments, LONGEST};
use crate::interpret::program::Call;
use crate::interpret::word::{Word, lanes_of};

/// What it costs to remember an allocation or a text, besides its bytes.
const BOOKKEEPING_BYTES: u64 = 128;

impl Executor<'_, '_> {
    pub(super) fn call_builtin(&mut self, name: &str, call: &Call) -> Attempt {
        for lane in lanes_of(self.group.lanes) {
            let (mut bytes, mut args) = (Vec::new(), Vec::new());
            for arg in &call.args {
                self.read_passed(self.group.frame, arg, lane, &mut bytes)?;
                args.push(bytes.iter().take(8).rfold(Word::default(), |high, byte| byte.with_field(8, high)));
            }
            let is_tainted = args.iter().any(|arg| arg.unknown != 0);
            let require_defined =
                || self.require_defined(u32::from(is_tainted) << lane, "has an undefined argument");
            let result = match (name, &args.iter().map(|arg| arg.bits).collect::<Vec<_>>()[..]) {
                ("vprintf", &[format, args]) => {
                    require_defined().and_then(|()| self.print(lane, format, args))?
                }
                ("malloc", &[size_bytes]) => require_defined().map(|()| self.allocate(size_bytes))?,
                ("free", &[address]) => require_defined().and_then(|()| self.free(lane, address))?,
                ("__assertfail", &[condition, file, line, ..]) => {
                    let (condition, file) =
                        (self.string(lane, condition, LONGEST)?, self.string(lane, file, LONGEST)?);
                    let (condition, file) =
                        (String::from_utf8_lossy(&condition), String::from_utf8_lossy(&file));
                    return Err(FaultKind::Trap
                        .in_lane(lane, format!("reports that `{condition}` is false at {file}:{line}")));
                }
                _ => {
                    let complaint =
                        format!("goes to `{name}`, which another module has to define; link them first");
                    return Err(FaultKind::Unsupported.in_lane(lane, complaint));
                }
            };
            let bytes = result.to_le_bytes().map(|byte| Word::from(u64::from(byte)));
            call.results.iter().try_for_each(|to| self.write_passed(self.group.frame, to, lane, &bytes))?;
        }
        Ok(())
    }

    /// Gives 0 if there is no room.
    fn allocate(&mut self, size_bytes: u64) -> u64 {
        let memory = &mut self.device.memory;
        match memory.charge(size_bytes.saturating_add(BOOKKEEPING_BYTES)) {
            Ok(()) => memory.add_global(Allocation::Heap, vec![0; size_bytes as usize], 1).0,
            Err(_) => 0,
        }
    }

    fn free(&mut self, lane: usize, address: u64) -> Attempt<u64> {
        let memory = &mut self.device.memory;
        match memory.globals.get_mut(global_at(address)) {
            Some((extent, area)) if extent.allocation == Allocation::Heap && extent.start == address => {
                memory.used_bytes -= std::mem::take(&mut extent.size_bytes);
                memory.areas[*area].bytes = Vec::new();
                // No longer the address that `malloc` gave, so that freeing it again faults.
                extent.start += 1;
                Ok(0)
            }
            _ if address == 0 => Ok(0),
            _ => {
                Err(FaultKind::BadOperand
                    .in_lane(lane, format!("frees {address:#x}, which is not allocated")))
            }
        }
    }

    /// Gives the number of arguments, as CUDA's `printf` does.
    fn print(&mut self, lane: usize, format: u64, next: u64) -> Attempt<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let mut args = Packed { executor: self, lane, next, count: 0 };
        let (text, count) = (printf::format(&self.string(lane, format, LONGEST)?, &mut args)?, args.count);
        self.device
            .memory
            .charge(text.len() as u64 + BOOKKEEPING_BYTES)
            .map_err(|_| Problem::out_of_memory(lane))?;
        let (block_number, thread_number) = (self.block.number, 32 * self.warp.index + lane);
        self.device.printed.push(Printed { block_number, thread_number, text });
        Ok(count)
    }

    fn number_at(&self, lane: usize, address: u64, size_bytes: usize) -> Attempt<u64> {
        let word = self.device.memory.read(
            self.locate_bytes(None, address, lane, (size_bytes, size_bytes))?,
            0,
            size_bytes,
        );
        self.require_defined(u32::from(word.unknown != 0) << lane, "prints an undefined value")
            .map(|()| word.bits)
    }

    fn string(&self, lane: usize, address: u64, most_bytes: usize) -> Attempt<Vec<u8>> {
        let bytes = (0..most_bytes as u64).map(|index| self.number_at(lane, address.wrapping_add(index), 1));
        bytes.take_while(|byte| !matches!(byte, Ok(0))).map(|byte| Ok(byte? as u8)).collect()
    }
}

/// The arguments of `vprintf`, each at its natural alignment.
struct Packed<'e, 'a, 'p> {
    executor: &'e Executor<'a, 'p>,
    lane: usize,
    next: u64,
    count: u64,
}

impl Arguments for Packed<'_, '_, '_> {
    fn number(&mut self, size_bytes: usize) -> Attempt<u64> {
        let address = self.next.checked_next_multiple_of(size_bytes as u64).unwrap_or(0);
        (self.next, self.count) = (address.wrapping_add(size_bytes as u64), self.count + 1);
        self.executor.number_at(self.lane, address, size_bytes)
    }

    fn string(&mut self, most_bytes: usize) -> Attempt<Vec<u8>> {
        match self.number(8)? {
            0 => Ok(b"(null)".into()),
            address => self.executor.string(self.lane, address, most_bytes),
        }
    }
}
