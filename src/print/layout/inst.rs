//! What a node says on its own row: instructions, calls, jumps, exits, pragmas and tests.

use rustc_hash::FxHashSet;

use super::{MISSING, Names, Sheet, Style};
use crate::ir::{At, ConstKind, Exit, InstDef, Node, NodeKind, Origin, Slot, Test, Value};
use crate::isa::{Shape, Sign};

pub fn plain_node(out: &mut Sheet, names: &Names<'_>, node: At<'_, Node>) {
    match node.kind() {
        NodeKind::Inst(inst) => instruction(out, names, node, &names.cx[inst]),
        NodeKind::Call(inst) => call(out, names, node, &names.cx[inst]),
        NodeKind::Goto(block) => {
            names.block(out.keyword("goto").put(" "), block, Style::Use);
            if !node.inputs().is_empty() {
                names.handed_over(out.put("("), node.inputs(), names.block_inputs(block));
                out.put(")");
            }
        }
        NodeKind::Exit(exit) => {
            out.keyword(exit_word(exit)).put(if node.inputs().is_empty() { "" } else { " " });
            names.values(out, node.inputs());
        }
        NodeKind::Pragma(text) => _ = out.keyword("pragma").string(&names.cx[text]),
        NodeKind::Select(_) | NodeKind::Loop(_) => unreachable!("a plain node has no regions"),
    }
}

/// As [`At::tested`], but `None` if invalid IR lacks the value.
pub fn tested(node: At<'_, Node>) -> Option<Value> {
    node.as_loop().map_or(node.inputs(), |view| view.body().outputs()).first().copied()
}

/// The test of a `Select` or a `Loop`.
pub fn test(out: &mut Sheet, names: &Names<'_>, node: At<'_, Node>) {
    let Some(test) = node.test() else { return };
    out.keyword(match (test, node.is_promised_uniform()) {
        (Test::Switch(_), true) => "switch.uni",
        (Test::Switch(_), false) => "switch",
        (_, true) => "if.uni",
        (_, false) => "if",
    });
    out.put(if *test == Test::IfNot { " !" } else { " " });
    match tested(node) {
        Some(value) => names.value(out, value),
        None => _ = out.word(Style::Missing, MISSING),
    }
    if let Test::InRange(range) = test {
        let (first, last) = (range.start(), range.end());
        match first == last {
            true => out.put(" == ").show(Style::Literal, format_args!("#{first}")),
            false => out.put(" in ").show(Style::Literal, format_args!("#{first}..=#{last}")),
        };
    }
}

/// The indices that lead to each arm of a switch; nothing for any other node.
pub fn cases(node: At<'_, Node>) -> Vec<Vec<usize>> {
    let Some(test @ Test::Switch(table)) = node.test() else { return Vec::new() };
    let mut cases = vec![Vec::new(); test.arm_count()];
    table.iter().enumerate().for_each(|(index, &arm)| cases[arm as usize].push(index));
    cases
}

pub fn case<'o>(out: &'o mut Sheet, indices: &[usize]) -> &'o mut Sheet {
    out.keyword("case").put(if indices.is_empty() { " none" } else { " " });
    out.list(indices, |out, index| _ = out.show(Style::Literal, index))
}

pub fn exit_word(exit: Exit) -> &'static str {
    match exit {
        Exit::Return => "return",
        Exit::Thread => "exit",
        Exit::Trap => "trap",
        Exit::Unreachable => "unreachable",
    }
}

/// The operands that are only written move to the left of `=`, brackets and all. The other outputs follow them.
fn instruction(out: &mut Sheet, names: &Names<'_>, node: At<'_, Node>, def: &InstDef) {
    let written = def.operands().iter().take_while(|operand| is_only_written(operand)).count();
    let (written, read) = def.operands().split_at(written);
    let mut output_count = 0;
    let mut made = |out: &mut Sheet, slot, _| match slot {
        Slot::Output(index) => {
            output_count += 1;
            names.typed(out, node.outputs()[index]);
        }
        _ => _ = out.put("_"),
    };
    out.list(written, |out, operand| shape(out, operand, &mut made));
    let others = &node.outputs()[output_count..];
    names.all_typed(out.put(if written.is_empty() || others.is_empty() { "" } else { ", " }), others);
    if !written.is_empty() || !others.is_empty() {
        out.equals();
    }
    if def.is_opaque() {
        out.keyword("opaque").put(" ");
    }
    out.word(Style::Opcode(def.opcode()), names.cx[def.opcode()].spelling());
    operands(out.put(if read.is_empty() { "" } else { " " }), names, node, read);
    if let Some(unnamed @ [_, ..]) = node.inputs().get(def.input_count - usize::from(def.reads_carry)..) {
        out.put(" ").keyword("with").put(" ").list(unnamed, |out, &value| names.value_with_type(out, value));
    }
}

fn call(out: &mut Sheet, names: &Names<'_>, node: At<'_, Node>, def: &InstDef) {
    let [results, callee, arguments, targets @ ..] = def.operands() else {
        unreachable!("a call has results, a callee and arguments")
    };
    if !node.outputs().is_empty() {
        names.all_typed(out, node.outputs());
        out.equals();
    }
    out.keyword(if node.is_promised_uniform() { "call.uni" } else { "call" });
    operands(out.put(" "), names, node, std::slice::from_ref(callee));
    operands(out.put("("), names, node, arguments.parts());
    if results.parts().len() > node.outputs().len() {
        operands(out.put(") -> ("), names, node, results.parts());
    }
    out.put(")");
    if !targets.is_empty() {
        operands(out.put(" ").keyword("among").put(" "), names, node, targets);
    }
}

fn is_only_written(operand: &Shape<Slot>) -> bool {
    let mut is_written = true;
    operand.for_each_leaf(&mut |slot, selector| {
        is_written &= matches!(slot, Slot::Output(_) | Slot::Sink) && selector.is_none();
    });
    is_written
}

fn operands(out: &mut Sheet, names: &Names<'_>, node: At<'_, Node>, list: &[Shape<Slot>]) {
    let (illegal, is_call) = (names.illegal_inputs(node), matches!(node.kind(), NodeKind::Call(_)));
    // A constant has its type wherever its operand does not give that, or it would read as another constant.
    let input = |out: &mut Sheet, index: usize, is_adorned: bool, is_updated: bool| {
        let Some(&value) = node.inputs().get(index) else {
            out.word(Style::Missing, MISSING);
            return;
        };
        let needs_type = match names.constant(value) {
            None => !is_updated && names.origin(value) == Some(Origin::Undef),
            Some(ConstKind::Int(_) | ConstKind::F32(_) | ConstKind::F64(_)) => is_adorned,
            Some(_) => is_call && names.body.at(value).ty().scalar_bits() != Some(64),
        };
        if needs_type || illegal.contains(&index) {
            names.value_with_type(out, value)
        } else {
            names.value(out, value)
        }
    };
    let mut updated = FxHashSet::default();
    let mut leaf = |out: &mut Sheet, slot, is_adorned| match slot {
        Slot::Input(index) | Slot::Variable { input: index, .. } => input(out, index, is_adorned, false),
        Slot::Update { input: index, .. } if updated.insert(index) => {
            input(out.put("&"), index, is_adorned, true)
        }
        Slot::Update { output, .. } => names.value(out.put("&"), node.outputs()[output]),
        Slot::Output(index) => names.value(out.keyword("out").put(" "), node.outputs()[index]),
        Slot::Special(reg) => _ = out.word(Style::Special(reg), reg.name()),
        Slot::Sink => _ = out.put("_"),
    };
    out.list(list, |out, operand| shape(out, operand, &mut leaf));
}

/// An operand with PTX's punctuation around its leaves. `leaf` is told whether one has a sign, a selector or an offset.
fn shape(out: &mut Sheet, operand: &Shape<Slot>, leaf: &mut impl FnMut(&mut Sheet, Slot, bool)) {
    let Shape::Term(term) = operand else {
        let (open, separator, close) = operand.punctuation();
        for (index, part) in operand.parts().iter().enumerate() {
            shape(out.put(if index == 0 { open } else { separator }), part, leaf);
        }
        out.put(if operand.parts().is_empty() { open } else { "" }).put(close);
        return;
    };
    let is_adorned = term.sign.is_some() || term.selector.is_some() || term.offset.is_some();
    leaf(
        out.put(term.sign.map_or("", |sign| if sign == Sign::Not { "!" } else { "-" })),
        term.leaf,
        is_adorned,
    );
    out.put(term.selector.as_ref().map_or("", |selector| selector.name()));
    if let Some(offset) = term.offset {
        leaf(out.put("+"), offset, false);
    }
}
