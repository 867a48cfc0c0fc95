//! Changes one token of an instruction.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::sample::pick;
use crate::isa::spelling::{Spelling, choices};
use crate::isa::table;

/// What may take the place of a register, a number or a name.
const LEAVES: &[&str] = &[
    "%pred_0",
    "!%pred_0",
    "%b8_0",
    "%b16_0",
    "%b32_0",
    "%b64_0",
    "%u16_0",
    "%u32_0",
    "%s32_0",
    "%u64_0",
    "%f16_0",
    "%f16x2_0",
    "%f32_0",
    "%f64_0",
    "%pair",
    "%pair.y",
    "-%b32_0",
    "%b32_0.b1",
    "%laneid",
    "%tid.x",
    "%clock64",
    "0",
    "1",
    "3",
    "-1",
    "16",
    "1000",
    "1.5",
    "0f3F800000",
    "_",
    "global",
    "shared",
    "local",
    "undeclared",
];

pub struct Mutator {
    opcodes: Vec<&'static str>,
    modifiers: Vec<&'static str>,
    /// The modifiers of the instructions that start with each word.
    kin: BTreeMap<&'static str, BTreeSet<&'static str>>,
}

impl Mutator {
    pub fn new() -> Self {
        let mut kin: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for form in table::forms() {
            for opcode in choices(form.opcodes) {
                // The hundreds of `wgmma` shapes would crowd out the rest.
                let words = form.slots().flat_map(|slot| choices(slot).take(20));
                kin.entry(Spelling::new(opcode).words[0]).or_default().extend(words);
            }
        }
        let modifiers: BTreeSet<_> = kin.values().flatten().copied().collect();
        Self { opcodes: kin.keys().copied().collect(), modifiers: modifiers.into_iter().collect(), kin }
    }

    /// `text` with one word or operand removed, added, replaced or moved.
    pub fn mutate(&self, text: &str, rng: &mut Rng) -> String {
        let (spelling, operands) = text.split_once(' ').expect("a space follows the opcode");
        let mut words = Spelling::new(spelling).words;
        let mut tokens = tokenize(operands);
        let is_leaf = |token: &str| !token.starts_with(is_punctuation);
        let leaf = rng.choice((0..tokens.len()).filter(|&index| is_leaf(tokens[index])).collect::<Vec<_>>());
        let word = rng.choice(1..words.len());
        // Most words come from instructions with the same first word, since those are the hard cases.
        let near = rng.choice(&self.kin[words[0]]).filter(|_| rng.u8(..4) > 0);
        let other = *near.unwrap_or_else(|| &self.modifiers[rng.usize(..self.modifiers.len())]);
        match (rng.u8(..100), word, leaf) {
            (0..5, ..) => words[0] = pick(&self.opcodes, rng),
            (5..15, Some(word), _) => drop(words.remove(word)),
            (15..35, Some(word), _) => words[word] = other,
            (35..40, Some(word @ 2..), _) => words.swap(word - 1, word),
            (55..88, _, Some(leaf)) => tokens[leaf] = pick(LEAVES, rng),
            (88..93, _, Some(leaf @ 2..)) if tokens[leaf - 1] == " " => drop(tokens.drain(leaf - 2..=leaf)),
            (93..98, _, Some(leaf)) => drop(tokens.splice(leaf..leaf, [pick(LEAVES, rng), ", "])),
            (98.., _, Some(_)) => drop(tokens.remove(rng.usize(..tokens.len()))),
            _ => words.insert(rng.usize(1..=words.len()), other),
        }
        format!("{} {}", words.concat(), tokens.concat())
    }
}

fn is_punctuation(character: char) -> bool {
    " ,[]{}|+".contains(character)
}

fn tokenize(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while !text.is_empty() {
        let (token, rest) = text.split_at(text.find(is_punctuation).unwrap_or(text.len()).max(1));
        tokens.push(token);
        text = rest;
    }
    tokens
}
