//! Moves a module's `.pragma "nounroll"` into its functions, so that it covers the same loops once other modules join it.

use crate::Module;
use crate::flow::{Graph, Loops};
use crate::ir::{FuncBody, Item, Op, Region};
use crate::isa::FuncDirective;
use crate::passes::context::is_no_unroll;

pub(super) fn confine_no_unroll(module: &mut Module) {
    let (pragmas, rest): (Vec<_>, _) =
        std::mem::take(&mut module.items).into_iter().partition(|item| is_no_unroll(&module.cx, item));
    module.items = rest;
    let Some(&Item::Pragma(text)) = pragmas.first() else { return };
    for def in module.funcs.values_mut() {
        let is_kernel = def.is_kernel();
        let Some(body) = def.body.as_deref_mut() else { continue };
        if is_kernel {
            def.directives.push(FuncDirective::Pragma(vec![module.cx[text].to_owned()]));
            continue;
        }
        // The header of a `.func` takes no pragma, so each loop gets one, ahead of its first instruction.
        for head in loop_heads(body) {
            let first = body.at(head).nodes().next().map(|node| (node.handle(), node.loc()));
            let pragma = body.new_node(Op::Pragma(text), &[]);
            body.nodes[pragma].loc = first.and_then(|(_, loc)| loc);
            body.link(pragma, head, first.map(|(node, _)| node));
        }
    }
}

/// Of a graph or of structured code.
fn loop_heads(body: &FuncBody) -> Vec<Region> {
    let loops = Loops::new(&Graph::of_blocks(body).0);
    let headers = (0..).zip(&body.blocks).filter(|&(number, _)| loops.is_header(number));
    let bodies = body.nodes().filter(|node| matches!(node.op(), Op::Loop(_))).map(|node| node.region(0));
    headers.map(|(_, &block)| block).chain(bodies).collect()
}
