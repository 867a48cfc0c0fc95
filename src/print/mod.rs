//! The IR as text for people. `docs/commands.md` explains the notation.
//!
//! The text shows meaning and no hints, does not depend on handle numbers, and is linear in the size of the IR.
//! Invalid IR prints too, with a placeholder for whatever is gone: that is when a print is needed most.

mod body;
mod declaration;
mod inst;
mod names;
mod page;

use std::fmt;

use crate::Module;
use crate::ir::{Func, Item, Section, Symbol};
use declaration::Quoted;
use names::FileNames;
use page::Page;

/// Shows the IR, as `ptxt print` does. The notation is for reading, and may change between releases.
impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (cx, mut page, files) = (&*self.cx, Page::new(f), FileNames::of(self));
        let options: String = self.target_options().map(|option| format!(" {}", &cx[option])).collect();
        let address_size = self.address_bits.map(|bits| format!(", address_size {bits}")).unwrap_or_default();
        page.line(&format!("module version {}, target {}{options}{address_size}", self.version, self.arch))?;

        page.start_paragraph();
        for file in self.files() {
            page.line(&format!("file {} = {}", file.index, Quoted(&cx[file.path])))?;
        }
        page.start_paragraph();
        for item in &self.items {
            match *item {
                Item::Define(Symbol::Var(var)) if let Some(def) = self.vars.get(&var) => {
                    let name_of = |symbol| names::global(self, symbol);
                    page.statement(&declaration::variable(cx, &cx[def.name], def, name_of), "")?;
                }
                Item::Define(Symbol::Func(func)) if let Some(def) = self.funcs.get(&func) => {
                    page.start_paragraph();
                    body::print_func(self, def, &files, &mut page)?;
                    page.start_paragraph();
                }
                Item::Pragma(text) => page.line(&format!("pragma {}", Quoted(&cx[text])))?,
                _ => {}
            }
        }

        page.start_paragraph();
        let mut dwarf_lines = 0;
        for item in &self.items {
            let Item::Section(section) = item else { continue };
            let (name, count, unit) = match &**section {
                Section::Debug { name, data } => (&cx[*name], data.len(), "entries"),
                Section::Metadata(text) => (".metadata_section", text.len(), "bytes"),
                Section::IntermediateSource(text) => (".nv_intermediate_source_section", text.len(), "bytes"),
                Section::DwarfLine(_) => {
                    dwarf_lines += 1;
                    continue;
                }
            };
            page.line(&format!("section {name}  // {unit}: {count}"))?;
        }
        if dwarf_lines > 0 {
            page.line(&format!("section @@DWARF  // lines: {dwarf_lines}"))?;
        }
        Ok(())
    }
}

impl Module {
    /// Shows one function as it stands in the print of the whole module.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// let text = ".version 8.0 .target sm_80 .func (.reg .b32 y) twice(.reg .b32 x) { add.s32 y, x, x; ret; }";
    /// let module = ptxt::Module::lower_from_ptx(Arc::default(), text)?;
    /// let (twice, _) = module.funcs().next().unwrap();
    /// assert_eq!(
    ///     module.display_func(twice).to_string(),
    ///     "func @twice(v0: b32) -> (b32) {\n  v1: b32 = add.s32 v0, v0\n  return v1\n}\n"
    /// );
    /// # Ok::<(), ptxt::Error>(())
    /// ```
    pub fn display_func(&self, func: Func) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.funcs.get(&func) {
            Some(def) => body::print_func(self, def, &FileNames::of(self), &mut Page::new(f)),
            None => writeln!(f, "func @{}", names::MISSING),
        })
    }
}
