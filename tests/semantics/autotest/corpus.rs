//! Measures made-up launches on the corpus: how far they get, and how many seeded changes of one instruction they find.
//!
//! `PTXT_CHANGES` sets the number of changes, and `PTXT_EVERY=n` takes every nth file. It needs an optimised build.

use std::path::{Path, PathBuf};
use std::time::Instant;

use fastrand::Rng;
use ptxt::Module;
use ptxt::analysis::CallGraph;
use ptxt::ir::{ConstKind, Func, NamePattern, Node, Use};
use ptxt::isa::Semantics;
use ptxt::passes::Pipeline;
use ptxt::tools::{AutoTest, KernelReport, TestResult};
use rayon::prelude::*;

use super::is_different;
use crate::lower;

/// A word of an opcode may become any other of its row, if the instruction stays valid.
const ALTERNATIVES: &[&[&str]] = &[
    &["add", "sub", "mul", "min", "max"],
    &["addc", "subc"],
    &["div", "rem"],
    &["and", "or", "xor"],
    &["shl", "shr"],
    &["neg", "abs"],
    &["sqrt", "rcp", "rsqrt", "ex2", "lg2", "sin", "cos"],
    &["lo", "hi"],
    &["eq", "ne", "lt", "le", "gt", "ge"],
    &["equ", "neu", "ltu", "leu", "gtu", "geu"],
];

/// Gives `node` another operator or comparison, or another constant. Nothing checks that it then computes something else.
fn change(module: &mut Module, func: Func, node: Node, rng: &mut Rng) -> Option<String> {
    let cx = module.cx().clone();
    let body = module.func_mut(func).body_mut()?;
    let (opcode, inputs) = (body.at(node).opcode(&cx)?, body.at(node).inputs().to_vec());
    let (old, is_address) = (opcode.spelling(), body.at(node).address(&cx).is_some());
    if rng.bool() {
        let word = rng.choice(old.split('.').collect::<Vec<_>>())?;
        let other =
            rng.choice(*ALTERNATIVES.iter().find(|row| row.contains(&word))?).filter(|it| **it != word)?;
        let new = old.split('.').map(|it| if it == word { other } else { it }).collect::<Vec<_>>().join(".");
        body.set_opcode(&cx, node, &new).ok()?;
        return (body.at(node).semantics(&cx) != Some(Semantics::Opaque)).then(|| format!("{old} to {new}"));
    }
    // A displacement that is off by one would only show as a misaligned address.
    let (index, input) =
        rng.choice(inputs.into_iter().enumerate().collect::<Vec<_>>()).filter(|_| !is_address)?;
    let (bits, ty) = (body.at(input).as_bits(&cx)?, body.at(input).ty());
    // The usual five: 0, 1, -1, and the neighbours.
    let (times, plus) = rng.choice([(0, 0), (0, 1), (0, -1), (1, 1), (1, -1)])?;
    let float = |old: f64| if times == 0 { f64::from(plus) } else { old + f64::from(plus) };
    let new = match (body.at(input).as_const(&cx)?, ty.reg_type()?.bits()) {
        (ConstKind::F32(_) | ConstKind::F64(_), 32) => {
            (float(f32::from_bits(bits as u32).into()) as f32).to_bits().into()
        }
        (ConstKind::F64(_), _) => float(f64::from_bits(bits)).to_bits(),
        (_, width) => (bits * times).wrapping_add_signed(plus.into()) & u64::MAX >> (64 - width.min(64)),
    };
    let constant = body.bits(&cx, ty, new);
    body.set_use(Use::NodeInput(node, index), constant);
    (body.at(constant).as_bits(&cx) != Some(bits)).then(|| format!("{old}: {bits:#x} to {new:#x}"))
}

/// `None` if the kernel has nothing to change.
fn mutant(module: &Module, kernel: Func, rng: &mut Rng) -> Option<(Module, String)> {
    let reach = CallGraph::of(module).reachable_from([kernel.into()]);
    let bodies = module
        .funcs()
        .filter(|&(func, _)| reach.contains(func.into()))
        .filter_map(|(func, def)| Some((func, def.body()?)));
    let nodes: Vec<_> = bodies.flat_map(|(func, body)| body.nodes().map(move |node| (func, node))).collect();
    let mut changed = module.clone();
    for _ in 0..1000 {
        let &(func, node) = rng.choice(&nodes)?;
        if let Some(what) =
            change(&mut changed, func, node.handle(), rng).filter(|_| changed.verify().is_ok())
        {
            return Some((changed, format!("{what} at byte {:?}", node.span())));
        }
        *changed.func_mut(func) = module.func(func).clone();
    }
    None
}

struct Subject<'a> {
    place: String,
    module: &'a Module,
    kernel: Func,
    test: AutoTest<'a>,
    report: KernelReport,
    seconds: f64,
    /// After the round trip or `-O`.
    differs: bool,
}

fn difference(report: &KernelReport) -> Option<String> {
    if let TestResult::Different { difference, .. } = &report.result {
        Some(difference.to_string())
    } else {
        None
    }
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |number| number.parse().expect(name))
}

fn corpus() -> Vec<(PathBuf, Module)> {
    let root = Path::new(&std::env::var_os("PTXT_SHARED").expect("PTXT_SHARED is set")).join("corpus");
    let manifest = std::fs::read_to_string(root.join("MANIFEST.tsv")).unwrap();
    let files = manifest.lines().skip(1).map(|line| PathBuf::from(line.split('\t').next().unwrap()));
    let read = |file: PathBuf| (file.clone(), lower(&std::fs::read_to_string(root.join(file)).unwrap()));
    files.step_by(setting("PTXT_EVERY", 1)).map(read).collect()
}

/// Finds the launches of each kernel, and holds the round trip and `-O` to them.
fn subjects<'a>(file: &Path, module: &'a Module) -> Vec<Subject<'a>> {
    let mut optimized = module.clone();
    Pipeline::optimizing().run(&mut optimized).unwrap();
    let [lifted, optimized] = [module, &optimized].map(|it| lower(&it.lift_to_ptx().unwrap()));
    let subject = |kernel| {
        let (name, start) = (&module.cx()[module.name(kernel)], Instant::now());
        let mut test = AutoTest::new(module).with_kernels(&[NamePattern::new(name)]);
        let report = test.compare(&lifted).unwrap().remove(0);
        let (place, seconds) = (format!("{} {name:.60}", file.display()), start.elapsed().as_secs_f64());
        let both = [&report, &test.compare(&optimized).unwrap()[0]];
        let differs = both.into_iter().any(is_different);
        if differs {
            println!("{place} differs: {:.300}", format!("{:?}", both.map(difference)));
        }
        Subject { differs, place, module, kernel, test, report, seconds }
    };
    module.kernels_matching(&[]).unwrap_or_default().into_iter().map(subject).collect()
}

#[test]
#[ignore = "needs PTXT_SHARED"]
fn made_up_launches_find_changes_in_the_shared_corpus() {
    let corpus = corpus();
    let mut all: Vec<_> = corpus.par_iter().flat_map_iter(|(file, module)| subjects(file, module)).collect();
    let (kernel_count, differing) = (all.len(), all.iter().filter(|it| it.differs).count());
    all.iter().filter(|it| !it.report.is_modelled).for_each(|it| println!("{}: not modelled", it.place));
    all.retain(|subject| subject.report.is_modelled);
    let share = |it: &Subject<'_>| {
        (it.report.reached_count as f64 + 1e-9) / (it.report.instruction_count as f64 + 1e-9)
    };
    for it @ Subject { place, report, seconds, .. } in &all {
        let result = match &report.result {
            TestResult::NotRun(error) => format!("not run: {error}"),
            TestResult::Racy(how) => format!("racy: {how}"),
            _ => "same".into(),
        };
        println!(
            "{place}: {:.0}% of {}, {} launches, {seconds:.2} s, {result}",
            100.0 * share(it),
            report.instruction_count,
            report.launch_count
        );
    }

    // The kernels take turns, so that each gets about as many changes.
    let has_mutant = |it: &&mut Subject<'_>| mutant(it.module, it.kernel, &mut Rng::with_seed(0)).is_some();
    let changeable: Vec<_> = all.iter_mut().filter(has_mutant).collect();
    let (change_count, turn_count) = (setting("PTXT_CHANGES", 1000), changeable.len());
    let found = changeable.into_par_iter().enumerate().map(|(turn, subject)| {
        let is_found = |&seed: &usize| {
            let with_seed = |seed| mutant(subject.module, subject.kernel, &mut Rng::with_seed(seed));
            let (changed, what) = with_seed(seed as u64).or_else(|| with_seed(0)).unwrap();
            let is_found = is_different(&subject.test.compare(&changed).unwrap()[0]);
            if !is_found {
                println!("missed: {}: {what}", subject.place);
            }
            is_found
        };
        let seeds = (turn..change_count).step_by(turn_count);
        let (tried, found) = (seeds.len(), seeds.filter(is_found).count());
        (matches!(subject.report.result, TestResult::Same), tried, found)
    });
    let found: Vec<_> = found.collect();
    let [found, found_if_decided] = [false, true].map(|needs_decided| {
        let counted = || found.iter().filter(|&&(is_decided, ..)| is_decided || !needs_decided);
        counted().map(|it| it.2).sum::<usize>() as f64 / counted().map(|it| it.1).sum::<usize>() as f64
    });

    let count = |test: fn(&TestResult) -> bool| all.iter().filter(|it| test(&it.report.result)).count();
    let ran = 1.0 - count(|it| matches!(it, TestResult::NotRun(_))) as f64 / all.len() as f64;
    let reached = all.iter().map(share).sum::<f64>() / all.len() as f64;
    let mut seconds: Vec<_> = all.iter().map(|it| it.seconds).collect();
    seconds.sort_by(f64::total_cmp);
    println!(
        "{} of {kernel_count} kernels are modelled; {} of those are racy",
        all.len(),
        count(|it| matches!(it, TestResult::Racy(_)))
    );
    println!("ran: {ran:.3}, reached: {reached:.3}, changes found: {found:.3} of {change_count}");
    println!("changes found in the kernels that are neither racy nor fail to run: {found_if_decided:.3}");
    println!(
        "seconds: median {:.2}, most {:.2}, all {:.0}",
        seconds[all.len() / 2],
        seconds[all.len() - 1],
        seconds.iter().sum::<f64>()
    );
    assert_eq!(differing, 0, "kernels differ after the round trip or `-O`");
    assert!(ran >= 0.65 && reached >= 0.6 && found_if_decided >= 0.7);
}
