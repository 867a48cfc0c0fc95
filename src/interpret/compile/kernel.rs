//! What the driver does before a kernel starts: it finds it, and loads the buffers and the arguments.

use super::{ProgramBuilder, address_width};
use crate::interpret::Allocation;
use crate::ir::{Func, FuncDef};
use crate::isa::StateSpace;
use crate::launch::{Arg, Buffer, Exhausted, Launch};
use crate::limits::MAX_LAUNCH_BYTES;
use crate::{Diagnostic, Error, Module};

/// The kernel that the launch names, if the launch fits it .
pub(super) fn find(module: &Module, launch: &Launch) -> Result<Func, Diagnostic> {
    let kernel = launch.kernel_in(module)?;
    launch.check_against(module.func(kernel), address_width(module).bytes()).map(|()| kernel)
}

impl ProgramBuilder<'_> {
    pub(super) fn load_arguments(&mut self, kernel: &FuncDef) -> Result<(), Error> {
        let launch = self.program.launch;
        launch.check_files()?;
        if launch.buffers().iter().map(Buffer::size_bytes).fold(0, u64::saturating_add) > MAX_LAUNCH_BYTES {
            return Err(Exhausted::Limit.refusal().into());
        }
        for (index, buffer) in launch.buffers().iter().enumerate() {
            let bytes = buffer.load(buffer.initial(), &mut self.memory.budget)?;
            let (address, _) =
                self.memory.add_global(Allocation::Buffer(index), bytes, 1).map_err(Exhausted::refusal)?;
            self.buffers.insert(buffer.name(), address);
        }
        let pointer_bytes = self.program.layout.width.bytes();
        for (buffer, &(_, area)) in launch.buffers().iter().zip(&self.memory.globals) {
            buffer.store_pointers(&mut self.memory.areas[area].bytes, &self.buffers, pointer_bytes);
        }
        for ((var, def), arg) in kernel.params().zip(launch.args()) {
            let mut bytes = Vec::new();
            for (_, leaf) in arg.leaves() {
                match leaf {
                    Arg::Scalar(scalar) => bytes.extend(scalar.bytes()),
                    Arg::Pointer { buffer, offset_bytes } => {
                        let address = self.buffers[buffer.as_str()].wrapping_add_signed(*offset_bytes);
                        bytes.extend(&address.to_le_bytes()[..pointer_bytes as usize]);
                    }
                    Arg::TensorMap(map) => {
                        let address = self.buffers[map.buffer.as_str()];
                        bytes.extend(
                            map.encode(launch.buffers()[self.memory.global_at(address)].ty(), address)?.0,
                        );
                    }
                    Arg::Texture(name) => {
                        bytes.extend(launch.texture_handle(name).unwrap_or(0).to_le_bytes())
                    }
                    Arg::Struct(_) => unreachable!("a struct is no leaf"),
                }
            }
            let (_, spot) =
                self.place(var, StateSpace::Param, bytes.len() as u64, def.ty().alignment_bytes().into())?;
            let spot = spot.expect("all blocks have the same parameters");
            self.memory.areas[spot.area].bytes[spot.offset..][..bytes.len()].copy_from_slice(&bytes);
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
