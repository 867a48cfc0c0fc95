//! What a `Profile` counts, against figures that follow from the kernels.

use std::collections::{BTreeMap, BTreeSet};

use ptxt::Module;
use ptxt::interpret::Interpreter;
use ptxt::launch::Launch;
use ptxt::tools::{NodeCounts, Profile};

/// Runs a kernel in which `t` is the thread's index. Gives the counts of the nodes that `wanted` names, the others
/// being `"branch"`, in both forms of the IR.
fn counts(threads: u32, code: &str, wanted: &str) -> Vec<NodeCounts> {
    let text = format!(
        ".version 8.0 .target sm_80 .address_size 64 .global .align 128 .b8 g[32768]; .shared .align 128 .b8 s[32768];
         .entry k() {{ .reg .b32 t, i, r<4>; .reg .b64 a, b; .reg .pred p; mov.u32 t, %tid.x; {code} }}"
    );
    let mut module = Module::lower_from_ptx(Default::default(), &text).unwrap();
    let count = |module: &Module| {
        let mut profile = Profile::new(module);
        let launch = Launch::new("k", [1; 3], [threads, 1, 1]);
        Interpreter::new(module).allow_undefined().with_observer(&mut profile).run(&launch).unwrap();
        let (func, def) = module.funcs().next().unwrap();
        let nodes = def.body().unwrap().nodes().filter(|node| match node.opcode(module.cx()) {
            Some(opcode) => opcode.spelling().starts_with(wanted),
            None => node.test().is_some() && wanted == "branch",
        });
        nodes.map(|node| profile.counts(func, node.handle())).collect::<Vec<_>>()
    };
    let in_blocks = count(&module);
    module.for_each_body(ptxt::passes::structurize);
    assert_eq!(count(&module), in_blocks);
    in_blocks
}

#[test]
fn runs_threads_and_divergence_are_counted() {
    // Thread t of 40 goes round 1 + t / 16 times: the first warp twice, and the 8 threads of the second three times.
    let code = "mov.u32 i, 0; again: add.u32 i, i, 16; setp.le.u32 p, i, t; @p bra again;";
    let figures = |counts: NodeCounts| (counts.runs, counts.threads, counts.divergent_runs);
    assert_eq!(figures(counts(40, code, "add")[0]), (5, 16 + 32 + 24, 0));
    assert_eq!(figures(counts(40, code, "branch")[0]), (5, 16 + 32 + 24, 1));
}

/// Counts from every word that is touched, in another way than the library does: the sectors, and the ways.
fn cost_by_words(addresses: &[u32], size_bytes: u32) -> (u32, u32) {
    let (mut sectors, mut banks) = (BTreeSet::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for (lane, &address) in (0..).zip(addresses) {
        for word in (address..address + size_bytes).map(|byte| byte / 4) {
            sectors.insert(word / 8);
            banks.entry((lane * size_bytes / 128, word % 32)).or_default().insert(word);
        }
    }
    (sectors.len() as u32, banks.values().map(BTreeSet::len).max().unwrap() as u32)
}

#[test]
fn sectors_and_bank_conflicts_are_those_of_the_words() {
    let mut random = fastrand::Rng::with_seed(1);
    for (size_bytes, ty, value) in
        [(1, "u8", "t"), (4, "u32", "t"), (8, "v2.u32", "{t, t}"), (16, "v4.u32", "{t, t, t, t}")]
    {
        for stride in [0, 1, 2, 3, 8, 32, 33] {
            let (threads, start, swizzle) = (random.u32(20..=32), random.u32(..9), random.u32(..32));
            let code = format!(
                "and.b32 i, t, {swizzle}; mad.lo.u32 r0, t, {stride}, {start}; xor.b32 i, i, r0;
                 mov.u64 a, g; mad.wide.u32 a, i, {size_bytes}, a; st.global.{ty} [a], {value};
                 cvta.shared.u64 b, s; mad.wide.u32 b, i, {size_bytes}, b; st.{ty} [b], {value};"
            );
            let addresses: Vec<_> =
                (0..threads).map(|t| ((t & swizzle) ^ (t * stride + start)) * size_bytes).collect();
            let [global, shared] = counts(threads, &code, "st")[..] else { panic!("there are two stores") };
            assert_eq!(
                (global.global.most, shared.shared.most),
                cost_by_words(&addresses, size_bytes),
                "{code}"
            );
            assert_eq!((global.global.requests, global.shared.requests), (1, 0));
        }
    }
}

#[test]
fn both_ends_of_a_copy_and_the_rows_of_a_matrix_are_measured() {
    let code = "mov.u64 a, g; mad.wide.u32 a, t, 64, a; mov.u32 i, s; mad.lo.u32 i, t, 128, i;
        cp.async.cg.shared.global [i], [a], 16; cp.async.wait_all;
        ldmatrix.sync.aligned.m8n8.x4.shared.b16 {r0, r1, r2, r3}, [i];";
    let (copy, rows) = (counts(64, code, "cp.async.cg")[0], counts(64, code, "ldmatrix")[0]);
    assert_eq!((copy.global.requests, copy.global.total, copy.global.ideal), (2, 64, 32));
    assert_eq!((copy.shared.most, rows.shared.most, rows.shared.total), (8, 8, 16));
}
