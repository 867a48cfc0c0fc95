//! Holds the table to ptxas, in both directions. Run with `cargo test --lib conformance -- --ignored --nocapture`.
//!
//! `$PTXAS` names the assembler, `$PTXT_SEED` changes the seed, and `$PTXT_SCALE` multiplies the counts.

mod mutate;
mod ptxas;
mod sample;

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use rayon::prelude::*;

use super::spelling::{Spelling, space_named};
use super::table;
use crate::{Context, Diagnostic};
use mutate::Mutator;
use ptxas::Objection;
use sample::{Platform, Sample, Valid, pick};

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().expect("a whole number"))
}

fn seeded() -> Rng {
    Rng::with_seed(setting("PTXT_SEED", 1) as u64)
}

fn scaled(count: usize) -> usize {
    count * setting("PTXT_SCALE", 1)
}

fn ptxt_objection(sample: &Sample) -> Objection {
    let errors = crate::check(Arc::new(Context::new()), &sample.module());
    errors.into_iter().find(Diagnostic::is_error).map(|error| error.message().to_owned())
}

/// Whether the instruction is one of those that ptxas takes though the manual does not have them.
fn is_undocumented(sample: &Sample, objection: &str) -> bool {
    let spelling = sample.text.split(' ').next().unwrap_or_default();
    let entries =
        include_str!("undocumented.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    entries.map(|entry| entry.split_once(" / ").unwrap_or((entry, ""))).any(|(condition, message)| {
        (condition == "*" || Spelling::new(spelling).satisfies(condition)) && objection.contains(message)
    })
}

/// Each row in turn, `count` times in all.
fn valid_instructions(count: usize, rng: &mut Rng) -> Vec<Valid> {
    table::forms().cycle().take(count).map(|form| Valid::of(form, rng)).collect()
}

/// How the verdicts on a set of samples compare.
#[derive(Default)]
struct Comparison {
    samples: usize,
    both_reject: usize,
    /// Rejected by ptxas alone.
    missed: Vec<String>,
    /// Rejected by ptxt alone, apart from the next.
    refused: Vec<String>,
    undocumented: Vec<String>,
}

impl Comparison {
    fn of(samples: &[Sample]) -> Self {
        Self::with_verdicts(samples, ptxas::judge(samples))
    }

    fn with_verdicts(samples: &[Sample], verdicts: Vec<Objection>) -> Self {
        let ours: Vec<_> = samples.par_iter().map(ptxt_objection).collect();
        let mut comparison = Self { samples: samples.len(), ..Self::default() };
        for ((sample, ours), theirs) in samples.iter().zip(ours).zip(verdicts) {
            let describe = |why| format!("{}: {}; // {why}", sample.platform, sample.text);
            match (ours, theirs) {
                (None, None) => {}
                (Some(_), Some(_)) => comparison.both_reject += 1,
                (None, Some(why)) => comparison.missed.push(describe(why)),
                (Some(why), None) if is_undocumented(sample, &why) => {
                    comparison.undocumented.push(describe(why))
                }
                (Some(why), None) => comparison.refused.push(describe(why)),
            }
        }
        comparison
    }

    fn percent_caught(&self) -> f64 {
        100.0 * self.both_reject as f64 / (self.both_reject + self.missed.len()) as f64
    }

    /// Prints the figures, and requires that ptxt catches 95% and refuses nothing.
    fn require_agreement(&self, what: &str) {
        self.missed.iter().for_each(|sample| println!("missed: {sample}"));
        self.undocumented.iter().for_each(|sample| println!("undocumented: {sample}"));
        self.refused.iter().for_each(|sample| println!("refused: {sample}"));
        let rejected = self.both_reject + self.missed.len();
        println!(
            "{} {what}: ptxas rejects {rejected}, and ptxt {} of those ({:.2}%); of the other {}, ptxt rejects {} \
             undocumented forms and {} more",
            self.samples,
            self.both_reject,
            self.percent_caught(),
            self.samples - rejected,
            self.undocumented.len(),
            self.refused.len(),
        );
        assert!(self.refused.is_empty(), "ptxt rejects what ptxas accepts");
        assert!(self.percent_caught() >= 95.0, "ptxt accepts too much of what ptxas rejects");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_accepts_every_row_on_its_oldest_platform() {
    let rows = table::forms().count();
    let instructions = valid_instructions(scaled(6 * rows), &mut seeded());
    let samples: Vec<_> =
        instructions.iter().filter_map(|valid| Some(valid.on(valid.platforms().next()?))).collect();
    let mut rejected = 0;
    for (sample, objection) in samples.iter().zip(ptxas::judge(&samples)) {
        if let Some(why) = objection {
            println!("rejected: {}: {}; // {why}", sample.platform, sample.text);
            rejected += 1;
        }
    }
    println!("{} instructions from {rows} rows: ptxas rejects {rejected}", samples.len());
    assert_eq!(rejected, 0);
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_agrees_on_mutations() {
    let (mut rng, mutator) = (seeded(), Mutator::new());
    let mut seen = BTreeSet::new();
    let mut samples = Vec::new();
    for form in table::forms().cycle() {
        let valid = Valid::of(form, &mut rng);
        // On a new platform, so that a mutant is not rejected merely for being too new.
        let newest = valid.platforms().rfind(|platform| platform.arch.to_string() == "sm_107a");
        let Sample { text, platform } =
            valid.on(newest.or(valid.platforms().next_back()).expect("a platform"));
        let mutant = mutator.mutate(&text, &mut rng);
        if mutant != text && seen.insert(mutant.clone()) {
            samples.push(Sample { text: mutant, platform });
        }
        if samples.len() == setting("PTXT_MUTANTS", scaled(10_000)) {
            break;
        }
    }
    Comparison::of(&samples).require_agreement("mutations");
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_agrees_on_versions_and_targets() {
    let mut rng = seeded();
    let mut samples = Vec::new();
    for valid in valid_instructions(scaled(2 * table::forms().count()), &mut rng) {
        // The version before the first that has it, and the newest version on any target.
        let oldest = valid.platforms().next().expect("a platform");
        let earlier =
            Platform::all().rfind(|other| other.arch == oldest.arch && other.version < oldest.version);
        let elsewhere =
            pick(Platform::all().filter(|other| other.version == super::Version::NEWEST), &mut rng);
        samples.extend(earlier.into_iter().chain([elsewhere]).map(|platform| valid.on(platform)));
    }
    Comparison::of(&samples).require_agreement("instructions on other platforms");
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_agrees_on_the_widths_of_addresses() {
    let (mut seen, mut samples) = (BTreeSet::new(), Vec::new());
    let mut rng = seeded();
    for valid in valid_instructions(scaled(3 * table::forms().count()), &mut rng) {
        let Sample { text, platform } = valid.on(pick(valid.platforms(), &mut rng));
        // Spellings are alike here if they start alike and name the same spaces.
        let words = Spelling::new(text.split(' ').next().unwrap_or_default()).words;
        let spaces = words.iter().filter(|word| space_named(word).is_some());
        let kind: String = words.iter().take(2).chain(spaces).copied().collect();
        for (nth, (start, _)) in text.match_indices("[%").enumerate() {
            let (before, after) = text.split_at(start + 2);
            let number = &after[after.find('_').expect("a register such as `%u64_0`")..];
            if seen.insert((kind.clone(), nth)) {
                let retyped = |ty| Sample { text: format!("{before}{ty}{number}"), platform };
                samples.extend(["b16", "s32", "u64"].map(retyped));
            }
        }
    }
    // ptxas infers one width for a whole module, so each sample gets its own.
    let alone = samples.par_chunks(1).map(|sample| (sample[0].clone(), ptxas::judge(sample).remove(0)));
    // Its crashes come and go with the target, and are no verdict.
    let (samples, alone): (Vec<_>, Vec<_>) =
        alone.filter(|(_, why)| !why.as_ref().is_some_and(|why| why.contains("Internal compiler"))).unzip();
    Comparison::with_verdicts(&samples, alone).require_agreement("addresses");
}

#[test]
fn ptxt_accepts_every_row_on_its_oldest_platform() {
    for valid in valid_instructions(2 * table::forms().count(), &mut seeded()) {
        let sample = valid.on(valid.platforms().next().expect("a platform"));
        assert_eq!(ptxt_objection(&sample), None, "{}: {}", sample.platform, sample.text);
    }
}
