//! The nodes that have no regions: instructions, calls, jumps, exits and pragmas.

use std::fmt::{self, Display};

use super::declaration::Quoted;
use super::names::{MISSING, Names};
use crate::ir::{At, Exit, InstDef, Node, NodeKind, Slot};
use crate::isa::Shape;
use crate::syntax::{Word, Writer};

pub(super) fn plain_node(names: &Names<'_>, node: At<'_, Node>) -> impl Display {
    fmt::from_fn(move |f| match (node.kind(), node.inputs()) {
        (NodeKind::Inst(inst), _) => instruction(f, names, node, &names.cx[inst]),
        (NodeKind::Call(inst), _) => call(f, names, node, &names.cx[inst]),
        (NodeKind::Goto(block), []) => write!(f, "goto {}", names.block(block)),
        (NodeKind::Goto(block), inputs) => write!(f, "goto {}({})", names.block(block), names.values(inputs)),
        (NodeKind::Exit(exit), []) => f.write_str(exit_word(exit)),
        (NodeKind::Exit(exit), inputs) => write!(f, "{} {}", exit_word(exit), names.values(inputs)),
        (NodeKind::Pragma(text), _) => write!(f, "pragma {}", Quoted(&names.cx[text])),
        (NodeKind::Select(_) | NodeKind::Loop(_), _) => unreachable!("a plain node has no regions"),
    })
}

fn exit_word(exit: Exit) -> &'static str {
    match exit {
        Exit::Return => "return",
        Exit::Thread => "exit",
        Exit::Trap => "trap",
        Exit::Unreachable => "unreachable",
    }
}

/// The operands that are only written move to the left of `=`, brackets and all. The other outputs follow them.
fn instruction(
    f: &mut fmt::Formatter<'_>,
    names: &Names<'_>,
    node: At<'_, Node>,
    def: &InstDef,
) -> fmt::Result {
    let written = def.operands().iter().take_while(|operand| is_only_written(operand)).count();
    let (written, read) = def.operands().split_at(written);
    let mut output_count = 0;
    let mut left = shapes(written, |slot| match slot {
        Slot::Output(index) => {
            output_count += 1;
            names.typed(node.outputs()[index]).to_string()
        }
        _ => "_".into(),
    });
    if let others @ [_, ..] = &node.outputs()[output_count..] {
        left += &format!("{}{}", if left.is_empty() { "" } else { ", " }, names.all_typed(others));
    }
    if !left.is_empty() {
        write!(f, "{left} = ")?;
    }
    write!(f, "{}{}", if def.is_opaque() { "opaque " } else { "" }, names.cx[def.opcode()].spelling())?;
    if !read.is_empty() {
        write!(f, " {}", operands(names, node, read))?;
    }
    match node.inputs().get(def.input_count - usize::from(def.reads_carry)..) {
        Some(unnamed @ [_, ..]) => write!(f, " with {}", names.values(unnamed)),
        _ => Ok(()),
    }
}

fn call(f: &mut fmt::Formatter<'_>, names: &Names<'_>, node: At<'_, Node>, def: &InstDef) -> fmt::Result {
    let [results, callee, arguments, targets @ ..] = def.operands() else {
        unreachable!("a call has results, a callee and arguments")
    };
    if !node.outputs().is_empty() {
        write!(f, "{} = ", names.all_typed(node.outputs()))?;
    }
    let callee = operands(names, node, std::slice::from_ref(callee));
    let uniform = if node.is_uniform() { ".uni" } else { "" };
    write!(f, "call{uniform} {callee}({})", operands(names, node, arguments.parts()))?;
    if results.parts().len() > node.outputs().len() {
        write!(f, " -> ({})", operands(names, node, results.parts()))?;
    }
    if !targets.is_empty() {
        write!(f, " among {}", operands(names, node, targets))?;
    }
    Ok(())
}

fn is_only_written(operand: &Shape<Slot>) -> bool {
    let mut is_written = true;
    operand.for_each_leaf(&mut |slot, selector| {
        is_written &= matches!(slot, Slot::Output(_) | Slot::Sink) && selector.is_none();
    });
    is_written
}

fn operands(names: &Names<'_>, node: At<'_, Node>, list: &[Shape<Slot>]) -> String {
    let input = |mark: &str, index: usize| match node.inputs().get(index) {
        Some(&value) => format!("{mark}{}", names.value(value)),
        None => MISSING.into(),
    };
    shapes(list, |slot| match slot {
        Slot::Input(index) | Slot::Variable { input: index, .. } => input("", index),
        Slot::Update { input: index, .. } => input("&", index),
        Slot::Output(index) => format!("out {}", names.value(node.outputs()[index])),
        Slot::Special(reg) => reg.name().into(),
        Slot::Sink => "_".into(),
    })
}

/// Operands with PTX's punctuation around their leaves.
fn shapes(list: &[Shape<Slot>], mut leaf: impl FnMut(Slot) -> String) -> String {
    let mut leaves = Vec::new();
    list.iter().for_each(|operand| operand.for_each_leaf(&mut |&slot, _| leaves.push(leaf(slot))));
    let (mut text, mut leaves) = (String::new(), leaves.iter());
    let mut word_of = |_: &Slot| Word::Name(leaves.next().expect("one word for each leaf"));
    Writer::new(&mut text).shapes("", "", list.iter(), &mut word_of);
    text
}
