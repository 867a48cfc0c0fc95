//! The page's style and script, joined from a file for each job.

/// The files of a folder, one after another.
macro_rules! joined {
    ($folder:literal, $extension:literal, [$($name:literal),* $(,)?]) => {
        concat!($(include_str!(concat!($folder, "/", $name, $extension))),*)
    };
}

/// Every rule is inside `.ptxt`, so that a fragment leaves the page around it alone.
pub(super) const STYLE: &str = joined!(
    "style",
    ".css",
    ["base", "toolbar", "index", "symbol", "code", "overlays", "versions", "flow", "panes", "sass", "tips"]
);

/// The files share one scope. While the page loads, each can use only those before it.
pub(super) const SCRIPT: &str = joined!(
    "script",
    ".js",
    [
        "dom",
        "input",
        "packing",
        "settings",
        "bar",
        "scrolling",
        "lists",
        "folding",
        "navigation",
        "history",
        "panes",
        "values",
        "moving",
        "stops",
        "outline",
        "passes",
        "tips",
        "resizing",
        "search",
        "start"
    ]
);
