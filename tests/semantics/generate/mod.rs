//! Random kernels, as PTX text with a launch, whose results PTX defines completely.
//!
//! They have no race, no undefined value, no bad address and no endless loop, so a pass that changes a result is
//! wrong. They are made of what optimisers look for, and of near misses of it. Each thread folds what it computes
//! into a checksum, which it stores, so that one wrong value shows.

mod arithmetic;
mod calls;
mod collective;
mod control;
mod memory;
mod writer;

use std::fmt::Write;

use fastrand::Rng;
use ptxt::launch::{Arg, Buffer, DataType, Launch};

use self::writer::{Ty, Writer};

/// A module, and how to run it.
pub struct Kernel {
    pub name: String,
    pub text: String,
    pub launch: Launch,
    /// Whether memory that is written may be reached through two parameters.
    pub pointers_alias: bool,
    /// Whether threads wait for each other in loops, so that what they run depends on their speed.
    pub spins: bool,
}

/// Marks a store whose address is computed from the input's. The launch passes the input twice, so `--no-alias` is refused.
pub const WRITE_FROM_INPUT: &str = "// A store at a distance from read-only memory.";

/// The words of the input buffer, which nothing writes.
const INPUT_WORDS: u32 = 1024;
/// The words of each table that the module holds.
const TABLE_WORDS: u32 = 16;
/// The bytes that one thread owns of each memory that many threads use.
const SLICE_BYTES: u32 = 32;
/// The words that each thread has in the output buffer.
const OUTPUT_WORDS: u32 = 4;

/// A kind of statement, and how often it is written when it is on.
type Feature = (fn(&mut Writer), u32);

const FEATURES: &[Feature] = &[
    (arithmetic::instruction, 8),
    (arithmetic::identity, 8),
    (arithmetic::float, 4),
    (arithmetic::brain_float, 1),
    (arithmetic::assignment, 6),
    (arithmetic::repetition, 3),
    (arithmetic::index_arithmetic, 4),
    (control::branch, 5),
    (control::guard, 2),
    (control::counted_loop, 4),
    (control::data_loop, 1),
    (control::switch, 1),
    (control::tangle, 1),
    (control::jump, 3),
    (memory::access, 4),
    (memory::sandwich, 5),
    (memory::neighbours, 3),
    (memory::look_up, 3),
    (memory::derive_pointer, 2),
    (memory::smuggle_pointer, 2),
    (memory::walk, 1),
    (memory::rows, 1),
    (memory::atomic, 1),
    (collective::exchange, 2),
    (collective::warp, 2),
    (calls::call, 4),
];

/// What is decided for a whole kernel.
struct Plan {
    grid: [u32; 3],
    block: [u32; 3],
    /// The scalar arguments: a trip count, a stride, a divisor, and the length of the rows.
    count: u32,
    stride: u32,
    divisor: u32,
    length: u32,
    /// The argument of 64 bits that is no pointer.
    size_bytes: u64,
    /// How far the second data pointer is from the first; `None` if it has a buffer of its own.
    overlap_bytes: Option<u32>,
    /// Each kernel lacks some features, which lets the others pile up (Groce et al., "Swarm Testing", 2012).
    features: Vec<fn(&mut Writer)>,
    has_shared: bool,
    has_global: bool,
    has_lines: bool,
    shuffles_modifiers: bool,
}

impl Plan {
    fn new(rng: &mut Rng) -> Self {
        let blocks =
            [[32, 1, 1], [32, 1, 1], [64, 1, 1], [16, 2, 1], [8, 4, 2], [40, 1, 1], [5, 3, 1], [33, 1, 1]];
        let block: [u32; 3] = rng.choice(blocks).unwrap();
        let grid = rng.choice([[1, 1, 1], [2, 1, 1], [2, 1, 1], [1, 2, 1], [3, 1, 1]]).unwrap();
        let mut features = vec![FEATURES[0].0];
        for &(feature, weight) in FEATURES.iter().filter(|_| rng.u32(..3) != 0) {
            features.extend((0..weight).map(|_| feature));
        }
        Self {
            grid,
            block,
            count: rng.u32(..=5),
            stride: rng.u32(1..=5),
            divisor: rng.choice([1, 2, 3, 7, 8, 10, 24, 32, 641, 65537]).unwrap(),
            length: rng.u32(..=2 * grid.iter().chain(&block).product::<u32>()),
            overlap_bytes: rng.choice([None, None, None, Some(0), Some(4), Some(8), Some(16)]).unwrap(),
            features,
            has_shared: rng.bool(),
            has_global: rng.u32(..3) == 0,
            has_lines: rng.u32(..4) == 0,
            size_bytes: rng.choice([0, 4, 16, 1 << 33]).unwrap(),
            shuffles_modifiers: rng.u32(..3) == 0,
        }
    }

    fn block_threads(&self) -> u32 {
        self.block.iter().product()
    }

    fn threads(&self) -> u32 {
        self.block_threads() * self.grid.iter().product::<u32>()
    }
}

impl Kernel {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let plan = &Plan::new(rng);
        let mut text = format!("// Seed {seed}.\n.version 8.0\n.target sm_90\n.address_size 64\n");
        if plan.has_lines {
            text += ".file 1 \"generated.cu\"\n";
        }
        text += &variables(rng, plan);
        let mut callees = Vec::new();
        for _ in 0..rng.usize(..=3) {
            let (callee, definition) = calls::function(rng, plan, &callees);
            callees.push(callee);
            text += &definition;
        }
        text += &entry(Writer::new(rng, plan, &callees));
        let pointers_alias = plan.overlap_bytes.is_some();
        Self { name: format!("seed-{seed}"), text, launch: launch(rng, plan), pointers_alias, spins: false }
    }
}

fn words(rng: &mut Rng, count: u32) -> Vec<u32> {
    (0..count).map(|_| writer::corner(rng, 32) as u32).collect()
}

fn variables(rng: &mut Rng, plan: &Plan) -> String {
    let mut text = String::new();
    for (space, name) in [("const", "constants"), ("global", "table"), ("global", "unused")] {
        let words: Vec<_> = words(rng, TABLE_WORDS).iter().map(u32::to_string).collect();
        writeln!(text, ".{space} .align 16 .u32 {name}[{TABLE_WORDS}] = {{{}}};", words.join(", ")).unwrap();
    }
    let (block_threads, threads) = (plan.block_threads(), plan.threads());
    writeln!(
        text,
        ".global .align 8 .u64 tables[2] = {{generic(table), generic(constants)}};\n\
         .global .align 16 .b8 global_slices[{}];\n\
         .global .align 4 .u32 global_tile[{threads}];\n\
         .shared .align 16 .b8 shared_slices[{}];\n\
         .shared .align 4 .u32 shared_tile[{block_threads}];\n\
         .shared .align 8 .u64 stash[{block_threads}];\n\
         .extern .shared .align 16 .b8 dynamic[];\n\
         .extern .shared .align 16 .b8 dynamic_again[];",
        threads * SLICE_BYTES,
        block_threads * SLICE_BYTES,
    )
    .unwrap();
    text
}

fn launch(rng: &mut Rng, plan: &Plan) -> Launch {
    let threads = plan.threads();
    let data_words = threads * 2 * SLICE_BYTES / 4;
    let second = match plan.overlap_bytes {
        Some(bytes) => Arg::Pointer { buffer: "first".into(), offset_bytes: bytes.into() },
        None => Arg::pointer("second"),
    };
    let fields = vec![
        (writer::corner(rng, 32) as u32).into(),
        (rng.i8(..) as f32 / 4.0).into(),
        writer::corner(rng, 64).into(),
        Arg::Pointer { buffer: "input".into(), offset_bytes: 4 * i64::from(TABLE_WORDS) + 4 },
    ];
    let pointers = ["output", "input", "rows", "totals", "first"].map(Arg::pointer);
    let scalars = [plan.count, plan.stride, plan.divisor, plan.length].map(Arg::from);
    Launch::new("kernel", plan.grid, plan.block)
        .with_shared_bytes(plan.block_threads() * SLICE_BYTES)
        .with_buffer(Buffer::zeroed("output", DataType::U32, (threads * OUTPUT_WORDS).into()))
        .with_buffer(Buffer::of("input", words(rng, INPUT_WORDS)))
        .with_buffer(Buffer::of("rows", words(rng, plan.length.max(1))))
        .with_buffer(Buffer::of("totals", words(rng, 8)))
        .with_buffer(Buffer::of("first", words(rng, data_words)))
        .with_buffer(Buffer::of("second", words(rng, data_words)))
        .with_args(
            pointers
                .into_iter()
                .chain([second])
                .chain(scalars)
                .chain([Arg::Struct(fields), plan.size_bytes.into()]),
        )
}

fn entry(mut w: Writer) -> String {
    let plan = w.plan;
    let promise = w.one_of(&["", "", " .ptr .global .align 16"]);
    let mut head = String::from(".visible .entry kernel(\n");
    for name in ["output", "input", "rows", "totals", "first"] {
        writeln!(head, "\t.param .u64{promise} {name},").unwrap();
    }
    head += "\t.param .u64 second,\n";
    w.read_thread_indices();
    for (name, value) in
        [("count", plan.count), ("stride", plan.stride), ("divisor", plan.divisor), ("length", plan.length)]
    {
        writeln!(head, "\t.param .u32 {name},").unwrap();
        w.line(format!("ld.param.u32 %{name}, [{name}]"));
        w.declare_index(&format!("%{name}"), value).is_uniform = true;
    }
    head += "\t.param .align 8 .b8 fields[24],\n\t.param .u64 size\n)\n";
    w.compute("ld.param.u32 =r, [fields]; ld.param.f32 =f, [fields+4]; ld.param.u64 =l, [fields+8]");
    let [x, y, z] = plan.block;
    head += &match w.rng.u32(..5) {
        0 => format!(".reqntid {x}, {y}, {z}\n"),
        1 => format!(".maxntid {}, 1, 1\n", x * y * z),
        2 => ".maxntid 128, 1, 1\n".into(),
        _ => String::new(),
    };
    memory::open_kernel_memory(&mut w);
    w.begin();

    // Threads that leave on their own cannot meet the others again, so they do that only in the last part.
    for part in 0..OUTPUT_WORDS - 1 {
        w.is_converged = part < OUTPUT_WORDS - 2;
        let farewell = format!("st.global.u32 [%output+{}], %sum; <ret|ret|exit>", 4 * (OUTPUT_WORDS - 1));
        w.budget = w.rng.u32(4..20);
        w.with_exit(farewell, |w| w.scoped(Writer::spend_budget));
        w.line(format!("st.global.u32 [%output+{}], %sum", 4 * part));
    }
    memory::read_back(&mut w);
    w.end();
    let last = w.pick(Ty::R);
    w.code(&format!(
        "add.s32 =r, %sum, {}; st.global.u32 [%output+{}], $r; ret",
        last.name,
        4 * (OUTPUT_WORDS - 1)
    ));
    head + &w.finish()
}
