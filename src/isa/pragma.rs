//! The strings of `.pragma` that have a known meaning (PTX ISA, "Descriptions of .pragma Strings").

/// What one string of a `.pragma` asks for.
///
/// ptxas has pragmas that the manual lacks, so a module keeps the strings, and this only reads them.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pragma {
    /// `nounroll`: the loop at whose head it stands, or every loop in its scope, is not unrolled.
    NoUnroll,
    /// `used_bytes_mask 0xf`: a promise that only these bytes of the next load's result are used.
    UsedBytesMask(u32),
    /// `enable_smem_spilling`: registers may spill to shared memory.
    EnableSmemSpilling,
    /// `frequency 10`: how often a thread runs the block.
    Frequency(u64),
    /// `mma_throughput`: code is scheduled for the throughput of matrix instructions.
    MmaThroughput,
    /// Any other string, or one of the above with a wrong argument.
    Unknown,
}

impl Pragma {
    /// Reads a pragma string, without its quotes.
    pub fn from_text(text: &str) -> Self {
        let mut words = text.split_ascii_whitespace();
        let known = match (words.next(), words.next(), words.next()) {
            (Some("nounroll"), None, _) => Some(Self::NoUnroll),
            (Some("enable_smem_spilling"), None, _) => Some(Self::EnableSmemSpilling),
            (Some("mma_throughput"), None, _) => Some(Self::MmaThroughput),
            (Some("used_bytes_mask"), Some(mask), None) => {
                integer(mask).and_then(|mask| mask.try_into().ok()).map(Self::UsedBytesMask)
            }
            (Some("frequency"), Some(count), None) => integer(count).map(Self::Frequency),
            _ => None,
        };
        known.unwrap_or(Self::Unknown)
    }
}

/// A hexadecimal, binary, octal or decimal literal.
fn integer(text: &str) -> Option<u64> {
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok()
}
