//! The modules that a benchmark was given on its command line.

use std::path::{Path, PathBuf};

/// A file, or all `.ptx` files below a folder.
pub struct Input {
    pub name: String,
    pub files: Vec<PathBuf>,
}

/// One input for each argument; without any, the sample kernels.
pub fn from_arguments() -> Vec<Input> {
    let mut paths: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    if paths.is_empty() {
        paths.push("examples/kernels".to_owned());
    }
    let input = |path: String| {
        let path = Path::new(&path);
        Input { name: path.file_name().unwrap_or_default().display().to_string(), files: files_below(path) }
    };
    paths.into_iter().map(input).collect()
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return path
            .extension()
            .is_some_and(|extension| extension == "ptx")
            .then(|| path.to_owned())
            .into_iter()
            .collect();
    }
    let entries = std::fs::read_dir(path).expect("the folder can be read");
    let mut files: Vec<_> =
        entries.flat_map(|entry| files_below(&entry.expect("the folder can be read").path())).collect();
    files.sort();
    files
}
