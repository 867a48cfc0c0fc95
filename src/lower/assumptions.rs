//! Reads back the one comment that has a meaning: what a specialised kernel assumes of its launch.

use super::items::Job;
use crate::Module;
use crate::ir::FuncDef;
use crate::syntax::ast::Item;

/// Gives each defined kernel the indented lines that follow the heading in the text before it.
pub(super) fn read_assumptions(module: &mut Module, text: &str, items: &[Item<'_>], jobs: &[Job<'_, '_>]) {
    for job in jobs {
        let index = items.partition_point(|item| item.span.end() < job.span.end());
        let start = index.checked_sub(1).map_or(0, |previous| items[previous].span.end() as usize);
        let before = items.get(index).and_then(|item| text.get(start..item.span.start() as usize));
        let Some((_, comment)) = before.and_then(|before| before.split_once(FuncDef::ASSUMPTIONS_HEADING))
        else {
            continue;
        };
        let lines = comment.lines().filter_map(|line| line.trim().strip_prefix("//   "));
        if let Some(def) = module.funcs.get_mut(&job.func).filter(|def| def.is_kernel()) {
            def.assumptions = lines.map(str::to_owned).collect();
        }
    }
}
