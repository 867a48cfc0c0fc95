//! Edits of one node, one use or the list of variables. Those that need no editor are also methods of the function.

use super::Editor;
use crate::ir::{
    Builder, Changed, FuncBody, InstDef, Loc, Node, Op, Operand, Position, Step, Use, Value, Var, VarDef,
    legalize,
};
use crate::{Context, Diagnostic};

impl Editor<'_> {
    /// Removes the function's variables for which `is_kept` does not hold. Nothing may go on naming them.
    pub fn retain_vars(&mut self, mut is_kept: impl FnMut(Var) -> bool) {
        let count = self.vars.len();
        self.vars.retain(|&var, _| is_kept(var));
        if self.vars.len() != count {
            self.touch();
        }
    }

    /// Gives an instruction other [operands](crate::ir::At::operands). It keeps its handle and its outputs.
    ///
    /// # Errors
    /// If the node is no instruction, the operands do not fit its opcode, or they have other results.
    pub fn set_operands(&mut self, node: Node, operands: Vec<Operand>) -> Result<(), Diagnostic> {
        let opcode =
            self.at(node).opcode(self.cx).ok_or_else(|| self.at(node).error("it is no instruction"))?;
        let twin = self.before(node).inst(opcode, operands).map_err(|error| error.at_node(self.at(node)))?;
        self.adopt(node, twin)
    }

    /// Makes `node` do what `twin` does, and removes that.
    pub(crate) fn adopt(&mut self, node: Node, twin: Node) -> Result<(), Diagnostic> {
        self.unlink(twin);
        let types = |node: Node| self.at(node).outputs().iter().map(|&output| self.at(output).ty());
        if !types(node).eq(types(twin)) {
            return Err(self.at(node).error("new operands must have the same results"));
        }
        let (twin, def) = (self.nodes[twin].clone(), &mut self.nodes[node]);
        (def.op, def.inputs) = (twin.op, twin.inputs);
        Ok(())
    }

    /// Makes those uses of `old` read `new` for which `is_replaced` holds. This walks the function.
    pub fn replace_if(&mut self, old: Value, new: Value, mut is_replaced: impl FnMut(Use) -> bool) {
        let places: Vec<_> = self.reads_in(self.walk()).filter(|&(_, value)| value == old).collect();
        for (place, _) in places.into_iter().filter(|&(place, _)| is_replaced(place)) {
            self.set_use(place, new);
        }
    }

    /// Each place that these steps read, with what stands for its value now.
    pub(super) fn reads_in(&self, steps: impl Iterator<Item = Step>) -> impl Iterator<Item = (Use, Value)> {
        steps.flat_map(move |step| {
            let reads = self.reads_at(step).iter().enumerate();
            reads.map(move |(index, &value)| (Use::at(step, index), self.resolve(value)))
        })
    }

    /// Says where a node comes from in the source.
    pub fn set_loc(&mut self, node: Node, loc: Option<Loc>) {
        if std::mem::replace(&mut self.nodes[node].loc, loc) != loc {
            self.touch();
        }
    }
}

impl FuncBody {
    /// Notes that the function is no longer the one that was lowered.
    pub(crate) fn touch(&mut self) {
        (self.hints.is_exact, self.revision) = (false, self.revision + 1);
        self.hints.unreachable.clear();
        self.has_stale_promises = true;
    }

    /// A builder that inserts nodes at `position`.
    pub fn builder<'a>(&'a mut self, cx: &'a Context, position: Position) -> Builder<'a> {
        Builder::new(cx, self, position)
    }

    /// Declares a variable in the function, such as `.local` memory or a `.param` slot for a call.
    pub fn add_var(&mut self, cx: &Context, def: VarDef) -> Var {
        self.touch();
        let var = cx.new_var(def.facts());
        self.vars.insert(var, def);
        var
    }

    /// Removes a node with all that is nested in it. Nothing may go on reading its outputs.
    pub fn remove(&mut self, node: Node) {
        self.touch();
        self.unlink(node);
    }

    /// Moves a node, with all that is nested in it, to a place outside itself.
    pub fn move_to(&mut self, node: Node, position: Position) {
        if position == Position::Before(node) || position == Position::After(node) {
            return;
        }
        self.remove(node);
        self.drop_uniform_promise(node);
        let (region, next) = position.resolve(self);
        self.link(node, region, next);
    }

    /// Gives an instruction another opcode or other modifiers, and keeps its operands and outputs.
    ///
    /// # Errors
    /// If the node is no instruction, or the new one does not read and write those operands as the old one did.
    pub fn set_opcode(
        &mut self,
        cx: &Context,
        node: Node,
        opcode: impl crate::isa::ToSpelling,
    ) -> Result<Changed, Diagnostic> {
        let spelling = &*opcode.to_spelling();
        let refuse = |message: String| Err(self.at(node).error(message));
        let (Op::Inst(inst), opcode) = (self.nodes[node].op, cx.opcode(spelling)) else {
            return refuse("only an instruction has an opcode".to_owned());
        };
        let old = &cx[inst];
        if old.opcode() == opcode {
            return Ok(Changed::No);
        }
        if cx[opcode].control().is_some() {
            return refuse(format!("`{spelling}` is control flow, not an instruction of the IR"));
        }
        let new = legalize::with_opcode(cx, self, self.at(node), old, opcode)?;
        let hidden =
            |def: &InstDef| (def.reads_carry, def.writes_carry, def.waits_for, def.in_flight.clone());
        if new.operands() != old.operands() || hidden(&new) != hidden(old) {
            return refuse(format!(
                "`{spelling}` does not read and write what `{}` does",
                cx[old.opcode()].spelling()
            ));
        }
        self.touch();
        let def = &mut self.nodes[node];
        // The statement in the text no longer vouches for the module's version and target.
        (def.op, def.text_offset) = (Op::Inst(cx.intern(new)), 0);
        Ok(Changed::Yes)
    }

    /// Makes one place read another value.
    pub fn set_use(&mut self, place: Use, value: Value) -> Changed {
        self.values.check(value);
        let (list, index) = match place {
            Use::NodeInput(node, index) => (self.nodes[node].inputs, index),
            Use::RegionOutput(region, index) => (self.regions[region].outputs, index),
        };
        if std::mem::replace(&mut self.pool.get_mut(list)[index], value) == value {
            return Changed::No;
        }
        self.touch();
        let reader = match place {
            Use::NodeInput(node, _) => Some(node),
            Use::RegionOutput(region, _) => self.regions[region].parent,
        };
        if let Some(node) =
            reader.filter(|&node| self.at(node).tested_use().is_none_or(|tested| tested == place))
        {
            self.drop_uniform_promise(node);
        }
        Changed::Yes
    }

    /// Makes every place that reads a value read `replacement(value)`, in one walk.
    pub fn map_uses(&mut self, mut replacement: impl FnMut(Value) -> Value) -> Changed {
        let mut changed = Changed::No;
        for step in self.walk().collect::<Vec<_>>() {
            for index in 0..self.reads_at(step).len() {
                changed |= self.set_use(Use::at(step, index), replacement(self.reads_at(step)[index]));
            }
        }
        changed
    }

    /// `.uni` was promised of one condition in one place.
    pub(crate) fn drop_uniform_promise(&mut self, node: Node) {
        if let Op::Call { is_uniform, .. } = &mut self.nodes[node].op {
            *is_uniform = false;
        } else if let Some(branch) = self.branch_mut(node) {
            branch.is_uniform = false;
        }
    }
}
