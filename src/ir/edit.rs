//! The public ways to change a function's code. Each one that changes something ends the function's exactness.

use smallvec::SmallVec;

use super::{
    Builder, Changed, FuncBody, InstDef, Loc, Node, Op, Position, Region, Step, Type, Use, Value, Var,
    VarDef, fit,
};
use crate::{Context, Diagnostic, DiagnosticKind};

impl FuncBody {
    /// Notes that the function is no longer the one that was lowered.
    pub(crate) fn touch(&mut self) {
        (self.hints.is_exact, self.hints.is_clean) = (false, false);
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

    /// Removes the function's variables for which `is_kept` does not hold. Nothing may go on naming them.
    pub fn retain_vars(&mut self, mut is_kept: impl FnMut(Var, &VarDef) -> bool) -> Changed {
        let count = self.vars.len();
        self.vars.retain(|&var, def| is_kept(var, def));
        if self.vars.len() == count {
            return Changed::No;
        }
        self.touch();
        Changed::Yes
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
    pub fn set_opcode(&mut self, cx: &Context, node: Node, spelling: &str) -> Result<Changed, Diagnostic> {
        let refuse =
            |message: String| Err(Diagnostic::error(DiagnosticKind::Ir, message).at_node(self.at(node)));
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
        let new = fit::with_opcode(cx, self, self.at(node), old, opcode)?;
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
        match place {
            Use::NodeInput(node, _) if !matches!(self.nodes[node].op, Op::Loop(_)) => {
                self.drop_uniform_promise(node)
            }
            Use::RegionOutput(region, 0) => {
                if let Some(node) =
                    self.regions[region].parent.filter(|&node| matches!(self.nodes[node].op, Op::Loop(_)))
                {
                    self.drop_uniform_promise(node);
                }
            }
            _ => {}
        }
        Changed::Yes
    }

    /// Makes every place that reads a value read `replacement(value)`, in one walk.
    pub fn map_uses(&mut self, mut replacement: impl FnMut(Value) -> Value) -> Changed {
        let mut changed = Changed::No;
        for step in self.walk().collect::<Vec<_>>() {
            match step {
                Step::EnterNode(node) => changed |= self.map_inputs(node, &mut replacement),
                Step::LeaveRegion(region) => changed |= self.map_region_outputs(region, &mut replacement),
                _ => {}
            }
        }
        changed
    }

    /// Gives a `Select` or a `Loop` one more output: `values[i]` when it ends in its region `i`.
    ///
    /// # Panics
    /// If there is not one value for each region of the node.
    pub fn add_output(&mut self, node: Node, ty: Type, values: &[Value]) -> Value {
        let regions = self.at(node).region_handles();
        assert!(
            !values.is_empty() && regions.len() == values.len(),
            "one value for each region of a `Select` or `Loop`"
        );
        self.touch();
        regions.zip(values).for_each(|(region, &value)| self.push_region_output(region, value));
        self.push_node_output(node, ty, None)
    }

    /// Makes a `Loop` carry one more value from round to round. Gives the new input of its region, and the place
    /// that holds the value for the next round, which starts out as that input.
    ///
    /// # Panics
    /// If the node is not a `Loop`.
    pub fn add_loop_input(&mut self, node: Node, ty: Type, initial: Value) -> (Value, Use) {
        assert!(matches!(self.nodes[node].op, Op::Loop(_)), "only a `Loop` carries values");
        self.touch();
        let region = self.at(node).region(0);
        self.push_node_input(node, initial);
        let input = self.push_region_input(region, ty, None);
        self.push_region_output(region, input);
        let index = self.at(node).inputs().len();
        self.pool.get_mut(self.regions[region].outputs)[index..].rotate_right(1);
        (input, Use::RegionOutput(region, index))
    }

    /// Keeps the outputs of a `Select` or a `Loop` for which `is_kept` holds. Nothing may go on reading the others.
    ///
    /// # Panics
    /// If the node is of another kind.
    pub fn retain_outputs(&mut self, node: Node, mut is_kept: impl FnMut(Value) -> bool) -> Changed {
        let at = self.at(node);
        assert!(at.branch().is_some(), "only a `Select` or `Loop` has outputs that can be removed");
        let kept: SmallVec<[_; 16]> = at.outputs().iter().map(|&output| is_kept(output)).collect();
        if !kept.contains(&false) {
            return Changed::No;
        }
        for region in at.region_handles() {
            let skipped = self.at(region).outputs().len() - kept.len();
            self.pool
                .retain(&mut self.regions[region].outputs, |index| index < skipped || kept[index - skipped]);
        }
        self.pool.retain(&mut self.nodes[node].outputs, |index| kept[index]);
        self.touch();
        Changed::Yes
    }

    /// Keeps the inputs of a `Loop`'s region for which `is_kept` holds. Nothing may go on reading the others.
    ///
    /// # Panics
    /// If the node is not a `Loop`.
    pub fn retain_loop_inputs(&mut self, node: Node, mut is_kept: impl FnMut(Value) -> bool) -> Changed {
        assert!(matches!(self.nodes[node].op, Op::Loop(_)), "only a `Loop` carries values");
        let region = self.at(node).region(0);
        let kept: SmallVec<[_; 16]> = self.at(region).inputs().iter().map(|&input| is_kept(input)).collect();
        if !kept.contains(&false) {
            return Changed::No;
        }
        self.pool.retain(&mut self.nodes[node].inputs, |index| kept[index]);
        self.pool.retain(&mut self.regions[region].inputs, |index| kept[index]);
        self.pool.retain(&mut self.regions[region].outputs, |index| {
            index == 0 || kept.get(index - 1) != Some(&false)
        });
        self.touch();
        Changed::Yes
    }

    /// Says where a node comes from in the source.
    pub fn set_loc(&mut self, node: Node, loc: Option<Loc>) {
        if std::mem::replace(&mut self.nodes[node].loc, loc) != loc {
            self.touch();
        }
    }

    pub(super) fn map_inputs(&mut self, node: Node, mut replacement: impl FnMut(Value) -> Value) -> Changed {
        (0..self.at(node).inputs().len()).fold(Changed::No, |changed, index| {
            let value = replacement(self.at(node).inputs()[index]);
            changed | self.set_use(Use::NodeInput(node, index), value)
        })
    }

    pub(super) fn map_region_outputs(
        &mut self,
        region: Region,
        mut replacement: impl FnMut(Value) -> Value,
    ) -> Changed {
        (0..self.at(region).outputs().len()).fold(Changed::No, |changed, index| {
            let value = replacement(self.at(region).outputs()[index]);
            changed | self.set_use(Use::RegionOutput(region, index), value)
        })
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
