//! Calls a user's function before instructions.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Site, sites};
use crate::analysis::CallGraph;
use crate::ir::{
    At, ConstDef, ConstKind, EntityMap, Func, FuncBody, Node, Operand, Position, Symbol, Type, Use, Value,
    VarDef, VarType,
};
use crate::isa::{Linkage, StateSpace};
use crate::{Context, Diagnostic, DiagnosticKind, Module};

/// The sizes of the site's index, the address and the size of the access.
const PARAM_BYTES: [u64; 3] = [4, 8, 4];

pub(super) struct Probe {
    func: Func,
    params: Vec<VarType>,
}

impl Probe {
    pub fn of(module: &Module, func: Func) -> Result<Self, Diagnostic> {
        let refuse = |message: String| Err(Diagnostic::error(DiagnosticKind::Ir, message));
        if !module.contains(Symbol::Func(func)) {
            return refuse("the probe is not a function of the module".into());
        }
        let def = module.func(func);
        let name = &module.cx()[def.name()];
        if def.is_kernel() || def.body().is_none() {
            return refuse(format!("the probe `{name}` must be a `.func` with a body"));
        }
        let params: Vec<_> = def.params().map(|(_, param)| param.ty().clone()).collect();
        let fits = |(ty, bytes): (&VarType, u64)| ty.dimensions.is_empty() && ty.size_bytes() == Some(bytes);
        if def.results().len() > 0
            || params.len() > PARAM_BYTES.len()
            || !params.iter().zip(PARAM_BYTES).all(fits)
        {
            let help = "a probe returns nothing, and takes (.b32 site, .b64 address, .b32 size) or only the first of those";
            return refuse(format!("`{name}` cannot be a probe")).map_err(|error| error.with_help(help));
        }
        Ok(Self { func, params })
    }

    /// The probe, and the functions that it names, however indirectly.
    pub fn needs(&self, graph: &CallGraph) -> Vec<Func> {
        let needed = graph.reachable_from([Symbol::Func(self.func)]);
        needed.symbols().filter_map(|symbol| symbol.as_func()).collect()
    }

    /// Gives the probe its own copy of each function that it shares with the code to be instrumented.
    pub fn apart_from(
        self,
        chosen: &[Func],
        module: &mut Module,
        graph: &CallGraph,
    ) -> Result<Self, Diagnostic> {
        let (cx, chosen) = (module.cx().clone(), FxHashSet::from_iter(chosen));
        let needed = self.needs(graph).into_iter().filter(|&func| module.func(func).body().is_some());
        let (shared, own): (Vec<_>, Vec<_>) = needed.partition(|func| chosen.contains(func));
        let aliased: FxHashSet<_> = module.funcs().filter_map(|(_, def)| def.alias_of).collect();
        for &func in &shared {
            let def = module.func(func);
            let mut vars = def.body().into_iter().flat_map(FuncBody::vars);
            let has_state =
                vars.any(|(_, var)| matches!(var.ty().space, StateSpace::Global | StateSpace::Shared));
            if has_state || graph.is_address_taken(func) || aliased.contains(&func) {
                let message = format!("both the probe and the code to instrument use `{}`", &cx[def.name()]);
                let help =
                    "its address, alias or variables rule out a copy; give the probe a function of its own";
                return Err(Diagnostic::error(DiagnosticKind::Ir, message).with_help(help));
            }
        }
        let mut copies = FxHashMap::default();
        for func in &shared {
            let mut copy = module.func(*func).clone();
            let name = module.unused_name(&format!("{}$probe", &cx[copy.name]));
            (copy.name, copy.linkage) = (cx.intern(name.as_str()), Linkage::Internal);
            copies.insert(*func, module.add_func(copy));
        }
        for func in shared.iter().map(|func| copies[func]).chain(own).filter(|_| !copies.is_empty()) {
            let body = module.func_mut(func).body_mut().expect("these have bodies");
            let mut callees = EntityMap::<Value, Option<Value>>::new();
            for value in body.values.handles() {
                if let Some(ConstKind::Func(callee)) = body.at(value).as_const(&cx)
                    && let Some(&copy) = copies.get(callee)
                {
                    let def = ConstDef::new(body.at(value).ty(), ConstKind::Func(copy));
                    callees[value] = Some(body.constant(&cx, def));
                }
            }
            body.map_uses(|value| callees[value].unwrap_or(value));
        }
        Ok(Self { func: copies.get(&self.func).copied().unwrap_or(self.func), ..self })
    }

    pub fn add_calls(&self, module: &mut Module, sites: &[Site]) -> Result<(), Diagnostic> {
        let cx = &*module.cx().clone();
        let mut indices = 0..;
        for in_func in sites.chunk_by(|a, b| a.func() == b.func()) {
            let body = in_func[0].body_mut(module);
            for (site, index) in in_func.iter().zip(&mut indices) {
                self.add_call(cx, body, site, index)?;
            }
            keep_carries_in_registers(cx, body)?;
        }
        Ok(())
    }

    fn add_call(&self, cx: &Context, body: &mut FuncBody, site: &Site, index: i64) -> Result<(), Diagnostic> {
        let b = &mut body.builder(cx, Position::Before(site.node()));
        let access = site.access.as_ref().filter(|_| self.params.len() > 1);
        let size_bytes = access.and_then(|access| access.size_bytes()).unwrap_or(0);
        let address = match access {
            Some(access) => sites::address(b, access),
            None => b.int(Type::B64, 0),
        };
        let values = [b.int(Type::B32, index), address, b.int(Type::B32, size_bytes.into())];
        let mut args = Vec::new();
        for ((ty, value), bytes) in self.params.iter().zip(values).zip(PARAM_BYTES) {
            args.push(if ty.space == StateSpace::Param {
                let slot = body.add_var(cx, VarDef::new(cx, "probe_param", ty.clone()));
                let operands = [Operand::address(slot, 0), value.into()];
                body.builder(cx, Position::Before(site.node()))
                    .inst(&format!("st.param.b{}", 8 * bytes), operands)?;
                slot.into()
            } else {
                Operand::from(value)
            });
        }
        body.builder(cx, Position::Before(site.node())).call(&[], self.func, &args, None).map(drop)
    }
}

/// A call does not preserve the carry flag. This saves it as soon as it is set, and sets it again where it is read.
fn keep_carries_in_registers(cx: &Context, body: &mut FuncBody) -> Result<(), Diagnostic> {
    let uses_carry =
        |node: &At<'_, Node>| node.inst(cx).is_some_and(|def| def.reads_carry || def.writes_carry);
    let nodes: Vec<_> = body.nodes().filter(uses_carry).map(At::handle).collect();
    let last_carry = |body: &FuncBody, values: &[Value]| {
        values.last().copied().filter(|&value| body.at(value).ty() == Type::Carry)
    };
    let mut saved = EntityMap::<Value, Option<Value>>::new();
    let mut saves = Vec::new();
    for &node in &nodes {
        if let Some(carry) = last_carry(body, body.at(node).outputs()) {
            let b = &mut body.builder(cx, Position::After(node));
            let save = b.inst("addc.u32", [Operand::result(Type::B32), 0.into(), 0.into(), carry.into()])?;
            saved[carry] = Some(b.at(save).outputs()[0]);
            saves.push((save, carry));
        }
    }
    let readers: Vec<_> =
        nodes.into_iter().filter(|&node| last_carry(body, body.at(node).inputs()).is_some()).collect();
    body.map_uses(|value| saved[value].unwrap_or(value));
    // What is left of this type only passes a carry on, through branches and loops.
    for value in body.values.handles() {
        if body.at(value).ty() == Type::Carry && saved[value].is_none() {
            body.values[value].ty = Type::B32;
        }
    }
    for (save, carry) in saves {
        set_last_input(body, save, carry);
    }
    for node in readers {
        let bit = *body.at(node).inputs().last().expect("the carry is an input");
        let operands = [Operand::result(Type::B32), bit.into(), (-1).into()];
        let sum = body.builder(cx, Position::Before(node)).inst("add.cc.u32", operands)?;
        set_last_input(body, node, body.at(sum).outputs()[1]);
    }
    Ok(())
}

fn set_last_input(body: &mut FuncBody, node: Node, value: Value) {
    body.set_use(Use::NodeInput(node, body.at(node).inputs().len() - 1), value);
}
