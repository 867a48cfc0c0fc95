//! A form of a module that is the same however its text was spelt.
//!
//! Names of values stay, for showing. The result is only for comparing: it need not lift.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::joins::Joins;
use crate::context::Sealed;
use crate::ir::{
    BranchDef, Changed, FuncBody, Initializer, Item, Node, Op, Step, Str, Symbol, Test, Type, Use, Value,
    VarDef,
};
use crate::isa::{BasicOp, Linkage, Number};
use crate::{Context, Module, flow, passes};

pub(super) fn normalize(module: &mut Module) {
    Module::strip_debug(module);
    module.warnings.clear();
    let cx = module.cx.clone();
    let pragmas = pragmas(module).sorted_by_key(|&text| &cx[text]).dedup();
    module.items = pragmas.map(Item::Pragma).chain(module.symbols().map(Item::Define)).collect();
    module.vars.values_mut().for_each(drop_defaults);
    for def in module.funcs.values_mut() {
        // Of two directives of one name ptxas takes the last, so those keep their order.
        def.directives.sort_by_cached_key(|it| it.to_string().split(' ').next().map(str::to_owned));
        def.results.iter_mut().chain(&mut def.params).for_each(|(_, formal)| drop_defaults(formal));
    }
    module.for_each_body(|cx, body| {
        passes::structurize(cx, body);
        let had_stale_promises = body.has_stale_promises;
        body.touch();
        // A plain `mov` only gives a value another name. `propagate-copies` would also give undefined values a meaning.
        body.rewrite(cx, |b, node| {
            Some(b.at(node).expr(cx).filter(|it| it.op() == BasicOp::Copy)?.args()[0])
        });
        order_arms(body);
        forget_types(cx, body);
        order_joins(body);
        number_selectors(cx, body);
        order_vars(cx, body);
        body.has_stale_promises = had_stale_promises;
        Changed::Yes
    });
}

pub(super) fn pragmas(module: &Module) -> impl Iterator<Item = Str> {
    module.items.iter().filter_map(|item| if let Item::Pragma(text) = *item { Some(text) } else { None })
}

/// Leaves out a natural alignment, and the zeros that end an initialiser.
fn drop_defaults(def: &mut VarDef) {
    use Number::{F32, F64, Signed, Unsigned};
    let is_zero =
        |it: &Initializer| matches!(it, Initializer::Number(Signed(0) | Unsigned(0) | F32(0) | F64(0)));
    if let Some(Initializer::List(items)) = &mut def.initializer {
        if let Some(extent @ (None | Some(0))) = def.ty.dimensions.first_mut() {
            *extent = Some(items.len() as u64);
        }
        *items = items[..items.iter().rposition(|item| !is_zero(item)).map_or(0, |last| last + 1)].into();
    }
    // A `.common` variable without an initialiser may get one from another module.
    if def.linkage != Linkage::Common {
        def.initializer
            .take_if(|whole| is_zero(whole) || matches!(whole, Initializer::List(items) if items.is_empty()));
    }
    let stated = def.ty.align_bytes.take();
    def.ty.align_bytes = stated.filter(|&bytes| bytes > def.ty.alignment_bytes());
}

/// Tests a predicate for being true, unless that would leave only the second arm with code.
fn order_arms(body: &mut FuncBody) {
    let two_way = body.nodes().filter(|node| matches!(node.op(), Op::Select(_)) && node.regions().len() == 2);
    for node in two_way.map(|node| node.handle()).collect::<Vec<Node>>() {
        let [first, second] = [0, 1].map(|index| body.at(node).region(index));
        let [first_is_empty, second_is_empty] =
            [first, second].map(|arm| body.at(arm).nodes().next().is_none());
        let test = &mut body.branch_mut(node).expect("a `Select` has a test").test;
        let inverse = match test {
            Test::If => Test::IfNot,
            Test::IfNot => Test::If,
            _ => continue,
        };
        if if first_is_empty == second_is_empty { inverse == Test::If } else { first_is_empty } {
            *test = inverse;
            body.regions.defs_mut().swap(first.index(), second.index());
            for arm in [first, second] {
                let moved: Vec<_> = body.at(arm).nodes_and_marks().map(|inner| inner.handle()).collect();
                moved.into_iter().for_each(|inner| body.nodes[inner].parent = Some(arm));
            }
        }
    }
}

/// Leaves each register only its width, since instructions say how bits are read, and gives each number one spelling.
fn forget_types(cx: &Context, body: &mut FuncBody) {
    for value in body.values.handles() {
        let Type::Reg(ty) = body.at(value).ty() else { continue };
        if let Some(bits) = body.at(value).as_bits(cx) {
            let number = body.bits(cx, Type::Reg(ty), bits);
            body.values[value].origin = body.values[number].origin;
        }
        body.values[value].ty = Type::Reg(ty.untyped());
    }
}

/// Puts the values that meet at a `Select` or go round a `Loop` in the order in which code first needs them.
fn order_joins(body: &mut FuncBody) {
    let joins = Joins::of(body);
    let mut needed = IndexSet::<Value, FxBuildHasher>::default();
    let mut open = Vec::new();
    let results = body.at(body.root()).outputs().iter().copied();
    for read in body.nodes().flat_map(Joins::own_reads).chain(results) {
        open.push(read);
        while let Some(value) = open.pop() {
            if Joins::owner(body, value).is_some() && needed.insert(value) {
                open.extend(joins.sources(body, value));
            }
        }
    }
    Joins::reorder(body, |value| needed.get_index_of(&value));
}

/// Numbers from 1 the targets among which each group of selectors chooses. As they come, they count the blocks of the whole
/// function, so that one more block would change every later selector.
fn number_selectors(cx: &Context, body: &mut FuncBody) {
    let mut groups: Vec<u32> = (0..body.values.len() as u32).collect();
    let group = |groups: &mut [u32], value: Value| flow::find(groups, value.index() as u32);
    let mut settings = Vec::new();
    for step in body.walk() {
        let reads = body.reads_at(step).iter().enumerate();
        for (index, &source) in reads.filter(|&(_, &source)| body.at(source).ty() == Type::Selector) {
            let place = match step {
                Step::EnterNode(node) | Step::LeaveNode(node) => Use::NodeInput(node, index),
                Step::EnterRegion(region) | Step::LeaveRegion(region) => Use::RegionOutput(region, index),
            };
            match (body.destination(place), body.at(source).as_literal(cx)) {
                (Some(selector), Some(target)) => settings.push((place, selector, target)),
                (Some(selector), None) => {
                    let (first, second) = (group(&mut groups, selector), group(&mut groups, source));
                    groups[first as usize] = second;
                }
                (None, _) => {}
            }
        }
    }
    let targets = settings.iter().map(|&(_, selector, target)| (group(&mut groups, selector), target));
    let targets = targets.sorted_unstable().dedup().collect_vec();
    // How many targets of the group are at most `target`.
    let mut rank = |selector: Value, target: i64| {
        let group = group(&mut groups, selector);
        (targets.partition_point(|&known| known <= (group, target))
            - targets.partition_point(|known| known.0 < group)) as u32
    };
    for (place, selector, target) in settings {
        let number = body.int(cx, Type::Selector, rank(selector, target).into());
        body.set_use(place, number);
    }
    let tests = body.nodes().filter_map(|node| Some((node.handle(), node.tested()?)));
    for (node, tested) in tests.filter(|&(_, tested)| body.at(tested).as_const(cx).is_none()).collect_vec() {
        if let Some(BranchDef { test: Test::InRange(range), .. }) = body.branch_mut(node) {
            *range = 1 + rank(tested, i64::from(*range.start()) - 1)..=rank(tested, (*range.end()).into());
        }
    }
}

/// Keeps the variables that the code names, in that order.
fn order_vars(cx: &Context, body: &mut FuncBody) {
    let mut named: IndexSet<_, FxBuildHasher> =
        body.walk().flat_map(|step| body.reads_at(step)).filter_map(|&it| body.at(it).as_var(cx)).collect();
    let mut declared = std::mem::take(&mut body.vars);
    let mut next = 0;
    while let Some(&var) = named.get_index(next) {
        next += 1;
        let Some(mut def) = declared.swap_remove(&var) else { continue };
        let held = def.initializer.iter().flat_map(Initializer::symbols);
        named.extend(held.filter_map(Symbol::as_var));
        drop_defaults(&mut def);
        body.vars.insert(var, def);
    }
}
