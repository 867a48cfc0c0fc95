//! What the threads of a run print, in a form that can be compared with another run's.
//!
//! Threads may print in another order in each run, so texts are matched by their thread. A digest stands for all of
//! them, also for those that were only handed to a printer.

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

    fn by_turn(&self) -> Vec<(Turn, &[u8])> {
        let mut start = 0;
        let cut = |&(turn, end)| (turn, &self.text[std::mem::replace(&mut start, end)..end]);
        let mut texts: Vec<_> = self.prints.iter().map(cut).collect();
        texts.sort_unstable();
        texts
    }

    pub fn difference_from(&self, reference: &Self) -> Option<Difference> {
        if self.digest == reference.digest {
            return None;
        }
        let (got, want) = (self.by_turn(), reference.by_turn());
        let mut turns: Vec<_> = got.iter().chain(&want).map(|&(turn, _)| turn).collect();
        turns.sort_unstable();
        // `None` if it is not known what was printed then, if anything.
        let text = |texts: &[(Turn, &[u8])], is_cut: bool, turn| match texts
            .binary_search_by_key(&turn, |it| it.0)
        {
            Ok(index) => Some(Some(String::from_utf8_lossy(texts[index].1).into_owned())),
            Err(_) => (!is_cut).then_some(None),
        };
        let pair = |turn| text(&got, self.is_cut, turn).zip(text(&want, reference.is_cut, turn));
        let (got, want) =
            turns.into_iter().filter_map(pair).find(|(got, want)| got != want).unwrap_or_default();
        Some(Difference::Printed { got, want })
    }
}
