//! Gives out the registers of a call, and takes back those that are dead.

use super::function::FuncCompiler;
use crate::flow::{BlockEnd, Cfg};
use crate::interpret::program::Reg;
use crate::ir::{EntityMap, Node, Value};

/// How long a value needs its registers.
#[derive(Copy, Clone, Default, PartialEq)]
pub(super) enum Lifetime {
    #[default]
    WholeCall,
    /// It is made and read in one block, last by this node or else by the block's end.
    Local { block: u32, last: Option<Node> },
}

#[derive(Default)]
pub(super) struct Slots {
    pub lifetimes: EntityMap<Value, Lifetime>,
    free: Vec<Reg>,
    /// Those that are free again after the current node.
    temporaries: Vec<Reg>,
}

impl FuncCompiler<'_, '_> {
    pub fn new_slot(&mut self) -> Reg {
        self.function.slot_count += 1;
        Reg::Slot(self.function.slot_count as u32 - 1)
    }

    pub fn shared_slot(&mut self) -> Reg {
        self.slots.free.pop().unwrap_or_else(|| self.new_slot())
    }

    /// A register that lasts until the end of the node.
    pub fn temporary(&mut self) -> Reg {
        let slot = self.shared_slot();
        self.slots.temporaries.push(slot);
        slot
    }

    /// Most values never leave their block. They share a few registers, which then stay in the cache.
    pub fn find_lifetimes(&mut self, cfg: &Cfg<'_>, blocks: &[u32]) {
        for &block in blocks {
            for &node in cfg.nodes(block) {
                for &output in self.body.at(node).outputs() {
                    self.slots.lifetimes[output] = Lifetime::Local { block, last: Some(node) };
                }
            }
        }
        for &block in blocks {
            let (body, at_end) =
                (self.body, self.read_at_end(cfg, block).into_iter().map(|value| (value, None)));
            let reads = |&node: &Node| body.at(node).inputs().iter().map(move |&input| (input, Some(node)));
            for (value, last) in cfg.nodes(block).iter().flat_map(reads).chain(at_end) {
                self.slots.lifetimes[value] = match self.slots.lifetimes[value] {
                    Lifetime::Local { block: home, .. } if home == block => Lifetime::Local { block, last },
                    _ => Lifetime::WholeCall,
                };
            }
        }
    }

    pub fn read_at_end(&self, cfg: &Cfg<'_>, block: u32) -> Vec<Value> {
        match cfg.blocks[block as usize].end {
            BlockEnd::Branch { node, .. } => vec![self.body.at(node).condition()],
            BlockEnd::Return => self.body.at(self.body.root()).outputs().to_vec(),
            BlockEnd::Jump(_) | BlockEnd::Exit => cfg.blocks[block as usize].sources.to_vec(),
        }
    }

    /// Frees the temporaries, and those of `values` that `last` was the last to read.
    pub fn release(&mut self, values: &[Value], last: Option<Node>) {
        for &value in values {
            if matches!(self.slots.lifetimes[value], Lifetime::Local { last: known, .. } if known == last) {
                self.slots.free.extend(self.function.values[value].drain(..).map(|part| part.reg));
            }
        }
        self.slots.free.append(&mut self.slots.temporaries);
    }
}
