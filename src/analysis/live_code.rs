//! The mark phase of aggressive dead code elimination (ADCE): all is dead until an effect needs it, so dead cycles are too.

use super::dataflow;
use crate::Context;
use crate::ir::{At, EntityMap, FuncBody, Node, Op, Value};

/// The nodes and values that an effect or a result of the function depends on.
///
/// An opaque instruction has every effect. A loop is live even when empty, because it may never end.
#[derive(Clone, Debug)]
pub struct LiveCode {
    values: EntityMap<Value, bool>,
    nodes: EntityMap<Node, bool>,
}

impl LiveCode {
    /// Analyses a function in either form.
    pub fn of(cx: &Context, body: &FuncBody) -> Self {
        let must_run = |node: &At<'_, Node>| match node.op() {
            Op::Inst(inst) => cx[inst].effects().must_run(),
            op => !matches!(op, Op::Select(_)),
        };
        let roots = body.nodes().filter(must_run).map(At::handle);
        let results = body.at(body.root()).outputs().iter().map(|&result| (result, true));
        let (values, nodes) = dataflow::backward(body, roots, results, |_, _, inputs| inputs.fill(true));
        Self { values, nodes }
    }

    /// Whether `node` has to stay.
    pub fn is_live_node(&self, node: Node) -> bool {
        self.nodes[node]
    }

    /// Whether anything that has to stay reads `value`.
    pub fn is_live_value(&self, value: Value) -> bool {
        self.values[value]
    }
}
