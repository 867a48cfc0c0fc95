//! `cargo bench --bench interpret`: how many instructions a second the interpreter runs, on one core.

#[path = "support/timing.rs"]
mod timing;

use ptxt::interpret::{Interpreter, Observer};
use ptxt::launch::{Arg, Buffer, DataType, Launch};
use ptxt::{Module, passes};

const SIDE: u32 = 256;

struct Idle;

impl Observer for Idle {}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let lowered = Module::lower_from_ptx(Default::default(), include_str!("support/sgemm.ptx"))?;
    let mut structured = lowered.clone();
    structured.for_each_body(passes::structurize);
    let element = |index: u32| (index % 17) as f32 - 8.0;
    let launch = Launch::new("sgemm", [SIDE / 16, SIDE / 16, 1], [16, 16, 1])
        .with_buffer(Buffer::of("a", (0..SIDE * SIDE).map(element)))
        .with_buffer(Buffer::zeroed("c", DataType::F32, (SIDE * SIDE).into()))
        .with_args([Arg::pointer("a"), Arg::pointer("a"), Arg::pointer("c"), SIDE.into()]);

    let outcome = Interpreter::new(&lowered).run(&launch)?;
    let dot = |at: u32| {
        (0..SIDE).fold(0.0, |sum, k| sum + element(at / SIDE * SIDE + k) * element(k * SIDE + at % SIDE))
    };
    let product: Vec<u8> = (0..SIDE * SIDE).flat_map(|at| f32::to_le_bytes(dot(at))).collect();
    assert!(outcome.buffer("c") == Some(&product), "the product is wrong");

    let seconds = timing::race(
        5,
        &mut [
            Box::new(|| timing::time(|| Interpreter::new(&lowered).run(&launch))),
            Box::new(|| timing::time(|| Interpreter::new(&structured).run(&launch))),
            Box::new(|| timing::time(|| Interpreter::new(&lowered).with_observer(&mut Idle).run(&launch))),
        ],
    );
    println!("sgemm of {SIDE} × {SIDE}: {} thread-instructions", outcome.instruction_count());
    for (form, seconds) in ["as lowered", "structurized", "with an idle observer"].into_iter().zip(seconds) {
        println!("{:8.0} million a second {form}", outcome.instruction_count() as f64 / seconds / 1e6);
    }
    Ok(())
}
