//! Turns what the library finds into text for a terminal.

pub mod diagnostic;
pub mod results;
pub mod stats;

use std::io::Write;

/// Writes to standard error. If that fails, there is nobody left to tell.
pub fn write_stderr(text: &str) {
    _ = anstream::stderr().write_all(text.as_bytes());
}

/// `text` with a picture in place of each control character, so that no input can drive the terminal.
pub fn visible(text: &str) -> String {
    const CONTROL_PICTURES: u32 = 0x2400;
    let picture = |character: char| match character {
        '\t' => character,
        '\0'..' ' => {
            char::from_u32(CONTROL_PICTURES + u32::from(character)).expect("this block is all characters")
        }
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(picture).collect()
}

/// Whole lines of [`visible`] text.
pub fn visible_lines(text: &str) -> String {
    text.lines().map(|line| visible(line) + "\n").collect()
}
