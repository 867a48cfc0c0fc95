//! Hopper and Blackwell: whole kernels with results from NumPy, and the faults of their instructions.

use std::path::PathBuf;

use ptxt::interpret::FaultKind::{self, *};
use ptxt::interpret::{self, Finding, Interpreter, RunError};
use ptxt::launch::{Arg, Buffer, DataType, Launch, TensorMap, Texture};
use ptxt::passes::Pipeline;

use super::{four_forms, launch, modern_kernel, words};
use crate::{lower, shared};

pub struct Case {
    pub name: String,
    pub text: String,
    pub launch: Launch,
}

pub fn cases_in(parent: PathBuf) -> impl Iterator<Item = Case> {
    let mut folders: Vec<_> =
        parent.read_dir().unwrap().map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    folders.sort();
    folders.into_iter().map(|folder| Case {
        name: folder.file_name().unwrap().display().to_string(),
        text: std::fs::read_to_string(folder.join("kernel.ptx")).unwrap(),
        launch: Launch::read(folder.join("launch.json")).unwrap(),
    })
}

pub fn own_cases() -> impl Iterator<Item = Case> {
    cases_in("tests/modern/cases".into())
}

#[track_caller]
fn assert_gives_its_results(case: &Case, form: &str, mut interpreter: Interpreter<'_>) {
    let outcome =
        interpreter.run(&case.launch).unwrap_or_else(|error| panic!("{} {form}: {error}", case.name));
    assert!(case.launch.has_expectations(), "{}", case.name);
    assert_eq!(outcome.differences_from_expected(&case.launch).unwrap(), [], "{} {form}", case.name);
    // CUTLASS makes one `mbarrier` after its last `fence.mbarrier_init`, and its arrival at the cluster's barrier is relaxed.
    let is_real = |it: &&Finding| {
        case.name.starts_with("sm100_cutlass") && it.accesses[0].opcode.starts_with("mbarrier.init")
    };
    assert_eq!(outcome.findings().iter().find(|it| !is_real(it)), None, "{} {form}", case.name);
}

#[test]
fn own_cases_give_their_results() {
    for case in own_cases().filter(|case| !case.name.contains("cutlass")) {
        assert_gives_its_results(&case, "", Interpreter::new(&lower(&case.text)));
    }
}

#[test]
#[ignore = "needs ../shared, and is slow"]
fn slow_shared_and_own_cases_give_their_results_in_every_form() {
    for case in cases_in(shared().join("modern")).chain(own_cases()) {
        let [(_, lowered), _, _, (_, bare)] = four_forms(&case.text);
        let mut optimized = lowered.clone();
        let unfrozen = Pipeline::optimizing().into_iter().filter(|pass| pass.name() != "freeze-crowded");
        unfrozen.collect::<Pipeline>().run(&mut optimized).unwrap();
        let optimized = lower(&optimized.lift_to_ptx().unwrap());
        assert_gives_its_results(&case, "as it is", Interpreter::new(&lowered).sanitize());
        assert_gives_its_results(&case, "after -O", Interpreter::new(&optimized).sanitize().with_schedule(1));
        assert_gives_its_results(&case, "without hints", Interpreter::new(&bare));
    }
}

const WGMMA: &str = "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {a, b, c, d}, x, y, 0, 1, 1, 0, 0;
    wgmma.commit_group.sync.aligned;";

/// The kind, part of the message, and the source for a block of 128. `x` and `y` start as descriptors of a tile of zeros.
#[rustfmt::skip]
const FAULTS: &[(FaultKind, &str, &str)] = &[
    (OutOfBounds, "in `b-desc` the start address", "or.b64 y, y, 0x3000; WGMMA"),
    (OutOfBounds, "stride byte offset 4096", "or.b64 x, x, 0x10000000000; WGMMA"),
    (Undefined, "computes them, and was not waited for", "WGMMA add.u32 r, a, 1; wgmma.wait_group.sync.aligned 0;"),
    (Undefined, "computes them, and was not waited for", "WGMMA wgmma.wait_group.sync.aligned 1; mov.u32 r, a;"),
    (Undefined, "at offset 8 of `s`, where nothing had written", ".shared .b32 s[4]; ld.shared.u32 a, [s+8]; add.u32 r, a, 1;"),
    (Undefined, "`cp.async.ca.shared.global` writes them, and was not waited for",
        "cp.async.ca.shared.global [tile], [scratch], 4; ld.shared.u32 r, [tile];"),
    (BadOperand, "has a tensor map whose", "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [scratch, {0}], [m];"),
    (BadOperand, "the `size` 24", "mov.u32 a, 24; cp.async.bulk.global.shared::cta.bulk_group [scratch], [tile], a;"),
    (BadOperand, "but the `cluster` has 1 blocks",
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [tile], [scratch], 16, [m], 3;"),
    (Deadlock, "of the mbarrier at offset 0 of `m`: 128 of 129 arrivals have come",
        "mbarrier.arrive.shared.b64 x, [m]; W: mbarrier.try_wait.shared.b64 p, [m], x; @!p bra W;"),
    (Deadlock, "and 16 expected bytes have not",
        "@q mbarrier.arrive.expect_tx.shared.b64 _, [m], 16; mbarrier.arrive.shared.b64 _, [m]; W: mbarrier.try_wait.parity.shared.b64 p, [m], 0; @!p bra W;"),
    (Deadlock, "spins on offset 4 of the buffer `scratch`, which holds 0x0", "W: ld.volatile.u32 a, [scratch+4]; setp.eq.u32 p, a, 0; @p bra W;"),
    (Deadlock, "spins on offset 0 of the buffer `scratch`, which holds 0x1", "W: atom.cas.b32 a, [scratch], 0, 1; setp.ne.u32 p, a, 0; @p bra W;"),
    (BadOperand, "`nCols` 48", "mov.u32 a, 48; tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], a;"),
    (BadOperand, "still allocated", "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], 32;"),
    (BadOperand, "odd number of blocks", "tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [tile], 32;"),
    (BadOperand, "of `idesc`", "mov.u32 a, 0; mov.u32 b, 0x30; setp.eq.u32 p, a, 1; @q tcgen05.mma.cta_group::1.kind::f16 [a], x, y, b, p;"),
];

fn fault_kernel(source: &str) -> String {
    let text = modern_kernel(&format!(
        ".shared .align 1024 .b8 tile[2048]; .shared .b64 m; mov.u32 r, 0; mov.u32 a, tile; mad.lo.u32 a, t, 16, a;
         st.shared.v4.b32 [a], {{r, r, r, r}}; setp.eq.u32 q, t, 0; @q mbarrier.init.shared.b64 [m], 129; fence.proxy.async; bar.sync 0;
         mov.u64 x, tile; shr.u64 x, x, 4; and.b64 x, x, 0x3fff; mov.u64 y, x; {}",
        source.replace("WGMMA", WGMMA)
    ));
    if source.contains("tcgen05") { text.replace("sm_90a", "sm_100a") } else { text }
}

pub fn texts() -> impl Iterator<Item = String> {
    FAULTS.iter().map(|fault| fault_kernel(fault.2))
}

#[test]
fn each_fault_names_its_field_or_its_cause_at_once() {
    for &(kind, message, source) in FAULTS {
        for (form, module) in &four_forms(&fault_kernel(source))[..2] {
            let result = Interpreter::new(module).with_step_limit(50_000).run(&launch(1, 128));
            let Err(RunError::Fault(fault)) = result else { panic!("{source} {form}: {result:?}") };
            assert!(fault.kind() == kind && fault.to_string().contains(message), "{source} {form}: {fault}");
        }
    }
}

#[test]
fn a_bad_tensor_map_or_cluster_names_its_field() {
    let module = lower(
        ".version 8.3 .target sm_90 .address_size 64 .entry k(.param .align 64 .b8 map[128]) .reqnctapercluster 2 {}",
    );
    let refusal = |change: &dyn Fn(&mut TensorMap), grid, cluster| {
        let mut map = TensorMap::new("x", [128, 8], [32, 8]);
        change(&mut map);
        let launch =
            Launch::new("k", [grid, 1, 1], [1; 3]).with_buffer(Buffer::zeroed("x", DataType::F16, 1024));
        let launch = launch.with_cluster([cluster, 1, 1]).with_args([Arg::TensorMap(map.into())]);
        interpret::run(&module, &launch).err().map(|error| error.to_string())
    };
    assert_eq!(refusal(&|_| {}, 4, 2), None);
    for (field, refusal) in [
        ("`box` has 300", refusal(&|map| map.box_dims[1] = 300, 2, 2)),
        ("`box` has rows of 8 bytes", refusal(&|map| map.box_dims[0] = 4, 2, 2)),
        ("the 32 of its `swizzle`", refusal(&|map| map.swizzle = Some("32B".into()), 2, 2)),
        ("`strides` has 24", refusal(&|map| map.strides = Some(vec![24]), 2, 2)),
        ("`offset`", refusal(&|map| map.offset = 2, 2, 2)),
        ("`element` is `f17`", refusal(&|map| map.element = Some("f17".into()), 2, 2)),
        ("`cluster` of [2, 1, 1] does not divide", refusal(&|_| {}, 3, 2)),
        ("needs a `cluster` of [2, 1, 1]", refusal(&|_| {}, 4, 4)),
    ] {
        assert!(refusal.as_ref().is_some_and(|it| it.contains(field)), "{field}: {refusal:?}");
    }
}

#[test]
fn textures_are_sampled_and_surfaces_are_addressed_in_bytes() {
    let results = |source: &str, change: fn(&mut Texture)| {
        let mut image = Texture::new("image", "texels", [2, 2]);
        change(&mut image);
        let launch =
            launch(1, 4).with_buffer(Buffer::of("texels", [1f32, 2.0, 5.0, 8.0])).with_texture(image);
        let outcome = interpret::run(&lower(&modern_kernel(source)), &launch).unwrap();
        words(&outcome, "out").into_iter().map(f32::from_bits).collect::<Vec<_>>()
    };
    // At x = 0.5, 1, 1.5 and 2 of the second row.
    let sample = ".global .texref image; --- cvt.rn.f32.u32 a, t; fma.rn.f32 a, a, 0.5, 0.5; mov.f32 b, 1.5;
        tex.2d.v4.f32.f32 {r, b, c, d}, [image, {a, b}];";
    assert_eq!(results(sample, |_| {}), [5.0, 8.0, 8.0, 8.0]);
    assert_eq!(results(sample, |it| it.linear = true), [5.0, 6.5, 8.0, 8.0]);
    assert_eq!(
        results(sample, |it| it.address_mode = ptxt::launch::AddressMode::Border),
        [5.0, 8.0, 8.0, 0.0]
    );
    let surface = ".global .surfref image; --- shl.b32 a, t, 2; mov.u32 b, 0; mov.b32 c, 0f40400000;
        sust.b.2d.b32.zero [image, {a, b}], {c}; mov.u32 b, 1; suld.b.2d.b32.zero {r}, [image, {a, b}];";
    assert_eq!(results(surface, |_| {}), [5.0, 8.0, 0.0, 0.0]);
}

#[test]
fn addresses_may_have_32_bits() {
    let module = lower(
        ".version 6.0 .target sm_50 .address_size 32 .global .u32 g = 5; .entry k(.param .u32 out) {
         .reg .b32 p, a, v; .shared .b32 s; .local .b32 l; ld.param.u32 p, [out]; ld.global.u32 v, [g];
         mov.u32 a, s; st.shared.u32 [a], v; ld.shared.u32 v, [s]; mov.u32 a, l; st.local.u32 [a], v; ld.local.u32 v, [l];
         st.u32 [p+4], v; }",
    );
    let launch = Launch::new("k", [1; 3], [1; 3]).with_buffer(Buffer::zeroed("out", DataType::U32, 2));
    assert_eq!(
        words(&interpret::run(&module, &launch.with_args([Arg::pointer("out")])).unwrap(), "out"),
        [0, 5]
    );
}
