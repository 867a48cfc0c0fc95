//! Cloning: copies of code, which can be pasted into any function, any number of times.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Editor, as_literal_for};
use crate::Context;
use crate::ir::hints::{BranchHint, ExitHint};
use crate::ir::node::ValueDef;
use crate::ir::{
    At, BranchDef, Const, ConstDef, ConstKind, FuncBody, Loc, Node, Op, Origin, Position, Region, Step,
    Value, Var,
};

type Values = SmallVec<[(Value, ValueDef); 3]>;

/// A copy of some nodes as a function from inputs to outputs, for [`Editor::paste`]. It has no hints and no `.uni`.
#[derive(Debug)]
pub struct Snippet {
    pieces: Vec<Piece>,
}

#[derive(Debug)]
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
        attrs: Option<crate::context::AttrSet>,
    },
    Leave {
        outputs: Values,
    },
}

impl Snippet {
    /// Copies `nodes`, with all that is nested in them. `inputs` are the values that each pasting maps to its own, and
    /// `outputs` those whose counterparts it gives.
    pub fn new(body: &FuncBody, inputs: &[Value], nodes: &[Node], outputs: &[Value]) -> Self {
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
                attrs: body.attr_set(node.into()),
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
}

impl Editor<'_> {
    /// Inserts a snippet with `args` for its inputs and `vars(v)` for each variable `v`, and gives its outputs.
    ///
    /// Any other value that it reads stays as it is, so only a snippet that has none can go to another function.
    pub fn paste(
        &mut self,
        snippet: &Snippet,
        position: Position,
        args: &[Value],
        vars: impl Fn(Var) -> Var,
    ) -> Vec<Value> {
        let (cx, body) = (self.cx, &mut *self.body);
        body.touch();
        let mut copies = FxHashMap::<Value, Value>::default();
        let read = |body: &mut FuncBody, copies: &FxHashMap<Value, Value>, values: &Values| -> Vec<Value> {
            let one = |&(value, def): &(Value, ValueDef)| match def.origin {
                Origin::Const(constant) => body.constant_value(renamed(cx, constant, &vars), def.ty),
                Origin::Undef => body.undef(def.ty),
                _ => copies.get(&value).copied().unwrap_or(value),
            };
            values.iter().map(one).collect()
        };
        // The regions that are being filled, innermost last, each with the node before which to insert.
        let mut open: Vec<(Region, Option<Node>)> = Vec::new();
        // The regions of new nodes that have not been entered yet, the next one last.
        let mut waiting = Vec::new();
        for piece in &snippet.pieces {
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
                Piece::Node { op, branch, inputs, outputs, loc, text_offset, attrs } => {
                    let mut given = read(body, &copies, inputs);
                    for (index, value) in given.iter_mut().enumerate() {
                        if !matches!(inputs[index].1.origin, Origin::Const(_)) {
                            *value = as_literal_for(cx, body, *op, index, *value);
                        }
                    }
                    let node = new_node(body, *op, branch.as_ref(), &given);
                    (body.nodes[node].loc, body.nodes[node].text_offset) = (*loc, *text_offset);
                    body.set_attr_set(node.into(), *attrs);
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

fn renamed(cx: &Context, constant: Const, vars: impl Fn(Var) -> Var) -> Const {
    match *cx[constant].kind() {
        ConstKind::Var(var) if vars(var) != var => {
            cx.intern(ConstDef::new(cx[constant].ty(), ConstKind::Var(vars(var))))
        }
        _ => constant,
    }
}
