//! Random control-flow graphs keep the path that they take and the values that they compute, whatever is done to them.
//!
//! `PTXT_SEEDS` sets how many programs each test tries, and `PTXT_FIRST_SEED` the first.

mod edit;
mod generate;
mod machine;
mod run_ir;
mod run_text;

use std::collections::HashSet;
use std::ops::Range;

use fastrand::Rng;
use ptxt::Module;
use ptxt::ir::{Changed, NodeKind, Test, Type};
use ptxt::passes::structurize;

pub use self::generate::{Carries, program};
use self::machine::{End, Trace};
use self::run_text::Program;
use crate::{assert_assembles, body, lower, setting, tokens};

const INPUTS: Range<u64> = 0..4;

#[derive(Copy, Clone, Debug)]
enum Stage {
    Structurize,
    ForgetHints,
    Edit,
}
use Stage::{Edit, ForgetHints, Structurize};

const EDITED: [&[Stage]; 6] = [
    &[Edit],
    &[Structurize, Edit],
    &[Edit, Structurize],
    &[Structurize, ForgetHints, Edit],
    &[Structurize, Edit, ForgetHints],
    &[Edit, ForgetHints, Structurize, Edit],
];

fn cases(count: u64, carries: Carries) -> impl Iterator<Item = Case> {
    let first = setting("PTXT_FIRST_SEED", 0);
    (first..first + setting("PTXT_SEEDS", count)).map(move |seed| Case::new(seed, carries))
}

fn run_text(text: &str) -> Vec<Trace> {
    let program = Program::new(text);
    INPUTS.map(|input| program.run(input)).collect()
}

fn run_ir(module: &Module) -> Vec<Trace> {
    INPUTS.map(|input| run_ir::run(module.cx(), body(module), input)).collect()
}

fn first_difference<'a>(expected: &'a [Trace], found: &'a [Trace]) -> Option<(&'a Trace, &'a Trace)> {
    expected.iter().zip(found).find(|(expected, found)| !expected.allows(found))
}

struct Case {
    seed: u64,
    text: String,
    traces: Vec<Trace>,
    module: Module,
}

impl Case {
    fn new(seed: u64, carries: Carries) -> Self {
        let text = program(&mut Rng::with_seed(seed), carries);
        Self { seed, traces: run_text(&text), module: lower(&text), text }
    }

    /// Lifts the program after `stages`. The IR must be valid and do what the text does after each of them.
    fn trip(&self, stages: &[Stage]) -> String {
        let about = |what: &str| format!("seed {}, {stages:?}: {what}\n{}", self.seed, self.text);
        let check = |module: &Module| {
            module.verify().unwrap_or_else(|error| panic!("{}", about(&error.to_string())));
            let traces = run_ir(module);
            let own: Vec<_> = traces.iter().cloned().map(Trace::without_probes).collect();
            assert_eq!(first_difference(&self.traces, &own), None, "{}", about("the IR differs"));
            traces
        };
        let (mut module, cx, mut rng) = (self.module.clone(), self.module.cx(), Rng::with_seed(!self.seed));
        let func = module.funcs().last().unwrap().0;
        let mut traces = None;
        for stage in stages {
            let body = module.func_mut(func).body_mut().unwrap();
            match stage {
                Structurize => {
                    structurize(cx, body);
                    assert!(
                        body.is_structured()
                            && !body.nodes().any(|node| matches!(node.kind(), NodeKind::Goto(_)))
                    );
                }
                ForgetHints => crate::run_passes(&mut module, "forget-hints"),
                Edit => edit::edit(cx, body, &mut rng),
            }
            traces = Some(check(&module));
        }
        let traces = traces.unwrap_or_else(|| check(&module));
        let lifted = module.lift_to_ptx().unwrap_or_else(|error| panic!("{}", about(&error.to_string())));
        assert_eq!(
            first_difference(&traces, &run_text(&lifted)),
            None,
            "{}\n{lifted}",
            about("the lift differs")
        );
        lifted
    }
}

#[test]
fn untouched_programs_lift_to_their_own_statements() {
    for case in cases(110, Carries::AcrossBranches) {
        let lifted = case.trip(&[Structurize]);
        assert!(tokens(&lifted) == tokens(&case.text), "seed {}\n{}\n{lifted}", case.seed, case.text);
        assert!(case.trip(&[]) == lifted, "seed {}", case.seed);
        let mut again = lower(&lifted);
        again.for_each_body(structurize);
        assert!(again.lift_to_ptx().unwrap() == lifted, "seed {}", case.seed);
    }
}

#[test]
fn without_hints_no_selector_survives_and_no_code_is_duplicated() {
    // A selector in a register is set by moves of constants, and tested by `setp`.
    let count = |text: &str, opcode: &str| text.lines().filter(|line| line.contains(opcode)).count();
    let constant_moves = |text: &str| {
        let is_constant =
            |line: &str| line.rsplit(' ').next().unwrap().starts_with(|c: char| c.is_ascii_digit());
        text.lines().filter(|line| line.contains("mov.") && is_constant(line)).count()
    };
    for case in cases(110, Carries::AcrossBranches) {
        for stages in [&[ForgetHints][..], &[Structurize, ForgetHints], &[ForgetHints, Structurize]] {
            let lifted = case.trip(stages);
            let has_grown = constant_moves(&lifted) > constant_moves(&case.text)
                || ["setp", "st.", "ld.", "brx"]
                    .iter()
                    .any(|one| count(&lifted, one) > count(&case.text, one));
            assert!(!has_grown, "seed {}, {stages:?}\n{}\n{lifted}", case.seed, case.text);
        }
    }
}

#[test]
fn edited_programs_do_what_they_did() {
    // An edit can add paths that no thread takes, on which the verifier would find a second live carry.
    for case in cases(40, Carries::InOneBlock) {
        EDITED.iter().for_each(|stages| _ = lower(&case.trip(stages)));
    }
}

#[test]
fn an_edit_that_changes_nothing_adds_no_move() {
    for mut case in cases(110, Carries::AcrossBranches) {
        case.module.for_each_body(structurize);
        case.module.for_each_body(|cx, body| {
            let pragma = body.builder(cx, ptxt::ir::Position::Start(body.root())).pragma("nounroll");
            body.remove(pragma);
            Changed::Yes
        });
        let lifted = case.trip(&[]);
        let moves = |text: &str| text.matches("mov.").count();
        assert!(moves(&lifted) <= moves(&case.text), "seed {}\n{}\n{lifted}", case.seed, case.text);
    }
}

#[test]
fn a_broken_lift_is_caught() {
    let invert_guard = |line: &str| line.contains("@%").then(|| line.replace("@%", "@!%"));
    let drop_move = |line: &str| line.contains("mov.b32").then(String::new);
    let drop_jump = |line: &str| line.trim_start().starts_with("bra").then(String::new);
    for damage in [invert_guard, drop_move, drop_jump] {
        let (mut tried, mut caught) = (0, 0);
        for case in (0..60).map(|seed| Case::new(seed, Carries::AcrossBranches)) {
            let lifted = case.trip(&[Structurize, ForgetHints]);
            let mut lines: Vec<_> = lifted.lines().map(str::to_owned).collect();
            let damaged: Vec<_> =
                (0..).zip(&lines).filter_map(|(at, line)| Some((at, damage(line)?))).collect();
            let Some((index, line)) = Rng::with_seed(case.seed).choice(damaged) else { continue };
            lines[index] = line;
            tried += 1;
            caught += usize::from(first_difference(&case.traces, &run_text(&lines.join("\n"))).is_some());
        }
        // Many a line is never run, or its result never read.
        assert!(tried > 20 && caught * 6 > tried, "{caught} of {tried} were caught");
    }
}

#[test]
fn the_programs_have_the_hard_shapes() {
    let mut seen = HashSet::new();
    for mut case in (0..150).map(|seed| Case::new(seed, Carries::AcrossBranches)) {
        seen.extend(case.traces.iter().map(|trace| match trace.end {
            End::Return(_) => "return",
            End::Exit | End::Trap => "exit",
            End::Stopped => "long loop",
            End::Spins => "endless loop",
            End::Undefined => "undefined branch",
        }));
        case.module.for_each_body(structurize);
        let body = body(&case.module);
        seen.extend(body.nodes().filter_map(|node| match node.kind() {
            NodeKind::Loop(Test::If | Test::IfNot) => Some("plain loop"),
            NodeKind::Loop(_) if node.inputs().iter().any(|&input| body.at(input).ty() == Type::Selector) => {
                Some("irreducible loop")
            }
            NodeKind::Select(Test::Switch(table)) if table.len() > node.regions().len() => {
                Some("repeated target")
            }
            NodeKind::Select(Test::InRange(_)) => {
                let first = node.regions().next()?.nodes().next()?;
                matches!(first.kind(), NodeKind::Select(Test::InRange(_))).then_some("tree of tests")
            }
            _ => None,
        }));
    }
    let endings = ["return", "exit", "long loop", "endless loop"];
    let shapes = ["plain loop", "irreducible loop", "repeated target", "tree of tests"];
    assert!(endings.iter().chain(&shapes).all(|wanted| seen.contains(wanted)), "{seen:?}");
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_what_is_lifted() {
    for case in cases(40, Carries::InOneBlock) {
        assert_assembles(&case.trip(&[Structurize, ForgetHints]));
        EDITED
            .iter()
            .skip(case.seed as usize % 3)
            .step_by(3)
            .for_each(|stages| assert_assembles(&case.trip(stages)));
    }
}
