//! How the time of a whole trip grows with the size of one function, for each shape of control flow.

#[path = "support/shapes.rs"]
mod shapes;
#[path = "support/timing.rs"]
mod timing;

use std::process::Command;

use timing::{Contender, race, time};

const BLOCKS: usize = 100_000;
const ROUNDS: usize = 5;

fn main() {
    let folder = tempfile::tempdir().expect("a scratch folder");
    let trip = |name: &str, text: String, passes: &'static [&str]| -> Contender<'_> {
        let file = folder.path().join(name);
        std::fs::write(&file, text).expect("the scratch folder can be written");
        Box::new(move || {
            let mut command = Command::new(env!("CARGO_BIN_EXE_ptxt"));
            command
                .args(["opt", "--jobs", "1"])
                .args(passes)
                .arg(&file)
                .arg("-o")
                .arg(file.with_extension("out"));
            time(|| assert!(command.status().expect("ptxt starts").success()))
        })
    };
    for passes in [&[][..], &["-p", "forget-hints"]] {
        println!("\nptxt opt {:<24} {:>9} {:>9}   ratio", passes.join(" "), BLOCKS / 10, BLOCKS);
        for (name, shape) in shapes::SHAPES {
            let sizes = [("small", BLOCKS / 10), ("large", BLOCKS)];
            let best = race(
                ROUNDS,
                &mut sizes.map(|(file, blocks)| trip(file, shapes::kernel(shape, blocks), passes)),
            );
            println!(
                "{name:<33} {:>6.1} ms {:>6.1} ms   {:>5.1}",
                best[0] * 1e3,
                best[1] * 1e3,
                best[1] / best[0]
            );
        }
        let nest = trip("nest", shapes::kernel(shapes::nested_loops, 1_000), passes);
        let best =
            race(ROUNDS, &mut [nest, trip("large", shapes::kernel(shapes::SHAPES[0].1, BLOCKS), passes)]);
        println!(
            "loops nested 1,000 deep: {:.1} ms, {:.2} of the time of {BLOCKS} blocks of diamonds",
            best[0] * 1e3,
            best[0] / best[1]
        );
    }
}
