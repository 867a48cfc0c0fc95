//! Instrumented kernels keep their results, and report what the interpreter observes of the originals.

use std::collections::HashMap;

use ptxt::interpret::{Interpreter, LaneAccess, Observer, Outcome, Warp};
use ptxt::ir::{Func, Node, NodeKind, Test};
use ptxt::isa::StateSpace;
use ptxt::launch::Launch;
use ptxt::passes::{link, structurize};
use ptxt::tools::{Instrumentation, SiteKind, instrument};
use ptxt::{Module, Source};

use crate::generate::Kernel;
use crate::{assert_assembles, lower, seeds, shared_cases};

/// Sums up its calls, in a way that their order does not change.
const PROBE: &str = ".version 6.0 .target sm_50 .address_size 64
    .global .u64 probe_sums[3];
    .func on_site(.param .b32 site, .reg .b64 address, .param .b32 size) {
        .reg .b64 %n;
        add.cc.u64 %n, address, -1;
        ld.param.u32 %n, [site];
        red.global.add.u64 [probe_sums], 1;
        red.global.add.u64 [probe_sums+8], %n;
        ld.param.u32 %n, [size];
        mul.lo.u64 %n, %n, address;
        red.global.add.u64 [probe_sums+16], %n;
    }";

/// The low half of an access's address, its thread and its block. A new variable moves the others by whole 4 GiB.
type Record = [u64; 3];

struct Tally<'a> {
    module: &'a Module,
    launch: &'a Launch,
    /// Warps, threads, threads whose predicate is true, and divergent warps.
    counts: HashMap<(Func, Node), [u64; 4]>,
    accesses: HashMap<(Func, Node), Vec<Record>>,
}

impl Observer for Tally<'_> {
    fn node(&mut self, warp: &Warp<'_>, node: Node) {
        self.branch(warp, node, &[warp.active()]);
    }

    fn branch(&mut self, warp: &Warp<'_>, node: Node, arms: &[u32]) {
        let diverges = arms.iter().filter(|&&lanes| lanes != 0).count() > 1;
        let kind = self.module.func(warp.func()).body().unwrap().at(node).kind();
        let true_arm =
            usize::from(matches!(kind, NodeKind::Select(Test::IfNot) | NodeKind::Loop(Test::IfNot)));
        let amounts = [1, warp.active().count_ones(), arms[true_arm].count_ones(), diverges.into()];
        let counts = self.counts.entry((warp.func(), node)).or_default();
        counts.iter_mut().zip(amounts).for_each(|(count, amount)| *count += u64::from(amount));
    }

    fn access(&mut self, warp: &Warp<'_>, node: Node, access: &LaneAccess) {
        let linear = |[x, y, z]: [u32; 3], size: [u32; 3]| u64::from((z * size[1] + y) * size[0] + x);
        let (thread, block) =
            (linear(warp.thread(access.lane), self.launch.block()), linear(warp.block(), self.launch.grid()));
        let at = self.module.func(warp.func()).body().unwrap().at(node);
        if at.opcode(self.module.cx()).is_some_and(|opcode| opcode.state_space() != Some(StateSpace::Param)) {
            self.accesses.entry((warp.func(), node)).or_default().push([
                access.address % (1 << 32),
                thread,
                block,
            ]);
        }
    }
}

fn with_probe(text: &str) -> (Module, Func) {
    let module = lower(text);
    let probe_module = Module::lower_from_ptx(module.cx().clone(), PROBE).unwrap();
    let probe = probe_module.find("on_site").unwrap().as_func().unwrap();
    let (source, probe_source) = (Source::new("kernel", text), Source::new("probe", PROBE));
    // The probe does not rely on lanes in step, so it may be raised.
    let target = Some(module.arch()).filter(|arch| arch.number() >= 70);
    (link::merge_for(target, [(module, &source), (probe_module, &probe_source)]).unwrap(), probe)
}

/// A variable that the kernel cannot reach has none.
fn words(outcome: &Outcome, variable: &str) -> Vec<u64> {
    outcome
        .variable(variable)
        .unwrap_or_default()
        .as_chunks()
        .0
        .iter()
        .map(|&word| u64::from_le_bytes(word))
        .collect()
}

/// Holds each kind of instrumentation, alone, to the original. Gives the number of sites that ran.
fn check(kernel: &Kernel, is_structured: bool) -> usize {
    let (launch, name) = (&kernel.launch, &kernel.name);
    let (mut original, probe) = with_probe(&kernel.text);
    if is_structured {
        original.for_each_body(structurize);
    }
    let mut tally = Tally { module: &original, launch, counts: HashMap::new(), accesses: HashMap::new() };
    let reference = Interpreter::new(&original).with_observer(&mut tally).run(launch).unwrap();
    let access_count = tally.accesses.values().map(Vec::len).sum::<usize>() as u32;

    let mut sites_run = 0;
    let new = Instrumentation::new;
    for (kind, wanted) in [
        (SiteKind::Block, new().count_blocks()),
        (SiteKind::Branch, new().count_branches()),
        (SiteKind::Access, new().trace_memory("*", 2 * access_count)),
        (SiteKind::Probe, new().call_before("ld", probe)),
        (SiteKind::Probe, new().call_before("*addc", probe)),
    ] {
        let mut module = original.clone();
        let sites = instrument(&mut module, &wanted).unwrap();
        let keys: Vec<_> = sites.by_kind(kind).iter().map(|site| (site.func(), site.node())).collect();
        let outcome = ptxt::interpret::run(&lower(&module.lift_to_ptx().unwrap()), launch);
        let outcome = outcome.unwrap_or_else(|failure| panic!("{name} with {wanted:?}: {failure}"));
        assert!(outcome.buffers().eq(reference.buffers()), "{name} with {wanted:?}");
        if kernel.spins {
            continue;
        }
        sites_run += keys.iter().filter(|key| tally.counts.contains_key(key)).count();

        let words = words(&outcome, kind.variable().unwrap_or("probe_sums"));
        let counts = keys.iter().map(|key| tally.counts.get(key).copied().unwrap_or_default());
        match kind {
            _ if words.is_empty() && counts.clone().all(|counts| counts[0] == 0) => {}
            SiteKind::Block => assert_eq!(
                words,
                counts.flat_map(|counts| [counts[0], counts[1]]).collect::<Vec<_>>(),
                "{name}"
            ),
            SiteKind::Branch => assert_eq!(words, counts.flatten().collect::<Vec<_>>(), "{name}"),
            SiteKind::Access => check_trace(name, &words, &keys, &tally),
            _ => {
                let sums = counts.zip(0..).fold([0, 0], |[calls, sum], (counts, index)| {
                    [calls + counts[1], sum + counts[1] * index]
                });
                assert_eq!(words[..2], sums, "{name}");
            }
        }
    }
    sites_run
}

fn check_trace(name: &str, words: &[u64], keys: &[(Func, Node)], tally: &Tally) {
    let mut traced = HashMap::<_, Vec<Record>>::new();
    for &[address, site_and_thread, block] in &words[1..].as_chunks().0[..words[0] as usize] {
        traced.entry(keys[site_and_thread as u32 as usize]).or_default().push([
            address % (1 << 32),
            site_and_thread >> 32,
            block,
        ]);
    }
    assert!(tally.accesses.keys().all(|key| traced.contains_key(key)), "{name}");
    for (key @ (func, node), mut traced) in traced {
        let mut observed = tally.accesses.get(&key).cloned().unwrap_or_default();
        traced.sort();
        observed.sort();
        let opcode =
            tally.module.func(func).body().unwrap().at(node).opcode(tally.module.cx()).unwrap().name();
        // A copy of no bytes, and some lanes of a matrix load, give an address that is not accessed.
        if matches!(opcode, "cp.async" | "ldmatrix" | "stmatrix") {
            traced.retain(|record| observed.binary_search(record).is_ok());
            traced.dedup();
            observed.dedup();
        }
        assert!(traced == observed, "{name}: `{opcode}` has {} records for {}", traced.len(), observed.len());
    }
}

#[test]
fn generated_kernels_report_what_the_interpreter_observes() {
    let sites_run: usize = seeds(3).map(|seed| check(&Kernel::new(seed), seed % 2 == 1)).sum();
    assert!(sites_run > 100, "{sites_run}");
}

#[test]
#[ignore = "needs PTXT_SHARED"]
fn shared_cases_report_what_the_interpreter_observes() {
    let sites_run: usize = shared_cases().iter().map(|case| check(case, false)).sum();
    assert!(sites_run > 1000, "{sites_run}");
}

#[test]
fn a_probe_gets_addresses_and_sizes_and_a_full_trace_only_counts() {
    let (mut module, probe) = with_probe(
        ".version 8.0 .target sm_80 .address_size 64 .entry k() {
            .shared .align 8 .b8 tile[64];
            .reg .b32 %r;
            mov.u32 %r, %tid.x;
            shl.b32 %r, %r, 3;
            st.shared.v2.u32 [tile], {1, 2};
            st.shared.u16 [tile+10], %r;
        }",
    );
    instrument(&mut module, &Instrumentation::new().trace_memory("*.u16", 1).call_before("st.shared", probe))
        .unwrap();
    let outcome = ptxt::interpret::run(&module, &Launch::new("k", [1; 3], [3, 1, 1])).unwrap();
    let [count, address, ..] = words(&outcome, "ptxt_trace")[..] else { panic!() };
    assert_eq!((count, words(&outcome, "ptxt_trace").len()), (3, 4));
    assert_eq!(words(&outcome, "probe_sums"), [6, 3, 3 * (8 * (address - 10) + 2 * address)]);
}

#[test]
#[ignore = "needs ptxas"]
fn instrumented_kernels_assemble() {
    for kernel in seeds(4).map(Kernel::new) {
        let (mut module, probe) = with_probe(&kernel.text);
        let all = Instrumentation::new()
            .count_blocks()
            .count_branches()
            .trace_memory("*", 9)
            .call_before("*", probe);
        instrument(&mut module, &all).unwrap();
        assert_assembles(&kernel.name, &module.lift_to_ptx().unwrap());
    }
}
