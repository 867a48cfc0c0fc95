//! The base, space, offset and alignment that accesses get, and which may overlap.

use ptxt::Module;
use ptxt::analysis::{Aliasing, Base, Pointers};
use ptxt::isa::StateSpace;

use super::{assert_says, kernel};
use crate::module;

fn pointers(module: &Module) -> Pointers {
    Pointers::of(module.cx(), module.funcs().last().unwrap().1)
}

#[track_caller]
fn assert_points(code: &str) {
    assert_says(&kernel("", code), pointers, |pointers, module, node| {
        let pointer = pointers.accesses_of(node.handle()).last()?.pointer();
        let (_, def) = module.funcs().last()?;
        let mut vars = def.params().chain(def.body()?.vars()).chain(module.vars());
        let base = pointer.base().and_then(|base| vars.find(|(var, _)| *var == base.var()));
        let name = base.map_or("?", |(_, def)| &module.cx()[def.name()]);
        let space = pointer.space().map_or("generic", StateSpace::name);
        Some(format!("{space} {name} {} align {}", pointer.offset(), pointer.align_bytes()))
    });
}

#[test]
fn offsets_keep_their_low_bits() {
    assert_points(
        "mov.u32 %r1, tile; mad.lo.s32 %r2, %t, 16, %r1;
        ld.shared.u32 %r3, [%r2+8];     //= .shared tile 16n+8 align 8
        or.b32 %r4, %r1, 64;
        ld.shared.u32 %r3, [%r4];       //= .shared tile 64 align 64
        cvt.u64.u32 %d1, %r2; cvta.shared.u64 %d2, %d1;
        ld.u32 %r3, [%d2];              //= .shared tile 16n align 16
        again:
        st.u32 [%out+4], 0;             //= generic out 32n+4 align 1
        add.s64 %out, %out, 96; setp.ne.u64 %p1, %out, %in; @%p1 bra again;",
    );
}

#[test]
fn a_size_among_the_parameters_is_no_base() {
    let items = ".entry k(.param .u64 data, .param .u64 count) {
        .reg .b64 %d<5>;
        ld.param.u64 %d0, [data]; ld.param.u64 %d1, [count];
        cvta.to.global.u64 %d2, %d0; add.s64 %d3, %d1, %d2;
        st.global.u8 [%d3], 0;
    }";
    let module = module(items);
    let (data, _) = module.funcs().last().unwrap().1.params().next().unwrap();
    let base = pointers(&module).accesses().last().unwrap().pointer().base();
    assert!(matches!(base, Some(Base::Param { param, .. }) if param == data));
}

#[test]
fn the_way_from_one_base_to_another_leaves_both() {
    assert_points(
        "sub.s64 %d1, %out, %in; shr.s64 %d2, %d1, 2; shl.b64 %d3, %d2, 2; add.s64 %d4, %in, %d3;
        st.global.u32 [%d4], 0;         //= .global ? n align 1
        ld.global.u64 %d5, [%in];       //= .global in 0 align 1
        add.s64 %d6, %out, %d5;
        st.u32 [%d6], 0;                //= generic ? n align 1
        shl.b64 %d7, %d5, 2; add.s64 %d8, %out, %d7;
        st.u32 [%d8], 0;                //= generic out 4n align 1",
    );
}

#[test]
fn an_address_that_is_rounded_by_shifts_or_a_division_is_no_index() {
    assert_points(
        "ld.global.u64 %d1, [%in]; shr.u64 %d2, %d1, 4; shl.b64 %d3, %d2, 4; add.s64 %d4, %d3, %out;
        st.u32 [%d4], 0;                //= generic ? n align 1
        div.u64 %d5, %d1, 12; mad.lo.u64 %d6, %d5, 12, %out;
        st.u32 [%d6], 0;                //= generic ? n align 1",
    );
}

#[test]
fn an_address_that_is_put_together_from_halves_is_no_index() {
    assert_points(
        "ld.global.v2.u32 {%r1, %r2}, [%in]; cvt.u64.u32 %d1, %r1; cvt.u64.u32 %d2, %r2;
        shl.b64 %d3, %d2, 32; or.b64 %d4, %d1, %d3; add.s64 %d5, %d4, %out;
        st.u32 [%d5], 0;                //= generic ? n align 1
        shr.s64 %d6, %d3, 30; add.s64 %d7, %d6, %out;
        st.u32 [%d7], 0;                //= generic out n align 1",
    );
}

#[test]
fn a_pointer_is_followed_through_a_slot_until_something_else_can_write_it() {
    assert_points(
        ".local .align 8 .b8 kept[8]; .local .align 8 .b8 patched[8]; .local .align 8 .b8 leaked[8];
        st.local.u64 [kept], %out; ld.local.u64 %d1, [kept];
        st.u32 [%d1+4], 0;              //= generic out 4 align 1
        st.local.u64 [patched], %out; st.local.u32 [patched+4], %n; ld.local.u64 %d2, [patched];
        st.u32 [%d2], 0;                //= generic ? n align 1
        cvta.local.u64 %d3, leaked; st.global.u64 [%in], %d3;
        st.local.u64 [leaked], %out; ld.local.u64 %d4, [leaked];
        st.u32 [%d4], 0;                //= generic ? n align 1",
    );
}

#[test]
fn an_unknown_address_reaches_all_but_private_slots() {
    let module = module(&kernel(
        "",
        ".local .b32 private; .local .b32 leaked;
        cvta.local.u64 %d1, leaked; atom.global.exch.b64 %d2, [%in], %d1;
        st.local.u32 [private], 0; st.local.u32 [leaked], 0; st.shared.u32 [tile], 0; st.global.u32 [%out], 0;
        st.u32 [%d2], 0;",
    ));
    let pointers = pointers(&module);
    let [.., private, leaked, shared, global, unknown] = pointers.accesses() else { unreachable!() };
    let reached =
        [private, leaked, shared, global].map(|it| pointers.may_overlap(unknown, it, Aliasing::NoAlias));
    assert_eq!(reached, [false, true, true, true]);
    let usage = pointers.usage(leaked.pointer().base().unwrap()).unwrap();
    assert!(usage.escapes() && usage.is_written() && !usage.accesses().any(|it| it.reads()));
}

#[test]
fn a_generic_address_keeps_its_space_only_while_no_offset_can_know_the_way_out() {
    let accesses =
        "cvta.shared.u64 %d1, tile; ld.global.u64 %d2, [%in]; shl.b64 %d3, %d2, 2; add.s64 %d4, %d1, %d3;
        st.u32 [%d1+8], 0;              //= .shared tile 8 align 8
        cvta.to.shared.u64 %d5, %d4; cvta.shared.u64 %d6, %d5;
        st.u32 [%d6], 0;                //= .shared tile 4n align 4
        st.u32 [%d4], 0;                //= SPACE tile 4n align 4\n";
    for (leak, space) in [
        ("", ".shared"),
        ("setp.eq.u64 %p1, %d1, 0;", ".shared"),
        ("setp.ne.u64 %p1, %d4, %d1;", ".shared"),
        ("setp.eq.u64 %p1, %d4, 0;", "generic"),
        ("setp.lt.u64 %p1, %d4, %d1;", "generic"),
        ("setp.lt.u64 %p1, %d1, %d2;", "generic"),
        ("st.global.u64 [%out], %d1;", "generic"),
        ("sub.s64 %d7, %out, %d1;", "generic"),
    ] {
        assert_points(&(accesses.replace("SPACE", space) + leak));
    }
}

#[test]
fn an_index_reaches_another_variable_once_their_addresses_can_be_known() {
    for (space, leak, is_reached) in [
        (".shared", "", false),
        (".shared", "mov.u64 %d5, a; st.global.u64 [%out], %d5;", true),
        (".local", "mov.u64 %d5, a; st.global.u64 [%out], %d5;", false),
        (".local", "mov.u64 %d5, a; mov.u64 %d6, b; st.global.v2.u64 [%out], {%d5, %d6};", true),
        (".global", "", true),
    ] {
        let module = module(&kernel(
            "",
            &format!(
                "{space} .b32 a[4], b[4]; {leak} mov.u64 %d1, a; mad.wide.s32 %d2, %n, 4, %d1;
                st{space}.u32 [%d2], 0; st{space}.u32 [a], 0; st{space}.u32 [b], 0;"
            ),
        ));
        let pointers = pointers(&module);
        let [.., indexed, a, b] = pointers.accesses() else { unreachable!() };
        assert!(!pointers.may_overlap(a, b, Aliasing::MayAlias));
        assert_eq!(pointers.may_overlap(indexed, b, Aliasing::MayAlias), is_reached, "{space} {leak}");
    }
}

#[test]
fn no_alias_says_nothing_of_a_parameter_that_may_be_a_size() {
    for (convert, overlaps) in [("mov", true), ("cvta.to.global", false)] {
        let code = format!(
            "ld.global.u64 %d1, [%in]; {convert}.u64 %d2, %out; mad.lo.s64 %d3, %d1, 4, %d2; st.global.u32 [%d3], 0;"
        );
        let pointers = pointers(&module(&kernel("", &code)));
        let [.., load, store] = pointers.accesses() else { unreachable!() };
        assert_eq!(pointers.may_overlap(load, store, Aliasing::NoAlias), overlaps, "{convert}");
    }
}
