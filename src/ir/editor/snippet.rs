//! Cloning: copies of code, which can be pasted into any function, any number of times.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Editor, as_literal_for};
use crate::Context;
use crate::ir::hints::{BranchHint, ExitHint};
use crate::ir::node::ValueDef;
use crate::ir::{
    BranchDef, Const, ConstDef, ConstKind, Func, FuncBody, Loc, Node, Op, Origin, Position, Region, Step,
    Symbol, Value,
};

/// What stands for each value and symbol in a copy of some code, as MLIR's `IRMapping` says. Cloning adds to it.
#[derive(Clone, Debug, Default)]
pub struct Mapping {
    values: FxHashMap<Value, Value>,
    symbols: FxHashMap<Symbol, Symbol>,
}

impl Mapping {
    /// Makes copies read `new` where the original reads `old`, which is no constant.
    pub fn insert(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    /// Makes copies name `new` where the original names `old`: both variables, or both functions.
    pub fn insert_symbol<T: Into<Symbol>>(&mut self, old: T, new: T) {
        self.symbols.insert(old.into(), new.into());
    }

    /// What stands for `value`: itself, if nothing else does.
    pub fn get(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    /// What stands for `symbol`: itself, if nothing else does.
    pub fn symbol(&self, symbol: Symbol) -> Symbol {
        self.symbols.get(&symbol).copied().unwrap_or(symbol)
    }

    /// The constant that names what stands for the symbols in this one.
    pub(crate) fn constant(&self, cx: &Context, constant: Const) -> Const {
        let func = |old: Func| self.symbol(old.into()).as_func().unwrap_or(old);
        let kind = match cx[constant].kind() {
            &ConstKind::Var(old) => ConstKind::Var(self.symbol(old.into()).as_var().unwrap_or(old)),
            &ConstKind::Func(old) => ConstKind::Func(func(old)),
            ConstKind::CallTargets(all) => ConstKind::CallTargets(all.iter().copied().map(func).collect()),
            _ => return constant,
        };
        cx.intern(ConstDef::new(cx[constant].ty(), kind))
    }
}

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

        let mut pieces = vec![Piece::Enter { inputs: described(inputs) }];
        pieces.extend(nodes.iter().flat_map(|&node| body.at(node).walk()).filter_map(piece));
        pieces.push(Piece::Leave { outputs: described(outputs) });
        Self { pieces }
    }
}

impl Editor<'_> {
    /// Inserts copies of nodes of this function, and gives them. A copy of a convergent instruction is another program.
    pub fn clone_nodes(&mut self, nodes: &[Node], position: Position, map: &mut Mapping) -> Vec<Node> {
        self.paste_nodes(&Snippet::new(self, &[], nodes, &[]), position, &[], map).0
    }

    /// Inserts a copy of all the code of another structured function, with copies of its variables, and gives the new
    /// nodes and its `.reg` results. `map` has its parameters: variables, or for those in `.reg` the inputs of its root.
    ///
    /// A `ret` stays one, so [merge its exits](Editor::merge_exits) first if code is to run after it.
    pub fn clone_body(
        &mut self,
        body: &FuncBody,
        position: Position,
        map: &mut Mapping,
    ) -> (Vec<Node>, Vec<Value>) {
        let copies: Vec<_> =
            body.vars().map(|(var, def)| (var, self.body.add_var(self.cx, def.clone()))).collect();
        copies.iter().for_each(|&(var, copy)| map.insert_symbol(var, copy));
        for (_, copy) in copies {
            let def = &mut self.vars[&copy];
            (def.range, def.span) = (None, None);
            def.initializer.iter_mut().for_each(|first| first.map_symbols(|symbol| map.symbol(symbol)));
        }
        let root = body.at(body.root());
        self.paste_nodes(&Snippet::new(body, &[], &root.node_handles(), root.outputs()), position, &[], map)
    }

    /// Inserts a snippet with `args` for its inputs, and gives its outputs.
    ///
    /// To go to another function, it must read no value from outside but those, the ones in `map`, and constants.
    pub fn paste(
        &mut self,
        snippet: &Snippet,
        position: Position,
        args: &[Value],
        map: &mut Mapping,
    ) -> Vec<Value> {
        self.paste_nodes(snippet, position, args, map).1
    }

    fn paste_nodes(
        &mut self,
        snippet: &Snippet,
        position: Position,
        args: &[Value],
        map: &mut Mapping,
    ) -> (Vec<Node>, Vec<Value>) {
        let (cx, body) = (self.cx, &mut *self.body);
        body.touch();
        let mut pasted = Vec::new();
        let read = |body: &mut FuncBody, map: &Mapping, values: &Values| -> Vec<Value> {
            let one = |&(value, def): &(Value, ValueDef)| match def.origin {
                Origin::Const(constant) => body.constant_value(map.constant(cx, constant), def.ty),
                Origin::Undef => body.undef(def.ty),
                _ => map.get(value),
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
                    map.values.extend(inputs.iter().map(|&(input, _)| input).zip(args.iter().copied()));
                    open.push(position.resolve(body));
                }
                Piece::Enter { inputs } => {
                    let region = waiting.pop().expect("a region follows its node");
                    for &(input, def) in inputs {
                        map.insert(input, body.push_region_input(region, def.ty, None));
                    }
                    open.push((region, None));
                }
                Piece::Node { op, branch, inputs, outputs, loc, text_offset, attrs } => {
                    let mut given = read(body, map, inputs);
                    for (index, value) in given.iter_mut().enumerate() {
                        if !matches!(inputs[index].1.origin, Origin::Const(_)) {
                            *value = as_literal_for(cx, body, *op, index, *value);
                        }
                    }
                    let node = new_node(body, *op, branch.as_ref(), &given);
                    (body.nodes[node].loc, body.nodes[node].text_offset) = (*loc, *text_offset);
                    body.set_attr_set(node.into(), *attrs);
                    for &(output, def) in outputs {
                        map.insert(output, body.push_node_output(node, def.ty, None));
                    }
                    waiting.extend(body.at(node).region_handles().rev());
                    let &(region, next) = open.last().expect("a node is in a region");
                    body.link(node, region, next);
                    pasted.extend((open.len() == 1).then_some(node));
                }
                Piece::Leave { outputs } => {
                    let outputs = read(body, map, outputs);
                    match open.pop() {
                        Some((region, _)) if !open.is_empty() => {
                            body.regions[region].outputs = body.pool.add(&outputs);
                        }
                        _ => return (pasted, outputs),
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
