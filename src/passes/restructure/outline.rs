//! Outlining, as LLVM's `CodeExtractor`: moves a run of nodes into a function of its own, and calls that.
//!
//! What the nodes read arrives in registers. What they make leaves in one `.param` array, since ptxas drops its calling
//! convention for a function with several results. That convention has no predicates either, so those travel as words.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::ir::{
    Builder, Exit, Func, FuncDef, Mapping, Node, Operand, Position, Snippet, Type, Value, VarDef, VarType,
};
use crate::isa::OtherKind::{Alloca, StackRestore, StackSave};
use crate::isa::{
    AccessKind, AccessOp, AddressSpace, BasicOp, Comparison, FuncKind, ScalarType, Semantics, StateSpace,
};
use crate::{Diagnostic, Module};

const RESULT_BYTES: u32 = 8;

impl Module {
    /// Moves nodes of `func` into a new private function, under an [unused name](Module::unused_name) like `name`.
    ///
    /// # Errors
    /// If they return, change the stack frame, name one of its variables or parameters, or share with the code around them a value
    /// that is neither a predicate nor a scalar of 16 to 64 bits.
    ///
    /// # Panics
    /// Unless `nodes` are one or more that follow each other in a region.
    pub fn outline(&mut self, func: Func, nodes: &[Node], name: &str) -> Result<Func, Diagnostic> {
        let (cx, name) = (&*self.cx.clone(), self.unused_name(name));
        let mut body = self.func(func).body().expect("the function has nodes").clone();
        let outputs: Vec<_> = body.edit_with(cx, |e| e.live_outs(nodes).into_keys().collect());
        let all = || nodes.iter().flat_map(|&node| body.at(node).subtree());
        let made: FxHashSet<_> = all()
            .flat_map(|it| it.regions().flat_map(|region| region.inputs()).chain(it.outputs()))
            .collect();
        let read =
            || nodes.iter().flat_map(|&node| body.at(node).walk()).flat_map(|step| body.reads_at(step));
        let is_input = |value: &&Value| body.at(**value).home().is_some() && !made.contains(value);
        let inputs = Vec::from_iter(read().filter(is_input).copied().collect::<IndexSet<_, FxBuildHasher>>());
        let refuse = |message: &str| Err(body.at(nodes[0]).error(format!("cannot outline this: {message}")));
        let passed_type = |&value: &Value| match body.at(value).ty() {
            Type::PRED => Some(ScalarType::B32),
            ty @ Type::Reg(_) => {
                ScalarType::with_bits(ty.scalar_bits().filter(|bits| (16..=64).contains(bits))?)
            }
            _ => None,
        };
        let types =
            [&inputs, &outputs].map(|values| values.iter().map(passed_type).collect::<Option<Vec<_>>>());
        let [Some(input_types), Some(output_types)] = types else {
            return refuse("no call can pass one of its values");
        };
        if all().any(|node| node.exit() == Some(Exit::Return)) {
            return refuse("it returns");
        } else if all().any(|node| {
            matches!(node.semantics(cx), Some(Semantics::Other(Alloca | StackSave | StackRestore)))
        }) {
            return refuse("it changes the stack frame");
        } else if read().filter_map(|&value| body.at(value).as_var(cx)).any(|var| !self.contains(var)) {
            return refuse("it names a variable or a parameter of its function");
        }

        let array = VarType::new(StateSpace::Param, ScalarType::B8)
            .array((outputs.len() * RESULT_BYTES as usize) as u64)
            .aligned(RESULT_BYTES);
        let access = |kind, ty: ScalarType| {
            Semantics::Access(AccessOp::new(kind, Some(AddressSpace::Param), ty.into()))
        };
        let offsets = (0..).step_by(RESULT_BYTES as usize);
        let mut callee = FuncDef::new(cx, FuncKind::Device, &name);
        let result = (!outputs.is_empty()).then(|| callee.add_result(cx, "results", array.clone()));
        callee.define();
        let params: Vec<_> = input_types.iter().map(|&ty| callee.add_scalar_param(cx, "input", ty)).collect();
        callee.body_mut().expect("it is defined").edit_with(cx, |e| {
            let end = Position::End(e.root());
            let restore = |(&param, &old)| converted(&mut e.builder(end), param, body.at(old).ty());
            let args: Vec<_> = params.iter().zip(&inputs).map(restore).collect();
            let made =
                e.paste(&Snippet::new(&body, &inputs, nodes, &outputs), end, &args, &mut Mapping::default());
            let mut b = e.builder(end);
            for ((value, &ty), (result, offset)) in
                made.into_iter().zip(&output_types).zip(result.into_iter().cycle().zip(offsets.clone()))
            {
                let value = converted(&mut b, value, ty.into());
                b.inst(access(AccessKind::Store, ty), [Operand::address(result, offset), value.into()])?;
            }
            Ok::<_, Diagnostic>(())
        })?;

        let callee = self.add_func(callee);
        body.edit_with(cx, |e| {
            let slot = result.map(|_| e.add_var(cx, VarDef::new(cx, "results", array)));
            let mut b = e.before(nodes[0]);
            let args: Vec<_> = inputs
                .iter()
                .zip(input_types)
                .map(|(&it, ty)| converted(&mut b, it, ty.into()).into())
                .collect();
            b.call(slot.map(Operand::from).as_slice(), callee, &args, None)?;
            for ((&old, ty), (slot, offset)) in
                outputs.iter().zip(output_types).zip(slot.into_iter().cycle().zip(offsets))
            {
                let (wanted, mut b) = (e.at(old).ty(), e.before(nodes[0]));
                let loaded =
                    b.value(access(AccessKind::Load, ty), ty.into(), [Operand::address(slot, offset)])?;
                let new = converted(&mut b, loaded, wanted);
                e.replace(old, new);
            }
            nodes.iter().for_each(|&node| e.remove(node));
            Ok::<_, Diagnostic>(())
        })?;
        self.func_mut(func).body = Some(Box::new(body));
        Ok(callee)
    }
}

/// A predicate as a word or a word as a predicate, if `to` asks for that.
fn converted(b: &mut Builder<'_>, value: Value, to: Type) -> Value {
    match (b.at(value).ty() == Type::PRED, to == Type::PRED) {
        (true, false) => b.expr(BasicOp::Choose, ScalarType::B32, [1.into(), 0.into(), Operand::from(value)]),
        (false, true) => {
            b.expr(BasicOp::Compare(Comparison::Ne), ScalarType::B32, [value.into(), Operand::from(0)])
        }
        _ => value,
    }
}
