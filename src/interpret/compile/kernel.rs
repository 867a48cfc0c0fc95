//! What the driver does before a kernel starts: it finds it, and loads the buffers and the arguments.

use super::ProgramBuilder;
use crate::interpret::{Allocation, buffer_address};
use crate::ir::{Func, FuncDef};
use crate::isa::{FuncDirective, StateSpace};
use crate::launch::{Arg, Buffer, Exhausted, Launch, Scalar, mistake};
use crate::limits::MAX_LAUNCH_BYTES;
use crate::{Diagnostic, Error, Module};

/// The kernel that the launch names, if the launch fits it and the interpreter can run it.
pub(super) fn find(module: &Module, launch: &Launch) -> Result<Func, Diagnostic> {
    let kernel = launch.kernel_in(module)?;
    if module.address_bits() == Some(32) {
        return Err(mistake("the interpreter does not model 32-bit addresses"));
    }
    for directive in module.func(kernel).directives() {
        if matches!(directive, FuncDirective::ReqNCtaPerCluster(blocks) if blocks.iter().any(|&n| n > 1)) {
            let complaint = "needs clusters of blocks, which the interpreter does not model";
            return Err(mistake(format!("`{}` {complaint}", launch.entry())));
        }
    }
    launch.check_against(module.func(kernel)).map(|()| kernel)
}

impl ProgramBuilder<'_> {
    pub(super) fn load_arguments(&mut self, kernel: &FuncDef) -> Result<(), Error> {
        let launch = self.program.launch;
        launch.check_files()?;
        if launch.buffers().iter().map(Buffer::size_bytes).fold(0, u64::saturating_add) > MAX_LAUNCH_BYTES {
            return Err(Exhausted::Limit.refusal().into());
        }
        self.buffers = launch
            .buffers()
            .iter()
            .enumerate()
            .map(|(index, it)| (it.name(), buffer_address(index)))
            .collect();
        for (index, buffer) in launch.buffers().iter().enumerate() {
            let bytes = buffer.load(buffer.initial(), &mut self.memory.budget, &self.buffers)?;
            self.memory.add_global(Allocation::Buffer(index), bytes, 1).map_err(Exhausted::refusal)?;
        }
        for ((var, def), arg) in kernel.params().zip(launch.args()) {
            let (_, spot) =
                self.place(var, StateSpace::Param, arg.size_bytes(), def.ty().alignment_bytes().into())?;
            let spot = spot.expect("all blocks have the same parameters");
            for (offset, leaf) in arg.leaves() {
                let scalar = match leaf {
                    Arg::Pointer { buffer, offset_bytes } => {
                        Scalar::from(self.buffers[buffer.as_str()].wrapping_add_signed(*offset_bytes))
                    }
                    Arg::Scalar(scalar) => *scalar,
                    Arg::Struct(_) => unreachable!("a struct is no leaf"),
                };
                let area = &mut self.memory.areas[spot.area];
                area.write(spot.offset + offset as usize, scalar.ty().size_bytes(), scalar.bits().into());
            }
        }
        Ok(())
    }

    /// Gives the variables that are yet to be placed other addresses than they would have had.
    pub(super) fn displace_variables(&mut self) {
        let layout = &mut self.program.layout;
        [&mut layout.shared, &mut layout.constants].into_iter().for_each(|window| window.span_bytes += 1024);
        _ = self.memory.add_global(Allocation::Heap, Vec::new(), 1);
    }
}
