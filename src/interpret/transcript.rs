//! What the threads of a run print, in a form that can be compared with another run's.
//!
//! Threads may print in another order in each run, so texts are matched by their thread. A digest stands for all of
//! them, also for those that were only handed to a printer.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::Difference;
use crate::launch::{Budget, Exhausted};

/// Which `printf` of which thread a text is from.
#[derive(Copy, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Turn {
    pub block_number: u64,
    pub thread_number: u64,
    pub earlier_prints: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Transcript {
    /// In the order of the run.
    text: Vec<u8>,
    /// Each `printf`, and where it ends in `text`.
    prints: Vec<(Turn, usize)>,
    /// Whether more was printed than is kept.
    is_cut: bool,
    /// The sum of a hash of each text with its turn.
    digest: u64,
}

impl Transcript {
    /// Says whether the text is kept, which it is only while all that is takes at most `limit_bytes`.
    pub fn add(
        &mut self,
        turn: Turn,
        text: &str,
        limit_bytes: usize,
        budget: &mut Budget,
    ) -> Result<bool, Exhausted> {
        self.digest =
            self.digest.wrapping_add(BuildHasherDefault::<DefaultHasher>::new().hash_one((turn, text)));
        self.is_cut |= self.text.len() + text.len() + size_of_val(&self.prints[..]) > limit_bytes;
        if !self.is_cut {
            // The caller will want a copy.
            budget.charge_with_shadow(text.len() as u64)?;
            budget.reserve(&mut self.text, text.len())?;
            budget.reserve(&mut self.prints, 1)?;
            self.text.extend(text.as_bytes());
            self.prints.push((turn, self.text.len()));
        }
        Ok(!self.is_cut)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.text).into_owned()
    }

    fn by_turn(&self) -> BTreeMap<Turn, &[u8]> {
        let mut start = 0;
        self.prints
            .iter()
            .map(|&(turn, end)| (turn, &self.text[std::mem::replace(&mut start, end)..end]))
            .collect()
    }

    pub fn difference_from(&self, reference: &Self) -> Option<Difference> {
        if self.digest == reference.digest {
            return None;
        }
        let (got, want) = (self.by_turn(), reference.by_turn());
        // Of a run whose text was cut, it is not known what it printed at a turn that it lacks.
        let is_known =
            |turn| (got.contains_key(turn) || !self.is_cut) && (want.contains_key(turn) || !reference.is_cut);
        let first = got
            .keys()
            .chain(want.keys())
            .filter(|&turn| is_known(turn) && got.get(turn) != want.get(turn))
            .min();
        let text =
            |texts: &BTreeMap<_, &[u8]>| Some(String::from_utf8_lossy(texts.get(first?)?).into_owned());
        Some(Difference::Printed { got: text(&got), want: text(&want) })
    }
}
