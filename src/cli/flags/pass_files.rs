//! Files of passes among the names in `-p`: `FILE.py` for all that the file has, or `FILE.py:NAME` for one.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use itertools::Itertools;

use crate::cli::Tool;
use crate::cli::files::spare;
use crate::passes::{Pass, Pipeline};
use crate::{Diagnostic, DiagnosticKind};

/// The passes of the files so far. Clap's parsers take no state.
static LOADED: Mutex<Vec<Pass>> = Mutex::new(Vec::new());

/// The passes of the files that the command line names, and then the tool's.
pub fn known_passes() -> Vec<Pass> {
    let loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    loaded.iter().unique_by(|pass| pass.name()).chain(&Tool::running().passes).cloned().collect()
}

/// Reads a pipeline in which any name with a dot, but for those of the tool's passes, is that of a file.
pub fn parse_pipeline(text: &str, tool: &Tool) -> Result<Pipeline, Diagnostic> {
    let parse = |text: &str| {
        let (name, settings) = text.split_at(text.find('{').unwrap_or(text.len()));
        let name = name.trim_end();
        if name.contains('.') && tool.passes.iter().all(|known| known.name() != name) {
            parse_file(name, settings, tool)
        } else {
            Pipeline::parse_among(text, &tool.passes)
        }
    };
    Pipeline::split(text).map(parse).flatten_ok().collect()
}

fn parse_file(name: &str, settings: &str, tool: &Tool) -> Result<Pipeline, Diagnostic> {
    let mistake = |message: String| Diagnostic::error(DiagnosticKind::Name, message);
    let (file, wanted) = match name.rsplit_once(':') {
        Some((file, wanted)) if !wanted.contains('.') => (file, Some(wanted)),
        _ => (name, None),
    };
    let load = tool.load_passes.as_ref().ok_or_else(|| {
        mistake(format!("this ptxt cannot load passes from `{file}`"))
            .with_help("passes in Python need the `ptxt` that pip installs")
    })?;
    spare(Path::new(file), "it holds a pass")?;
    let passes = load(Path::new(file))?;
    LOADED.lock().unwrap_or_else(PoisonError::into_inner).extend(passes.clone());
    let chosen = match (wanted, &passes[..]) {
        (_, []) => return Err(mistake(format!("`{file}` defines no pass"))),
        (Some(wanted), _) => wanted,
        (None, [only]) => only.name(),
        (None, _) if settings.is_empty() => return Ok(passes.into_iter().collect()),
        (None, _) => {
            let each = passes.iter().map(Pass::name).map(|name| format!("`{file}:{name}`")).join(" or ");
            return Err(
                mistake(format!("`{file}` has several passes")).with_help(format!("set options on {each}"))
            );
        }
    };
    Pipeline::parse_among(&format!("{chosen}{settings}"), &passes)
}
