//! Makes a [`Program`] of a launch: finds what the kernel can reach, places it, and fills memory.
//!
//! What is not modelled becomes a step that faults, so it does no harm unless a thread gets there.

mod access;
mod collective;
mod command;
mod control;
mod function;
mod inst;
mod kernel;
mod matrix;
mod operand;
mod slots;
mod variables;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Interpreter;
use super::calculation::Calculation;
use super::layout::{AddressWidth, Layout, Spacing, function_address};
use super::memory::{Memory, Spot};
use super::program::{Parts, Program, Reg};
use super::word::{Register, Word};
use crate::eval::Dialect;
use crate::ir::{Func, Type, Var, VarDef};
use crate::isa::{FuncKind, StateSpace, ToSpelling};
use crate::launch::Launch;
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
struct ProgramBuilder<'a> {
    program: Program<'a>,
    memory: Memory,
    is_observed: bool,
    is_preempted: bool,
    /// Not after an edit outside a pipeline, since lifting will drop the promises that it broke.
    checks_promises: bool,
    /// Every function that has an address, in order. Those that `program` lacks are still to be compiled.
    funcs: IndexSet<Func, FxBuildHasher>,
    addresses: FxHashMap<Var, u64>,
    variables: FxHashMap<Var, Parts>,
    /// Where each buffer of the launch starts.
    buffers: FxHashMap<&'a str, u64>,
    uninitialised: Vec<(&'a VarDef, Spot)>,
    constants: FxHashMap<(u64, u64), Reg>,
    calculations: FxHashMap<String, Option<Calculation>>,
    /// Whether an instruction holds the address of a variable, or accesses memory, through fewer than 32 bits.
    /// A matrix descriptor does.
    has_short_addresses: bool,
    reserved_shared: Option<u64>,
    /// The first limit that was passed.
    refusal: Option<Diagnostic>,
}

pub(super) fn compile<'a, 'm: 'a>(
    settings: &Interpreter<'m>,
    launch: &'a Launch,
) -> Result<(Program<'a>, Memory), Error> {
    let kernel = kernel::find(settings.module, launch)?;
    let mut builder = build(settings, launch, kernel, Spacing::Wide)?;
    if builder.has_short_addresses {
        drop(builder);
        builder = build(settings, launch, kernel, Spacing::Close)?;
    }
    Ok((builder.program, builder.memory))
}

fn build<'a, 'm: 'a>(
    settings: &Interpreter<'m>,
    launch: &'a Launch,
    kernel: Func,
    spacing: Spacing,
) -> Result<ProgramBuilder<'a>, Error> {
    let module = settings.module;
    // All that the kernel might reach, since gaps have to be chosen before it is known what it does.
    let funcs = module.funcs().filter(|&(func, def)| func == kernel || def.kind() != FuncKind::Kernel);
    let in_funcs = funcs.filter_map(|(_, def)| def.body()).flat_map(|body| body.vars.values());
    let outside = module.vars().chain(module.func(kernel).params()).map(|(_, def)| def);
    let (variables, width) = (outside.chain(in_funcs).collect::<Vec<_>>(), address_width(module));
    let layout = Layout::new(launch.shared_bytes().into(), &variables, spacing, width);
    let layout = layout.ok_or_else(|| too_large(StateSpace::Shared))?;
    let (cluster, gpu) = (launch.cluster_for(module.func(kernel))?, settings.gpu.unwrap_or(module.arch()));
    // The first variable is `SHARED_BASE`.
    let (functions, constants, variable_widths) = (Vec::new(), Vec::new(), vec![32]);
    let mut builder = ProgramBuilder {
        program: Program { module, launch, functions, constants, variable_widths, layout, cluster, gpu },
        memory: Memory::new(width),
        is_preempted: settings.schedule_seed.is_some(),
        reserved_shared: None,
        is_observed: settings.observer.is_some(),
        checks_promises: !module.has_stale_promises(),
        funcs: [kernel].into_iter().collect(),
        addresses: FxHashMap::default(),
        variables: FxHashMap::default(),
        buffers: FxHashMap::default(),
        uninitialised: Vec::new(),
        constants: FxHashMap::default(),
        calculations: FxHashMap::default(),
        has_short_addresses: false,
        refusal: None,
    };
    builder.load_arguments(module.func(kernel))?;
    if settings.is_contrary {
        builder.displace_variables();
    }
    while builder.refusal.is_none() {
        if let Some((def, spot)) = builder.uninitialised.pop() {
            builder.initialise(def, spot)?;
        } else if let Some(&func) = builder.funcs.get_index(builder.program.functions.len()) {
            let function = function::compile(&mut builder, func);
            builder.program.functions.push(function);
        } else {
            break;
        }
    }
    builder.refusal.take().map_or(Ok(builder), |refusal| Err(refusal.into()))
}

fn address_width(module: &Module) -> AddressWidth {
    if module.address_bits() == Some(32) { AddressWidth::Narrow } else { AddressWidth::Wide }
}

fn too_large(space: StateSpace) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Limit, format!("the launch needs 16 MiB or more of `{space}` memory"))
}

/// The width of each register that a value of this type takes.
fn part_widths(ty: Type) -> impl Iterator<Item = u32> {
    let (width, lanes) = ty.reg_type().map_or((1, 1), |ty| (ty.scalar().bits(), u32::from(ty.lanes())));
    std::iter::repeat_n(width.min(64), (lanes * width.div_ceil(64)) as usize)
}

impl ProgramBuilder<'_> {
    fn constant(&mut self, word: impl Into<Word>) -> Reg {
        let (word, pool) = (word.into(), &mut self.program.constants);
        *self.constants.entry((word.bits, word.unknown)).or_insert_with(|| {
            pool.push(Register::splat(word));
            Reg::Constant(pool.len() as u32 - 1)
        })
    }

    fn calculation(&mut self, opcode: impl ToSpelling) -> Compiled<Calculation> {
        let spelling = &*opcode.to_spelling();
        if !self.calculations.contains_key(spelling) {
            let dialect = Dialect::of(self.program.module.arch(), self.program.module.version());
            self.calculations.insert(spelling.to_owned(), Calculation::spelled(spelling, dialect));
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
}
