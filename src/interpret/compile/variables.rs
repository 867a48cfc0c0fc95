//! Places the variables that are not on a stack, and gives them their first bytes.

use super::{Compiled, ProgramBuilder, Unsupported, part_widths, too_large};
use crate::interpret::Allocation;
use crate::interpret::layout::{DYNAMIC_SHARED_START, RESERVED_SHARED_BYTES, window_start};
use crate::interpret::memory::{Memory, Spot};
use crate::interpret::program::{Part, Parts, Reg};
use crate::ir::{InitialAddress, Initializer, Symbol, Type, Var, VarDef};
use crate::isa::{ElementType, Linkage, Number, ScalarType, StateSpace};
use crate::launch::{Exhausted, mistake};
use crate::{Diagnostic, Error};

impl<'a> ProgramBuilder<'a> {
    /// The address, in its own space, of a variable that is not on the stack.
    pub(super) fn var_address(&mut self, var: Var, def: &'a VarDef) -> Compiled<u64> {
        if let Some(&address) = self.addresses.get(&var) {
            return Ok(address);
        }
        let (ty, name) = (def.ty(), &self.program.module.cx()[def.name()]);
        let align_bytes = u64::from(ty.alignment_bytes());
        let unsupported = |why: &str| Err(Unsupported(format!("uses `{name}`, which {why}")));
        if matches!(ty.element, ElementType::TexRef | ElementType::SurfRef) && ty.space != StateSpace::Param {
            return Ok(self.program.launch.texture_handle(name).unwrap_or(0));
        }
        if ty.element.data().is_none() || matches!(ty.space, StateSpace::Tex | StateSpace::Reg) {
            return unsupported("the interpreter cannot give an address");
        }
        if def.linkage() == Linkage::Extern {
            return match ty.space {
                StateSpace::Shared if align_bytes <= DYNAMIC_SHARED_START => Ok(DYNAMIC_SHARED_START),
                StateSpace::Shared => unsupported("is aligned to more than 1024 bytes"),
                _ => unsupported("another module has to define; link them first"),
            };
        }
        let size_bytes = size_of_var(def);
        let (address, spot) =
            self.place(var, ty.space, size_bytes, align_bytes).map_err(|why| self.refuse(why))?;
        self.uninitialised.extend(spot.map(|spot| (def, spot)));
        Ok(address)
    }

    /// Gives the variable an address, and zeroed bytes unless each block has its own.
    pub(super) fn place(
        &mut self,
        var: Var,
        space: StateSpace,
        size_bytes: u64,
        align_bytes: u64,
    ) -> Result<(u64, Option<Spot>), Diagnostic> {
        let (layout, allocation) = (&mut self.program.layout, Allocation::Var(var));
        let (window, area) = match space {
            StateSpace::Shared => (&mut layout.shared, None),
            StateSpace::Const => (&mut layout.constants, Some(Memory::CONSTANTS)),
            StateSpace::Param => (&mut layout.params, Some(Memory::PARAMS)),
            _ => {
                let (address, area) = self
                    .memory
                    .add_zeroed(allocation, size_bytes, align_bytes)
                    .map_err(Exhausted::refusal)?;
                self.addresses.insert(var, address);
                return Ok((address, Some(Spot { area, offset: 0 })));
            }
        };
        let extent =
            window.add(allocation, space, size_bytes, align_bytes).ok_or_else(|| too_large(space))?;
        area.map_or(Ok(()), |area| self.memory.grow(area, window.size_bytes as usize))
            .map_err(Exhausted::refusal)?;
        let address = window_start(space).expect("the space has a window") + extent.start;
        self.addresses.insert(var, address);
        Ok((address, area.map(|area| Spot { area, offset: extent.first_byte as usize })))
    }

    /// The address of the shared memory that the driver keeps for libraries.
    pub(super) fn reserved_shared(&mut self) -> Compiled<u64> {
        if self.reserved_shared.is_none() {
            let shared = &mut self.program.layout.shared;
            let extent =
                shared.add(Allocation::ReservedShared, StateSpace::Shared, RESERVED_SHARED_BYTES, 128);
            self.reserved_shared = extent.map(|extent| extent.start);
        }
        self.reserved_shared.ok_or_else(|| self.refuse(too_large(StateSpace::Shared)))
    }

    /// The registers of a module-level `.reg` variable.
    pub(super) fn variable(&mut self, var: Var, ty: Type) -> Parts {
        let widths = &mut self.program.variable_widths;
        let part = |width| {
            widths.push(width);
            Part { reg: Reg::Variable(widths.len() as u32 - 1), width }
        };
        self.variables.entry(var).or_insert_with(|| part_widths(ty).map(part).collect()).clone()
    }

    pub(super) fn initialise(&mut self, def: &VarDef, spot: Spot) -> Result<(), Error> {
        let scalar = def.ty().element.data().map_or(ScalarType::B8, |ty| ty.scalar());
        let element_bytes = scalar.bits().div_ceil(8) as usize;
        let leaves = def.initializer().into_iter().flat_map(Initializer::leaves);
        for (index, leaf) in leaves.take(size_of_var(def) as usize / element_bytes).enumerate() {
            let bits = match *leaf {
                Initializer::Number(Number::F64(bits)) if element_bytes == 4 => narrowed(bits),
                Initializer::Number(Number::F64(bits) | Number::Unsigned(bits)) => bits,
                Initializer::Number(Number::F32(bits)) => bits.into(),
                Initializer::Number(Number::Signed(number)) => number.cast_unsigned(),
                Initializer::Address(ref address) => {
                    self.initial_address(address).map_err(|Unsupported(why)| {
                        let name = &self.program.module.cx()[def.name()];
                        let error = mistake(format!("the initialiser of `{name}` {why}"));
                        self.refusal.take().unwrap_or(error)
                    })?
                }
                Initializer::List(_) | Initializer::Fields(_) => 0,
            };
            let spot = Spot { offset: spot.offset + index * element_bytes, ..spot };
            self.memory.write(spot, 0, element_bytes.min(8), bits.into());
        }
        let name = &self.program.module.cx()[def.name()];
        if let Some(given) = self.program.launch.variables.iter().find(|given| given.name() == name) {
            if given.size_bytes() > size_of_var(def) {
                let (given, own) = (given.size_bytes(), size_of_var(def));
                return Err(
                    mistake(format!("the launch gives {given} bytes for `{name}`, which has {own}")).into()
                );
            }
            let mut bytes = given.load(given.initial(), &mut self.memory.budget)?;
            given.store_pointers(&mut bytes, &self.buffers, self.program.layout.width.bytes());
            self.memory.areas[spot.area].bytes[spot.offset..][..bytes.len()].copy_from_slice(&bytes);
        }
        Ok(())
    }

    fn initial_address(&mut self, address: &InitialAddress) -> Compiled<u64> {
        let module = self.program.module;
        let start = match address.symbol {
            Symbol::Func(func) => self.func_address(func),
            Symbol::Var(var) => {
                let def = module.vars.get(&var).or_else(|| {
                    self.funcs.iter().rev().find_map(|&func| module.func(func).body()?.vars.get(&var))
                });
                let def = def.ok_or_else(Unsupported::instruction)?;
                let is_windowed = address.is_generic && window_start(def.ty().space).is_some();
                self.var_address(var, def)?
                    + if is_windowed { self.program.layout.width.generic_base() } else { 0 }
            }
        };
        let whole = start.wrapping_add_signed(address.offset.unwrap_or(0));
        Ok(address.mask.map_or(whole, |picked| (whole & picked).unbounded_shr(picked.trailing_zeros())))
    }
}

/// The bits of a `0d` literal where 32 are wanted.
pub(super) fn narrowed(bits: u64) -> u64 {
    u64::from((f64::from_bits(bits) as f32).to_bits())
}

/// The size, which the initialiser gives where the first extent is missing; `u64::MAX` if it overflows.
pub(super) fn size_of_var(def: &VarDef) -> u64 {
    let is_open = def.ty().dimensions.first() == Some(&None) && def.initializer().is_none();
    if is_open { 0 } else { def.size_bytes().unwrap_or(u64::MAX) }
}
