//! Adds and removes the parameters of a function together with the arguments at its calls.

use rustc_hash::FxHashSet;

use crate::analysis::{CallGraph, CallSite};
use crate::ir::{Builder, Editor, Func, Operand, Value};
use crate::isa::{ScalarType, StateSpace};
use crate::{Diagnostic, Module};

impl Module {
    /// Gives a function a last parameter that holds one number, and gives its value in the body.
    ///
    /// `argument` builds what each call passes, just before it, and is told the caller. In a recursive call, the new value
    /// is the last input of the root. A kernel's host and the callers in other modules are not told.
    ///
    /// # Errors
    /// If the function has no body, can be called through a pointer or an alias, or ends in an array of any size.
    pub fn add_param(
        &mut self,
        func: Func,
        name: &str,
        ty: ScalarType,
        mut argument: impl FnMut(&mut Builder<'_>, Func) -> Value,
    ) -> Result<Value, Diagnostic> {
        let (cx, calls) = (self.cx.clone(), self.all_calls(func)?);
        if self.func(func).params().any(|(_, param)| param.ty.dimensions.first() == Some(&None)) {
            return Err(self.func(func).error("its array of any size has to stay its last parameter"));
        }
        let param = self.func_mut(func).add_scalar_param(&cx, name, ty);
        for call in calls {
            self.edit_args(call, |e, args| {
                args.push(argument(&mut e.before(call.node), call.caller).into())
            })?;
        }
        Ok(param)
    }

    /// Removes a parameter that the function does not use, counted from 0, and what each call passes for it.
    ///
    /// # Errors
    /// If its calls are not all known, there is no such parameter or it is used, or the kernel is made for certain launches.
    pub fn remove_param(&mut self, func: Func, index: usize) -> Result<(), Diagnostic> {
        let (cx, calls, def) = (&*self.cx.clone(), self.all_calls(func)?, self.func(func));
        let (var, param) =
            def.params().nth(index).ok_or_else(|| def.error(format!("it has no parameter {index}")))?;
        let body = def.body().expect("it has a body");
        let registers_before =
            def.params().take(index).filter(|(_, it)| it.ty.space == StateSpace::Reg).count();
        let input =
            (param.ty.space == StateSpace::Reg).then(|| body.at(body.root()).inputs()[registers_before]);
        let is_param = |&value: &Value| Some(value) == input || body.at(value).as_var(cx) == Some(var);
        if body.walk().flat_map(|step| body.reads_at(step)).any(is_param) {
            return Err(def.error(format!("its parameter {index} is used")));
        } else if !def.assumptions.is_empty() {
            return Err(def.error("what it assumes of its launch counts its parameters"));
        }
        for calls in calls.chunk_by(|a, b| a.caller == b.caller) {
            let mut removed = Vec::new();
            for &call in calls {
                // A call may leave out a last array of any size.
                self.edit_args(call, |_, args| {
                    removed.extend((index < args.len()).then(|| args.remove(index)))
                })?;
            }
            let body = self.func_mut(calls[0].caller).body_mut().expect("a caller has a body");
            body.edit(cx, |e| remove_unread_slots(e, &removed));
        }
        let def = self.func_mut(func);
        def.params.remove(index);
        let body = def.body_mut().expect("it has a body");
        body.touch();
        let root = body.root();
        body.pool
            .retain(&mut body.regions[root].inputs, |index| input.is_none() || index != registers_before);
        self.has_lost_names = true;
        Ok(())
    }

    /// The calls of a function, if those that the module shows are all that it has.
    fn all_calls(&self, func: Func) -> Result<Vec<CallSite>, Diagnostic> {
        let (graph, def) = (CallGraph::of(self), self.func(func));
        if def.body().is_none() {
            return Err(def.error("it has no body"));
        } else if graph.is_address_taken(func) || self.funcs().any(|(_, it)| it.alias_of == Some(func)) {
            return Err(def.error("it can be called through a pointer or an alias"));
        }
        Ok(graph.callers(func).to_vec())
    }

    fn edit_args(
        &mut self,
        call: CallSite,
        edit: impl FnOnce(&mut Editor<'_>, &mut Vec<Operand>),
    ) -> Result<(), Diagnostic> {
        let cx = &*self.cx.clone();
        self.func_mut(call.caller).body_mut().expect("a caller has a body").edit_with(cx, |e| {
            let operands = e.at(call.node).operands(cx);
            let (results, mut args): (Vec<_>, Vec<_>) =
                (operands[0].parts().collect(), operands[2].parts().collect());
            edit(e, &mut args);
            let twin = e.before(call.node).call(&results, operands[1].clone(), &args, None)?;
            e.adopt(call.node, twin)
        })
    }
}

/// Removes those of the slots in `args` that are now only stored to, with the stores.
fn remove_unread_slots(e: &mut Editor<'_>, args: &[Operand]) {
    let named = args.iter().filter_map(|arg| e.at(arg.value()?).as_var(e.cx()));
    let (mut slots, mut stores): (FxHashSet<_>, _) = (
        named.filter(|var| e.vars.get(var).is_some_and(|def| def.ty.space == StateSpace::Param)).collect(),
        Vec::new(),
    );
    for node in e.nodes() {
        for var in node.inputs().iter().filter_map(|&input| e.at(input).as_var(e.cx())) {
            match node.access(e.cx()) {
                Some(access) if !access.is_load() => stores.push((node.handle(), var)),
                _ => _ = slots.remove(&var),
            }
        }
    }
    stores.into_iter().filter(|(_, var)| slots.contains(var)).for_each(|(store, _)| e.remove(store));
    e.retain_vars(|var| !slots.contains(&var));
}
