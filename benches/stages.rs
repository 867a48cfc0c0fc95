//! The speed of each stage on one thread, beside the least that any reader of PTX has to do.
//!
//! `cargo bench --bench stages -- FILE_OR_FOLDER..`

#[path = "support/inputs.rs"]
mod inputs;
#[path = "support/timing.rs"]
mod timing;

use std::sync::Arc;

use ptxt::{Context, Module, passes, syntax};
use rustc_hash::FxHashMap;
use timing::{Contender, race, time};

const ROUNDS: usize = 9;

/// Splits text into words, and gives each distinct word a number.
fn split_and_intern(text: &str) -> usize {
    let mut numbers = FxHashMap::default();
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.');
    let words = text.as_bytes().split(|byte| !is_in_word(byte)).filter(|word| !word.is_empty());
    words.fold(0, |sum, word| {
        let next = numbers.len();
        sum + *numbers.entry(word).or_insert(next)
    })
}

fn lower(text: &str) -> Module {
    Module::lower_from_ptx(Arc::new(Context::new()), text).expect("the input is valid")
}

fn structurize(mut module: Module) -> Module {
    module.for_each_body(passes::structurize);
    module
}

/// Times `work` on what `prepare` makes of each item.
fn stage<'a, I, P, R>(
    items: &'a [I],
    prepare: impl Fn(&'a I) -> P + 'a,
    work: impl Fn(P) -> R + 'a,
) -> Contender<'a> {
    Box::new(move || items.iter().map(&prepare).map(|prepared| time(|| work(prepared))).sum())
}

fn main() {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()
        .expect("no pool exists yet");
    for input in inputs::from_arguments() {
        let texts: Vec<_> = input
            .files
            .iter()
            .map(|file| std::fs::read_to_string(file).expect("the input can be read"))
            .collect();
        let trees: Vec<_> =
            texts.iter().map(|text| syntax::parse_ptx(text).expect("the input is valid")).collect();
        let graphs: Vec<_> = texts.iter().map(|text| lower(text)).collect();
        let structured: Vec<_> = graphs.iter().cloned().map(structurize).collect();
        let mut forgetful = structured.clone();
        let forget_hints: passes::Pipeline = "forget-hints".parse().expect("the pass is built in");
        forgetful.iter_mut().for_each(|module| _ = forget_hints.run(module));
        let lift = |module: &Module| module.lift_to_ptx().expect("the module lifts");

        let (names, mut contenders): (Vec<_>, Vec<_>) = [
            ("split and intern", stage(&texts, String::as_str, split_and_intern)),
            ("tokenize", stage(&texts, String::as_str, |text| syntax::tokenize(text).count())),
            ("parse", stage(&texts, String::as_str, syntax::parse_ptx)),
            ("parse and lower", stage(&texts, String::as_str, lower)),
            ("structurize", stage(&graphs, Module::clone, structurize)),
            (
                "verify",
                stage(&structured, |module| module, |module| module.verify().expect("the module is valid")),
            ),
            ("lift to text", stage(&structured, |module| module, lift)),
            ("lift without hints", stage(&forgetful, |module| module, lift)),
            ("write a tree", stage(&trees, |tree| tree, ToString::to_string)),
        ]
        .into_iter()
        .unzip();
        let best = race(ROUNDS, &mut contenders);
        let megabytes = texts.iter().map(String::len).sum::<usize>() as f64 / 1e6;
        println!("\n{}: {} files, {megabytes:.2} MB", input.name, texts.len());
        for (name, seconds) in names.iter().zip(&best) {
            println!(
                "{name:<20} {:>8.2} ms {:>6.0} MB/s {:>6.2} of the baseline's speed",
                seconds * 1e3,
                megabytes / seconds,
                best[0] / seconds
            );
        }
    }
}
