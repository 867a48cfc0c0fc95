//! The driver: lowers, runs a pipeline and lifts, from text to text.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::ir::FuncDef;
use crate::lift::{self, Namespace};
use crate::passes::{ModuleFacts, Pipeline};
use crate::{Context, Diagnostic, Error, Module, lower, verify};

/// What [`transform_ptx`] made. Its text is its `Display`.
#[derive(Clone, Debug)]
pub struct Transformed {
    pieces: Vec<String>,
    warnings: Vec<Diagnostic>,
}

/// Lowers `text`, runs `pipeline` and lifts, with the result of doing each of those to the whole module in turn.
///
/// If all passes are built in and look at one body at a time, each function goes through them on its own and is then
/// freed. That is faster, and takes little more memory than the two texts.
///
/// ```
/// use std::sync::Arc;
///
/// let text = ".version 8.0 .target sm_80 .address_size 64 .entry nothing() { ret; }";
/// let output = ptxt::transform_ptx(Arc::new(ptxt::Context::new()), text, &"structurize".parse()?)?;
/// assert!(output.to_string().ends_with("{\n\tret;\n}\n"));
/// # Ok::<(), ptxt::Error>(())
/// ```
///
/// # Errors
/// Those of [`Module::lower_from_ptx`], [`Pipeline::run`] and [`Module::lift_to_ptx`].
pub fn transform_ptx(cx: Arc<Context>, text: &str, pipeline: &Pipeline) -> Result<Transformed, Error> {
    if !pipeline.stays_in_func() || crate::syntax::is_ir_text(text) {
        let mut module = Module::lower_from_ptx(cx, text)?;
        pipeline.run(&mut module)?;
        let (pieces, lost) = (module.lift_in_pieces()?, module.lost_debug_info());
        return Ok(Transformed { pieces, warnings: module.warnings.into_iter().chain(lost).collect() });
    }
    let (module, lifted) = lower::lower_each(
        &cx,
        text,
        |module| (Namespace::of_module(&cx, module), ModuleFacts::of(module)),
        |(globals, facts), scratch, lowered| {
            let mut def = FuncDef { body: Some(lowered.body), ..lowered.module.func(lowered.func).clone() };
            pipeline.run_on_func(&cx, *facts, &mut def)?;
            lift::lift_func(lowered.module, globals, lowered.ordinal, &def, scratch)
        },
    )?;
    verify::check_symbols(&module)?;
    let bodies: FxHashMap<_, _> =
        lifted.into_iter().map(|(func, it)| it.map(|it| (func, it))).try_collect()?;
    let lost = lift::lost_debug_info(&module, bodies.values().all(|body| body.is_exact));
    let pieces = lift::write_module(&module, bodies)?;
    Ok(Transformed { pieces, warnings: module.warnings.into_iter().chain(lost).collect() })
}

impl Transformed {
    /// [`Module::warnings`], and then [`Module::lost_debug_info`].
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// Writes the text to a file, whole or not at all.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_to_file(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        crate::output::write_pieces(path.as_ref(), &self.pieces)
    }
}

impl fmt::Display for Transformed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pieces.iter().try_for_each(|piece| f.write_str(piece))
    }
}
