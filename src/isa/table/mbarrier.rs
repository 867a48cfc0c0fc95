//! PTX ISA, "Parallel Synchronization and Communication Instructions": `mbarrier`.

use super::vocabulary::*;

const OWN: &str = "{.shared|.shared::cta}";
const ANY: &str = "{.shared|.shared::cta|.shared::cluster}";
const NEAR: &str = "{.cta|.cluster}";
const LAYOUT: &str = "{.layout::v0|.layout::v1}";
const PHASE: &str = "{.phase_type::primary|.phase_type::conditional}";
const MULTICAST: &str = "{.multicast::cluster::32b}";
const ARRIVE: &str = "mbarrier.arrive|mbarrier.arrive_drop";
const ARRIVE_AND_EXPECT: &str = "mbarrier.arrive.expect_tx|mbarrier.arrive_drop.expect_tx";
const ARRIVE_HERE: Slots = &["{.release|.relaxed}", NEAR, OWN, MULTICAST, ".b64"];
const ARRIVE_THERE: Slots = &["{.release|.relaxed}", NEAR, ".shared::cluster", MULTICAST, ".b64"];
const HOPPER: Requirement = ptx(8, 0).sm(90);
const REPORTS: Requirement = ptx(9, 3).sm(90);

const ADDRESS: OperandForm = address("addr");
const STATE: OperandForm = write("state", T).or_sink().sink_requires(&(".arrive", ptx(7, 1)));
const NO_STATE: OperandForm = write("state", T).sink_only();
const COUNT: OperandForm = read("count", U32).between(1, i32::MAX);
const TX_COUNT: OperandForm = read("txCount", U32);
const PARITY: OperandForm = read("phaseParity", U32).between(0, 1);
const CTA_MASK: OperandForm = read("ctaMask", U32).with(MULTICAST);
// Until the phase is complete the reports are undefined, but their old values are lost all the same.
const COMPLETE: OperandForm = write("waitComplete", PRED)
    .bar(&write("reportPredicate", PRED).or_sink().optional_with(".phase_type::primary"));
const REPORT: OperandForm = write("reportValue", B8).optional_with(".phase_type::primary");
const TIME_LIMIT: OperandForm = read("suspendTimeHint", U32).optional_with(".try_wait");

const ORDERING: Rule = All(&[
    Together(".acquire|.release|.relaxed", NEAR),
    Excludes(MULTICAST, OWN),
    Since(".acquire|.release|.relaxed|.shared::cluster", ptx(8, 0)),
    Since(".relaxed .arrive|.arrive_drop|.test_wait|.try_wait", ptx(8, 6).sm(90)),
    Since(MULTICAST, SM_107F),
]);
const WAITING: Rule = All(&[ORDERING, Since(".try_wait", ptx(7, 8).sm(90)), Since(PHASE, REPORTS)]);

const fn update(opcodes: &'static str, modifiers: Slots) -> Form {
    row(opcodes, ORDERED).modifiers(modifiers).rules(&[ORDERING]).requires(HOPPER)
}

const fn wait(opcodes: &'static str) -> Form {
    update(opcodes, &[PHASE, "{.acquire|.relaxed}", NEAR, OWN, ".b64"]).rules(&[WAITING]).requires(AMPERE)
}

pub static FORMS: &[Form] = &[
    row("mbarrier.init", ORDERED)
        .modifiers(&[LAYOUT, OWN, ".b64"])
        .operands(&[ADDRESS, COUNT.between(1, (1 << 20) - 1)])
        .rules(&[Since(LAYOUT, REPORTS)])
        .requires(AMPERE),
    row("mbarrier.inval", ORDERED).modifiers(&[OWN, ".b64"]).operands(&[ADDRESS]).requires(AMPERE),
    update("mbarrier.expect_tx|mbarrier.complete_tx", &["{.relaxed}", NEAR, ANY, MULTICAST, ".b64"])
        .operands(&[ADDRESS, TX_COUNT, CTA_MASK]),
    update(ARRIVE, ARRIVE_HERE)
        .operands(&[STATE, ADDRESS, COUNT.optional().requires(&ptx(7, 8).sm(90)), CTA_MASK])
        .requires(AMPERE),
    update(ARRIVE, ARRIVE_THERE).operands(&[NO_STATE, ADDRESS, COUNT.optional(), CTA_MASK]),
    update(ARRIVE_AND_EXPECT, ARRIVE_HERE).operands(&[STATE, ADDRESS, TX_COUNT, CTA_MASK]),
    update(ARRIVE_AND_EXPECT, ARRIVE_THERE).operands(&[NO_STATE, ADDRESS, TX_COUNT, CTA_MASK]),
    update(ARRIVE, &[".noComplete", "{.release}", "{.cta}", OWN, ".b64"])
        .operands(&[STATE, ADDRESS, COUNT])
        .requires(AMPERE),
    row("cp.async.mbarrier.arrive", ORDERED)
        .modifiers(&["{.noinc}", OWN, ".b64"])
        .operands(&[ADDRESS])
        .rules(&[Since(".shared::cta", ptx(7, 8))])
        .requires(AMPERE),
    wait("mbarrier.test_wait|mbarrier.try_wait")
        .operands(&[COMPLETE, REPORT, ADDRESS, read("state", T), TIME_LIMIT])
        .rules(&[WAITING, Needs(".phase_type::conditional", ".parity")]),
    wait("mbarrier.test_wait.parity")
        .named("mbarrier.test_wait")
        .operands(&[COMPLETE, REPORT, ADDRESS, PARITY])
        .requires(ptx(7, 1).sm(80)),
    wait("mbarrier.try_wait.parity")
        .named("mbarrier.try_wait")
        .operands(&[COMPLETE, REPORT, ADDRESS, PARITY, TIME_LIMIT]),
    pure("mbarrier.pending_count", &["{.layout::v0}", ".b64"], &[write("count", U32), read("state", T)])
        .rules(&[Since(LAYOUT, REPORTS)])
        .requires(AMPERE),
    row("mbarrier.check_layout", HINT)
        .modifiers(&[".layout::v0|.layout::v1", OWN, ".b64"])
        .operands(&[write("p", PRED), ADDRESS])
        .requires(REPORTS),
];
