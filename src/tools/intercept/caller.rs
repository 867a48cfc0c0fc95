//! Finds the very tool that a program would have run without a hook, since another might give other machine code.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use rustix::fs::Access;

use super::channel::{Channel, split_at_nuls};

/// A running process, as Linux shows it. Elsewhere nothing is known of it.
#[derive(Copy, Clone)]
pub struct Caller(pub u32);

impl Caller {
    fn file(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    fn words(self, name: &str) -> Vec<OsString> {
        split_at_nuls(&fs::read(self.file(name)).unwrap_or_default())
    }

    /// Whether a word of its command line starts with one of `flags`.
    pub fn has_flag(self, flags: &[&str]) -> bool {
        self.words("cmdline")
            .iter()
            .any(|word| flags.iter().any(|flag| word.as_bytes().starts_with(flag.as_bytes())))
    }

    pub fn parent(self) -> Option<Self> {
        let status = fs::read_to_string(self.file("status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok()).map(Self)
    }

    /// The tool that comes with the Triton that it has loaded.
    pub fn triton_tool(self, tool: &OsStr) -> Option<PathBuf> {
        let maps = fs::read(self.file("maps")).ok()?;
        let mut files = maps.split(|&byte| byte == b'\n').filter_map(|line| {
            Some(Path::new(OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..])))
        });
        let package = files.find(|file| file.ends_with("_C/libtriton.so"))?.parent()?.parent()?;
        Some(package.join("backends/nvidia/bin").join(tool))
    }

    /// The tool that it lists, being clang, when it is run again with `-###` and without the hooks.
    pub fn clang_tool(self, tool: &OsStr) -> Option<PathBuf> {
        let words = self.words("cmdline");
        let (name, arguments) = words.split_first()?;
        let mut clang = Command::new(fs::read_link(self.file("exe")).ok()?);
        clang
            .arg0(name)
            .arg("-###")
            .args(arguments)
            .current_dir(fs::read_link(self.file("cwd")).ok()?)
            .env_clear();
        for setting in self.words("environ") {
            let mut parts = setting.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let (Some(variable), Some(value)) = (parts.next(), parts.next()) else { continue };
            if variable == "PATH" || variable == "COMPILER_PATH" {
                clang.env(variable, env::join_paths(without_hooks(value)).ok()?);
            } else {
                clang.env(variable, value);
            }
        }
        let listing = clang.stdin(Stdio::null()).output().ok()?.stderr;
        let commands = listing.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b" \""));
        let programs = commands.filter_map(|line| shlex::bytes::Shlex::new(line).next());
        programs
            .map(|program| PathBuf::from(OsString::from_vec(program)))
            .find(|it| it.file_name() == Some(tool))
    }
}

/// The first program of this name in the folders of `path` that is not a hook.
pub fn find_on_path(tool: &OsStr, path: &OsStr, current_dir: &Path) -> Option<PathBuf> {
    let mut candidates = without_hooks(path).map(|folder| current_dir.join(folder).join(tool));
    candidates.find(|file| file.is_file() && rustix::fs::access(file, Access::EXEC_OK).is_ok())
}

fn without_hooks(path: &OsStr) -> impl Iterator<Item = PathBuf> {
    env::split_paths(path).filter(|folder| !Channel::has_hooks(folder))
}
