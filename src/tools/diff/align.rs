//! Lines up two versions of a function, so that only what changed reads differently.
//!
//! This decides what is shown, and never whether the two differ. Nodes are paired by Myers' algorithm in rounds, each in the
//! gaps that the last one left and with a looser idea of "alike". Joins and variables are paired by who reads them.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use similar::{Algorithm, DiffOp, capture_diff};

use super::joins::Joins;
use super::spelling;
use super::words::{Speller, locals};
use crate::ir::{At, EntityMap, Func, FuncBody, FuncDef, Node, Value, Var};
use crate::{Context, Module};

const ROUNDS: usize = 4;

/// Pairs the nodes of two normalised functions, in order. Paired joins get one position, paired variables one name, and
/// what means the same one spelling.
pub(super) fn align(modules: &mut [Module; 2], funcs: [Func; 2]) -> Vec<(Node, Node)> {
    let [old, new] = [0, 1].map(|side| (&*modules[side].cx, modules[side].func(funcs[side])));
    let (mut nodes, mut pairs) = (Vec::new(), ReadPairs::default());
    if let (Some(old_body), Some(new_body)) = (old.1.body(), new.1.body()) {
        nodes = pair_nodes([(&modules[0], old.1, old_body), (&modules[1], new.1, new_body)]);
        pairs = ReadPairs::of([(old.0, old_body), (new.0, new_body)], &nodes);
    }
    let formals = new.1.results().zip(old.1.results()).chain(new.1.params().zip(old.1.params()));
    pairs.vars.extend(formals.map(|((new, _), (old, _))| (new, old)));
    let names = local_names([old, new], &pairs.vars);
    let old_types: FxHashMap<_, _> = locals(old.1).map(|(var, def)| (var, def.ty.clone())).collect();
    for (side, (module, func)) in modules.iter_mut().zip(funcs).enumerate() {
        let cx = module.cx.clone();
        let FuncDef { results, params, body, .. } = module.func_mut(func);
        let formals = results.iter_mut().chain(params).map(|(var, def)| (&*var, def));
        for (var, def) in formals.chain(body.iter_mut().flat_map(|body| &mut body.vars)) {
            def.name = cx.intern(names[side][var].as_str());
            if let Some(partner) = pairs.vars.get(var).filter(|_| side == 1) {
                spelling::adopt_type(&old_types[partner], def);
            }
        }
        if let Some(body) = body {
            Joins::reorder(body, |value| Some(pairs.joins[side][value].unwrap_or(usize::MAX)));
        }
    }
    let ([old_cx, new_cx], [old, new]) = (modules.each_ref().map(|module| module.cx.clone()), modules);
    if let Some((old, new)) = old.func_mut(funcs[0]).body_mut().zip(new.func_mut(funcs[1]).body_mut()) {
        spelling::adopt([(&old_cx, old), (&new_cx, new)], &nodes);
    }
    nodes
}

/// For each round, a hash of each node: with its operands and where they come from, with its operands, with only its
/// opcode, and with only the types that it makes.
fn keys<'a>(module: &'a Module, def: &FuncDef, body: &'a FuncBody) -> [Vec<u64>; ROUNDS] {
    let (mut deep, mut plain) = (Speller::with_header_of(module, def), Speller::with_header_of(module, def));
    let hash = |speller: &mut Speller<'a>, spell: &dyn Fn(&mut Speller<'a>)| {
        speller.words.clear();
        spell(speller);
        FxBuildHasher.hash_one(&speller.words)
    };
    let mut keys: [Vec<u64>; ROUNDS] = Default::default();
    for node in body.nodes() {
        // Joins come and go with any change nearby, so they do not tell one branch from another.
        let is_branch = node.branch().is_some();
        let head = hash(&mut plain, &|speller| speller.head(body, node));
        let own = if is_branch { head } else { hash(&mut plain, &|speller| speller.node(body, node)) };
        let sourced = match node.tested() {
            Some(tested) => FxBuildHasher.hash_one((head, deep.made[tested])),
            None => hash(&mut deep, &|speller| speller.node(body, node)),
        };
        let outline = match is_branch {
            true => FxBuildHasher.hash_one(std::mem::discriminant(&node.op())),
            false => hash(&mut plain, &|speller| speller.types(body, node.outputs())),
        };
        node.outputs().iter().for_each(|&value| deep.made[value] = own);
        keys.iter_mut().zip([sourced, own, head, outline]).for_each(|(round, key)| round.push(key));
    }
    keys
}

fn pair_nodes(sides: [(&Module, &FuncDef, &FuncBody); 2]) -> Vec<(Node, Node)> {
    let [old_keys, new_keys] = sides.map(|(module, def, body)| keys(module, def, body));
    let [old, new] = sides.map(|(.., body)| body.nodes().map(At::handle).collect::<Vec<_>>());
    let (mut pairs, mut gaps) = (Vec::new(), vec![(0..old.len(), 0..new.len())]);
    for (old_keys, new_keys) in old_keys.iter().zip(&new_keys) {
        for (old_gap, new_gap) in std::mem::take(&mut gaps) {
            for op in capture_diff(Algorithm::Myers, old_keys, old_gap, new_keys, new_gap) {
                match op {
                    DiffOp::Equal { .. } => pairs.extend(op.old_range().zip(op.new_range())),
                    DiffOp::Replace { .. } => gaps.push((op.old_range(), op.new_range())),
                    DiffOp::Delete { .. } | DiffOp::Insert { .. } => {}
                }
            }
        }
    }
    pairs.sort_unstable();
    pairs.into_iter().map(|(first, second)| (old[first], new[second])).collect()
}

/// The joins and the variables that paired nodes read in the same place.
#[derive(Default)]
struct ReadPairs {
    /// On each side, the number of each join's pair.
    joins: [EntityMap<Value, Option<usize>>; 2],
    /// The old variable for each new one.
    vars: FxHashMap<Var, Var>,
}

impl ReadPairs {
    fn of([(old_cx, old), (new_cx, new)]: [(&Context, &FuncBody); 2], nodes: &[(Node, Node)]) -> Self {
        let partners: FxHashMap<_, _> = nodes.iter().copied().collect();
        let (old_joins, new_joins) = (Joins::of(old), Joins::of(new));
        let (mut pairs, mut count, mut taken_vars) = (Self::default(), 0, FxHashSet::default());
        let reads =
            nodes.iter().flat_map(|&(a, b)| Joins::own_reads(old.at(a)).zip(Joins::own_reads(new.at(b))));
        let results =
            old.at(old.root()).outputs().iter().copied().zip(new.at(new.root()).outputs().iter().copied());
        let mut open = Vec::new();
        for read in reads.chain(results) {
            open.push(read);
            while let Some((a, b)) = open.pop() {
                if let Some((a, b)) = old.at(a).as_var(old_cx).zip(new.at(b).as_var(new_cx))
                    && old.vars.contains_key(&a)
                    && new.vars.contains_key(&b)
                    && !pairs.vars.contains_key(&b)
                    && taken_vars.insert(a)
                {
                    pairs.vars.insert(b, a);
                }
                if let Some((owner, is_carried)) = Joins::owner(old, a)
                    && let Some(&partner) = partners.get(&owner)
                    && Joins::owner(new, b) == Some((partner, is_carried))
                    && pairs.joins[0][a].or(pairs.joins[1][b]).is_none()
                {
                    (pairs.joins[0][a], pairs.joins[1][b]) = (Some(count), Some(count));
                    count += 1;
                    open.extend(old_joins.sources(old, a).into_iter().zip(new_joins.sources(new, b)));
                }
            }
        }
        pairs
    }
}

/// A name for each parameter, result and variable of either side that only its partner shares.
fn local_names(
    sides: [(&Context, &FuncDef); 2],
    partners: &FxHashMap<Var, Var>,
) -> [FxHashMap<Var, String>; 2] {
    let (mut names, mut counts) = (<[FxHashMap<Var, String>; 2]>::default(), FxHashMap::default());
    for (side, (cx, def)) in sides.into_iter().enumerate() {
        for (var, local) in locals(def) {
            let name = match partners.get(&var).filter(|_| side == 1) {
                Some(partner) => names[0][partner].clone(),
                None => match *counts.entry(&cx[local.name]).and_modify(|count| *count += 1).or_insert(1) {
                    1 => cx[local.name].to_owned(),
                    count => format!("{}.{count}", &cx[local.name]),
                },
            };
            names[side].insert(var, name);
        }
    }
    names
}
