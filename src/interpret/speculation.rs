//! Runs later parts of a grid on other cores, with the results and the faults of running it in order.
//!
//! The calling thread runs the grid as if it were alone. Each helper runs a range of clusters on memory of its own, and
//! notes the bytes that it touches. When the caller gets to that range, it takes the helper's work if those bytes are
//! still what the helper started from. If not, or if the helper faulted, it runs the range itself.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, Scope};
use std::time::Duration;

use fixedbitset::FixedBitSet;

use super::grid::{Device, Driver};
use super::memory::{Area, Memory, Role};
use super::program::{Action, Function};
use super::{Interpreter, Progress, RunError, compile};
use crate::Module;
use crate::isa::{AddressSpace, Arch};
use crate::launch::Launch;
use crate::limits::MAX_LAUNCH_BYTES;

/// A helper has to save this many steps, and one more for so many bytes that it loads.
const LEAST_STEPS: u64 = 20_000;
const LOADED_BYTES_PER_STEP: u64 = 16;
/// It gives up after so many times the steps that it was expected to take, which bounds the wait for one that is astray.
const PATIENCE: u64 = 8;
/// What the copies of memory may take together.
const MOST_BYTES: u64 = MAX_LAUNCH_BYTES / 4;
const REPORT_INTERVAL: Duration = Duration::from_millis(50);

/// Runs all the clusters.
pub(super) fn run_grid(device: &mut Device<'_>, report: &mut dyn FnMut(Progress)) -> Result<(), RunError> {
    let (program, is_over) = (device.program, &AtomicBool::new(false));
    let job = Job {
        module: program.module,
        launch: program.launch,
        gpu: program.gpu,
        step_limit: device.step_limit,
        is_over,
    };
    let job = can_speculate(device).then_some(job);
    thread::scope(|scope| {
        device.run_grid(&mut Lead { scope, job, is_over, helpers: VecDeque::new(), report, progress: None })
    })
}

/// Whether all that a cluster can learn of the others is in the footprints, and they are likely to be apart.
fn can_speculate(device: &Device<'_>) -> bool {
    let is_local = |action: &Action| match action {
        Action::Atomic(atomic) => atomic.address.space == Some(AddressSpace::Shared),
        Action::Special { is_clock, .. } => !is_clock,
        action => !matches!(action, Action::Command(_)),
    };
    let module = device.program.module;
    let is_apart = |function: &Function| match &function.steps[..] {
        [] => &module.cx()[module.name(function.func)] == "__assertfail",
        steps => steps.iter().all(|step| is_local(&step.action)),
    };
    let is_watched = device.observer.is_some() || device.sanitizer.is_some();
    let is_usual = device.shuffle.is_none() && !device.is_contrary && !device.allows_undefined;
    !is_watched && is_usual && device.program.functions.iter().all(is_apart)
}

#[derive(Copy, Clone)]
struct Job<'a> {
    module: &'a Module,
    launch: &'a Launch,
    gpu: Arch,
    step_limit: u64,
    is_over: &'a AtomicBool,
}

/// What a helper has done.
struct Work {
    /// By the index of each global area.
    areas: Vec<(usize, Changes)>,
    step_count: u64,
    instruction_count: u64,
    worked_bytes: u64,
    spent_steps: u64,
}

struct Changes {
    before: Vec<u8>,
    after: Vec<u8>,
    footprint: FixedBitSet,
    is_written: bool,
}

impl Changes {
    /// The offsets at which the helper touched a byte that `bytes` has otherwise than it had at the start.
    fn touched_differences<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        const CHUNK_BYTES: usize = 64;
        let chunks =
            (0..).step_by(CHUNK_BYTES).zip(self.before.chunks(CHUNK_BYTES).zip(bytes.chunks(CHUNK_BYTES)));
        let suspects =
            chunks.filter(|(_, (old, new))| old != new).flat_map(|(at, (old, _))| at..at + old.len());
        suspects.filter(move |&at| self.footprint[at] && self.before[at] != bytes[at])
    }
}

impl Job<'_> {
    fn run(self, clusters: Range<u64>) -> Option<Work> {
        let settings = Interpreter::new(self.module).with_gpu(self.gpu);
        let (program, mut memory) = compile::compile(&settings, self.launch).ok()?;
        memory.budget.charge(2 * memory.budget.used_bytes()).ok()?;
        let globals = memory.areas.iter_mut().enumerate().filter(|(_, area)| area.role == Role::Global);
        let start = |(index, area): (usize, &mut Area)| {
            area.footprint = FixedBitSet::with_capacity(area.bytes.len());
            (index, area.bytes.clone())
        };
        let initial: Vec<_> = globals.map(start).collect();
        let mut device =
            Device { clusters_started: clusters.start, ..Device::new(&program, memory, self.step_limit) };
        let mut helper = Helper { end: clusters.end, is_over: self.is_over, has_given_up: false };
        device.run_grid(&mut helper).ok().filter(|()| !helper.has_given_up)?;
        let (spent_steps, Device { step_count, instruction_count, worked_bytes, mut memory, .. }) =
            (device.spent_steps(), device);
        let changes = |(index, before)| {
            let Area { bytes, footprint, is_written, .. } = std::mem::take(&mut memory.areas[index]);
            (index, Changes { before, after: bytes, footprint, is_written })
        };
        let areas = initial.into_iter().map(changes).collect();
        Some(Work { areas, step_count, instruction_count, worked_bytes, spent_steps })
    }
}

impl Work {
    fn is_valid_for(&self, Memory { areas, .. }: &Memory) -> bool {
        self.areas.iter().all(|(index, it)| it.touched_differences(&areas[*index].bytes).next().is_none())
    }

    fn apply(self, device: &mut Device<'_>) {
        for (index, changes) in self.areas.iter().filter(|(_, changes)| changes.is_written) {
            let area = &mut device.memory.areas[*index];
            area.is_written = true;
            changes.touched_differences(&changes.after).for_each(|at| area.bytes[at] = changes.after[at]);
        }
        device.step_count += self.step_count;
        device.instruction_count += self.instruction_count;
        device.worked_bytes += self.worked_bytes;
    }
}

struct Helper<'a> {
    end: u64,
    is_over: &'a AtomicBool,
    has_given_up: bool,
}

impl Driver for Helper<'_> {
    fn report(&mut self, _: Progress) {}

    fn before_round(&mut self, device: &mut Device<'_>, running: usize, more: usize) -> ControlFlow<()> {
        // Clusters that run together may see each other's work at any point.
        self.has_given_up = running > 0 && more > 0 || self.is_over.load(Ordering::Relaxed);
        let is_done = running == 0 && device.clusters_started == self.end;
        if self.has_given_up || is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

struct Lead<'scope, 'a, 'r> {
    scope: &'scope Scope<'scope, 'a>,
    /// Until it has been handed out.
    job: Option<Job<'a>>,
    is_over: &'a AtomicBool,
    /// In the order of their clusters.
    helpers: VecDeque<(Range<u64>, Receiver<Option<Work>>)>,
    report: &'r mut dyn FnMut(Progress),
    progress: Option<Progress>,
}

impl Lead<'_, '_, '_> {
    /// Shares out the clusters that are left, if those so far show that it pays.
    fn start_helpers(&mut self, device: &Device<'_>) {
        let (done, bytes) = (device.clusters_started, device.memory.budget.used_bytes().max(1));
        let Some(job) = self.job.take_if(|_| device.step_count >= LEAST_STEPS / 4) else { return };
        let left = device.cluster_count() - done;
        let expected_steps = (device.spent_steps() / done).saturating_mul(left);
        let worth = expected_steps / (LEAST_STEPS + bytes / LOADED_BYTES_PER_STEP);
        let most = worth.min(left).min(1 + MOST_BYTES / (2 * bytes));
        let count = if most > 1 { most.min(rayon::current_num_threads() as u64) } else { 1 };
        let job =
            Job { step_limit: (expected_steps / count).saturating_mul(PATIENCE).min(job.step_limit), ..job };
        let boundary = |part: u64| done + (u128::from(left) * u128::from(part) / u128::from(count)) as u64;
        for part in 1..count {
            let (clusters, (sender, receiver)) = (boundary(part)..boundary(part + 1), mpsc::channel());
            self.helpers.push_back((clusters.clone(), receiver));
            // Without the thread, its clusters are run here.
            _ = thread::Builder::new().spawn_scoped(self.scope, move || _ = sender.send(job.run(clusters)));
        }
    }

    fn wait_for(&mut self, helper: &Receiver<Option<Work>>) -> Option<Work> {
        loop {
            match helper.recv_timeout(REPORT_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => self.progress.into_iter().for_each(&mut self.report),
                work => return work.ok().flatten(),
            }
        }
    }
}

impl Driver for Lead<'_, '_, '_> {
    fn report(&mut self, progress: Progress) {
        self.progress = Some(progress);
        (self.report)(progress);
    }

    fn before_round(&mut self, device: &mut Device<'_>, running: usize, _: usize) -> ControlFlow<()> {
        if running == 0 {
            self.start_helpers(device);
            while let Some((clusters, helper)) =
                self.helpers.pop_front_if(|it| it.0.start <= device.clusters_started)
            {
                let work =
                    (clusters.start == device.clusters_started).then(|| self.wait_for(&helper)).flatten();
                if let Some(work) = work
                    && device.spent_steps() + work.spent_steps < device.step_limit
                    && work.is_valid_for(&device.memory)
                {
                    work.apply(device);
                    device.clusters_started = clusters.end;
                    let block_count = device.cluster_count() * u64::from(device.program.blocks_per_cluster());
                    let blocks_done = clusters.end * u64::from(device.program.blocks_per_cluster());
                    self.report(Progress {
                        blocks_done,
                        block_count,
                        instruction_count: device.instruction_count,
                    });
                }
            }
        }
        ControlFlow::Continue(())
    }
}

impl Drop for Lead<'_, '_, '_> {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}
