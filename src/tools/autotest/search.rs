//! Looks for launches that together run as much of a kernel as possible, as a coverage-guided fuzzer does.
//!
//! Each try changes the recipe of an earlier one, for one of two goals: to make a comparison go another way, or to get a
//! launch that reached new code past its fault or its race. It changes the inputs that the instruction depends on, to
//! values that the operands suggest. The effort is counted in steps and not in time, so the result is always the same.

use std::ops::RangeInclusive;
use std::rc::Rc;

use super::coverage::{Approach, Coverage, Seen};
use super::inputs::{Draws, Inputs};
use super::kernel::Kernel;
use super::recipe::{Cell, Recipe, Site, Style};
use super::roles::{Role, Roles};
use crate::Module;
use crate::interpret::{self, Difference, FaultKind, Finding, FindingKind, Interpreter, Outcome, RunError};
use crate::launch::{Launch, Random, Scalar};

/// What a search may spend, in steps. Other work counts as the steps that take as long.
const EFFORT: u64 = 3_000_000;
/// It goes on up to this with launches that are merely different. Those also take some of the earlier tries.
const LEAST_EFFORT: u64 = 400_000;
const TRIES_PER_VARIATION: u64 = 6;
const LEAST_VARIATIONS: usize = 24;
const MOST_VARIATIONS: usize = 100;
/// A launch may take this many steps for each instruction and warp, within these bounds.
const STEPS_PER_INSTRUCTION: u64 = 4;
const STEP_LIMITS: RangeInclusive<u64> = 10_000..=100_000;
/// Or this many, if all else fails, since some kernels have their sizes built in.
const LAST_STEP_LIMIT: u64 = 3_000_000;

/// The launches of one kernel.
pub(super) struct Suite {
    /// Those whose outcome hangs on nothing that PTX leaves open.
    pub cases: Vec<(Launch, Outcome)>,
    pub instruction_count: usize,
    pub reached_count: usize,
    pub is_modelled: bool,
    /// Why the results of other launches cannot be compared, unless their inputs were to blame.
    pub race: Option<String>,
    /// How the launch ended that got furthest without ending well.
    pub failure: Option<RunError>,
}

/// Two instructions that race.
#[derive(Copy, Clone)]
struct Conflict {
    instructions: [usize; 2],
    /// How far apart the threads are.
    distance: Seen,
}

enum End {
    Well,
    Failed(RunError),
    /// Its outcome may hang on a choice of the interpreter.
    Racy,
}

struct Trial {
    recipe: Recipe,
    draws: Draws,
    seen: Vec<Seen>,
    /// The instructions whose operands may be why it did not end well.
    suspects: Vec<usize>,
    end: End,
    cost: u64,
}

/// A comparison that may yet go another way.
#[derive(Clone)]
struct Target {
    trial: Rc<Trial>,
    approach: Approach,
    tries: u32,
}

struct Search<'a> {
    kernel: &'a Kernel<'a>,
    roles: Roles,
    random: Random,
    spent: u64,
    least_step_limit: u64,
    /// By any trial, by those that ended, and by those that ended well.
    seen: Vec<Seen>,
    ended: Vec<Seen>,
    tested: Vec<Seen>,
    /// By the launches that were kept, but for the stores in which threads met and happened to agree.
    conflict_free: Vec<Seen>,
    targets: Vec<Option<Target>>,
    /// Those that did not end well, and how often each has been changed.
    failures: Vec<(Rc<Trial>, u32)>,
    successes: Vec<Rc<Trial>>,
    /// Each that was seen, with what has to be seen of its instructions in other launches to excuse it.
    conflicts: Vec<(Conflict, [Seen; 2])>,
    /// How the first launch differed under other choices of the interpreter.
    instability: Option<String>,
    cases: Vec<(Launch, Outcome)>,
}

pub(super) fn search(kernel: &Kernel<'_>, seed: u64) -> Suite {
    let nothing = vec![Seen::empty(); kernel.instructions.len()];
    let mut search = Search {
        kernel,
        roles: Roles::of(kernel),
        random: Random::new(seed),
        spent: 0,
        least_step_limit: *STEP_LIMITS.start(),
        targets: vec![None; nothing.len()],
        seen: nothing.clone(),
        ended: nothing.clone(),
        conflict_free: nothing.clone(),
        tested: nothing,
        failures: Vec::new(),
        cases: Vec::new(),
        successes: Vec::new(),
        conflicts: Vec::new(),
        instability: None,
    };
    let first_ones = Recipe::first_ones(kernel, &mut search.random);
    let launch = Inputs::new(kernel, &mut search.roles, &first_ones[0]).launch();
    let is_modelled = interpret::is_modelled(kernel.module, &launch);
    for recipe in &first_ones {
        if search.spent < EFFORT || search.cases.is_empty() {
            search.try_out(recipe.clone(), true);
        }
    }
    for round in 1.. {
        let may_vary = search.cases.len() < MOST_VARIATIONS && !search.successes.is_empty();
        let aimed = (!may_vary || round % TRIES_PER_VARIATION != 0).then(|| search.next_recipe());
        match aimed {
            _ if search.spent >= EFFORT => break,
            Some(Some(recipe)) => search.try_out(recipe, false),
            Some(None)
                if !may_vary || search.spent >= LEAST_EFFORT && search.cases.len() >= LEAST_VARIATIONS =>
            {
                break;
            }
            _ => search.vary(),
        }
    }
    if search.ended.iter().all(Seen::is_empty)
        && search.failures.iter().any(|(trial, _)| trial.faults(FaultKind::StepLimit))
    {
        search.least_step_limit = LAST_STEP_LIMIT;
        search.try_out(first_ones[0].clone(), true);
    }
    search.finish(is_modelled)
}

impl Trial {
    fn faults(&self, kind: FaultKind) -> bool {
        matches!(&self.end, End::Failed(RunError::Fault(fault)) if fault.kind() == kind)
    }
}

/// For a module that has been verified.
pub(super) fn interpreter(module: &Module, step_limit: u64) -> Interpreter<'_> {
    let mut interpreter = Interpreter::new(module).with_step_limit(step_limit);
    interpreter.is_verified = true;
    interpreter
}

fn count_new(seen: &[Seen], known: &[Seen], kinds: Seen) -> usize {
    seen.iter().zip(known).filter(|&(&seen, &known)| (seen - known).intersects(kinds)).count()
}

fn add(known: &mut [Seen], seen: &[Seen]) {
    known.iter_mut().zip(seen).for_each(|(known, &seen)| *known |= seen);
}

impl<'a> Search<'a> {
    fn step_limit(&self, Recipe { block, grid, .. }: &Recipe) -> u64 {
        let product = |extents: &[u32; 3]| extents.iter().fold(1u64, |all, &n| all.saturating_mul(n.into()));
        let per_warp = STEPS_PER_INSTRUCTION * self.kernel.instructions.len() as u64;
        let steps = product(block).div_ceil(32).saturating_mul(product(grid)).saturating_mul(per_warp);
        steps.min(*STEP_LIMITS.end()).max(self.least_step_limit)
    }

    /// Runs a recipe, and keeps what is new about it. If it `is_wanted`, its launch is kept even if nothing is.
    fn try_out(&mut self, recipe: Recipe, is_wanted: bool) {
        let (kernel, step_limit) = (self.kernel, self.step_limit(&recipe));
        let (coverage, result, draws, cost) = loop {
            let (mut coverage, mut interpreter) =
                (Coverage::new(kernel), interpreter(kernel.module, step_limit));
            let mut inputs = Inputs::new(kernel, &mut self.roles, &recipe);
            let empty = inputs.empty_launch();
            interpreter.supplier = Some(&mut inputs);
            let result = interpreter.with_observer(&mut coverage).run(&empty);
            let is_new = is_wanted || count_new(&coverage.seen, &self.tested, Seen::all()) > 0;
            let (result, draws) = (result.map(|_| is_new.then(|| inputs.launch())), inputs.draws);
            let cost = coverage.cost + 2 * kernel.instructions.len() as u64 + 200;
            self.spent += cost;
            // The run may have shown that an input is not what it was taken for.
            if !self.roles.solve() || self.spent >= EFFORT {
                break (coverage, result, draws, cost);
            }
        };
        let mut trial =
            Trial { recipe, draws, seen: coverage.seen, suspects: Vec::new(), end: End::Well, cost };
        if let Err(error) = result.and_then(|launch| launch.map_or(Ok(()), |it| self.confirm(it, &mut trial)))
        {
            if let RunError::Fault(fault) = &error
                && !matches!(fault.kind(), FaultKind::StepLimit | FaultKind::Trap)
            {
                trial.suspects.extend(fault.node().and_then(|node| kernel.number(fault.func(), node)));
            }
            trial.suspects.extend(coverage.last_comparison);
            trial.end = End::Failed(error);
        }
        self.record(trial, &coverage.approaches);
    }

    /// Keeps the launch of a trial if its outcome is the only one that the kernel can have.
    fn confirm(&mut self, launch: Launch, trial: &mut Trial) -> Result<(), RunError> {
        self.spent += 2 * trial.cost + launch.buffers().iter().map(|it| it.size_bytes() / 64).sum::<u64>();
        let (module, step_limit) = (self.kernel.module, self.step_limit(&trial.recipe));
        let mut strict = interpreter(module, 2 * step_limit).sanitize_equal_writes();
        strict.reports_polls = true;
        let outcome = strict.run(&launch)?;
        let conflicts_of = |kinds: &[FindingKind]| -> Vec<Conflict> {
            let findings = outcome.findings().iter().filter(|it| kinds.contains(&it.kind));
            findings.filter_map(|it| self.conflict(it, &launch)).collect()
        };
        // The other kinds are breaches of the memory model that no schedule of the interpreter turns into other results.
        let races = conflicts_of(&[FindingKind::Race, FindingKind::MissingWait, FindingKind::Lockstep]);
        let agreements = conflicts_of(&[FindingKind::EqualWrites]);
        // Each case keeps its variables, so they bound how many there are.
        let written = outcome.written_variables().map(|it| it.1.len() as u64);
        self.spent += launch.variables.iter().map(|it| it.size_bytes()).chain(written).sum::<u64>() / 16;
        let mut contrary = interpreter(module, 8 * step_limit);
        contrary.is_contrary = true;
        if let Some(&conflict @ Conflict { instructions, distance }) = races.first() {
            self.conflicts.push((conflict, instructions.map(|it| trial.seen[it] & (Seen::RAN | distance))));
            (trial.end, trial.suspects) = (End::Racy, instructions.into());
        } else if let Some(difference) = contrary.difference_from(&outcome, &launch) {
            if let Difference::Failure(error @ RunError::Launch(_)) = difference {
                return Err(error);
            }
            self.instability.get_or_insert(format!("with another schedule, clock and layout, {difference}"));
            trial.end = End::Racy;
        } else {
            self.cases.push((launch, outcome));
            let has_met = |number: &usize| agreements.iter().any(|it| it.instructions.contains(number));
            for (number, &seen) in trial.seen.iter().enumerate().filter(|(it, _)| !has_met(it)) {
                self.conflict_free[number] |= seen;
            }
        }
        Ok(())
    }

    fn conflict(&self, finding: &Finding, launch: &Launch) -> Option<Conflict> {
        let ([first, second], [width, height, _]) = (&finding.accesses, launch.block());
        let warp = |[x, y, z]: [u32; 3]| (x + width * (y + height * z)) / 32;
        let distance = match () {
            () if first.block != second.block => Seen::LATER_BLOCK,
            () if warp(first.thread) != warp(second.thread) => Seen::LATER_WARP,
            () => Seen::LATER_LANE,
        };
        let [first, second] = [first, second].map(|access| self.kernel.number(access.func, access.node));
        Some(Conflict { instructions: [first?, second?], distance })
    }

    fn record(&mut self, trial: Trial, approaches: &[Option<Approach>]) {
        let (trial, is_well) = (Rc::new(trial), |trial: &Trial| matches!(trial.end, End::Well));
        for (target, approach) in self.targets.iter_mut().zip(approaches) {
            let Some(approach) = *approach else { continue };
            let rank =
                |trial: &Trial, approach: Approach| (!is_well(trial), approach.distance, trial.cost.ilog2());
            if target.as_ref().is_none_or(|old| rank(&trial, approach) < rank(&old.trial, old.approach)) {
                let tries = target.as_ref().map_or(0, |old| old.tries.saturating_sub(1));
                *target = Some(Target { trial: trial.clone(), approach, tries });
            }
        }
        let has_ended = !matches!(trial.end, End::Failed(_));
        let known = if has_ended { &self.ended } else { &self.seen };
        if is_well(&trial) {
            add(&mut self.tested, &trial.seen);
            self.successes.extend((self.successes.len() < self.cases.len()).then(|| trial.clone()));
        } else if self.failures.is_empty()
            || count_new(&trial.seen, known, Seen::RAN | Seen::LATER_WARP | Seen::LATER_BLOCK) > 0
        {
            self.failures.push((trial.clone(), 0));
        }
        add(&mut self.seen, &trial.seen);
        if has_ended {
            add(&mut self.ended, &trial.seen);
        }
    }

    /// A change for the goal that promises most, if one is left.
    fn next_recipe(&mut self) -> Option<Recipe> {
        let worth = |gain: usize, tries: u32, patience: u32| {
            if tries < patience { gain as f64 / f64::from(1 + tries).powi(2) } else { 0.0 }
        };
        let failures = self.failures.iter().map(|(trial, tries)| {
            let new = |kinds| count_new(&trial.seen, &self.tested, kinds);
            let gain = 4 * new(Seen::RAN) + new(Seen::LATER_WARP | Seen::LATER_BLOCK | Seen::LATER_LANE);
            let is_hopeless = matches!(&trial.end, End::Failed(RunError::Launch(_)));
            worth(gain + usize::from(self.cases.is_empty()), *tries, if is_hopeless { 0 } else { 200 })
        });
        let targets = self.targets.iter().zip(&self.tested).map(|(target, seen)| match target {
            Some(target) if !seen.contains(Seen::BOTH_OUTCOMES) => worth(32, target.tries, 40),
            Some(target)
                if target.approach.format.is_none()
                    && !seen.contains(Seen::JUST_BELOW | Seen::JUST_ABOVE)
                    || !seen.contains(Seen::EQUAL) =>
            {
                worth(2, target.tries, 16)
            }
            _ => 0.0,
        });
        let (goal, _) = failures
            .chain(targets)
            .enumerate()
            .filter(|&(_, worth)| worth > 0.0)
            .max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(match goal.checked_sub(self.failures.len()) {
            Some(comparison) => self.steer(comparison),
            None => self.repair(goal),
        })
    }

    /// One of the inputs of a trial that an instruction depends on, most often a near one; or else any.
    fn pick_site(&mut self, draws: &Draws, instruction: usize) -> Option<(Site, Cell, u64)> {
        let (slice, takes_any, takes_pointers) =
            (self.roles.slice(instruction), self.random.one_in(8), self.random.one_in(4));
        let all = draws.iter().map(|(&site, &(cell, bits))| (site, cell, bits));
        let mut sites: Vec<_> =
            all.filter(|(_, cell, _)| takes_pointers || cell.role != Role::Pointer).collect();
        if !takes_any {
            sites.retain(|(site, ..)| slice.contains(&site.vertex));
            sites.sort_by_key(|(site, ..)| slice.get_index_of(&site.vertex));
        }
        let last = sites.len().checked_sub(1)?;
        let furthest =
            if takes_any { last } else { last.min(self.random.between(0, 2 * last as i64) as usize) };
        Some(self.random.pick(&sites[..=furthest]))
    }

    fn repair(&mut self, failure: usize) -> Recipe {
        self.failures[failure].1 += 1;
        let trial = self.failures[failure].0.clone();
        let mut recipe = trial.recipe.clone();
        // Few threads cannot race, and still test the code.
        if matches!(trial.end, End::Racy) && self.failures[failure].1 % 8 == 1 {
            recipe.grid = self.kernel.smallest_grid();
            recipe.block = self.kernel.blocks.iter().copied().min().unwrap_or(recipe.block);
            if self.failures[failure].1 == 1 {
                return recipe;
            }
        }
        if trial.faults(FaultKind::OutOfBounds) && self.random.one_in(3) {
            recipe.make_room(self.kernel, &mut self.random);
        }
        for _ in 0..self.random.pick(&[1, 1, 2, 3]) {
            let suspect = (!trial.suspects.is_empty() && !self.random.one_in(3))
                .then(|| self.random.pick(&trial.suspects));
            match suspect.and_then(|suspect| self.pick_site(&trial.draws, suspect)) {
                Some((site, cell, _)) => {
                    _ = recipe.styles.insert(site, recipe.any_style(cell, &mut self.random))
                }
                None => recipe.shake(self.kernel, &mut self.random),
            }
        }
        recipe
    }

    fn steer(&mut self, comparison: usize) -> Recipe {
        let target = self.targets[comparison].as_mut().expect("a goal has a target");
        target.tries += 1;
        let Target { trial, approach, .. } = target.clone();
        let mut recipe = trial.recipe.clone();
        match self.pick_site(&trial.draws, comparison).filter(|_| !self.random.one_in(8)) {
            Some((site, cell, bits)) => {
                let suggested =
                    suggest(approach, cell, bits, &mut self.random).filter(|_| !self.random.one_in(4));
                let style = match suggested {
                    Some(bits) if cell.is_param || self.random.one_in(2) => Style::Exactly(bits),
                    Some(bits) => Style::Often(bits),
                    None => recipe.any_style(cell, &mut self.random),
                };
                recipe.styles.insert(site, style);
            }
            None => recipe.shake(self.kernel, &mut self.random),
        }
        recipe
    }

    /// Tries other data on a launch that has ended well, since a wrong result may show only for some.
    fn vary(&mut self) {
        let trial = self.random.pick(&self.successes);
        let mut recipe = Recipe { seed: self.random.bits(), ..trial.recipe.clone() };
        recipe.shake(self.kernel, &mut self.random);
        let odds = self.random.pick(&[2, 4, 16, 64]);
        for (&site, &(cell, _)) in &trial.draws {
            if cell.role != Role::Pointer && self.random.one_in(odds) {
                recipe.styles.insert(site, recipe.any_style(cell, &mut self.random));
            }
        }
        self.try_out(recipe, true);
    }

    fn describe(&self, Conflict { instructions, distance }: Conflict) -> String {
        let [first, second] = instructions.map(|number| {
            self.kernel.instructions[number].node.opcode(self.kernel.cx).map_or("", |it| it.spelling())
        });
        let threads = match distance {
            Seen::LATER_BLOCK => "blocks",
            Seen::LATER_WARP => "warps",
            _ => "lanes",
        };
        format!("two {threads} meet in memory, with `{first}` and `{second}`")
    }

    fn finish(self, is_modelled: bool) -> Suite {
        // The inputs were to blame for a conflict if the same code ran as widely without one.
        let is_excused = |(conflict, needed): &&(Conflict, [Seen; 2])| {
            conflict
                .instructions
                .iter()
                .zip(needed)
                .all(|(&it, &needed)| self.conflict_free[it].contains(needed))
        };
        let conflict = self.conflicts.iter().find(|it| !is_excused(it));
        let race = conflict.map(|&(conflict, _)| self.describe(conflict)).or(self.instability);
        let failure = self.failures.iter().rev().find_map(|(trial, _)| match &trial.end {
            End::Failed(error) => Some(error.clone()),
            _ => None,
        });
        let reached = if race.is_some() { &self.ended } else { &self.tested };
        let reached_count = reached.iter().filter(|seen| !seen.is_empty()).count();
        Suite {
            cases: self.cases,
            instruction_count: self.seen.len(),
            reached_count,
            is_modelled,
            race,
            failure,
        }
    }
}

/// Bits for an input that held `bits`, if the comparison reads it directly, or plus or times something.
fn suggest(
    Approach { operands, format, .. }: Approach,
    cell: Cell,
    bits: u64,
    random: &mut Random,
) -> Option<u64> {
    let [own, other] =
        if random.one_in(4) || operands[1] == bits { [operands[1], operands[0]] } else { operands };
    match (format, cell.role.float_type()) {
        (Some(format), Some(ty)) => {
            let (old, own, other) =
                (Scalar::from_bits(ty, bits).to_f64(), format.decode(own), format.decode(other));
            let number = random.pick(&[other, other, old + other - own, old * other / own, f64::NAN]);
            Scalar::from_f64(ty, number * random.pick(&[1.0, 1.0, 1.25, 0.75, -1.0, 16.0])).map(Scalar::bits)
        }
        (Some(_), None) => None,
        (None, _) => {
            let narrow =
                |bits: u64| u32::try_from(bits).map_or(bits.cast_signed(), |bits| bits.cast_signed().into());
            let (old, own, other) = (narrow(bits), narrow(own), narrow(other));
            let gap = other.wrapping_sub(own);
            let scaled = old.wrapping_mul(other).checked_div(own).unwrap_or(other);
            let (up, down) = (old.wrapping_add(gap), old.wrapping_sub(gap));
            let number = random.pick(&[other, other, up, up, down, scaled, old.wrapping_mul(2), old ^ gap]);
            Some(number.wrapping_add(random.pick(&[0, 0, 0, 1, 1, -1, 7])).cast_unsigned())
        }
    }
}
