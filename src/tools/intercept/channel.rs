//! The hooks, and how they reach this process.
//!
//! A hook leaves its arguments in a folder of its own, and sends that folder's name through a named pipe. The reply is a
//! shell script, which the hook runs in its own process, so a tool gets the streams, variables and signals that it
//! would have got. `hook.sh` is the other half.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, process, thread};

use rustix::fs::{Access, Mode, OFlags};
use tempfile::TempDir;

const PRIVATE: u32 = 0o700;
const QUEUE: &str = "queue";
const SERVING: &str = "serving";
const CALLS: &str = "calls";

#[derive(Debug)]
pub struct Channel {
    folder: TempDir,
    queue: File,
}

/// One call of a hook.
pub struct Request {
    /// A folder for the files of this call.
    pub folder: PathBuf,
    /// The number of the process that called.
    pub caller: u32,
    pub current_dir: PathBuf,
    /// Its `PATH`.
    pub path: OsString,
    /// The route, and then the tool and its arguments.
    pub words: Vec<OsString>,
}

/// Shell code, in which every word of a command stays one word.
#[derive(Default)]
pub struct Script(Vec<u8>);

impl Script {
    pub fn code(mut self, code: &str) -> Self {
        self.0.extend(code.as_bytes());
        self
    }

    pub fn words(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for word in words {
            let bytes: Vec<_> = word.as_ref().as_bytes().iter().copied().filter(|&byte| byte != 0).collect();
            self.0.extend(&*shlex::bytes::try_quote(&bytes).expect("only a NUL cannot be quoted"));
            self.0.push(b' ');
        }
        self
    }

    pub fn exec(self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.code("exec ").words(words)
    }

    fn install(self, path: &Path) -> io::Result<()> {
        fs::write(path, [b"#!/bin/sh\n", &self.0[..]].concat())?;
        fs::set_permissions(path, Permissions::from_mode(PRIVATE))?;
        // This fails where the file system runs nothing, and a search of `PATH` would silently pass the hook by.
        Ok(rustix::fs::access(path, Access::EXEC_OK)?)
    }
}

impl Channel {
    pub fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("ptxt-wrap-").permissions(Permissions::from_mode(PRIVATE));
        let folder = builder.tempdir_in(std::path::absolute(env::temp_dir())?)?;
        let (home, queue) = (folder.path(), folder.path().join(QUEUE));
        fs::create_dir(home.join(CALLS))?;
        make_pipe(&queue)?;
        Script::default()
            .code("ptxt_folder=")
            .words([home])
            .code("ptxt_path=")
            .words([env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into())])
            .code(&format!("ptxt_process={}\n{}", process::id(), include_str!("hook.sh")))
            .install(&Self::hook_in(home))?;
        // As a writer too, it neither waits for a hook nor ever reads an end.
        Ok(Self { queue: File::options().read(true).write(true).open(queue)?, folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The script that takes a route, a tool and its arguments.
    pub fn hook(&self) -> PathBuf {
        Self::hook_in(self.folder())
    }

    pub fn hook_in(folder: &Path) -> PathBuf {
        folder.join("ptxt-hook")
    }

    /// Whether a folder holds hooks, of this channel or of another.
    pub fn has_hooks(folder: &Path) -> bool {
        folder.parent().is_some_and(|home| Self::hook_in(home).exists())
    }

    /// Adds the script `route/name`, which calls the hook with those two words.
    pub fn add_hook(&self, route: &str, name: &str) -> io::Result<()> {
        let folder = self.folder().join(route);
        fs::create_dir_all(&folder)?;
        Script::default()
            .exec([self.hook()])
            .words([route, name])
            .code("\"$@\"\n")
            .install(&folder.join(name))
    }

    /// Answers requests, each on a thread of its own, until `run` and all the answers are done.
    ///
    /// A hook that gets no reply fails, so there is nothing to do about an error in making one.
    pub fn serve<T>(
        &self,
        answer: impl Fn(io::Result<Request>) -> Script + Sync,
        run: impl FnOnce() -> T,
    ) -> T {
        let (answer, calls) = (&answer, self.folder().join(CALLS));
        _ = File::create(self.folder().join(SERVING));
        thread::scope(|scope| {
            scope.spawn(move || {
                let names = BufReader::new(&self.queue).lines().map_while(Result::ok);
                for folder in names.take_while(|name| !name.is_empty()).map(|name| calls.join(name)) {
                    let Ok(busy) = accept(&folder) else { continue };
                    _ = thread::Builder::new().spawn_scoped(scope, move || {
                        let reply = answer(Request::read(&folder)).code("\nexit\n");
                        _ = crate::write_file(folder.join("reply"), &reply.0);
                        drop(busy);
                    });
                }
            });
            let _closing = Closing(self);
            run()
        })
    }
}

/// Ends the queue, even if what was being served panics.
struct Closing<'a>(&'a Channel);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        _ = fs::remove_file(self.0.folder().join(SERVING));
        _ = (&self.0.queue).write_all(b"\n");
    }
}

#[cfg(not(target_vendor = "apple"))]
fn make_pipe(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, Mode::RUSR | Mode::WUSR)?)
}

/// There is no ptxas for macOS.
#[cfg(target_vendor = "apple")]
fn make_pipe(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Tells a hook that its call is taken. It then waits until the file is closed. This fails if the hook is gone.
fn accept(call: &Path) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut busy = File::from(rustix::fs::open(call.join("busy"), flags, Mode::empty())?);
    busy.write_all(b"\n").map(|()| busy)
}

impl Request {
    fn read(folder: &Path) -> io::Result<Self> {
        let mut words = split_at_nuls(&fs::read(folder.join("request"))?).into_iter();
        let mut next = || words.next().ok_or(io::ErrorKind::UnexpectedEof);
        let caller = next()?.to_string_lossy().parse().map_err(io::Error::other)?;
        Ok(Self {
            folder: folder.into(),
            caller,
            current_dir: next()?.into(),
            path: next()?,
            words: words.collect(),
        })
    }
}

/// The words of a list in which a NUL ends each.
pub fn split_at_nuls(bytes: &[u8]) -> Vec<OsString> {
    let words = bytes.split_inclusive(|&byte| byte == 0);
    words.map(|word| OsString::from_vec(word.strip_suffix(b"\0").unwrap_or(word).into())).collect()
}
