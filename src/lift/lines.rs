//! Which node each line of the lifted text was written for, so that what a tool says of a line leads back to the IR.

use crate::ir::{Func, Node};
use crate::{Error, Module};

/// The offsets in a function's text at which that of a node starts, or text that belongs to none.
pub(crate) type NodeStarts = Vec<(usize, Option<Node>)>;

/// The node of each line.
pub(crate) struct LineNodes(Vec<Option<(Func, Node)>>);

impl LineNodes {
    /// Lines count from 1.
    pub fn get(&self, line: usize) -> Option<(Func, Node)> {
        *self.0.get(line.checked_sub(1)?)?
    }
}

impl Module {
    /// The text of [`Module::lift_to_ptx`], and the nodes of its lines.
    pub(crate) fn lift_with_lines(&self) -> Result<(String, LineNodes), Error> {
        let (mut bodies, mut nodes) = (Vec::new(), Vec::new());
        let pieces = self.lift_tracking(Some(&mut bodies))?;
        for (index, piece) in pieces.iter().enumerate() {
            // Every other piece is a body.
            let body = bodies.get(index / 2).filter(|_| index % 2 == 1);
            nodes.extend(memchr::memchr_iter(b'\n', piece.as_bytes()).map(|end| {
                let (func, starts) = body?;
                let &(_, node) = starts[..starts.partition_point(|&(start, _)| start <= end)].last()?;
                Some((*func, node?))
            }));
        }
        Ok((pieces.concat(), LineNodes(nodes)))
    }
}
