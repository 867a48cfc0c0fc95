//! What an instruction does besides computing its results.

bitflags::bitflags! {
    /// What an instruction does besides computing its results from its operands.
    ///
    /// An instruction with none may be removed when unused, merged with its twin, and moved anywhere.
    #[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
    pub struct Effects: u32 {
        /// Its results depend on memory, of any state space. A bad address may fault, so it may be removed
        /// when unused, but may not run where it did not before.
        const READS_MEMORY = 1 << 0;
        /// It changes memory, or what later accesses see of it, as barriers and fences do.
        const WRITES_MEMORY = 1 << 1;
        /// Each run counts and may give another result: volatile and ordered accesses, clocks, sleeps.
        const VOLATILE = 1 << 2;
        /// The set of threads that reach it together is part of its meaning.
        const CONVERGENT = 1 << 3;
        /// It may not go on to the next instruction.
        const CONTROL = 1 << 4;
    }
}

impl Effects {
    /// Whether the instruction has to stay even when nothing reads its results.
    ///
    /// A convergent one does: other threads may wait for it, or read what this thread gives it.
    pub const fn must_run(self) -> bool {
        !self.difference(Self::READS_MEMORY).is_empty()
    }
}
