//! PTX ISA, "Data Movement and Conversion Instructions": `spcompress` and `spdecompress`.

use super::vocabulary::*;

const ELEMENT: &str = ".b8|.b16";
const INDEX: &str = ".b2|.b4";
const REPEAT: &str = ".x1|.x2|.x4|.x8|.x16|.x32|.x64";
const SPARSITY: &str = ".sp::1:2|.sp::1:4|.sp::1:8|.sp::1:16|.sp::2:4|.sp::2:8|.sp::2:16|.sp::4:8|.sp::4:16";

/// The numbers in `spdecompress.b8.b2.sp::2:4.x16`.
struct Sizes {
    element_bits: usize,
    index_bits: usize,
    kept: usize,
    group: usize,
    repeats: usize,
}

impl Sizes {
    fn of(spelling: &Spelling) -> Self {
        let bits = |index| spelling.format(index).map_or(8, |format| format.bits as usize);
        let ratio = spelling.words.iter().find_map(|word| word.strip_prefix(".sp::")?.split_once(':'));
        let [kept, group] =
            <[_; 2]>::from(ratio.unwrap_or_default()).map(|text| text.parse::<u8>().map_or(1, usize::from));
        Self {
            element_bits: bits(0),
            index_bits: bits(1),
            kept,
            group,
            repeats: spelling.number(".x", "").unwrap_or(1),
        }
    }

    /// The registers for `bits` in each repetition.
    fn registers(&self, bits: impl Fn(&Self) -> usize) -> usize {
        (bits(self) * self.repeats).div_ceil(32)
    }
}

fn can_decompress(spelling: &Spelling) -> bool {
    let sizes = Sizes::of(spelling);
    sizes.kept * sizes.element_bits <= 32
        && sizes.group <= 1 << sizes.index_bits.min(8)
        && (32..=4096).contains(&(sizes.group * sizes.element_bits * sizes.repeats))
}

pub static FORMS: &[Form] = &[
    // A descriptor that does not suit the element size is an error at run time, so this may not be hoisted.
    row("spcompress", Effects::CONTROL).modifiers(&[ELEMENT, INDEX, ".sp::2:4", REPEAT]).operands(&[
        write("mdata", B32).vector_of(|spelling| Sizes::of(spelling).registers(|s| 32 * s.index_bits / s.element_bits)),
        write("cdata", B32).vector_of(|spelling| Sizes::of(spelling).repeats),
        read("data", B32).register_only().vector_of(|spelling| 2 * Sizes::of(spelling).repeats),
        read("spdesc", B32).register_only(),
    ]).requires(ptx(9, 4).on(SM_107A)),
    row("spdecompress", PURE).modifiers(&[ELEMENT, INDEX, SPARSITY, REPEAT]).operands(&[
        write("data", B32).vector_of(|spelling| Sizes::of(spelling).registers(|s| s.group * s.element_bits)),
        read("mdata", B32).register_only().vector_of(|spelling| Sizes::of(spelling).registers(|s| s.kept * s.index_bits)),
        read("cdata", B32).register_only().vector_of(|spelling| Sizes::of(spelling).registers(|s| s.kept * s.element_bits)),
    ]).rules(&[Holds(can_decompress, "a group must keep at most 32 bits and suit its indices, and the result must have 32 to 4096 bits")]).requires(ptx(9, 4).on(SM_107A)),
];
