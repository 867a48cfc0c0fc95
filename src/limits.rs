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

/// How many names a module may imply without spelling them out, besides one for every 8 bytes of its text.
///
/// These count: `name<n>` among labels or variables in memory, a list of branch or call targets at each use, `.reg`
/// results at each `ret`, and registers in flight at each wait. A range of registers does not.
pub const MAX_IMPLIED_NAMES: usize = 1 << 19;

/// How much memory an interpreted launch may take: its buffers, its variables, and the registers and stacks of its threads.
pub const MAX_LAUNCH_BYTES: u64 = 4 << 30;

/// How large the stack of an interpreted thread may be. A GPU allows half of this.
pub const MAX_STACK_BYTES: u64 = 1 << 20;

/// How deep the calls of an interpreted thread may nest.
pub const MAX_CALL_DEPTH: usize = 10_000;

/// How many asynchronous operations the threads of an interpreted block may have started and not waited for. That many of the
/// smallest size are more than a GPU's shared memory holds.
pub const MAX_PENDING_COPIES: usize = 1 << 16;

/// How many pairs of instructions the sanitizer reports in one run.
pub const MAX_FINDINGS: usize = 1000;

/// How much a run may print if its text is kept, and not handed to a printer. Each `printf` counts 32 bytes besides.
pub const MAX_PRINTED_BYTES: usize = 256 << 20;

/// How long the text of one `printf` may be. CUDA's whole buffer has this size by default.
pub const MAX_PRINTF_BYTES: usize = 1 << 20;
