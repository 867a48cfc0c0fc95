//! Seeded damage to whole files, from lexer to lift. Nothing may panic, and what lowers must survive every stage.
//!
//! `PTXT_MUTATIONS` sets the number of runs and `PTXT_FIRST_SEED` the first. `PTXT_MUTATION_FOLDER` adds the files under a
//! folder to those that are damaged. `--nocapture` shows the slowest run.

use std::ops::Range;
use std::panic::catch_unwind;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use ptxt::ir::{Changed, Position};
use ptxt::passes::{Pipeline, structurize};
use ptxt::syntax::{Token, tokenize};
use ptxt::{Context, Diagnostic, Module, Source};

use crate::random::{Carries, program};
use crate::{ir_text, lower, setting};

const WORDS: &str = "{ } ( ) [ ] ; , : ! | - _ +4 0 -1 65536 4294967296 0f3F800000 1.5 <0> <3> [0] [] .x .v2 .uni .cc .pred \
    .b8 .b128 .f16 .reg .param .local .extern .noreturn %tid.x %clock %is_explicit_cluster ret; trap; \" é";

const IR_WORDS: &str = "{ } ( ) [ ] ; , : = ! | - _ & out with undef +4 0 -1 4294967296 1.5f 0.5 #0 #1 .x .2 .uni .cc pred b8 b16 \
    b32 b64 f32 b128 carry selector (0:b32) (1:pred) (undef:b64) yield return exit trap unreachable else opaque %tid.x \n \" é";

pub fn read_all(path: &Path, texts: &mut Vec<Vec<u8>>) {
    if path.is_dir() {
        let mut paths: Vec<_> = path.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.iter().for_each(|path| read_all(path, texts));
    } else if path.extension().is_some_and(|extension| extension == "ptx") {
        texts.push(std::fs::read(path).unwrap());
    }
}

fn lines(text: &str) -> Vec<Range<usize>> {
    let ends = text.match_indices('\n').map(|(at, _)| at + 1).chain([text.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect()
}

/// `other` is another file, to take lines from.
fn mutate(bytes: &mut Vec<u8>, other: &str, words: &str, rng: &mut Rng) {
    let text = String::from_utf8_lossy(bytes).into_owned();
    let tokens: Vec<_> = tokenize(&text).filter(|token| !token.is_trivia()).collect();
    let Some(token) = rng.choice(&tokens) else { return };
    // A token of the same kind often gives a file that still parses, and so gets further.
    // One that follows the same byte does so more often still.
    let before = |token: &Token<'_>| text[..token.span.range().start].trim_end().bytes().next_back();
    let is_picky = rng.bool();
    let is_alike =
        |other: &&Token<'_>| other.kind == token.kind && (!is_picky || before(other) == before(token));
    let alike: Vec<_> = tokens.iter().filter(is_alike).collect();
    let words: Vec<_> = words.split(' ').collect();
    let (lines, foreign) = (lines(&text), rng.choice(lines(other)).unwrap());
    let [line, second] = [(); 2].map(|()| rng.choice(&lines).unwrap().clone());
    let (span, at) = (token.span.range(), rng.usize(..text.len()));
    let (place, new): (_, &[u8]) = match rng.u8(..20) {
        0 => (at..text.len(), b""),
        1 => (at..at + 1, &[rng.u8(..)]),
        2 => (at..at + 1, b""),
        3 => (span, b""),
        4 => (span, rng.choice(&tokens).unwrap().text.as_bytes()),
        5..10 => (span, rng.choice(alike).unwrap().text.as_bytes()),
        10 | 11 => (span, rng.choice(words).unwrap().as_bytes()),
        12 | 13 => (span.end..span.end, rng.choice(words).unwrap().as_bytes()),
        14 | 15 => (line, b""),
        16 | 17 => (line.start..line.start, text[second].as_bytes()),
        18 => (line, text[second].as_bytes()),
        _ => (line.start..line.start, other[foreign].as_bytes()),
    };
    *bytes = [&text.as_bytes()[..place.start], new, &text.as_bytes()[place.end..]].concat();
}

/// Whether `text` lowered.
fn survives(text: &str) -> bool {
    let cx = Arc::new(Context::new());
    let findings = ptxt::check(cx.clone(), text);
    for label in findings.iter().flat_map(|found| found.related().iter().chain(found.primary())) {
        assert!(text.get(label.span().range()).is_some(), "{label:?} is outside the text");
    }
    let is_clean = !findings.iter().any(Diagnostic::is_error);
    let Ok(mut module) = Module::lower_from_ptx(cx.clone(), text) else {
        assert!(!is_clean, "`check` accepts what lowering refuses");
        return false;
    };
    let lift = |module: &Module| {
        module.verify().unwrap();
        let lifted = module.lift_to_ptx().unwrap();
        if is_clean {
            assert_eq!(
                ptxt::check(cx.clone(), &lifted).into_iter().find(Diagnostic::is_error),
                None,
                "{lifted}"
            );
        }
        (lower(&lifted), lifted)
    };
    let (again, exact) = lift(&module);
    assert_eq!(again.lift_to_ptx().unwrap(), exact, "a second trip differs");
    module.for_each_body(structurize);
    module.verify().unwrap();
    assert_eq!(module.lift_to_ptx().unwrap(), exact, "structurizing shows in the text");
    module.for_each_body(|cx, body| {
        body.builder(cx, Position::Start(body.root())).pragma("nounroll");
        Changed::Yes
    });
    lift(&module);
    crate::run_passes(&mut module, "strip-debug");
    crate::run_passes(&mut module, "forget-hints");
    lift(&module);
    true
}

#[test]
fn damaged_files_are_refused_or_survive_every_stage() {
    let mut files = Vec::new();
    read_all(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files"), &mut files);
    files.extend((0..3).map(|seed| program(&mut Rng::with_seed(seed), Carries::AcrossBranches).into_bytes()));
    if let Some(folder) = std::env::var_os("PTXT_MUTATION_FOLDER") {
        read_all(Path::new(&folder), &mut files);
    }
    let lowered = damage(&files, WORDS, 3000, survives);
    assert!((0.1..0.75).contains(&lowered), "{lowered}");
}

/// Whether IR text lowered.
fn survives_as_ir(text: &str) -> bool {
    let mut module = match Module::lower_from_ptx(Arc::default(), text) {
        Ok(module) => module,
        Err(error) => {
            let span = error
                .diagnostics()
                .iter()
                .find(|found| found.is_error())
                .unwrap()
                .primary()
                .map(|at| at.span());
            assert!(!text.contains("ptxt-ir") || text.get(span.unwrap().range()).is_some(), "{error}");
            return false;
        }
    };
    for pipeline in [Pipeline::new(), Pipeline::optimizing().verify_each()] {
        pipeline.run(&mut module).unwrap();
        lower(&module.lift_to_ptx().unwrap());
        assert_eq!(ir_text::code(&lower(&ir_text::text(&module))), ir_text::code(&module));
    }
    true
}

#[test]
fn damaged_ir_text_is_refused_or_survives_every_stage() {
    let mut modules = ir_text::fixtures();
    // These have selectors.
    modules.extend((0..40).map(|seed| {
        let mut module = lower(&program(&mut Rng::with_seed(seed), Carries::AcrossBranches));
        module.for_each_body(structurize);
        module
    }));
    let files: Vec<_> = modules.iter().map(|module| ir_text::text(module).into_bytes()).collect();
    let lowered = damage(&files, IR_WORDS, 1500, survives_as_ir);
    assert!((0.03..0.75).contains(&lowered), "{lowered}");
}

/// Gives the share of the damaged files that lowered.
fn damage(files: &[Vec<u8>], words: &str, usual_runs: u64, survives: fn(&str) -> bool) -> f64 {
    let (first, runs) = (setting("PTXT_FIRST_SEED", 0), setting("PTXT_MUTATIONS", usual_runs));
    let (mut lowered, mut slowest, mut failed) = (0, (Duration::ZERO, 0), Vec::new());
    for seed in first..first + runs {
        let mut rng = Rng::with_seed(seed);
        let mut bytes = rng.choice(files).unwrap().clone();
        let other = String::from_utf8_lossy(rng.choice(files).unwrap());
        (0..=rng.u8(..3)).for_each(|_| mutate(&mut bytes, &other, words, &mut rng));
        let source = Source::from_bytes("damaged.ptx", bytes);
        let start = Instant::now();
        match catch_unwind(|| survives(source.text())) {
            Ok(has_lowered) => lowered += u64::from(has_lowered),
            Err(_) => {
                eprintln!("seed {seed}:\n{}", source.text());
                failed.push(seed);
            }
        }
        slowest = slowest.max((start.elapsed(), seed));
    }
    println!("{lowered} of {runs} lowered; the slowest took {:?}, with seed {}", slowest.0, slowest.1);
    assert_eq!(failed, [0; 0]);
    lowered as f64 / runs as f64
}
