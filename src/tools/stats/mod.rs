//! What a module holds, in numbers: the figures of `ptxt stats`.
//!
//! Instructions and registers are counted as the text has them, since the IR has neither branches nor registers.

mod json;

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{FuncDef, VarDef};
use crate::isa::{RegType, StateSpace};
use crate::syntax::ast::{Block, StatementKind};
use crate::{Context, Error, Module, syntax};

/// The figures of one module.
///
/// ```
/// let text = ".version 8.0 .target sm_80 .entry k(.param .u8 a, .param .u64 b) { bra L; L: ret; }";
/// let stats = ptxt::tools::ModuleStats::of_ptx(std::sync::Arc::default(), text)?;
/// assert_eq!((stats.funcs[0].param_bytes, stats.funcs[0].instruction_count()), (16, 2));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ModuleStats {
    /// Its kernels and functions in order, imports and aliases included.
    pub funcs: Vec<FuncStats>,
    pub(crate) variables: Vec<SpaceUsage>,
    /// The module without its bodies.
    pub(crate) declarations: Module,
}

/// The figures of one kernel or function, without those of the functions that it calls.
#[derive(Clone, Debug)]
pub struct FuncStats {
    /// Its name, as written.
    pub name: String,
    /// The size of its `.param` parameters, each at its alignment.
    pub param_bytes: u64,
    /// How many registers of each type it declares, the most numerous first.
    pub registers: Vec<(RegType, u64)>,
    /// How often each instruction stands in it, the most frequent first. One that names a state space, such as
    /// `ld.global`, is counted with it.
    pub instruction_mix: Vec<(String, u64)>,
    pub(crate) has_body: bool,
    /// The variables that it declares, apart from the slots of its calls, and those of the module that it names.
    pub(crate) memory: Vec<SpaceUsage>,
}

/// The variables of one state space. Lists of these are in the order of the spaces' names.
#[derive(Copy, Clone, Debug)]
pub(crate) struct SpaceUsage {
    pub space: StateSpace,
    pub count: u64,
    /// The sum of their sizes, without padding.
    pub bytes: u64,
    /// How many have no size here: dynamic shared memory, imported arrays without an extent, textures.
    pub unsized_count: u64,
}

impl ModuleStats {
    /// Counts what `text` holds.
    ///
    /// # Errors
    /// Those of [`Module::lower_from_ptx`].
    pub fn of_ptx(cx: Arc<Context>, text: &str) -> Result<Self, Error> {
        let mut module = Module::lower_from_ptx(cx, text)?;
        // IR text has no registers and no branches, so those of its PTX are counted.
        let lifted = syntax::is_ir_text(text).then(|| module.lift_to_ptx()).transpose()?;
        let mut funcs: Vec<_> = module.funcs().map(|(_, def)| FuncStats::of(&module, def)).collect();
        module.funcs.values_mut().for_each(|def| def.body = None);
        let tree = syntax::parse_ptx(lifted.as_deref().unwrap_or(text))?;
        let bodies: FxHashMap<_, _> =
            tree.functions().filter_map(|it| Some((it.name.text, it.body.as_ref()?))).collect();
        for func in &mut funcs {
            if let Some(body) = bodies.get(func.name.as_str()) {
                func.count_statements(module.cx(), body);
            }
        }
        Ok(Self { funcs, variables: by_space(module.vars().map(|(_, def)| def)), declarations: module })
    }

    /// How many instructions all its functions have.
    pub fn instruction_count(&self) -> u64 {
        self.funcs.iter().map(FuncStats::instruction_count).sum()
    }

    pub(crate) fn declared_funcs(&self) -> impl Iterator<Item = (&FuncDef, &FuncStats)> {
        self.declarations.funcs().map(|(_, def)| def).zip(&self.funcs)
    }
}

impl FuncStats {
    /// How many instructions it has, those of control flow included.
    pub fn instruction_count(&self) -> u64 {
        self.instruction_mix.iter().map(|(_, count)| count).sum()
    }

    fn of(module: &Module, def: &FuncDef) -> Self {
        Self {
            name: module.cx()[def.name()].into(),
            param_bytes: def.param_bytes(),
            registers: Vec::new(),
            instruction_mix: Vec::new(),
            has_body: def.body().is_some(),
            memory: memory_of(module, def),
        }
    }

    fn count_statements(&mut self, cx: &Context, body: &Block<'_>) {
        let (mut registers, mut spellings) = (FxHashMap::default(), FxHashMap::default());
        for statement in body.walk() {
            match &statement.kind {
                StatementKind::Instruction(inst) => *spellings.entry(&*inst.opcode).or_insert(0) += 1,
                StatementKind::Variables(declared) if declared.space == StateSpace::Reg => {
                    let Some(ty) = declared.element.data() else { continue };
                    let counts = declared.names.iter().map(|name| name.range.map_or(1, u64::from));
                    *registers.entry(ty).or_insert(0) += counts.sum::<u64>();
                }
                _ => {}
            }
        }
        let mut mix = FxHashMap::default();
        for (spelling, count) in spellings {
            let opcode = &cx[cx.opcode(spelling)];
            let name = format!("{}{}", opcode.name(), opcode.state_space().map_or("", StateSpace::name));
            *mix.entry(name).or_insert(0) += count;
        }
        (self.registers, self.instruction_mix) = (most_first(registers), most_first(mix));
    }
}

fn most_first<K: ToString>(counts: FxHashMap<K, u64>) -> Vec<(K, u64)> {
    counts.into_iter().sorted_by_cached_key(|(key, count)| (Reverse(*count), key.to_string())).collect()
}

fn memory_of(module: &Module, def: &FuncDef) -> Vec<SpaceUsage> {
    let Some(body) = def.body() else { return Vec::new() };
    let inputs = body.nodes().flat_map(|node| node.inputs());
    let named: FxHashSet<_> = inputs.filter_map(|&value| body.at(value).as_var(module.cx())).collect();
    let own = body.vars().map(|(_, def)| def).filter(|def| def.ty().space != StateSpace::Param);
    by_space(own.chain(named.into_iter().filter_map(|var| module.vars.get(&var))))
}

fn by_space<'a>(variables: impl Iterator<Item = &'a VarDef>) -> Vec<SpaceUsage> {
    let mut spaces = std::collections::BTreeMap::new();
    for def in variables {
        let (space, size_bytes) = (def.ty().space, def.size_bytes().filter(|&bytes| bytes > 0));
        let usage =
            spaces.entry(space.name()).or_insert(SpaceUsage { space, count: 0, bytes: 0, unsized_count: 0 });
        usage.count += 1;
        usage.bytes = usage.bytes.saturating_add(size_bytes.unwrap_or(0));
        usage.unsized_count += u64::from(size_bytes.is_none());
    }
    spaces.into_values().collect()
}
