//! The limits on input. Past one, ptxt refuses at once; below all of them, time and memory are linear.

/// The longest text, in bytes of UTF-8. Spans are 32-bit offsets.
pub const MAX_INPUT_BYTES: usize = 2_000_000_000;

/// How deep `{ }` may nest, in a function body or in an initialiser. ptxas gives up near 1,665 scopes.
pub const MAX_BRACE_DEPTH: usize = 2_000;

/// How many parentheses and operators may be open at once in a constant expression.
pub const MAX_EXPRESSION_DEPTH: usize = 10_000;

/// How deep macros may use other macros.
pub const MAX_MACRO_DEPTH: usize = 64;

/// How many bytes of macro bodies and arguments one module may expand.
pub const MAX_EXPANSION_BYTES: usize = 64 << 20;

/// How many errors one run reports, and how many warnings.
pub const MAX_DIAGNOSTICS: usize = 100;

/// How many names `name<n>` may stand for among labels or variables in memory. A range of registers has no limit.
pub const MAX_NAME_RANGE: usize = 65_536;
