//! Makes a [`Program`] of a launch: finds what the kernel can reach, places it, and fills memory.
//!
//! What is not modelled becomes a step that faults, so it does no harm unless a thread gets there.

mod collective;
mod control;
mod inst;
mod kernel;
mod matrix;
mod operand;

use rustc_hash::FxHashMap;

use super::Allocation;
use super::layout::{DYNAMIC_SHARED_START, GENERIC_BASE, Layout, function_address, window_start};
use super::memory::{Memory, Spot};
use super::program::{Part, Parts, Program, Reg};
use super::word::{Calculation, Register, Word};
use crate::eval::Operation;
use crate::ir::{Func, InitialAddress, Initializer, Symbol, Type, Var, VarDef};
use crate::isa::{Linkage, Number, ScalarType, StateSpace};
use crate::launch::{Launch, too_much_memory};
use crate::{Diagnostic, DiagnosticKind, Error, Module};

/// Why a node cannot be run, as the rest of a sentence about it.
struct Unsupported(String);

impl Unsupported {
    fn instruction() -> Self {
        Self("is not modelled by the interpreter".into())
    }
}

type Compiled<T> = Result<T, Unsupported>;

/// The state that the functions of a program share while they are compiled.
struct Linker<'a> {
    program: Program<'a>,
    memory: Memory,
    is_observed: bool,
    /// Every function that has an address, in order. Those that `program` lacks are still to be compiled.
    funcs: indexmap::IndexSet<Func, rustc_hash::FxBuildHasher>,
    addresses: FxHashMap<Var, u64>,
    variables: FxHashMap<Var, Parts>,
    uninitialised: Vec<(&'a VarDef, Spot)>,
    constants: FxHashMap<(u64, u64), Reg>,
    calculations: FxHashMap<String, Option<Calculation>>,
    /// The first limit that was passed.
    refusal: Option<Diagnostic>,
}

pub(super) fn compile<'a>(
    module: &'a Module,
    launch: &'a Launch,
    is_observed: bool,
) -> Result<(Program<'a>, Memory), Error> {
    let kernel = kernel::find(module, launch)?;
    let layout = Layout::new(launch.shared_bytes().into()).ok_or_else(|| too_large(StateSpace::Shared))?;
    let (functions, constants, variable_widths) = Default::default();
    let mut linker = Linker {
        program: Program { module, launch, functions, constants, variable_widths, layout },
        memory: Memory::new(),
        is_observed,
        funcs: [kernel].into_iter().collect(),
        addresses: FxHashMap::default(),
        variables: FxHashMap::default(),
        uninitialised: Vec::new(),
        constants: FxHashMap::default(),
        calculations: FxHashMap::default(),
        refusal: None,
    };
    linker.load_arguments(module.func(kernel))?;
    while linker.refusal.is_none() {
        if let Some((def, spot)) = linker.uninitialised.pop() {
            linker.initialise(def, spot)?;
        } else if let Some(&func) = linker.funcs.get_index(linker.program.functions.len()) {
            let function = control::compile_function(&mut linker, func);
            linker.program.functions.push(function);
        } else {
            break;
        }
    }
    linker.refusal.map_or(Ok((linker.program, linker.memory)), |refusal| Err(refusal.into()))
}

fn too_large(space: StateSpace) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Limit, format!("the launch needs 16 MiB or more of `{space}` memory"))
}

/// The width of each register that a value of this type takes.
fn part_widths(ty: Type) -> impl Iterator<Item = u32> {
    let (width, lanes) = ty.reg_type().map_or((1, 1), |ty| (ty.scalar().bits(), u32::from(ty.lanes())));
    std::iter::repeat_n(width.min(64), (lanes * width.div_ceil(64)) as usize)
}

impl<'a> Linker<'a> {
    fn constant(&mut self, word: impl Into<Word>) -> Reg {
        let (word, pool) = (word.into(), &mut self.program.constants);
        *self.constants.entry((word.bits, word.unknown)).or_insert_with(|| {
            pool.push(Register::splat(word));
            Reg::Constant(pool.len() as u32 - 1)
        })
    }

    fn calculation(&mut self, spelling: &str) -> Compiled<Calculation> {
        if !self.calculations.contains_key(spelling) {
            let calculation = Operation::spelled(spelling).map(|operation| {
                let mut words = spelling.split('.');
                let is_bitwise = match words.next().unwrap_or_default() {
                    "cvt" => words.all(|word| word.starts_with(['u', 's']) && word != "sat"),
                    "and" | "or" | "xor" | "not" | "lop3" | "shl" | "shr" | "shf" | "prmt" | "bfe"
                    | "bfi" | "brev" | "selp" | "szext" | "copysign" => true,
                    _ => false,
                };
                Calculation { operation, is_bitwise }
            });
            self.calculations.insert(spelling.to_owned(), calculation);
        }
        self.calculations[spelling].clone().ok_or_else(Unsupported::instruction)
    }

    fn func_address(&mut self, func: Func) -> u64 {
        let func = self.program.module.func(func).alias_of().unwrap_or(func);
        function_address(self.funcs.insert_full(func).0)
    }

    fn refuse(&mut self, refusal: Diagnostic) -> Unsupported {
        self.refusal.get_or_insert(refusal);
        Unsupported::instruction()
    }

    /// The address, in its own space, of a variable that is not on the stack.
    fn var_address(&mut self, var: Var, def: &'a VarDef) -> Compiled<u64> {
        if let Some(&address) = self.addresses.get(&var) {
            return Ok(address);
        }
        let (ty, name) = (def.ty(), &self.program.module.cx()[def.name()]);
        let align_bytes = u64::from(ty.alignment_bytes());
        let unsupported = |why: &str| Err(Unsupported(format!("uses `{name}`, which {why}")));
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
    fn place(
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
                self.memory.charge(size_bytes).map_err(|_| too_much_memory())?;
                let (address, area) =
                    self.memory.add_global(allocation, vec![0; size_bytes as usize], align_bytes);
                self.addresses.insert(var, address);
                return Ok((address, Some(Spot { area, offset: 0 })));
            }
        };
        let offset =
            window.add(allocation, space, size_bytes, align_bytes).ok_or_else(|| too_large(space))?;
        area.inspect(|&area| self.memory.areas[area].bytes.resize(window.size_bytes as usize, 0));
        let address = window_start(space).expect("the space has a window") + offset;
        self.addresses.insert(var, address);
        Ok((address, area.map(|area| Spot { area, offset: offset as usize })))
    }

    /// The registers of a module-level `.reg` variable.
    fn variable(&mut self, var: Var, ty: Type) -> Parts {
        let widths = &mut self.program.variable_widths;
        let part = |width| {
            widths.push(width);
            Part { reg: Reg::Variable(widths.len() as u32 - 1), width }
        };
        self.variables.entry(var).or_insert_with(|| part_widths(ty).map(part).collect()).clone()
    }

    fn initialise(&mut self, def: &VarDef, spot: Spot) -> Result<(), Diagnostic> {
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
                        let error = crate::launch::mistake(format!("the initialiser of `{name}` {why}"));
                        self.refusal.take().unwrap_or(error)
                    })?
                }
                Initializer::List(_) | Initializer::Fields(_) => 0,
            };
            let spot = Spot { offset: spot.offset + index * element_bytes, ..spot };
            self.memory.write(spot, 0, element_bytes.min(8), bits.into());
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
                self.var_address(var, def)? + if is_windowed { GENERIC_BASE } else { 0 }
            }
        };
        let whole = start.wrapping_add_signed(address.offset.unwrap_or(0));
        Ok(address.mask.map_or(whole, |picked| (whole & picked).unbounded_shr(picked.trailing_zeros())))
    }
}

/// The bits of a `0d` literal where 32 are wanted.
fn narrowed(bits: u64) -> u64 {
    u64::from((f64::from_bits(bits) as f32).to_bits())
}

/// The size, which the initialiser gives where the first extent is missing; `u64::MAX` if it overflows.
fn size_of_var(def: &VarDef) -> u64 {
    let is_open = def.ty().dimensions.first() == Some(&None) && def.initializer().is_none();
    if is_open { 0 } else { def.size_bytes().unwrap_or(u64::MAX) }
}
