//! The analyses on small kernels. A line that ends in `//= text` expects that text of its node.

mod dataflow;
mod dominance;
mod occupancy;
mod patterns;
mod pointers;
mod pressure;
mod ranges;
mod uniformity;

use ptxt::Module;
use ptxt::ir::{At, Node};

use crate::{HEADER, body, module};

/// A kernel with `directives`, whose parameters are in `%in`, `%out` and `%n`, and whose `%tid.x` is in `%t`.
fn kernel(directives: &str, code: &str) -> String {
    format!(
        ".shared .align 128 .b8 tile[8192];
        .entry k(.param .u64 in, .param .u64 out, .param .u32 n) {directives} {{
        .reg .pred %p<9>; .reg .b16 %h<4>; .reg .b32 %r<20>, %n, %t; .reg .b64 %d<9>, %in, %out;
        ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
        {code}
        }}"
    )
}

/// Holds each `//=` of `items` against what is said of the last node on its line of which anything is.
#[track_caller]
fn assert_says<A>(
    items: &str,
    analyse: impl FnOnce(&Module) -> A,
    say: impl Fn(&A, &Module, At<'_, Node>) -> Option<String>,
) {
    let (module, text) = (module(items), format!("{HEADER}{items}"));
    let (analysis, mut start, mut wrong) = (analyse(&module), 0, String::new());
    for line in text.split_inclusive('\n') {
        let on_line = start..start + line.len() as u32;
        start = on_line.end;
        let Some((code, expected)) = line.split_once("//=") else { continue };
        let nodes =
            body(&module).nodes().filter(|node| node.span().is_some_and(|it| on_line.contains(&it.start())));
        let said = nodes.filter_map(|node| say(&analysis, &module, node)).last().unwrap_or("nothing".into());
        if said != expected.trim() {
            wrong += &format!("{}: {said}, not {}\n", code.trim(), expected.trim());
        }
    }
    assert!(wrong.is_empty() && items.contains("//="), "{wrong}{module}");
}
