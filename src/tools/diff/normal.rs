//! A form of a module that is the same however its text was spelt.
//!
//! Names of values stay, for showing. The result is only for comparing: it need not lift.

use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxBuildHasher;

use super::joins::Joins;
use super::selectors;
use crate::context::Sealed;
use crate::ir::{
    At, Changed, FuncBody, Initializer, Item, Node, Op, Operand, Slot, Str, Symbol, Test, Type, Value, VarDef,
};
use crate::isa::{BasicOp, Linkage, Number, Shape, Term};
use crate::{Context, Module, passes};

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
        drop_zero_offsets(cx, body);
        order_arms(body);
        forget_types(cx, body);
        order_joins(body);
        selectors::normalize(cx, body);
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

/// Writes `[a]` for `[a+0]`.
fn drop_zero_offsets(cx: &Context, body: &mut FuncBody) {
    let has_zero_offset = |node: &At<'_, Node>| {
        let is_zero = |input: usize| body.at(node.inputs()[input]).as_literal(cx) == Some(0);
        node.inst(cx).into_iter().flat_map(|def| def.operands()).any(|operand| {
            matches!(operand.parts(), &[Shape::Term(Term { offset: Some(Slot::Input(input)), .. })] if is_zero(input))
        })
    };
    let plain =
        |operand: Operand| match operand.parts().exactly_one().ok().map(|it| (it.value(), it.offset())) {
            Some((Some(base), 0)) if operand.is_address() => Operand::address(base, 0),
            _ => operand,
        };
    let nodes = body.nodes().filter(has_zero_offset).map(At::handle).collect_vec();
    body.edit(cx, |e| {
        for node in nodes {
            let operands = e.at(node).operands(cx).into_iter().map(plain).collect();
            // One that is refused only shows its zero: the verdict does not count it.
            _ = e.set_operands(node, operands);
        }
    });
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
