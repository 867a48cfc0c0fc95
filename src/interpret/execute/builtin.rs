//! The functions that the driver gives a kernel: `vprintf`, `__assertfail`, `malloc` and `free`.

use std::ops::ControlFlow;

use super::Executor;

use crate::interpret::Allocation;
use crate::interpret::fault::{Attempt, FaultKind};
use crate::interpret::printf::{self, Arguments};
use crate::interpret::program::Call;
use crate::interpret::transcript::Turn;
use crate::interpret::word::{Word, lanes_of};
use crate::isa::Access;
use crate::limits::{MAX_PRINTED_BYTES, MAX_PRINTF_BYTES};

pub(in crate::interpret) const BUILTINS: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];

/// How much of the text that a printer gets is also kept, to show where two runs differ.
const KEPT_BYTES: usize = 4 << 20;
/// CUDA's `printf` takes no more, and prints further conversions as they stand.
const MOST_ARGUMENTS: u64 = 32;

impl Executor<'_, '_> {
    pub(super) fn call_builtin(&mut self, name: &str, call: &Call) -> Attempt {
        for lane in lanes_of(self.group.lanes) {
            let (mut bytes, mut args) = (Vec::new(), Vec::new());
            for arg in &call.args {
                self.read_passed(self.group.frame, arg, lane, &mut bytes)?;
                args.push(bytes.iter().take(8).rfold(Word::default(), |high, byte| byte.with_field(8, high)));
            }
            self.spend(1);
            let require_defined = || {
                args.iter().try_for_each(|&arg| self.known(arg, lane, "has an undefined argument").map(drop))
            };
            let result = match (name, &args.iter().map(|arg| arg.bits).collect::<Vec<_>>()[..]) {
                ("vprintf", &[format, args]) => {
                    require_defined().and_then(|()| self.print(lane, format, args))?
                }
                ("malloc", &[size_bytes]) => require_defined().map(|()| self.allocate(size_bytes))?,
                ("free", &[address]) => require_defined().and_then(|()| self.free(lane, address))?,
                ("__assertfail", &[condition, file, line, ..]) => {
                    let [condition, file] =
                        [condition, file].map(|text| self.string(lane, text, MAX_PRINTF_BYTES));
                    let [condition, file] =
                        [condition?, file?].map(|text| String::from_utf8_lossy(&text).into_owned());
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
        let Ok((address, _)) = self.device.memory.add_zeroed(Allocation::Heap, size_bytes, 1) else {
            return 0;
        };
        self.device.worked_bytes += size_bytes;
        address
    }

    fn free(&mut self, lane: usize, address: u64) -> Attempt<u64> {
        if address == 0 || self.device.memory.free(address) {
            return Ok(0);
        }
        Err(FaultKind::BadOperand.in_lane(lane, format!("frees {address:#x}, which is not allocated")))
    }

    /// Gives the number of arguments, as CUDA's `printf` does.
    fn print(&mut self, lane: usize, format: u64, next: u64) -> Attempt<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let mut args = Packed { executor: self, lane, next, count: 0 };
        let format = self.string(lane, format, MAX_PRINTF_BYTES + 1)?;
        let (text, count) = (printf::format(&format, &mut args)?, args.count);
        let Some(text) = text else {
            let complaint = format!("prints more than {} MiB at once", MAX_PRINTF_BYTES >> 20);
            return Err(FaultKind::OutOfMemory.in_lane(lane, complaint));
        };
        self.spend((format.len() + text.len()) / 16);
        self.emit(lane, &text).map(|()| count)
    }

    fn emit(&mut self, lane: usize, text: &str) -> Attempt {
        let (device, thread_number) = (&mut *self.device, (32 * self.warp.index + lane) as u64);
        let turn =
            Turn { block_number: self.block.number, thread_number, earlier_prints: self.warp.prints[lane] };
        self.warp.prints[lane] += 1;
        let limit_bytes = if device.printer.is_some() { KEPT_BYTES } else { MAX_PRINTED_BYTES };
        let added = device.transcript.add(turn, text, limit_bytes, &mut device.memory.budget);
        let is_kept = added.map_err(|why| why.in_lane(lane))?;
        match device.printer.as_mut().map(|print| print(text)) {
            Some(ControlFlow::Break(())) => {
                Err(FaultKind::Stopped.in_lane(lane, "prints what the printer does not take"))
            }
            None if !is_kept => {
                let complaint = format!("takes the printed text past {} MiB", MAX_PRINTED_BYTES >> 20);
                Err(FaultKind::OutOfMemory.in_lane(lane, complaint))
            }
            _ => Ok(()),
        }
    }

    fn number_at(&self, lane: usize, address: u64, size_bytes: usize) -> Attempt<u64> {
        let (_, spot) = self.locate_unseen(self.request(None, address, lane, size_bytes, Access::Read))?;
        let word = self.device.memory.read(spot, 0, size_bytes);
        self.known(word, lane, "prints an undefined value")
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
    fn has_more(&self) -> bool {
        self.count < MOST_ARGUMENTS
    }

    fn number(&mut self, size_bytes: usize) -> Attempt<u64> {
        let address = self.next.checked_next_multiple_of(size_bytes as u64).unwrap_or(0);
        (self.next, self.count) = (address.wrapping_add(size_bytes as u64), self.count + 1);
        self.executor.number_at(self.lane, address, size_bytes)
    }

    fn string(&mut self, most_bytes: usize) -> Attempt<Vec<u8>> {
        match self.number(self.executor.device.program.layout.width.bytes() as usize)? {
            0 => Ok(b"(null)".into()),
            address => self.executor.string(self.lane, address, most_bytes),
        }
    }
}
