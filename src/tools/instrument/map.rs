//! The JSON that says where each site is. docs/json.md describes it.

use rustc_hash::FxHashMap;
use serde_json::json;

use super::{Site, SiteKind, Sites};
use crate::json::Format;
use crate::{Module, Source};

const FORMAT: Format = Format { name: "ptxt-instrument", version: 1 };
const KEYS: [(SiteKind, &str); 4] = [
    (SiteKind::Block, "blocks"),
    (SiteKind::Branch, "branches"),
    (SiteKind::Access, "memory"),
    (SiteKind::Probe, "probes"),
];

impl Sites {
    /// The map that ties each site to its line in the PTX and, where `.loc`s say, in the source of that.
    ///
    /// `module` is the instrumented one, and `source` what it was lowered from. The `format` is `"ptxt-instrument"`, which
    /// `docs/json.md` describes.
    pub fn to_json(&self, module: &Module, source: &Source) -> String {
        let cx = &**module.cx();
        let files: FxHashMap<_, _> = module.files().map(|file| (file.index, &cx[file.path])).collect();
        let describe = |site: &Site| {
            let position = site.loc.map(|loc| cx[loc].position);
            let mut entry = json!({
                "function": &cx[site.func_name],
                "opcode": site.opcode,
                "line": site.span.map(|span| source.line_column(span.start()).0),
                "source": position.map(|at| json!({"file": files.get(&at.file), "line": at.line, "column": at.column})),
            });
            if let Some(access) = site.access {
                entry["space"] = json!(access.operand.space.map_or("generic", |space| &space.name()[1..]));
                entry["size_bytes"] = json!(access.size_bytes());
                entry["reads"] = json!(access.reads());
                entry["writes"] = json!(access.writes());
            }
            entry
        };
        let kinds =
            KEYS.into_iter().filter(|&(kind, _)| !self.by_kind(kind).is_empty()).map(|(kind, key)| {
                let sites: Vec<_> = self.by_kind(kind).iter().map(describe).collect();
                (key, json!({"variable": kind.variable(), "fields": kind.fields(), "sites": sites}))
            });
        FORMAT.report([("file", source.file_name().into())].into_iter().chain(kinds))
    }
}
