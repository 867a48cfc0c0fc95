//! PTX ISA, "Parallel Synchronization and Communication Instructions": barriers, fences and warp collectives.

use super::vocabulary::*;

const NUMBER: OperandForm = read("a", U32).between(0, 15);
const THREADS: OperandForm = read("b", U32).values(Values::Steps(0, i32::MAX, 32));
const ARRIVE: &[OperandForm] = &[NUMBER, THREADS.values(Values::Steps(32, i32::MAX, 32))];
const SYNC: &[OperandForm] = &[NUMBER, THREADS.optional()];
const REDUCE: &[OperandForm] = &[write("d", T), NUMBER, THREADS.optional(), read("c", PRED)];
const CTA: Rule = Since(".cta", ptx(7, 8).sm(20));
const VOTE: &str = ".all|.any|.uni|.ballot";
const VOTE_TYPES: Rule = Together(".ballot", ".b32");
const ONE_WAY: &str = ".acquire|.release";
const RESTRICTED: &str = ".sync_restrict::shared::cluster|.sync_restrict::shared::cta";
const RESTRICTION: &[Rule] =
    &[Needs(".acquire", ".sync_restrict::shared::cluster"), Needs(".release", ".sync_restrict::shared::cta")];
const ASYNC_SPACE: &str = "{.global|.shared::cta|.shared::cluster}";
const RESPONSE: OperandForm = read("try_cancel_response", T1);
const BLACKWELL: Requirement = ptx(8, 6).sm(100);

/// `bar` is the older name, and always aligned.
const fn bar(opcodes: &'static str) -> Form {
    row(opcodes, BARRIER).named("bar").rules(&[CTA]).requires(FERMI)
}

const fn barrier(opcodes: &'static str) -> Form {
    bar(opcodes).named("barrier").modifiers(&["{.aligned}"]).requires(ptx(6, 0).sm(30))
}

const fn reducing(barrier: Form) -> Form {
    const COUNTS_OR_TESTS: &[Rule] = &[CTA, Needs(".popc", ".u32"), Needs(".and|.or", ".pred")];
    barrier.starting(&[".popc|.and|.or"]).ending(&[".u32|.pred"]).operands(REDUCE).rules(COUNTS_OR_TESTS)
}

const fn fence(modifiers: Slots) -> Form {
    row("fence", ORDERED).modifiers(modifiers)
}

const fn proxy_fence(modifiers: Slots) -> Form {
    row("fence.proxy", ORDERED).named("fence").modifiers(modifiers)
}

const MATCH: Form =
    row("match", COLLECTIVE).named("match.sync").ending(&[".sync", ".b32|.b64"]).requires(ptx(6, 0).sm(70));
const REDUX: Form =
    row("redux", COLLECTIVE).named("redux.sync").operands(&[write("dst", T), read("src", T), MEMBER_MASK]);
const QUERY_CANCEL: Form = row("clusterlaunchcontrol.query_cancel", PURE).requires(BLACKWELL);

pub static FORMS: &[Form] = &[
    bar("bar|bar.cta").modifiers(&[".sync"]).operands(SYNC).requires(Requirement::NONE),
    bar("bar.arrive|bar.cta.arrive").operands(ARRIVE),
    reducing(bar("bar.red|bar.cta.red")),
    barrier("barrier|barrier.cta").starting(&[".sync"]).operands(SYNC),
    barrier("barrier.arrive|barrier.cta.arrive").operands(ARRIVE),
    reducing(barrier("barrier.red|barrier.cta.red")),
    row("bar.warp", BARRIER)
        .named("bar.warp.sync")
        .modifiers(&[".sync"])
        .operands(&[MEMBER_MASK])
        .requires(ptx(6, 0).sm(30)),
    row("barrier.cluster.arrive", BARRIER)
        .named("barrier.cluster")
        .modifiers(&["{.release|.relaxed}", "{.aligned}"])
        .rules(&[Since(".release|.relaxed", ptx(8, 0))])
        .requires(ptx(7, 8).sm(90)),
    row("barrier.cluster.wait", BARRIER)
        .named("barrier.cluster")
        .modifiers(&["{.acquire}", "{.aligned}"])
        .rules(&[Since(".acquire", ptx(8, 0))])
        .requires(ptx(7, 8).sm(90)),
    fence(&["{.sc|.acq_rel|.acquire|.release}", SCOPE])
        .rules(&[Since(ONE_WAY, ptx(8, 6).sm(90))])
        .requires(ptx(6, 0).sm(70)),
    fence(&[ONE_WAY, RESTRICTED, ".cluster"]).rules(RESTRICTION).requires(ptx(8, 6).sm(90)),
    fence(&[".mbarrier_init", ".release", ".cluster"]).requires(ptx(8, 0).sm(90)),
    fence(&[".alias", ".sync_restrict::read", ".release", ".sys"]).requires(ptx(9, 5).sm(90)),
    proxy_fence(&[".alias"]).requires(ptx(7, 5).sm(70)),
    proxy_fence(&[".alias", ONE_WAY, ".sys"]).requires(ptx(9, 4).sm(90)),
    proxy_fence(&[".async", ASYNC_SPACE]).requires(ptx(8, 0).sm(90)),
    proxy_fence(&[".tensormap::generic", ONE_WAY, SCOPE])
        .operands(&[address("addr").with(".acquire"), constant("size").one_of(&[128]).with(".acquire")])
        .requires(ptx(8, 3).sm(90)),
    proxy_fence(&[".async::generic", ONE_WAY, RESTRICTED, ".cluster"])
        .rules(RESTRICTION)
        .requires(ptx(8, 6).sm(90)),
    proxy_fence(&[".async::generic", ".release", ".sync_restrict::shared::cluster::read", ".cta|.cluster"])
        .requires(ptx(9, 4).sm(90)),
    proxy_fence(&[".generic::fabric|.fabric::generic|.fabric::fabric", ".alias", ONE_WAY, ".sys"])
        .requires(ptx(9, 3).sm(100)),
    row("membar", ORDERED).modifiers(&[".cta|.gl|.sys"]).rules(&[Since(".sys", FERMI)]).requires(ptx(1, 4)),
    row("membar.proxy", ORDERED)
        .named("membar")
        .modifiers(&[".alias|.async"])
        .rules(&[Since(".async", ptx(8, 0).sm(90))])
        .requires(ptx(7, 5).sm(60)),
    // It counts whichever threads are active, as `activemask` does.
    row("vote", COLLECTIVE.union(Effects::VOLATILE))
        .modifiers(&[VOTE, ".pred|.b32"])
        .operands(&[write("d", T), read("a", PRED)])
        .rules(&[
            VOTE_TYPES,
            Since(".ballot", FERMI),
            Until(ptx(6, 4).sm(70), "use `vote.sync`, which names the threads that take part"),
        ])
        .requires(ptx(1, 2).sm(12)),
    row("vote", COLLECTIVE)
        .named("vote.sync")
        .modifiers(&[".sync", VOTE, ".pred|.b32"])
        .operands(&[write("d", T), read("a", PRED), MEMBER_MASK])
        .rules(&[VOTE_TYPES])
        .requires(ptx(6, 0).sm(30)),
    MATCH.modifiers(&[".any"]).operands(&[
        write("d", U32).bar(&write("p", PRED).sink_only().optional()),
        read("a", T),
        MEMBER_MASK,
    ]),
    MATCH.modifiers(&[".all"]).operands(&[
        write("d", U32).or_sink().bar(&write("p", PRED).or_sink().optional()),
        read("a", T),
        MEMBER_MASK,
    ]),
    // Threads may part and meet between two reads in one block.
    row("activemask", COLLECTIVE.union(Effects::VOLATILE))
        .modifiers(&[".b32"])
        .operands(&[write("d", T)])
        .requires(ptx(6, 2).sm(30)),
    REDUX
        .modifiers(&[".sync", ".add|.min|.max|.and|.or|.xor", ".u32|.s32|.b32"])
        .rules(&[OPERATION_TYPES])
        .requires(AMPERE),
    REDUX.modifiers(&[".sync", ".min|.max", "{.abs}", "{.NaN}", ".f32"]).requires(ptx(8, 6).on(SM_100F)),
    row("griddepcontrol", ORDERED).modifiers(&[".launch_dependents|.wait"]).requires(ptx(7, 8).sm(90)),
    row("elect", COLLECTIVE)
        .named("elect.sync")
        .modifiers(&[".sync"])
        .operands(&[write("d", U32).or_sink().bar(&write("p", PRED)), MEMBER_MASK])
        .requires(ptx(8, 0).sm(90)),
    row("tensormap.cp_fenceproxy", BARRIER)
        .modifiers(&[".global", ".shared::cta", ".tensormap::generic", ".release", SCOPE])
        .ending(WHOLE_WARP)
        .operands(&[address("dst"), source_address("src"), constant("size").one_of(&[128])])
        .requires(ptx(8, 3).sm(90)),
    row("clusterlaunchcontrol.try_cancel.async", ORDERED)
        .named("clusterlaunchcontrol.try_cancel")
        .modifiers(&["{.shared::cta}", COMPLETE_TX, "{.multicast::cluster::all}", ".b128"])
        .operands(&[address("addr"), address("mbar")])
        .rules(&[Since(".multicast::cluster::all", ptx(8, 6).on(FAMILIES))])
        .requires(BLACKWELL),
    QUERY_CANCEL.modifiers(&[".is_canceled", ".pred", ".b128"]).operands(&[write("pred", T), RESPONSE]),
    QUERY_CANCEL
        .modifiers(&[".get_first_ctaid", ".v4", ".b32", ".b128"])
        .operands(&[write("ctaid", T).vector(4), RESPONSE]),
    QUERY_CANCEL
        .modifiers(&[".get_first_ctaid::x|.get_first_ctaid::y|.get_first_ctaid::z", ".b32", ".b128"])
        .operands(&[write("reg", T), RESPONSE]),
];
