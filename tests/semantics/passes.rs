//! No built-in pass changes what a kernel computes, and the comparison catches passes that do.
//!
//! `PTXT_PASSES` gives the one pipeline to try, as for `ptxt opt -p`.

use fastrand::Rng;
use ptxt::Context;
use ptxt::ir::{Changed, FuncBody, Node};
use ptxt::passes::{Pass, Pipeline, Specialization, structurize};
use rayon::prelude::*;

use crate::generate::Kernel;
use crate::judge::Judge;
use crate::{seeds, shared_cases};

/// All but the edits that have to be told what to do.
fn passes() -> impl Iterator<Item = Pass> {
    Pass::built_in()
        .filter(|pass| !["rename", "replace-function", "set-launch-bounds"].contains(&pass.name()))
}

fn each_pass_alone(_: &Kernel, _: &mut Rng) -> Vec<Pipeline> {
    passes().map(|pass| Pipeline::new().then(pass)).collect()
}

/// The pipeline for the kernel's launch, with some of the promises that hold for it.
fn specialized(kernel: &Kernel, rng: &mut Rng, pipeline: Pipeline) -> Pipeline {
    let mut specialization = Specialization::for_launch(&kernel.launch);
    if rng.bool() {
        specialization = specialization.unchecked();
    }
    if rng.bool() && !kernel.pointers_alias && !kernel.text.contains(crate::generate::WRITE_FROM_INPUT) {
        specialization = specialization.no_alias();
    }
    specialization.around(pipeline)
}

fn random_pipeline(kernel: &Kernel, rng: &mut Rng) -> Vec<Pipeline> {
    let passes: Vec<_> = passes().collect();
    let pipeline = (0..rng.usize(2..=20)).map(|_| rng.choice(&passes).unwrap().clone()).collect();
    vec![if rng.u32(..3) == 0 { specialized(kernel, rng, pipeline) } else { pipeline }]
}

fn optimizing(kernel: &Kernel, rng: &mut Rng) -> Vec<Pipeline> {
    vec![Pipeline::optimizing(), specialized(kernel, rng, Pipeline::optimizing())]
}

type Pipelines = fn(&Kernel, &mut Rng) -> Vec<Pipeline>;

/// Reports the first few failures, and how many there are.
fn assert_kept(kernels: impl ParallelIterator<Item = (u64, Kernel)>, pipelines: &[Pipelines]) {
    let chosen = std::env::var("PTXT_PASSES").ok().map(|names| vec![names.parse().unwrap()]);
    let failures: Vec<_> = kernels
        .flat_map_iter(|(seed, kernel)| {
            let (judge, rng) = (Judge::new(&kernel), &mut Rng::with_seed(!seed));
            let all = chosen
                .clone()
                .unwrap_or_else(|| pipelines.iter().flat_map(|make| make(&kernel, rng)).collect());
            all.iter().filter_map(|pipeline| judge.check(pipeline).err()).collect::<Vec<_>>()
        })
        .collect();
    assert!(
        failures.is_empty(),
        "{} failures:\n{}",
        failures.len(),
        failures[..failures.len().min(30)].join("\n")
    );
}

fn generated(default_count: u64) -> impl ParallelIterator<Item = (u64, Kernel)> {
    seeds(default_count).into_par_iter().map(|seed| (seed, Kernel::new(seed)))
}

#[test]
fn each_pass_keeps_the_results_of_generated_kernels() {
    assert_kept(generated(4), &[each_pass_alone]);
}

#[test]
fn random_pipelines_keep_the_results_of_generated_kernels() {
    assert_kept(generated(20), &[random_pipeline]);
}

#[test]
fn optimizing_keeps_the_results_of_generated_kernels() {
    assert_kept(generated(8), &[optimizing]);
}

#[test]
#[ignore = "needs PTXT_SHARED"]
fn pipelines_keep_the_results_of_shared_cases() {
    let cases = seeds(1).flat_map(|seed| (seed << 8..).zip(shared_cases()));
    // `.ci/semantics` runs each pass alone and `-O`, which take too long in a debug build.
    assert_kept(cases.par_bridge(), &[random_pipeline]);
}

/// Changes every opcode that starts with `from`.
fn respell(from: &'static str, to: &'static str) -> Pass {
    Pass::on_bodies(to, move |cx, body| {
        for (node, spelling) in instructions(cx, body, from) {
            body.set_opcode(cx, node, &spelling.replacen(from, to, 1)).unwrap();
        }
        Changed::Yes
    })
}

fn instructions(cx: &Context, body: &FuncBody, prefix: &str) -> Vec<(Node, String)> {
    let all = body.nodes().filter_map(|node| Some((node.handle(), node.opcode(cx)?.spelling().to_owned())));
    all.filter(|(_, spelling)| spelling.starts_with(prefix)).collect()
}

/// The pairs of accesses in one region that have the same opcode and address, whatever lies between them.
fn twins(cx: &Context, body: &FuncBody, prefix: &str, address_inputs: usize) -> Vec<(Node, Node)> {
    let key = |node| {
        let at = body.at::<Node>(node);
        let address: Vec<_> = at
            .inputs()
            .iter()
            .take(address_inputs)
            .map(|&input| body.at(input).as_int(cx, ptxt::isa::ScalarType::S64).ok_or(input))
            .collect();
        (at.parent().map(|region| region.handle()), address)
    };
    let accesses = instructions(cx, body, prefix);
    let first_twin = |(index, (node, spelling)): (usize, &(Node, String))| {
        let first =
            accesses[..index].iter().find(|other| other.1 == *spelling && key(other.0) == key(*node))?;
        Some((first.0, *node))
    };
    accesses.iter().enumerate().filter_map(first_twin).collect()
}

fn reuse_loads_across_stores(cx: &Context, body: &mut FuncBody) -> Changed {
    structurize(cx, body);
    for (first, second) in twins(cx, body, "ld.global", 2) {
        let (new, old) = (body.at(first).outputs()[0], body.at(second).outputs()[0]);
        if body.at(new).ty() == body.at(old).ty() {
            body.map_uses(|value| if value == old { new } else { value });
        }
    }
    Changed::Yes
}

fn remove_stores_across_loads(cx: &Context, body: &mut FuncBody) -> Changed {
    let mut overwritten: Vec<_> =
        twins(cx, body, "st.shared", 1).into_iter().map(|(first, _)| first).collect();
    while let Some(node) = overwritten.pop() {
        overwritten.retain(|&other| other != node);
        body.remove(node);
    }
    Changed::Yes
}

fn remove_barriers(cx: &Context, body: &mut FuncBody) -> Changed {
    instructions(cx, body, "bar.sync").into_iter().for_each(|(node, _)| body.remove(node));
    Changed::Yes
}

pub fn wrong_passes() -> Vec<Pass> {
    vec![
        respell("shr.s", "shr.u"),
        respell("setp.le.s", "setp.lt.s"),
        respell("cvt.s64.s32", "cvt.u64.u32"),
        respell("rem.s", "rem.u"),
        respell("addc.", "subc."),
        respell("mul.rn.f32", "mul.rz.f32"),
        Pass::on_bodies("reuse-loads", reuse_loads_across_stores),
        Pass::on_bodies("remove-stores", remove_stores_across_loads),
        Pass::on_bodies("remove-barriers", remove_barriers),
    ]
}

#[test]
fn passes_that_are_wrong_on_purpose_are_caught() {
    let mut uncaught = wrong_passes();
    for kernel in (0..100).map(Kernel::new) {
        let judge = Judge::new(&kernel);
        uncaught.retain(|pass| {
            let mut module = judge.module.clone();
            Pipeline::new().then(pass.clone()).run(&mut module).unwrap();
            // Only a run can tell: the module is still valid.
            module.verify().unwrap();
            judge.compare(&module).is_ok()
        });
        if uncaught.is_empty() {
            return println!("all were caught by {}", kernel.name);
        }
    }
    panic!("not caught: {uncaught:?}");
}

#[test]
fn ir_text_keeps_the_results_of_generated_kernels() {
    generated(20).for_each(|(_, kernel)| {
        let judge = Judge::new(&kernel);
        let mut module = judge.module.clone();
        for pipeline in [Pipeline::new(), "structurize".parse().unwrap(), Pipeline::optimizing()] {
            pipeline.run(&mut module).unwrap();
            let text = ptxt::print::Plan::for_module(&module).pretty_print().to_string();
            let again = crate::lower(&text);
            assert_eq!(again.to_string(), module.to_string(), "{}", kernel.name);
            assert_eq!(judge.compare(&again).and(judge.compare_lifted(&again)), Ok(()), "{}", kernel.name);
        }
    });
}
