//! What ptxas has made of a module, as a table beside the IR. [`Assembler`](crate::tools::Assembler) fills it in.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::Diagnostic;
use crate::ir::{Func, Node};
use crate::isa::Arch;

/// The registers, the spills and perhaps the instructions (SASS) of each function of one module.
///
/// A device function has none of its own if ptxas has inlined it everywhere, or no kernel calls it.
#[derive(Clone, Debug)]
pub struct MachineCode {
    pub(crate) arch: Arch,
    pub(crate) usages: FxHashMap<Func, ResourceUsage>,
    pub(crate) listings: FxHashMap<Func, Vec<SassLine>>,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl MachineCode {
    /// The architecture that it is for.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// What ptxas reports of a function.
    pub fn usage(&self, func: Func) -> Option<ResourceUsage> {
        self.usages.get(&func).copied()
    }

    /// The code of a function, if it was disassembled.
    ///
    /// That of a kernel ends in the routines that ptxas has added, as for a division. A device function has a copy for
    /// each kernel that calls it.
    pub fn lines(&self, func: Func) -> &[SassLine] {
        self.listings.get(&func).map_or(&[], Vec::as_slice)
    }

    /// The warnings of ptxas, at the statements that they are about.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }
}

/// The figures of `ptxas -v` for one function. Its stack and its spills leave out those of the functions that it calls.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResourceUsage {
    /// The registers of each thread, if it is a kernel.
    pub registers: Option<u32>,
    /// The size of its frame in local memory.
    pub stack_bytes: u32,
    /// What its instructions that spill a register store, each counted once.
    pub spill_store_bytes: u32,
    /// What those that bring one back load.
    pub spill_load_bytes: u32,
}

impl ResourceUsage {
    /// `no spills, 16 bytes of stack`
    pub(crate) fn spills_and_stack(self) -> String {
        let spills = match (self.spill_store_bytes, self.spill_load_bytes) {
            (0, 0) => "no spills".to_owned(),
            (stored, loaded) => format!("{stored} bytes of spill stores, {loaded} of spill loads"),
        };
        if self.stack_bytes == 0 { spills } else { format!("{spills}, {} bytes of stack", self.stack_bytes) }
    }
}

/// `24 registers, no spills, 16 bytes of stack`
impl fmt::Display for ResourceUsage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.registers.map_or(Ok(()), |count| write!(f, "{count} registers, "))?;
        f.write_str(&self.spills_and_stack())
    }
}

/// An instruction of the machine, or a label.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SassLine {
    /// Where an instruction is in its section; `None` for a label.
    pub address: Option<u64>,
    /// As nvdisasm writes it.
    pub text: String,
    /// The node that ptxas has made it for. That is in another function where ptxas has inlined a call.
    pub origin: Option<(Func, Node)>,
}
