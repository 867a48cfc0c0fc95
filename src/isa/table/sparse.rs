//! PTX ISA, "Data Movement and Conversion Instructions": `spcompress` and `spdecompress`.

use super::vocabulary::*;

const ELEMENT: &str = ".b8|.b16";
const INDEX: &str = ".b2|.b4";
const REPEAT: &str = ".x1|.x2|.x4|.x8|.x16|.x32|.x64";
const SPARSITY: &str = ".sp::1:2|.sp::1:4|.sp::1:8|.sp::1:16|.sp::2:4|.sp::2:8|.sp::2:16|.sp::4:8|.sp::4:16";

/// The width of an element for 0, and of an index for 1.
fn bits(spelling: &Spelling, index: usize) -> usize {
    spelling.format(index).map_or(8, |format| format.bits as usize)
}

/// The numbers in `.sp::2:4`: how many elements are kept, of a group of how many.
fn sparsity(spelling: &Spelling) -> [usize; 2] {
    let ratio = spelling.words.iter().find_map(|word| word.strip_prefix(".sp::")?.split_once(':'));
    <[_; 2]>::from(ratio.unwrap_or_default()).map(|text| text.parse::<u8>().map_or(1, usize::from))
}

/// The registers for so many bits in each repetition.
fn registers(spelling: &Spelling, bits: usize) -> usize {
    (bits * repeats(spelling)).div_ceil(32)
}

fn can_decompress(spelling: &Spelling) -> bool {
    let [kept, group] = sparsity(spelling);
    kept * bits(spelling, 0) <= 32
        && group <= 1 << bits(spelling, 1).min(8)
        && (32..=4096).contains(&(group * bits(spelling, 0) * repeats(spelling)))
}

const LIMITS: Rule = Holds(
    can_decompress,
    "a group must keep at most 32 bits and suit its indices, and the result must have 32 to 4096 bits",
);

pub static FORMS: &[Form] = &[
    // A descriptor that does not suit the element size is an error at run time, so this may not be hoisted.
    row("spcompress", Effects::CONTROL)
        .modifiers(&[ELEMENT, INDEX, ".sp::2:4", REPEAT])
        .operands(&[
            write("mdata", B32).vector_of(|s| registers(s, 32 * bits(s, 1) / bits(s, 0))),
            write("cdata", B32).vector_of(repeats),
            read("data", B32).register_only().vector_of(|s| 2 * repeats(s)),
            read("spdesc", B32).register_only(),
        ])
        .requires(ptx(9, 4).on(SM_107A)),
    row("spdecompress", PURE)
        .modifiers(&[ELEMENT, INDEX, SPARSITY, REPEAT])
        .operands(&[
            write("data", B32).vector_of(|s| registers(s, sparsity(s)[1] * bits(s, 0))),
            read("mdata", B32).register_only().vector_of(|s| registers(s, sparsity(s)[0] * bits(s, 1))),
            read("cdata", B32).register_only().vector_of(|s| registers(s, sparsity(s)[0] * bits(s, 0))),
        ])
        .rules(&[LIMITS])
        .requires(ptx(9, 4).on(SM_107A)),
];
