//! How fast `ptx-syntax` and ptxt parse the modules that both accept, on one thread.
//!
//! `cargo run --release --manifest-path benches/peers/Cargo.toml -- FILE_OR_FOLDER..`

#[path = "../../support/inputs.rs"]
mod inputs;
#[path = "../../support/timing.rs"]
mod timing;

use timing::{Contender, race, time};

const ROUNDS: usize = 3;

fn parse_all<'a, T>(texts: &'a [String], parse: impl Fn(&'a str) -> T + 'a) -> Contender<'a> {
    Box::new(move || texts.iter().map(|text| time(|| parse(text))).sum())
}

fn main() {
    for input in inputs::from_arguments() {
        let texts =
            input.files.iter().map(|file| std::fs::read_to_string(file).expect("the input can be read"));
        let accepted: Vec<_> = texts.filter(|text| ptx_syntax::parse_ptx(text).is_ok()).collect();
        println!("{}: ptx-syntax accepts {} of {} modules", input.name, accepted.len(), input.files.len());
        if accepted.is_empty() {
            continue;
        }
        let ours = parse_all(&accepted, |text| ptxt::syntax::parse_ptx(text).expect("the input is valid"));
        let best = race(ROUNDS, &mut [parse_all(&accepted, ptx_syntax::parse_ptx), ours]);
        let megabytes = accepted.iter().map(String::len).sum::<usize>() as f64 / 1e6;
        println!(
            "ptx-syntax {:.1} MB/s, ptxt {:.0} MB/s: {:.0} times as fast",
            megabytes / best[0],
            megabytes / best[1],
            best[0] / best[1]
        );
    }
}
