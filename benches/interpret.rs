//! `cargo bench --bench interpret [-- SIDE]`: the interpreter's time for a product of square matrices, on one core and on two.

#[path = "support/timing.rs"]
mod timing;

use ptxt::interpret::{Interpreter, Observer};
use ptxt::launch::{Arg, Buffer, DataType, Launch};
use ptxt::{Module, passes};

struct Idle;

impl Observer for Idle {}

/// The elements of a symmetric matrix, as floats and as halves.
const ELEMENTS: [(f32, u16); 5] =
    [(-2.0, 0xc000), (-1.0, 0xbc00), (0.5, 0x3800), (1.0, 0x3c00), (3.0, 0x4200)];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let two_cores = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
    let side: u32 = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(256);
    assert!(side.is_multiple_of(64), "the side is no multiple of 64");
    let scalar = Module::lower_from_ptx(Default::default(), include_str!("support/sgemm.ptx"))?;
    let wgmma = Module::lower_from_ptx(Default::default(), include_str!("support/wgmma.ptx"))?;
    let mut structured = scalar.clone();
    structured.for_each_body(passes::structurize);

    let element = |row: u32, column: u32| ELEMENTS[(row * column + row + column) as usize % ELEMENTS.len()];
    let places = || itertools::iproduct!(0..side, 0..side);
    let launch = |kernel: &str, tile: u32, block: [u32; 3], a: Buffer| {
        Launch::new(kernel, [side / tile, side / tile, 1], block)
            .with_buffer(a)
            .with_buffer(Buffer::zeroed("c", DataType::F32, (side * side).into()))
            .with_args([Arg::pointer("a"), Arg::pointer("a"), Arg::pointer("c"), side.into()])
    };
    let floats = launch("sgemm", 16, [16, 16, 1], Buffer::of("a", places().map(|(i, j)| element(i, j).0)));
    let halves = launch("hgemm", 64, [128, 1, 1], Buffer::of("a", places().map(|(i, j)| element(i, j).1)));

    let dot = |(i, j): (u32, u32)| (0..side).fold(0.0, |sum, k| sum + element(i, k).0 * element(k, j).0);
    let product: Vec<u8> = places().map(dot).flat_map(f32::to_le_bytes).collect();
    let outcomes =
        [Interpreter::new(&scalar).run(&floats)?, Interpreter::new(&wgmma).sanitize().run(&halves)?];
    let is_right = outcomes.iter().all(|it| it.buffer("c") == Some(&product) && it.findings().is_empty());
    assert!(is_right, "a product is wrong");

    let (mut names, mut contenders): (Vec<_>, Vec<_>) = [
        ("scalar, as lowered", &scalar, &floats, false, false),
        ("scalar, structurized", &structured, &floats, false, false),
        ("scalar, with an idle observer", &scalar, &floats, true, false),
        ("scalar, sanitized", &scalar, &floats, false, true),
        ("wgmma", &wgmma, &halves, false, false),
        ("wgmma, sanitized", &wgmma, &halves, false, true),
    ]
    .into_iter()
    .map(|(name, module, launch, is_observed, is_sanitized)| {
        let run = move || {
            let (mut idle, plain) = (Idle, Interpreter::new(module));
            let interpreter = if is_observed { plain.with_observer(&mut idle) } else { plain };
            if is_sanitized { interpreter.sanitize() } else { interpreter }.run(launch)
        };
        (name, Box::new(move || timing::time(run)) as timing::Contender<'_>)
    })
    .unzip();
    names.push("scalar, on two cores");
    contenders
        .push(Box::new(|| timing::time(|| two_cores.install(|| Interpreter::new(&scalar).run(&floats)))));
    let seconds = timing::race(if side > 256 { 1 } else { 5 }, &mut contenders);
    let rate = outcomes[0].instruction_count() as f64 / seconds[0] / 1e6;
    println!("{side} × {side}; the first runs {rate:.0} million thread-instructions a second");
    for (name, own) in names.iter().zip(&seconds) {
        println!("{:8.0} ms {:6.2} × {name}", own * 1e3, own / seconds[0]);
    }
    Ok(())
}
