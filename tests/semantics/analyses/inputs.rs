//! Tells the branches that held a warp together only for one run's inputs, by finding other inputs that split it.
//!
//! No sound analysis proves those without the inputs, so they are the ceiling of the share that is proved.

use fastrand::Rng;
use ptxt::Module;
use ptxt::analysis::{LaunchBounds, Uniformity};
use ptxt::interpret::{Interpreter, Observer, Warp};
use ptxt::ir::{Func, Node};
use ptxt::launch::{Arg, Buffer, Contents, DataType, Launch, Scalar};
use rustc_hash::FxHashMap;

use crate::generate::Kernel;
use crate::lower;

const MOST_RUNS: u64 = 24;

/// Whether each branch that two lanes got to has split a warp.
#[derive(Default)]
struct Splits(FxHashMap<(Func, Node), bool>);

impl Observer for Splits {
    fn branch(&mut self, warp: &Warp<'_>, node: Node, arms: &[u32]) {
        if warp.active().count_ones() > 1 {
            *self.0.entry((warp.func(), node)).or_default() |=
                arms.iter().filter(|&&lanes| lanes != 0).count() > 1;
        }
    }
}

/// The same sizes and pointers, with other numbers in the buffers and the integer arguments.
fn varied(launch: &Launch, rng: &mut Rng) -> Launch {
    let floats = [0.0, -0.0, 1.0, -1.0, 2.0, -2.5, 1e-40, 3e38, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let mut other =
        Launch::new(launch.entry(), launch.grid(), launch.block()).with_shared_bytes(launch.shared_bytes());
    for buffer in launch.buffers() {
        let (ty, count, kept) = (buffer.ty(), buffer.count(), rng.choice([7, u32::MAX]).unwrap());
        let word = |_| match ty {
            DataType::F32 if rng.bool() => rng.choice(floats).unwrap().to_le_bytes(),
            _ => (rng.u32(..) & kept).to_le_bytes(),
        };
        let bytes = (0..).flat_map(word).take(count as usize * ty.size_bytes());
        other = other.with_buffer(Buffer::new(buffer.name(), ty, count, Contents::Bytes(bytes.collect())));
    }
    other.with_args(launch.args().iter().map(|arg| match arg {
        Arg::Scalar(number) if (1..1 << 20).contains(&number.bits()) && rng.bool() => {
            let most = rng.choice([number.bits(), 2 * number.bits(), 32, 128]).unwrap();
            Arg::Scalar(Scalar::from_bits(number.ty(), rng.u64(1..=most)))
        }
        _ => arg.clone(),
    }))
}

/// Runs a launch as far as it goes.
fn run(module: &Module, launch: &Launch, splits: &mut Splits) {
    _ = Interpreter::new(module).with_step_limit(1 << 20).with_observer(splits).run(launch);
}

/// Of the branches that split no warp in the kernel's launch, how many are unproved, and how many of those other inputs split.
pub fn unproved_and_refuted(kernel: &Kernel) -> (usize, usize) {
    let (mut module, launch, mut splits) = (lower(&kernel.text), &kernel.launch, Splits::default());
    module.for_each_body(ptxt::passes::structurize);
    run(&module, launch, &mut splits);
    let mut unproved = Vec::new();
    for (func, def) in module.funcs() {
        let bounds = LaunchBounds::of(def).with_block(launch.block()).with_grid(launch.grid());
        let uniformity = Uniformity::of(module.cx(), def, &bounds);
        let held = splits.0.iter().filter(|&(branch, &has_split)| branch.0 == func && !has_split);
        unproved.extend(
            held.map(|(&branch, _)| branch).filter(|branch| !uniformity.of_branch(branch.1).in_warp()),
        );
    }
    let refuted = |splits: &Splits| unproved.iter().filter(|branch| splits.0[branch]).count();
    for seed in 0..MOST_RUNS {
        if refuted(&splits) < unproved.len() {
            run(&module, &varied(launch, &mut Rng::with_seed(seed)), &mut splits);
        }
    }
    (unproved.len(), refuted(&splits))
}
