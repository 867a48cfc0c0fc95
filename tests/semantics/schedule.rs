//! The passes that change a kernel's launch keep its results under the new one.

use ptxt::Module;
use ptxt::interpret::{Outcome, compare, run};
use ptxt::launch::{Arg, Buffer, DataType, Launch, LaunchChange};
use ptxt::passes::Pipeline;

use rayon::prelude::*;

use crate::generate::Kernel;
use crate::judge::Judge;
use crate::lower;

/// `turn` moves each block's part of `data` along by one place, `rounds` times, through shared memory and a stack slot.
/// `count` tells each thread where it is. Both leave early.
const KERNELS: &str = ".version 8.0 .target sm_80 .address_size 64
    .visible .entry turn(.param .u64 data, .param .u32 rounds) {
        .reg .b32 t, n, b, i, v, left; .reg .b64 p; .reg .pred c; .shared .u32 ring[256]; .local .u32 slot;
        mov.u32 b, %ctaid.x; setp.eq.u32 c, b, 1; @c ret;
        mov.u32 t, %tid.x; mov.u32 n, %ntid.x; mad.lo.u32 i, b, n, t;
        ld.param.u64 p, [data]; mad.wide.u32 p, i, 4, p; ld.u32 v, [p]; ld.param.u32 left, [rounds];
        st.local.u32 [slot], t; add.u32 i, t, 1; rem.u32 i, i, n;
    again:
        bar.sync 0; st.shared.u32 ring[t], v; bar.sync 0; ld.shared.u32 v, ring[i];
        sub.u32 left, left, 1; setp.ne.u32 c, left, 0; @c bra again;
        setp.eq.u32 c, t, 5; @c exit;
        ld.local.u32 t, [slot]; add.u32 v, v, t; st.u32 [p], v; }
    .visible .entry count(.param .u64 places) {
        .reg .b32 x, y, z, w, nx, ny, nz, i; .reg .b64 p; .reg .pred c; .pragma \"nounroll\";
        mov.v4.u32 {x, y, z, w}, %ctaid; mov.v4.u32 {nx, ny, nz, w}, %nctaid;
        mad.lo.u32 i, z, ny, y; mad.lo.u32 i, i, nx, x;
        mov.v4.u32 {x, y, z, w}, %tid; mov.v4.u32 {nx, ny, nz, w}, %ntid;
        mad.lo.u32 i, i, nz, z; mad.lo.u32 i, i, ny, y; mad.lo.u32 i, i, nx, x;
        setp.eq.u32 c, x, 2; @c ret;
        ld.param.u64 p, [places]; mad.wide.u32 p, i, 4, p; red.global.add.u32 [p], i; }";

fn launches() -> [Launch; 2] {
    let turn = Launch::new("turn", [5, 1, 1], [96, 1, 1])
        .with_buffer(Buffer::of("data", (0..480u32).map(|it| it * it)));
    let count =
        Launch::new("count", [3, 2, 2], [6, 3, 2]).with_buffer(Buffer::zeroed("places", DataType::U32, 432));
    [turn.with_args([Arg::pointer("data"), 3.into()]), count.with_args([Arg::pointer("places")])]
}

/// The module after these passes, and after a trip through its text.
fn after(passes: &str) -> Module {
    let mut module = lower(KERNELS);
    passes.parse::<Pipeline>().unwrap().run(&mut module).unwrap();
    assert!(
        module.warnings().iter().all(|it| it.message().contains("needs another launch")),
        "{:?}",
        module.warnings()
    );
    lower(&module.lift_to_ptx().unwrap())
}

#[test]
fn each_keeps_the_results_and_gives_the_launch() {
    let before = lower(KERNELS);
    for (passes, grid, block, arg_count) in [
        ("coarsen-threads{factor=3}", 5, 32, 2),
        ("coarsen-blocks{factor=2}", 3, 96, 3),
        ("persist-blocks{blocks=2}", 2, 96, 5),
        ("fence-accesses", 5, 96, 4),
        ("coarsen-blocks,coarsen-threads,persist-blocks{blocks=7},fence-accesses,clean-up", 7, 48, 8),
    ] {
        let after = after(passes);
        let new = launches()[0].adapted(&before, &after).unwrap();
        assert_eq!((new.grid()[0], new.block()[0], new.args().len()), (grid, block, arg_count), "{passes}");
        for launch in launches() {
            assert_eq!(compare(&before, &after, &launch).unwrap(), None, "{passes}");
        }
    }
}

#[test]
fn a_launch_that_cannot_follow_is_an_error() {
    let error = launches()[1].adapted(&lower(KERNELS), &after("coarsen-threads{factor=4}")).unwrap_err();
    assert_eq!(error.message(), "the block's x is 6, which is no multiple of 4");
    let [by_2, by_3] = ["coarsen-threads", "coarsen-threads{factor=3}"].map(after);
    assert!(launches()[0].adapted(&by_2, &by_3).unwrap_err().message().contains("was not made from"));
}

#[test]
fn the_option_picks_kernels() {
    let module = after("coarsen-blocks{kernel=c*,factor=8}");
    let changes: Vec<_> = module.funcs().map(|(_, def)| def.launch_changes()).collect();
    assert_eq!(changes, [vec![], vec![LaunchChange::PassGrid(0), LaunchChange::DivideGrid(8)]]);
}

#[test]
fn a_fused_kernel_does_the_work_of_both() {
    let ([turn, count], before) = (launches(), lower(KERNELS));
    let other = Launch::new("turn", [3, 1, 1], [40, 1, 1]).with_buffer(Buffer::of("more", 0..120u32));
    for (passes, second) in [
        ("fuse-kernels", count.clone()),
        ("fuse-kernels{second=turn}", other.with_args([Arg::pointer("more"), 2.into()])),
    ] {
        let module = after(passes);
        let fused = module.funcs().last().unwrap().0;
        let both = run(&module, &turn.fused_with(&second, &module, fused).unwrap()).unwrap();
        for alone in [&turn, &second] {
            let name = alone.buffers()[0].name();
            assert_eq!(both.buffer(name), run(&before, alone).unwrap().buffer(name), "{passes}");
        }
        assert!(
            count.fused_with(&turn, &module, fused).unwrap_err().message().contains("whole number of warps")
        );
    }
}

#[test]
fn a_fence_keeps_every_store_inside_the_partition() {
    let text = ".version 8.0 .target sm_80 .address_size 64
        .entry stray(.param .u64 mine, .param .u64 theirs, .param .u64 beyond) { .reg .b64 p, q, own, far; .shared .u32 cell;
            ld.param.u64 p, [mine]; ld.param.u64 q, [theirs];
            st.global.u32 [p+8], 1; st.global.u32 [q+4], 2; st.u32 [q], 3; red.add.u32 [p+44], 4;
            cvta.shared.u64 own, cell; st.u32 [own], 5; ld.param.u64 far, [beyond]; add.u64 own, own, far; st.u32 [own], 6; }";
    let mut module = lower(text);
    "fence-accesses".parse::<Pipeline>().unwrap().run(&mut module).unwrap();
    // Even an offset from shared memory may lead anywhere, so all four generic accesses are fenced.
    assert_eq!(module.lift_to_ptx().unwrap().matches("isspacep.global").count(), 4);
    let buffers = ["mine", "theirs"].map(|name| Buffer::zeroed(name, DataType::U32, 8));
    let launch = buffers.into_iter().fold(Launch::new("stray", [1; 3], [1; 3]), Launch::with_buffer);
    let args =
        [Arg::pointer("mine"), Arg::pointer("theirs"), 0u64.into(), Arg::pointer("mine"), 31u64.into()];
    let words = |it: &Outcome, name| it.buffer(name).unwrap().iter().step_by(4).copied().collect::<Vec<_>>();
    let outcome = run(&module, &launch.with_args(args)).unwrap();
    assert_eq!([words(&outcome, "mine"), words(&outcome, "theirs")], [[3, 2, 1, 4, 0, 0, 0, 0], [0; 8]]);
}

/// The same launch on buffers of its own.
fn twin(launch: &Launch) -> Launch {
    fn renamed(arg: &Arg) -> Arg {
        match arg {
            Arg::Pointer { buffer, offset_bytes } => {
                Arg::Pointer { buffer: format!("{buffer}_2"), offset_bytes: *offset_bytes }
            }
            Arg::Struct(fields) => Arg::Struct(fields.iter().map(renamed).collect()),
            other => other.clone(),
        }
    }
    let buffers = launch.buffers().iter();
    let buffers =
        buffers.map(|it| Buffer::new(format!("{}_2", it.name()), it.ty(), it.count(), it.initial().clone()));
    let bare =
        Launch::new(launch.entry(), launch.grid(), launch.block()).with_shared_bytes(launch.shared_bytes());
    buffers.fold(bare, Launch::with_buffer).with_args(launch.args().iter().map(renamed))
}

/// Fuses each kernel with itself where that is possible, and says for how many it was.
fn count_fused(kernels: Vec<Kernel>) -> usize {
    let fuses = |kernel: &&Kernel| {
        let (judge, launch) = (Judge::new(kernel), &kernel.launch);
        let mut module = judge.module.clone();
        let passes = format!("fuse-kernels{{first={0},second={0}}}", launch.entry());
        passes.parse::<Pipeline>().unwrap().run(&mut module).unwrap();
        // The two would share the module's variables.
        if module.funcs().count() == judge.module.funcs().count()
            || judge.reference.written_variables().next().is_some()
        {
            return false;
        }
        let Ok(both) = launch.fused_with(&twin(launch), &module, module.funcs().last().unwrap().0) else {
            return false;
        };
        let outcome = run(&lower(&module.lift_to_ptx().unwrap()), &both)
            .unwrap_or_else(|it| panic!("{}: {it}", kernel.name));
        for name in launch.buffers().iter().map(Buffer::name) {
            let got = [outcome.buffer(name), outcome.buffer(&format!("{name}_2"))];
            assert!(got == [judge.reference.buffer(name); 2], "`{name}` of {} differs", kernel.name);
        }
        true
    };
    kernels.par_iter().filter(fuses).count()
}

#[test]
#[ignore = "needs PTXT_SHARED"]
fn fusion_keeps_the_results_of_shared_cases() {
    let count = count_fused(crate::shared_cases());
    println!("{count} cases were fused");
    assert!(count > 0);
}
