//! An edit that spans many calls, for a caller that cannot hold on to an [`Editor`] between them.

use std::mem::take;

use super::Editor;
use crate::Context;
use crate::ir::{EntityMap, FuncBody, Step, Value};

/// The replacements that an editor has noted and not yet applied.
#[derive(Debug, Default)]
pub(crate) struct OpenEdit {
    replacements: EntityMap<Value, Option<Value>>,
    needs_walk: bool,
}

impl OpenEdit {
    /// Hands `edit` an editor that goes on where the last one stopped.
    pub fn resume<T>(
        &mut self,
        cx: &Context,
        body: &mut FuncBody,
        edit: impl FnOnce(&mut Editor<'_>) -> T,
    ) -> T {
        let Self { replacements, needs_walk } = take(self);
        let mut editor = Editor { cx, body, replacements, needs_walk, current: None, upcoming: None };
        let result = edit(&mut editor);
        *self = Self { replacements: editor.replacements, needs_walk: editor.needs_walk };
        result
    }

    /// Applies the replacements to what one step reads.
    pub fn update(&mut self, cx: &Context, body: &mut FuncBody, step: Step) {
        self.resume(cx, body, |e| e.update_uses(step));
    }

    /// Applies them everywhere.
    pub fn finish(&mut self, cx: &Context, body: &mut FuncBody) {
        self.resume(cx, body, |e| e.finish_replacing());
    }
}
