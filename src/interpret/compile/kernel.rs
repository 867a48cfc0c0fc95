//! Holds a launch against its kernel, as the driver does, and loads the buffers and the arguments.

use rustc_hash::FxHashMap;

use super::{Linker, size_of_var};
use crate::interpret::Allocation;
use crate::ir::{Func, FuncDef};
use crate::isa::{FuncDirective, StateSpace};
use crate::launch::{Arg, Launch, Scalar, mistake, too_much_memory};
use crate::{Diagnostic, Error, Module};

/// The kernel that the launch names, if the launch fits it.
pub(super) fn find(module: &Module, launch: &Launch) -> Result<Func, Diagnostic> {
    let kernel = launch.kernel_in(module)?;
    let (def, name) = (module.func(kernel), launch.entry());
    if module.address_bits() == Some(32) {
        return Err(mistake("the interpreter does not model 32-bit addresses"));
    }
    let product =
        |extents: &[u32]| extents.iter().fold(1u64, |all, &extent| all.saturating_mul(extent.into()));
    let block = launch.block();
    for directive in def.directives() {
        let complaint = match directive {
            FuncDirective::MaxNTid(most) if product(&block) > product(most) => {
                format!("allows {} threads in a block, not {}", product(most), product(&block))
            }
            FuncDirective::ReqNTid(needed)
                if !block.starts_with(needed) || product(&block) != product(needed) =>
            {
                format!("needs a block of {needed:?}, not {block:?}")
            }
            FuncDirective::ReqNCtaPerCluster(blocks) if product(blocks) > 1 => {
                "needs clusters of blocks, which the interpreter does not model".to_owned()
            }
            _ => continue,
        };
        return Err(mistake(format!("`{name}` {complaint}")));
    }
    if def.params().len() != launch.args().len() {
        let (params, args) = (def.params().len(), launch.args().len());
        let types: Vec<_> = def.params().map(|(_, param)| describe(param)).collect();
        let error = mistake(format!("the number of arguments is {args}, but `{name}` takes {params}"));
        return Err(if types.is_empty() {
            error
        } else {
            error.with_help(format!("they are {}", types.join(", ")))
        });
    }
    for (number, ((_, param), arg)) in (1..).zip(def.params().zip(launch.args())) {
        if param.ty().space != StateSpace::Param || param.ty().size_bytes() != Some(arg.size_bytes()) {
            let (size, wanted) = (arg.size_bytes(), describe(param));
            return Err(mistake(format!(
                "argument {number} has {size} bytes, but `{name}` takes {wanted} there"
            )));
        }
    }
    Ok(kernel)
}

fn describe(param: &crate::ir::VarDef) -> String {
    match param.ty() {
        ty if ty.space != StateSpace::Param => format!("a `{}` parameter", ty.space),
        ty if ty.dimensions.is_empty() => format!("`{}`", ty.element),
        _ => format!("{} bytes", size_of_var(param)),
    }
}

impl Linker<'_> {
    pub(super) fn load_arguments(&mut self, kernel: &FuncDef) -> Result<(), Error> {
        let launch = self.program.launch;
        launch.check_files()?;
        for buffer in launch.buffers() {
            self.memory.charge(buffer.size_bytes()).map_err(|_| too_much_memory())?;
        }
        let mut addresses = FxHashMap::default();
        for (index, buffer) in launch.buffers().iter().enumerate() {
            let (address, _) =
                self.memory.add_global(Allocation::Buffer(index), buffer.load(buffer.initial())?, 1);
            addresses.insert(buffer.name(), address);
        }
        for ((var, def), arg) in kernel.params().zip(launch.args()) {
            let (_, spot) =
                self.place(var, StateSpace::Param, arg.size_bytes(), def.ty().alignment_bytes().into())?;
            let spot = spot.expect("all blocks have the same parameters");
            for (offset, leaf) in arg.leaves() {
                let scalar = match leaf {
                    Arg::Pointer { buffer, offset_bytes } => {
                        Scalar::from(addresses[buffer.as_str()].wrapping_add_signed(*offset_bytes))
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
}
