//! What hovering a word says about it.

use rustc_hash::FxHashMap;

use crate::Context;
use crate::isa::{OpcodeDef, ScalarType};
use crate::print::layout::{Sheet, Style};

/// Lines of words with `|` between them, a tab and their meaning. A final `*` stands for any ending, and
/// a first `=` marks a keyword of the IR. `mul .lo` is a modifier where it stands on that instruction.
const MEANINGS: &str = include_str!("glossary.tsv");

/// The opcodes, special registers and keywords of a sheet.
pub(super) fn terms(sheet: &Sheet) -> FxHashMap<&str, Style> {
    let words = sheet.rows.iter().flat_map(|row| sheet.words(row));
    words
        .filter(|(_, style)| matches!(style, Style::Opcode(_) | Style::Special(_) | Style::Keyword))
        .collect()
}

pub(super) fn meaning(cx: &Context, word: &str, style: Style) -> Option<String> {
    match style {
        Style::Opcode(opcode) => Some(instruction(&cx[opcode])),
        Style::Keyword => look_up(&format!("={word}")).map(String::from),
        _ => look_up(word).map(String::from),
    }
}

/// What the instruction does, and then what its modifiers and types add.
fn instruction(opcode: &OpcodeDef) -> String {
    if opcode.is_opaque() {
        return "An instruction that ptxt does not know. It may change all its registers and all memory."
            .into();
    }
    let Some(action) = look_up(opcode.name()) else {
        return "An instruction that was registered with ptxt.".into();
    };
    let modifiers =
        opcode.spelling().split('.').skip(1).filter(|word| !opcode.name().split('.').any(|own| own == *word));
    let details: indexmap::IndexSet<_> =
        modifiers.filter_map(|word| modifier(opcode.name(), &format!(".{word}"))).collect();
    details.iter().fold(action.to_owned(), |line, detail| format!("{line} · {detail}"))
}

fn modifier(instruction: &str, word: &str) -> Option<String> {
    let meaning = look_up(&format!("{instruction} {word}")).or_else(|| look_up(word)).map(String::from);
    meaning.or_else(|| {
        let kind = match word.as_bytes().get(1)? {
            b's' => "signed integer",
            b'u' => "unsigned integer",
            b'f' => "float",
            _ => "word",
        };
        word[2..]
            .parse::<u32>()
            .ok()
            .filter(|_| ScalarType::from_name(word).is_some())
            .map(|bits| format!("{bits}-bit {kind}"))
    })
}

fn look_up(word: &str) -> Option<&'static str> {
    let fits =
        |pattern: &str| pattern.strip_suffix('*').map_or(pattern == word, |start| word.starts_with(start));
    let mut entries = MEANINGS.lines().filter_map(|line| line.split_once('\t'));
    entries.find(|(words, _)| words.split('|').any(fits)).map(|(_, meaning)| meaning)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::SpecialReg;

    #[test]
    fn every_instruction_and_special_register_has_a_meaning() {
        let names = crate::isa::instruction_names().chain(SpecialReg::all().map(SpecialReg::name));
        assert_eq!(names.filter(|name| look_up(name).is_none()).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn modifiers_add_to_the_meaning() {
        let cx = Context::new();
        assert_eq!(
            instruction(&cx[cx.opcode("ld.global.nc.v4.f32")]),
            "Loads from memory · global memory · through the read-only cache · 4 elements · 32-bit float"
        );
        assert_eq!(
            instruction(&cx[cx.opcode("mul.lo.s32")]),
            "Multiplies · keeping the low half of the product · 32-bit signed integer"
        );
    }
}
