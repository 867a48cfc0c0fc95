//! What a hook runs in place of its tool: for each tool, where its command line has PTX.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, io};

use memchr::memmem;

use super::caller::{Caller, find_on_path};
use super::channel::{Channel, Request, Script};
use super::failure;
use super::modules::{Modules, lock};
use crate::source::io_error;
use crate::{Diagnostic, Error, Severity};

/// The programs that read PTX.
pub const TOOLS: [&str; 2] = ["ptxas", "fatbinary"];

/// Triton's names for ptxas, with the variables that replace them.
pub const TRITON_TOOLS: [(&str, &str); 2] =
    [("ptxas", "TRITON_PTXAS_PATH"), ("ptxas-blackwell", "TRITON_PTXAS_BLACKWELL_PATH")];

/// The options of ptxas whose value may be the name of a file that is no input.
const PTXAS_NAMING: [&str; 8] =
    ["-o", "--output-file", "-optf", "--options-file", "-e", "--entry", "-arch", "--gpu-name"];

/// How a call came to a hook, which tells where the real tool is.
#[derive(Copy, Clone, PartialEq)]
pub enum Route {
    /// nvcc put the hook before the tool's command line.
    Nvcc,
    /// The tool is the intercepted command itself.
    Given,
    Path,
    Clang,
    Triton,
    /// No tool is called: a hook hands over a file of its own. The words are its origin, it, and where the result goes.
    Filter,
}

impl Route {
    const ALL: [Self; 6] = [Self::Nvcc, Self::Given, Self::Path, Self::Clang, Self::Triton, Self::Filter];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nvcc => "nvcc",
            Self::Given => "given",
            Self::Path => "path",
            Self::Clang => "clang",
            Self::Triton => "triton",
            Self::Filter => "filter",
        }
    }
}

pub struct Calls<'a> {
    channel: &'a Channel,
    modules: Modules<'a>,
    findings: Mutex<Vec<Diagnostic>>,
}

impl<'a> Calls<'a> {
    pub fn new(channel: &'a Channel, modules: Modules<'a>) -> Self {
        Self { channel, modules, findings: Mutex::default() }
    }

    pub fn answer(&self, request: io::Result<Request>) -> Script {
        let request =
            request.map_err(|error| failure(format!("cannot read the call of a hook: {error}")).into());
        request.and_then(|request| self.try_answer(&request)).unwrap_or_else(|error| {
            error.diagnostics().iter().for_each(|found| self.note(found.clone()));
            Script::default()
                .code("printf 'ptxt wrap: %s\\n' ")
                .words([error.to_string()])
                .code(">&2; exit 1")
        })
    }

    pub fn into_findings(self) -> Vec<Diagnostic> {
        let mut findings = std::mem::take(&mut *lock(&self.findings));
        if findings.is_empty() && !self.modules.has_transformed_any() {
            let help = "the build may be up to date, or may call ptxas by its full path, or compile in a library such as NVRTC";
            findings
                .push(warning("the command never reached ptxas, so no PTX was transformed").with_help(help));
        }
        findings
    }

    fn note(&self, found: Diagnostic) {
        let mut findings = lock(&self.findings);
        if !findings.contains(&found) {
            findings.push(found);
        }
    }

    fn try_answer(&self, request: &Request) -> Result<Script, Error> {
        let route =
            Route::ALL.into_iter().find(|route| request.words.first().is_some_and(|it| it == route.name()));
        let (route, tool, arguments) = match (route, &request.words[..]) {
            (Some(Route::Filter), [_, origin, file, output]) => {
                return self.filter(origin, file.as_ref(), output);
            }
            (Some(route @ Route::Nvcc), [_, _prefix, tool, arguments @ ..]) => (route, tool, arguments),
            (Some(route), [_, tool, arguments @ ..]) => (route, tool, arguments),
            _ => return Err(failure("a hook was called without a tool").into()),
        };
        let mut command: Vec<_> =
            [find_tool(route, tool, request)?.into()].into_iter().chain(arguments.to_vec()).collect();
        let mut script = Script::default();
        match Path::new(tool).file_name().and_then(OsStr::to_str) {
            Some("cicc") => return self.cicc(request, command),
            Some("fatbinary") => self.fatbinary(request, &mut command[1..])?,
            // Triton's cache has this text in its keys, wherever a program puts that cache.
            _ if route == Route::Triton && arguments == ["--version"] => {
                script = script
                    .code("echo ")
                    .words([self.channel.folder().file_name().unwrap_or_default()])
                    .code("\n");
            }
            _ => {
                match (0..arguments.len()).find(|&at| is_stream(&arguments[at]) && is_input(arguments, at)) {
                    Some(at) => {
                        return Ok(
                            self.with_stream_saved(request, request.words.len() - arguments.len() + at)
                        );
                    }
                    None => self.ptxas(route, request, &mut command[1..])?,
                }
            }
        }
        Ok(script.exec(command))
    }

    /// nvcc's compiler of device code writes to a file of the hook's, so that the build never has the untransformed text.
    /// All that nvcc then assembles, embeds or keeps is transformed.
    fn cicc(&self, request: &Request, mut command: Vec<OsString>) -> Result<Script, Error> {
        let position = |flag: &str| command.iter().position(|word| word == flag);
        let value = |flag| position(flag).map(|at| at + 1).filter(|&at| at < command.len());
        let origin = value("--orig_src_path_name").map(|at| command[at].clone()).unwrap_or_default();
        let bypass = |what| format!("`{}` is compiled {what}, which is not PTX", origin.display());
        if position("-lto").or(position("-olto")).is_some() {
            let help = "build without `-dlto` and `code=lto_NN`";
            return Err(failure(bypass("to NVVM IR for link-time optimisation")).with_help(help).into());
        } else if position("--emit-optix-ir").is_some() {
            return Err(failure(bypass("to OptiX IR")).with_help("build with `-ptx`").into());
        } else if position("--enable-tile").is_some() {
            self.note(warning(bypass("in part to Tile IR")));
        }
        let Some(at) = value("-o") else { return Ok(Script::default().exec(command)) };
        let file = request.folder.join("cicc.ptx").into_os_string();
        let output = std::mem::replace(&mut command[at], file.clone());
        let filter = [self.channel.hook().into(), Route::Filter.name().into(), origin, file, output];
        Ok(Script::default().words(command).code("&& ").exec(filter))
    }

    fn filter(&self, origin: &OsStr, file: &Path, output: &OsStr) -> Result<Script, Error> {
        self.modules.transform_in_place(file, Some(Path::new(origin)).filter(|_| !origin.is_empty()))?;
        if file == output {
            return Ok(Script::default().code("true"));
        }
        // The output may be one of the hook's streams.
        let script = Script::default().code("PATH=$ptxt_path; cat ").words([file]);
        let script = if output == "-" { script } else { script.code(">").words([output]) };
        Ok(script.code("&& rm ").words([file]))
    }

    /// Only the hook can read its streams. It saves one, and calls again.
    fn with_stream_saved(&self, request: &Request, position: usize) -> Script {
        let (mut words, file) = (request.words.clone(), request.folder.join("stream.ptx"));
        let stream = std::mem::replace(&mut words[position], file.clone().into());
        let script = Script::default().code("PATH=$ptxt_path cat ").words([stream]).code(">").words([file]);
        script.code("&& ").exec([self.channel.hook()]).words(words)
    }

    fn ptxas(&self, route: Route, request: &Request, arguments: &mut [OsString]) -> Result<(), Error> {
        // A file that is missing is for ptxas to report.
        let is_file =
            |&at: &usize| is_input(arguments, at) && request.current_dir.join(&arguments[at]).is_file();
        let inputs: Vec<_> = (0..arguments.len()).filter(is_file).collect();
        let has = |flags: &[&str]| arguments.iter().any(|it| flags.iter().any(|flag| is_option(it, flag)));
        if has(&["-ias", "--input-as-string"]) || inputs.is_empty() && has(&["-optf", "--options-file"]) {
            let message = "ptxas was given its PTX in an argument or through a file of options";
            return Err(failure(message).with_help("name a file of PTX on its command line").into());
        }
        for at in inputs {
            let Some(copy) = self.copy(request, at, &arguments[at])? else { continue };
            // A shell may stand between nvcc and the hook.
            let callers = [Some(Caller(request.caller)), Caller(request.caller).parent()];
            if route == Route::Nvcc && !callers.iter().flatten().any(|it| it.has_flag(&["-cubin", "--cubin"]))
            {
                let message =
                    format!("nvcc was given `{}`, and embeds such a file as it is", arguments[at].display());
                self.note(warning(message).with_help(
                    "the machine code is transformed; for the PTX too, run `ptxt opt` on the file",
                ));
            }
            arguments[at] = copy.into();
        }
        Ok(())
    }

    /// An image is `--image3=kind=ptx,sm=80,file=k.ptx`, or before CUDA 13 `--image=profile=compute_80,file=k.ptx`.
    fn fatbinary(&self, request: &Request, arguments: &mut [OsString]) -> Result<(), Error> {
        const FILE: &[u8] = b"file=";
        for (at, argument) in arguments.iter_mut().enumerate() {
            if is_option(argument, "-optf") || is_option(argument, "--options-file") {
                self.note(warning(
                    "fatbinary was given a file of options, and embeds the PTX named there as it is",
                ));
            }
            let word = argument.as_bytes();
            let is_ptx = ["kind=ptx", "profile=compute_"]
                .iter()
                .any(|mark| memmem::find(word, mark.as_bytes()).is_some());
            let mut keys =
                memmem::find_iter(word, FILE).filter(|&key| key == 0 || b"=,".contains(&word[key - 1]));
            let Some(start) = keys.next().filter(|_| is_ptx).map(|key| key + FILE.len()) else { continue };
            let end = memchr::memchr(b',', &word[start..]).map_or(word.len(), |length| start + length);
            if let Some(copy) = self.copy(request, at, OsStr::from_bytes(&word[start..end]))? {
                *argument =
                    OsString::from_vec([&word[..start], copy.as_os_str().as_bytes(), &word[end..]].concat());
            }
        }
        Ok(())
    }

    /// The file may be one of the user's, so the tool gets a copy. That has the same name, which its messages show.
    fn copy(&self, request: &Request, position: usize, file: &OsStr) -> Result<Option<PathBuf>, Error> {
        let (file, folder) = (request.current_dir.join(file), request.folder.join(position.to_string()));
        fs::create_dir(&folder).map_err(|error| io_error("create", &folder.display().to_string(), &error))?;
        self.modules.transformed_copy(&file, &folder.join(file.file_name().unwrap_or_default()))
    }
}

fn find_tool(route: Route, tool: &OsStr, request: &Request) -> Result<PathBuf, Diagnostic> {
    let (caller, on_path) =
        (Caller(request.caller), |tool| find_on_path(tool, &request.path, &request.current_dir));
    let found = match route {
        // The hook's shell looks it up, as the caller's would have.
        Route::Nvcc | Route::Given | Route::Filter => Some(tool.into()),
        Route::Path => on_path(tool),
        Route::Clang if caller.has_flag(&["--ptxas-path"]) => {
            return Err(failure("clang's `--ptxas-path` goes past the hooks")
                .with_help("use `--cuda-path` in its place"));
        }
        Route::Clang => caller.clang_tool(tool),
        Route::Triton => {
            let variable =
                TRITON_TOOLS.iter().find(|(name, _)| tool == *name).and_then(|(_, it)| env::var_os(it));
            let chosen = variable.map(|it| request.current_dir.join(it)).filter(|file| file.is_file());
            chosen.or_else(|| caller.triton_tool(tool)).or_else(|| on_path("ptxas".as_ref()))
        }
    };
    found.ok_or_else(|| failure(format!("cannot find the `{}` that the build meant to run", tool.display())))
}

/// Whether an argument of ptxas is neither an option nor, as far as that matters, the value of one.
fn is_input(arguments: &[OsString], at: usize) -> bool {
    let is_value = at > 0 && PTXAS_NAMING.iter().any(|option| arguments[at - 1] == *option);
    !is_value && (arguments[at] == "-" || !arguments[at].as_bytes().starts_with(b"-"))
}

fn is_stream(file: &OsStr) -> bool {
    file == "-"
        || ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|place| Path::new(file).starts_with(place))
}

/// Whether a word is `flag` or `flag=VALUE`.
fn is_option(word: &OsStr, flag: &str) -> bool {
    word.as_bytes().strip_prefix(flag.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'=', ..]))
}

fn warning(message: impl Into<String>) -> Diagnostic {
    failure(message).with_severity(Severity::Warning)
}
