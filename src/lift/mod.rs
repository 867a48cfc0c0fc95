//! From IR to text: regions to branches, and values to registers.
//!
//! There is one path. A function is cut into blocks and its selectors are threaded away ([`flow`](crate::flow)), the
//! blocks are laid out ([`layout`]), and each is written ([`func`]). Hints only steer the choices on the way. The one
//! shortcut: a function that no pass has changed keeps its registers and scopes without proving that they still fit.

mod declaration;
mod func;
mod inst;
mod items;
mod layout;
mod lines;
mod locs;
mod names;
mod namespace;
mod pins;

use std::path::Path;

pub(crate) use declaration::{declaration, variable};
pub(crate) use func::lift_func;
pub(crate) use items::{lost_debug_info, write_module};
pub(crate) use lines::LineNodes;
pub(crate) use namespace::Namespace;

use crate::ir::Func;
use crate::{Diagnostic, Error, Module, parallel, verify};

impl Module {
    /// Lifts the module to PTX text, laid out as nvcc's is.
    ///
    /// For a function that no pass changed, ptxas emits the same machine code as for the text that was lowered.
    /// If any was changed, debug sections that describe the old code are left out; line information stays.
    /// A large module is lifted in parallel on rayon's current pool, and the text does not depend on that.
    ///
    /// # Errors
    /// If a pass has left IR that [`Module::verify`] refuses.
    pub fn lift_to_ptx(&self) -> Result<String, Error> {
        Ok(self.lift_in_pieces()?.concat())
    }

    /// A warning, if the module has debug information that no longer fits its code, and that lifting will leave out.
    pub fn lost_debug_info(&self) -> Option<Diagnostic> {
        lost_debug_info(self, self.is_debug_info_true())
    }

    pub(crate) fn lift_in_pieces(&self) -> Result<Vec<String>, Error> {
        self.lift_tracking(None)
    }

    /// Adds to `starts`, if given, those of each body in order.
    fn lift_tracking(
        &self,
        starts: Option<&mut Vec<(Func, lines::NodeStarts)>>,
    ) -> Result<Vec<String>, Error> {
        verify::check_symbols(self)?;
        if self.may_have_broken_promises() {
            self.verify()?;
            let mut revalidated = self.clone();
            revalidated.revalidate_promises();
            return revalidated.lift_tracking(starts);
        }
        let globals = Namespace::of_module(&self.cx, self);
        let defined = self.funcs().filter_map(|(func, def)| Some((func, def, def.body()?)));
        let tracks_nodes = starts.is_some();
        let bodies = parallel::map(
            defined.enumerate().collect(),
            |(_, (_, _, body))| body.nodes.len(),
            func::Scratch::default,
            |scratch, (ordinal, (func, def, _))| {
                scratch.tracks_nodes = tracks_nodes;
                Ok((func, lift_func(self, &globals, ordinal, def, scratch)?))
            },
        );
        if let Some(starts) = starts {
            starts.extend(bodies.iter().flatten().map(|(func, lifted)| (*func, lifted.starts.clone())));
        }
        let pieces =
            bodies.into_iter().collect::<Result<_, _>>().and_then(|bodies| write_module(self, bodies));
        pieces.map_err(|error| self.lines.locate(error))
    }

    /// Lifts the module as [`Module::lift_to_ptx`] does, and writes the file whole or not at all.
    ///
    /// # Errors
    /// Also if the file cannot be written.
    pub fn lift_to_ptx_file(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        crate::output::write_pieces(path.as_ref(), &self.lift_in_pieces()?)
    }
}
