//! The passes that can be asked for by name.

use super::Pass;

impl Pass {
    /// The passes that ptxt comes with.
    pub fn built_in() -> impl Iterator<Item = Self> {
        [
            Self::on_bodies("structurize", super::structurize)
                .with_help("Turn the graph of blocks into nested selects and loops"),
            Self::on_module("strip-debug", |module| Ok(super::strip_debug(module)))
                .with_help("Remove source locations and debug sections"),
            Self::on_module("forget-hints", |module| Ok(super::forget_hints(module)))
                .with_help("Forget the names and the layout of the input"),
        Self::on_module("remove-dead-globals", |module| Ok(super::remove_dead_globals(module)))
.with_help("Remove the functions and variables that no export needs"),
].into_iter()
    }
}
