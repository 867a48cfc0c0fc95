//! Fits the modifiers of a spelling to the slots of a row, and explains a spelling that fits none.

use smallvec::{SmallVec, smallvec};

use super::form::Rule;
use super::format::Format;
use super::mismatch::either;
use super::spelling::{Spelling, WordFilter, choices, space_named};
use super::table::REPEATABLE;
use super::{Form, Mismatch, Place};
use crate::DiagnosticKind;

/// One reason why a spelling does not fit a row. Numbers are indices of words.
#[derive(Copy, Clone)]
enum Flaw {
    /// No slot has the word. If it takes the place of a slot's choices, that slot.
    Unknown(usize, Option<&'static str>),
    /// The second word cannot stand with the first.
    Conflict(usize, usize),
    /// The second word has to come before the first.
    Order(usize, usize),
    /// One of these choices is wanted, perhaps because of a word.
    Missing(&'static str, Option<usize>),
    NotLeading(usize),
    Broken(&'static str),
}

/// Modifiers whose order among themselves has a meaning.
#[derive(Copy, Clone, PartialEq)]
enum Sequence {
    Types,
    Spaces,
    Layouts,
    Priorities,
}

impl Sequence {
    fn of(word: &str) -> Option<Self> {
        match word {
            ".row" | ".col" => Some(Self::Layouts),
            _ if word.starts_with(".L2::evict") => Some(Self::Priorities),
            _ if Format::from_name(word).is_some() => Some(Self::Types),
            _ => space_named(word).map(|_| Self::Spaces),
        }
    }

    fn of_slot(slot: &str) -> Option<Self> {
        choices(slot).next().and_then(Self::of)
    }
}

/// Sorts modifiers, but keeps the order of those whose order has a meaning.
pub(super) fn sort_modifiers(words: &mut [&str]) {
    words.sort_by_key(|&word| Sequence::of(word).map(|sequence| sequence as u8).ok_or(word));
}

/// The longest of the row's opcodes that `text` starts with.
pub(super) fn opcode_of(form: &Form, text: &str) -> Option<&'static str> {
    choices(form.opcodes)
        .filter(|opcode| {
            text.strip_prefix(opcode).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
        .max_by_key(|opcode| opcode.len())
}

pub(super) fn fits(form: &Form, spelling: &Spelling) -> bool {
    opcode_of(form, spelling.text).is_some_and(|opcode| flaws(form, opcode, spelling, 1).is_empty())
}

/// Stops looking once it has found `enough`.
fn flaws(form: &Form, opcode: &str, spelling: &Spelling, enough: usize) -> SmallVec<[Flaw; 4]> {
    let words = &spelling.words;
    let first = opcode.bytes().filter(|&byte| byte == b'.').count() + 1;
    let (slots, mut flaws) = (SmallVec::<[_; 16]>::from_iter(form.slots()), SmallVec::new());
    // For each slot the word that fills it, and for each sequence its latest slot and word.
    let mut filled: SmallVec<[Option<usize>; 16]> = smallvec![None; slots.len()];
    let mut latest: [Option<(usize, usize)>; 4] = [None; 4];

    for (index, &word) in words.iter().enumerate().skip(first) {
        if flaws.len() >= enough {
            return flaws;
        }
        let sequence = Sequence::of(word);
        let after = sequence.and_then(|sequence| latest[sequence as usize]);
        let start = after.map_or(0, |(slot, _)| slot + 1);
        let has_word = |&slot: &usize| choices(slots[slot]).any(|choice| choice == word);
        let mut free = (start..filled.len()).filter(|&slot| filled[slot].is_none());
        // In a sequence a word may not skip a slot that has to be filled: it is wrong for that slot.
        let due = sequence.and_then(|_| {
            free.clone()
                .find(|&slot| !slots[slot].starts_with('{') && Sequence::of_slot(slots[slot]) == sequence)
        });
        let slot = match (free.find(|slot| due.is_none_or(|due| *slot <= due) && has_word(slot)), due) {
            (Some(slot), _) => slot,
            (None, Some(due)) => {
                flaws.push(Flaw::Unknown(index, Some(slots[due])));
                due
            }
            (None, None) => {
                let slot = (0..filled.len()).rfind(has_word);
                flaws.push(match (slot.map(|slot| filled[slot]), after) {
                    (Some(Some(other)), _) if words[other] == word && REPEATABLE.contains(&word) => continue,
                    (Some(Some(other)), _) => Flaw::Conflict(other, index),
                    (Some(None), Some((_, other))) => Flaw::Order(other, index),
                    _ => Flaw::Unknown(index, None),
                });
                continue;
            }
        };
        filled[slot] = Some(index);
        if let Some(sequence) = sequence {
            latest[sequence as usize] = Some((slot, index));
        }
    }

    let missing = slots.iter().zip(filled).filter(|(slot, word)| word.is_none() && !slot.starts_with('{'));
    flaws.extend(missing.map(|(slot, _)| Flaw::Missing(slot, None)));
    if flaws.len() >= enough {
        return flaws;
    }
    let cause = |condition: &str| condition.split(' ').find_map(|clause| spelling.find(clause));
    form.for_each_rule(&mut |rule| {
        flaws.extend(match rule {
            Rule::Needs(condition, list)
                if spelling.satisfies(condition) && spelling.find(list).is_none() =>
            {
                Some(Flaw::Missing(list, cause(condition)))
            }
            Rule::Excludes(condition, list) if spelling.satisfies(condition) => {
                spelling.find(list).map(|word| Flaw::Conflict(cause(condition).unwrap_or(0), word))
            }
            Rule::Leads(list) => spelling.find(list).filter(|&word| word != first).map(Flaw::NotLeading),
            Rule::Holds(test, wanted) if !test(spelling) => Some(Flaw::Broken(wanted)),
            _ => None,
        });
    });
    flaws
}

/// Says what is wrong with a spelling that fits none of `forms`, going by the nearest of them.
#[cold]
pub(super) fn explain<'f>(spelling: &Spelling, forms: impl Iterator<Item = &'f Form> + Clone) -> Mismatch {
    let mut related: Vec<_> =
        forms.clone().filter_map(|form| Some((form, opcode_of(form, spelling.text)?))).collect();
    let Some(opcode) = related.iter().map(|&(_, opcode)| opcode).max_by_key(|opcode| opcode.len()) else {
        return unknown_opcode(spelling, forms);
    };
    related.retain(|&(_, other)| other == opcode);

    // A wrong type says more about which row was meant than a missing or stray modifier does.
    let cost = |flaw: &Flaw| match flaw {
        Flaw::Unknown(word, _) if Sequence::of(spelling.words[*word]) == Some(Sequence::Types) => 5,
        Flaw::Unknown(..) | Flaw::Conflict(..) => 3,
        _ => 2,
    };
    let rank = |form: &Form, flaws: &[Flaw]| {
        let mut is_withdrawn = false;
        form.for_each_rule(&mut |rule| is_withdrawn |= matches!(rule, Rule::Until(..)));
        flaws.iter().map(cost).sum::<u32>() + 2 * u32::from(is_withdrawn)
    };
    const ENOUGH_TO_RANK: usize = 8;
    let all: Vec<_> =
        related.iter().map(|&(form, _)| (form, flaws(form, opcode, spelling, ENOUGH_TO_RANK))).collect();
    let least = all.iter().map(|(form, flaws)| rank(form, flaws)).min();
    let nearest: Vec<Flaw> = (all.iter().filter(|(form, flaws)| Some(rank(form, flaws)) == least))
        .filter_map(|(_, flaws)| flaws.first().copied())
        .collect();
    let known = related.iter().flat_map(|(form, _)| form.slots()).flat_map(choices);
    describe(spelling, opcode, &nearest, known)
}

/// Words the first of `nearest`, the first flaws of equally near rows, with the choices of them all.
fn describe<'k>(
    spelling: &Spelling,
    opcode: &str,
    nearest: &[Flaw],
    known: impl Iterator<Item = &'k str> + Clone,
) -> Mismatch {
    let words = &spelling.words;
    let error = |word: Option<usize>, message: String, label: &str| {
        let range = word.map_or(0..spelling.text.len(), |word| spelling.range(word));
        Mismatch::new(DiagnosticKind::Modifier, Place::Spelling(range), message, label)
    };
    match *nearest.first().expect("a spelling that fits no row has a flaw") {
        Flaw::Unknown(index, _) => {
            let word = words[index];
            let wanted = nearest.iter().filter_map(|flaw| match *flaw {
                Flaw::Unknown(other, slot) if other == index => slot,
                _ => None,
            });
            let wanted = either(wanted.flat_map(choices));
            let is_known = known.clone().any(|other| other == word);
            let mut mismatch = if is_known {
                let message = format!("`{opcode}` cannot take `{word}` with these modifiers");
                error(Some(index), message, "not allowed here")
            } else if Sequence::of(word).is_some() {
                error(Some(index), format!("`{opcode}` cannot take `{word}`"), "not allowed here")
            } else {
                error(Some(index), format!("`{opcode}` has no modifier `{word}`"), "unknown modifier")
            };
            let kin = either(known.clone().filter(|other| Sequence::of(other) == Sequence::of(word)));
            if !wanted.is_empty() {
                mismatch = mismatch.with_help(format!("in this place it takes {wanted}"));
            } else if is_known {
                mismatch = mismatch.with_help(format!("remove `{word}`"));
            } else if Sequence::of(word).is_none() {
                mismatch.diagnostic = mismatch.diagnostic.suggest(word, known);
            } else if !kin.is_empty() {
                mismatch = mismatch.with_help(format!("it takes {kin}"));
            }
            mismatch
        }
        Flaw::Conflict(other, index) if words[other] == words[index] => {
            error(Some(index), format!("`{}` is given too often", words[index]), "remove this")
        }
        Flaw::Conflict(other, index) => {
            let message =
                format!("`{opcode}` cannot take `{}` together with `{}`", words[index], words[other]);
            error(Some(index), message, &format!("conflicts with `{}`", words[other]))
        }
        Flaw::Order(other, index) => error(
            Some(index),
            format!("`{}` must come before `{}`", words[index], words[other]),
            "out of order",
        ),
        Flaw::Missing(list, cause) => {
            let lists = nearest.iter().filter_map(|flaw| match *flaw {
                Flaw::Missing(other, why) if why == cause => Some(other),
                _ => None,
            });
            let wanted = either(lists.flat_map(choices));
            let what = match choices(list).next().unwrap_or_default() {
                ".rn" | ".rz" | ".rni" | ".rna" => "a rounding modifier",
                word if Sequence::of(word) == Some(Sequence::Types) => "a type",
                word if Sequence::of(word) == Some(Sequence::Spaces) => "a state space",
                _ => "a modifier",
            };
            match cause {
                Some(cause) => {
                    let message = format!("`{opcode}` with `{}` needs {wanted}", words[cause]);
                    error(Some(cause), message, "not allowed with these modifiers")
                }
                None => error(
                    None,
                    format!("`{}` needs {what}: {wanted}", spelling.text),
                    &format!("lacks {what}"),
                ),
            }
        }
        Flaw::NotLeading(index) => {
            let word = words[index];
            error(Some(index), format!("`{word}` must come straight after `{opcode}`"), "part of the opcode")
                .with_help(format!("start with `{opcode}{word}`"))
        }
        Flaw::Broken(wanted) => {
            error(None, format!("`{}` is not an instruction: {wanted}", spelling.text), "")
        }
    }
}

fn unknown_opcode<'f>(spelling: &Spelling, forms: impl Iterator<Item = &'f Form> + Clone) -> Mismatch {
    let opcodes = forms.flat_map(|form| choices(form.opcodes).map(move |opcode| (form, opcode)));
    // The first word at which the spelling leaves every opcode: the second in `tcgen05.lod`.
    let shared = |opcode: &str| {
        let pairs = opcode.split(['.']).zip(&spelling.words);
        pairs.take_while(|(a, b)| *a == b.strip_prefix('.').unwrap_or(b)).count()
    };
    let known = opcodes.clone().map(|(_, opcode)| shared(opcode)).max().unwrap_or(0);
    let (found, rest) = spelling.text.split_at(spelling.range(known.min(spelling.words.len() - 1)).end);
    let candidates = opcodes.filter(|&(_, opcode)| shared(opcode) == known).map(|(form, opcode)| {
        let end = opcode.match_indices('.').nth(known).map_or(opcode.len(), |(dot, _)| dot);
        (form, &opcode[..end])
    });
    let names = candidates.clone().map(|(_, name)| name);
    let message = format!("unknown instruction `{found}`");
    let mut mismatch = Mismatch::new(DiagnosticKind::Name, Place::Spelling(0..found.len()), message, "");
    if known > 0 {
        mismatch = mismatch.with_help(format!("there is {}", either(names.clone())));
    }
    // A near name with which the modifiers fit beats a nearer one with which they do not.
    let filter = WordFilter::EMPTY.with(rest);
    let fitting = candidates
        .filter(|&(form, name)| {
            form.filter.may_contain(filter) && fits(form, &Spelling::new(&[name, rest].concat()))
        })
        .map(|(_, name)| name);
    let mut names: Vec<_> = names.collect();
    names.dedup();
    mismatch.diagnostic = mismatch.diagnostic.suggest(found, names).suggest(found, fitting);
    mismatch
}
