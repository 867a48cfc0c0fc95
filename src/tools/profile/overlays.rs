//! Puts the counts of a profile into words.

use itertools::Itertools;

use super::{NodeCounts, Profile, Traffic};
use crate::diagnostic::counted;
use crate::ir::{At, Node, NodeKind, Test};
use crate::print::{Fact, Overlay};

/// The heat of the least count of a function. Below it, a label says that all is well.
const COOLEST: f32 = 0.25;

impl Profile<'_> {
    /// For a print of the module: a heat map of how often each line ran, and the measured cost of each access. They
    /// say nothing of a function that never ran.
    pub fn overlays(&self) -> impl Iterator<Item = Overlay> + use<> {
        let when = match self.made_up_count {
            0 => "in the run".to_owned(),
            1 => "in 1 made-up launch".to_owned(),
            count => format!("in {count} made-up launches"),
        };
        let legend =
            format!("How often a warp ran each line {when}, and with how many threads if not all 32");
        let mut runs = Overlay::new("Runs", legend).shown().heat_map();
        let legend = format!(
            "The sectors of each global access of a warp {when}, and the bank conflicts of each shared one"
        );
        let mut memory = Overlay::new("Measured memory", legend).shown();
        for (func, def) in self.module.funcs() {
            let nodes = def.body().into_iter().flat_map(|body| body.nodes()).filter(|&node| is_in_ptx(node));
            let nodes = nodes.map(|node| (node, self.counts(func, node.handle()))).collect_vec();
            let ran = nodes.iter().map(|(_, counts)| counts.runs).filter(|&runs| runs > 0);
            let Some((least, most)) = ran.minmax().into_option() else { continue };
            // Backwards, so that a guard shows the threads of its instruction, if that ran as often.
            for &(node, counts) in nodes.iter().rev() {
                let share =
                    (counts.runs as f32 / least as f32).ln() / (most as f32 / least as f32).ln().max(1.0);
                runs.add(func, node.handle(), run_fact(counts, COOLEST + (1.0 - COOLEST) * share));
                if let Some(fact) = self.memory_fact(node, counts) {
                    memory.add(func, node.handle(), fact);
                }
            }
        }
        [runs, memory].into_iter()
    }

    /// One fact for both ends of a copy.
    fn memory_fact(&self, node: At<'_, Node>, NodeCounts { global, shared, .. }: NodeCounts) -> Option<Fact> {
        let parts = [(global, sectors as fn(_) -> _), (shared, conflicts)].into_iter();
        let parts = parts.filter(|(traffic, _)| traffic.requests > 0);
        let waste = parts.clone().map(|(it, _)| it.total as f32 / it.ideal as f32).reduce(f32::max)?;
        let (labels, details): (Vec<_>, Vec<_>) = parts.map(|(traffic, words)| words(traffic)).unzip();
        let verb = match node.access(&self.module.cx) {
            Some(op) if op.update.is_some() => "atomic: ",
            Some(op) if op.is_load() => "load: ",
            Some(_) => "store: ",
            None => "",
        };
        // Twice the ideal is worth a look, and 8 times is as bad as it gets for words in global memory.
        let heat = if waste > 1.0 { COOLEST + waste.log2() / 4.0 } else { 0.0 };
        Some(Fact::new([verb, &labels.join(", ")].concat(), heat).with_detail(details.join("; ")))
    }
}

/// A test of a selector is no branch in the PTX, and a pragma does not run.
fn is_in_ptx(node: At<'_, Node>) -> bool {
    !matches!(node.kind(), NodeKind::Goto(_) | NodeKind::Pragma(_))
        && !matches!(node.test(), Some(Test::InRange(_)))
}

fn run_fact(NodeCounts { runs, threads, divergent_runs, .. }: NodeCounts, heat: f32) -> Fact {
    if runs == 0 {
        return Fact::new("not run", 0.8 * COOLEST);
    }
    let label = match average(threads, runs) {
        _ if threads == 32 * runs => format!("{runs}×"),
        each if threads == runs => format!("{runs}×, {each} thread"),
        each => format!("{runs}×, {each} threads"),
    };
    match divergent_runs {
        0 => Fact::new(label, heat),
        _ => Fact::new(format!("{label}, {divergent_runs} divergent"), heat).with_detail(format!(
            "the threads of a warp went different ways in {divergent_runs} of {}",
            counted(runs, "run")
        )),
    }
}

/// A label and its detail.
fn sectors(Traffic { requests, total, ideal, most }: Traffic) -> (String, String) {
    let each = format!("{} sector{}", average(total, requests), if total == requests { "" } else { "s" });
    let label = if total > ideal { format!("{each} for {}", average(ideal, requests)) } else { each };
    let (sectors, requests) = (counted(total, "sector"), counted(requests, "request"));
    (label, format!("{sectors} of 32 bytes in {requests}, where {ideal} would do; at most {most} in one"))
}

fn conflicts(Traffic { requests, total, most, .. }: Traffic) -> (String, String) {
    let label = match most {
        ..=1 => "no bank conflict".to_owned(),
        _ if total == u64::from(most) * requests => format!("{most}-way bank conflict"),
        _ => format!("up to {most}-way bank conflict"),
    };
    let (ways, requests) = (average(total, requests), counted(requests, "request"));
    (label, format!("words that the busiest bank served in turn: {ways} on average, in {requests}"))
}

/// With a decimal, unless it is whole.
fn average(sum: u64, count: u64) -> String {
    format!("{:.*}", usize::from(!sum.is_multiple_of(count)), sum as f64 / count as f64)
}
