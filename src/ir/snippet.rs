//! Copies of a region's code, which can be pasted into any function, any number of times.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::hints::{BranchHint, ExitHint};
use super::node::ValueDef;
use super::sweep::as_literal_for;
use super::{
    At, BranchDef, Const, ConstDef, ConstKind, FuncBody, Loc, Node, Op, Origin, Position, Region, Step,
    Value, Var,
};
use crate::Context;

type Values = SmallVec<[(Value, ValueDef); 3]>;

/// The nodes of a region, without their hints and their `.uni` promises.
pub(crate) struct Snippet {
    pieces: Vec<Piece>,
}

enum Piece {
    Enter {
        inputs: Values,
    },
    Node {
        op: Op,
        branch: Option<BranchDef>,
        inputs: Values,
        outputs: Values,
        loc: Option<Loc>,
        text_offset: u32,
    },
    Leave {
        outputs: Values,
    },
}

impl Snippet {
    pub fn of(region: At<'_, Region>) -> Self {
        let nodes: Vec<_> = region.nodes().map(At::handle).collect();
        Self::of_nodes(region.body, region.inputs(), &nodes, region.outputs())
    }

    /// Some nodes, as if they were a region with these inputs and outputs.
    pub fn of_nodes(body: &FuncBody, inputs: &[Value], nodes: &[Node], outputs: &[Value]) -> Self {
        let described = |values: &[Value]| values.iter().map(|&value| (value, body.values[value])).collect();
        let piece = |step| match step {
            Step::EnterRegion(region) => Some(Piece::Enter { inputs: described(body.at(region).inputs()) }),
            Step::LeaveRegion(region) => Some(Piece::Leave { outputs: described(body.at(region).outputs()) }),
            Step::EnterNode(node) => Some(Piece::Node {
                op: body.nodes[node].op,
                branch: body.at(node).branch().cloned(),
                inputs: described(body.at(node).inputs()),
                outputs: described(body.at(node).outputs()),
                loc: body.nodes[node].loc,
                text_offset: body.nodes[node].text_offset,
            }),
            Step::LeaveNode(_) => None,
        };
        let steps = |&node: &Node| {
            std::iter::once(Step::EnterNode(node)).chain(body.at(node).regions().flat_map(At::walk))
        };
        let mut pieces = vec![Piece::Enter { inputs: described(inputs) }];
        pieces.extend(nodes.iter().flat_map(steps).filter_map(piece));
        pieces.push(Piece::Leave { outputs: described(outputs) });
        Self { pieces }
    }

    /// Inserts the nodes with `args` for the region's inputs, and gives what stands for its outputs.
    ///
    /// Values from around the region are read as they are, so only a region that has none can go to another
    /// function. Each variable in `vars` is replaced by its partner.
    pub fn paste(
        &self,
        cx: &Context,
        body: &mut FuncBody,
        position: Position,
        args: &[Value],
        vars: &FxHashMap<Var, Var>,
    ) -> Vec<Value> {
        body.touch();
        let mut copies = FxHashMap::<Value, Value>::default();
        let read = |body: &mut FuncBody, copies: &FxHashMap<Value, Value>, values: &Values| -> Vec<Value> {
            let one = |&(value, def): &(Value, ValueDef)| match def.origin {
                Origin::Const(constant) => body.constant_value(renamed(cx, constant, vars), def.ty),
                Origin::Undef => body.undef(def.ty),
                _ => copies.get(&value).copied().unwrap_or(value),
            };
            values.iter().map(one).collect()
        };
        // The regions that are being filled, innermost last, each with the node before which to insert.
        let mut open: Vec<(Region, Option<Node>)> = Vec::new();
        // The regions of new nodes that have not been entered yet, the next one last.
        let mut waiting = Vec::new();
        for piece in &self.pieces {
            match piece {
                Piece::Enter { inputs } if open.is_empty() => {
                    copies.extend(inputs.iter().map(|&(input, _)| input).zip(args.iter().copied()));
                    open.push(position.resolve(body));
                }
                Piece::Enter { inputs } => {
                    let region = waiting.pop().expect("a region follows its node");
                    for &(input, def) in inputs {
                        copies.insert(input, body.push_region_input(region, def.ty, None));
                    }
                    open.push((region, None));
                }
                Piece::Node { op, branch, inputs, outputs, loc, text_offset } => {
                    let mut given = read(body, &copies, inputs);
                    for (index, value) in given.iter_mut().enumerate() {
                        if !matches!(inputs[index].1.origin, Origin::Const(_)) {
                            *value = as_literal_for(cx, body, *op, index, *value);
                        }
                    }
                    let node = new_node(body, *op, branch.as_ref(), &given);
                    (body.nodes[node].loc, body.nodes[node].text_offset) = (*loc, *text_offset);
                    for &(output, def) in outputs {
                        copies.insert(output, body.push_node_output(node, def.ty, None));
                    }
                    waiting.extend(body.at(node).region_handles().rev());
                    let &(region, next) = open.last().expect("a node is in a region");
                    body.link(node, region, next);
                }
                Piece::Leave { outputs } => {
                    let outputs = read(body, &copies, outputs);
                    match open.pop() {
                        Some((region, _)) if !open.is_empty() => {
                            body.regions[region].outputs = body.pool.add(&outputs);
                        }
                        _ => return outputs,
                    }
                }
            }
        }
        unreachable!("a snippet ends by leaving its region")
    }
}

fn new_node(body: &mut FuncBody, op: Op, branch: Option<&BranchDef>, inputs: &[Value]) -> Node {
    match (op, branch) {
        (Op::Select(_), Some(branch)) => {
            let node = body.new_select(branch.test.clone(), inputs[0]);
            // This tells a branch from a guard. A jump table belongs to the function that declares it.
            if let (hint @ BranchHint::JumpsTo(_), Some(copy)) = (branch.hint, body.branch_mut(node)) {
                copy.hint = hint;
            }
            node
        }
        (_, Some(branch)) => body.new_loop(branch.test.clone(), inputs),
        (Op::Exit(exit, _), _) => body.new_node(Op::Exit(exit, ExitHint::None), inputs),
        (Op::Call { inst, .. }, _) => body.new_node(Op::Call { inst, is_uniform: false }, inputs),
        _ => body.new_node(op, inputs),
    }
}

fn renamed(cx: &Context, constant: Const, vars: &FxHashMap<Var, Var>) -> Const {
    match *cx[constant].kind() {
        ConstKind::Var(var) if let Some(&partner) = vars.get(&var) => {
            cx.intern(ConstDef::new(cx[constant].ty(), ConstKind::Var(partner)))
        }
        _ => constant,
    }
}
