//! A pass written outside the crate: it removes the instructions whose results nobody reads.
//!
//! `cargo run --example remove-dead-code IN` writes the result to standard output.

use std::sync::Arc;

use ptxt::ir::{Changed, EntityMap, FuncBody, Node, NodeKind, Use, Uses};
use ptxt::{Context, Error, Module, passes};

/// An instruction with an effect stays, read or not. So does all that a `Select` or a `Loop` passes on.
fn remove_dead_code(cx: &Context, body: &mut FuncBody) -> Changed {
    let uses = Uses::of(body);
    let mut is_removed = EntityMap::<Node, bool>::new();
    let mut changed = Changed::No;
    let nodes: Vec<_> = body.nodes().map(|node| node.handle()).collect();
    // Last to first, so that a whole dead chain goes in one sweep.
    for node in nodes.into_iter().rev() {
        let at = body.at(node);
        let is_dead = |place: &Use| matches!(*place, Use::NodeInput(reader, _) if is_removed[reader]);
        if matches!(at.kind(), NodeKind::Inst(_))
            && !at.effects(cx).must_run()
            && at.outputs().iter().all(|&value| uses.get(value).iter().all(is_dead))
        {
            body.remove(node);
            is_removed[node] = true;
            changed = Changed::Yes;
        }
    }
    changed
}

fn main() -> Result<(), Error> {
    let Some(input) = std::env::args_os().nth(1) else {
        eprintln!("usage: remove-dead-code IN");
        std::process::exit(2);
    };
    let mut module = Module::lower_from_ptx_file(Arc::new(Context::new()), input)?;
    module.for_each_body(passes::structurize);
    module.for_each_body(remove_dead_code);
    print!("{}", module.lift_to_ptx()?);
    Ok(())
}

#[test]
fn a_dead_chain_goes_and_effects_stay() {
    let text = ".version 8.0 .target sm_80 .address_size 64 .global .u32 flag; .entry k() { .reg .b32 %r<3>;
        ld.volatile.global.u32 %r0, [flag]; add.s32 %r1, %r0, 1; mul.lo.s32 %r2, %r1, %r1;
        not.b32 %r0, %r0; st.global.u32 [flag], %r0; ret; }";
    let mut module = Module::lower_from_ptx(Arc::default(), text).unwrap();
    assert_eq!(module.for_each_body(remove_dead_code), Changed::Yes);
    let lifted = module.lift_to_ptx().unwrap();
    let kept =
        ["ld.volatile", "add.s32", "mul.lo", "not.b32", "st.global"].map(|opcode| lifted.contains(opcode));
    assert_eq!(kept, [true, false, false, true, true]);
}
