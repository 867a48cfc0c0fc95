//! Lays out a function's threaded graph as steps.
//!
//! Only jumps back go backwards, and each loop has one of those, at its end. The lanes that are furthest behind
//! run first, so lanes meet at the first place that they share in one round of a loop, and after the loop.

use std::cmp::Reverse;

use itertools::Itertools;

use super::function::FuncCompiler;
use super::{Compiled, Unsupported};
use crate::flow::{BlockEnd, Cfg, Loops};
use crate::interpret::program::{Action, Parts};
use crate::ir::{Op, Value};
use crate::isa::Effects;

impl FuncCompiler<'_, '_> {
    pub fn lay_out(&mut self, cfg: &Cfg<'_>) {
        let count = cfg.blocks.len();
        let graph = cfg.graph(0..count as u32);
        let loops = Loops::new(&graph);
        // Each block is a label, and so, `count` higher, is the end of the loop that it heads.
        let mut order = Vec::new();
        for &block in &graph.reverse_postorder {
            let position = loops.position[block as usize];
            order.push((position, Reverse(u32::MAX), block));
            if loops.is_header(block) {
                order.push((loops.extent(block).end - 1, Reverse(position), count as u32 + block));
            }
        }
        order.sort_unstable();
        if !self.builder.is_observed {
            self.find_lifetimes(cfg, &graph.reverse_postorder);
        }
        if let Err(Unsupported(why)) = self.enter() {
            return self.push(Action::Unsupported(why));
        }
        let mut starts = vec![0; 2 * count];
        for &(.., label) in &order {
            starts[label as usize] = self.function.steps.len() as u32;
            match label.checked_sub(count as u32) {
                Some(header) => self.push(Action::Repeat(header)),
                None => self.block(cfg, label, |to| {
                    to + if loops.is_back_edge(label, to) { count as u32 } else { 0 }
                }),
            }
        }
        for step in &mut self.function.steps {
            let labels = match &mut step.action {
                Action::Jump(label) | Action::Repeat(label) => std::slice::from_mut(label),
                Action::Branch { targets, .. } => targets,
                _ => continue,
            };
            labels.iter_mut().for_each(|label| *label = starts[*label as usize]);
        }
    }

    fn block(&mut self, cfg: &Cfg<'_>, block: u32, label_of: impl Fn(u32) -> u32) {
        for node in cfg.nodes(block).iter().map(|&node| self.body.at(node)) {
            if matches!(node.op(), Op::Mark(_) | Op::Pragma(_)) {
                continue;
            }
            self.node = Some(node.handle());
            let first = self.function.steps.len();
            if self.builder.is_preempted
                && node.effects(self.cx).intersects(Effects::READS_MEMORY | Effects::WRITES_MEMORY)
            {
                self.push(Action::Preempt);
            }
            if let Err(Unsupported(why)) = self.node(node) {
                self.function.steps.truncate(first);
                self.push(Action::Unsupported(why));
            }
            if self.function.steps.len() == first {
                self.push(Action::Nothing);
            }
            self.function.steps[first].counts = true;
            if node.exit().is_none() {
                self.report(node.outputs(), true);
            }
            self.release(node.inputs(), self.node);
            self.release(node.outputs(), self.node);
        }
        if let Err(Unsupported(why)) = self.block_end(cfg, block, label_of) {
            self.push(Action::Unsupported(why));
        }
        self.release(&self.read_at_end(cfg, block), None);
    }

    fn block_end(&mut self, cfg: &Cfg<'_>, block: u32, label_of: impl Fn(u32) -> u32) -> Compiled<()> {
        let def = &cfg.blocks[block as usize];
        match def.end {
            BlockEnd::Jump(target) => {
                let (to, from) = (self.values(def.destinations)?, self.values(def.sources)?);
                self.copy_in_parallel(&to, &from);
                self.report(def.destinations, false);
                self.push(Action::Jump(label_of(target)));
            }
            BlockEnd::Branch { node, .. } => {
                self.node = Some(node);
                let node = self.body.at(node);
                let condition = self.value(node.condition())?[0].reg;
                let test = node.branch().expect("only a `Select` or a `Loop` branches").test.clone();
                let targets = cfg.successors(block).iter().copied().map(label_of).collect();
                if node.is_promised_uniform() && self.builder.checks_promises {
                    self.push(Action::RequireUniform(condition, "condition"));
                }
                self.push_counted(Action::Branch { condition, test, targets });
            }
            BlockEnd::Return => {
                self.node = None;
                let results = self.formals(&self.def.results, self.body.at(self.body.root()).outputs())?;
                self.push_counted(Action::Return(results));
            }
            BlockEnd::Exit => {}
        }
        Ok(())
    }

    fn values(&mut self, values: &[Value]) -> Compiled<Parts> {
        values.iter().map(|&value| self.value(value)).flatten_ok().collect()
    }
}
