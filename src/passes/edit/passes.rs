//! The edits as passes: reads their options, and finds the symbols that those name.

use itertools::Itertools;

use super::{Bound, Wanted};
use crate::ir::{Changed, NamePattern, Symbol};
use crate::isa::{Arch, Version};
use crate::passes::kernel_context::KERNEL;
use crate::passes::link::spelled_out;
use crate::passes::{Options, Pass, PassOption};
use crate::{Container, Diagnostic, DiagnosticKind, Error, Module};

const VERSION: PassOption =
    PassOption::text("version", "Such as 8.0, or `least`, which it is if neither option is set");
const TARGET: PassOption = PassOption::text("target", "Such as sm_80, or `least`");

const FROM: PassOption =
    PassOption::text("from", "The function, kernel or variable, by any spelling or a glob");
const TO: PassOption = PassOption::text("to", "Its new name");

const NAME: PassOption = PassOption::text("name", "The function or kernel, by any spelling or a glob");
const FILE: PassOption = PassOption::file("from", "The file of the other module");
const WITH: PassOption = PassOption::text("with", "The function to take from it, if that has another name");

const MAXNTID: PassOption =
    PassOption::text("maxntid", "The largest block, such as 256 or 16x16; `none` removes a bound");
const REQNTID: PassOption = PassOption::text("reqntid", "The only block, such as 256 or 16x16");
const MINNCTAPERSM: PassOption =
    PassOption::text("minnctapersm", "The blocks that a multiprocessor is to hold");
const MAXNREG: PassOption = PassOption::text("maxnreg", "The most registers of a thread");

const OPTIONAL: PassOption =
    PassOption::new("optional", 0, "1 leaves a module alone if nothing has the name");

type Edit = fn(&mut Module, &Options) -> Result<Changed, Error>;

pub(in crate::passes) fn all() -> [Pass; 4] {
    let pass = |name: &str, edit: Edit, options: &[PassOption], help: &str| {
        Pass::on_module_with_options(name, edit).on_blocks().with_options(options).with_help(help)
    };
    [
        pass(
            "retarget",
            retarget,
            &[VERSION, TARGET],
            "Change `.version` or `.target`, if the code allows it",
        ),
        pass("rename", rename, &[FROM, TO, OPTIONAL], "Give a symbol another name"),
        pass(
            "replace-function",
            replace,
            &[NAME, FILE, WITH, OPTIONAL],
            "Take a function from another module",
        ),
        pass(
            "set-launch-bounds",
            set_launch_bounds,
            &[KERNEL, MAXNTID, REQNTID, MINNCTAPERSM, MAXNREG, OPTIONAL],
            "Bound the blocks and registers of kernels",
        ),
    ]
}

fn retarget(module: &mut Module, options: &Options) -> Result<Changed, Error> {
    fn wanted<T>(text: &str, parse: fn(&str) -> Option<T>) -> Option<Wanted<T>> {
        if text == "least" { Some(Wanted::Least) } else { parse(text).map(Wanted::Exactly) }
    }
    let version =
        parsed(options, VERSION, "a version such as `8.0`, or `least`", |it| wanted(it, Version::from_name))?;
    let arch =
        parsed(options, TARGET, "a target such as `sm_80`, or `least`", |it| wanted(it, Arch::from_name))?;
    let default = if arch.is_some() { Wanted::Same } else { Wanted::Least };
    super::retarget(module, version.unwrap_or(default), arch.unwrap_or(Wanted::Same))
}

fn rename(module: &mut Module, options: &Options) -> Result<Changed, Error> {
    let [from, to] = required(options, [FROM, TO], "rename{from=old,to=new}")?;
    let Some(symbols) = unless_optional(options, module.symbols_matching(&[NamePattern::new(from)]))? else {
        return Ok(Changed::No);
    };
    super::rename(module, only(module, from, &symbols)?, to)
}

fn replace(module: &mut Module, options: &Options) -> Result<Changed, Error> {
    let [name, file] = required(options, [NAME, FILE], "replace-function{name=f,from=new.ptx}")?;
    let Some(funcs) = unless_optional(options, module.funcs_matching(&[NamePattern::new(name)]))? else {
        return Ok(Changed::No);
    };
    let func = only(module, name, &funcs)?;
    let with = Some(options.text(WITH)).filter(|it| !it.is_empty()).unwrap_or(&module.cx[module.name(func)]);
    let container = Container::read(file)?;
    if container.module_count() > 1 {
        let error = Diagnostic::error(
            DiagnosticKind::Io,
            format!("`{file}` has {} modules", container.module_count()),
        );
        return Err(error.with_help("save them with `ptxt extract --all`, and name one").into());
    }
    let source = container.into_module(&[])?;
    let in_file =
        |found: &[Diagnostic]| Error::in_text(found.iter().map(|it| spelled_out(&source, it)).collect(), "");
    let donor =
        Module::lower_from_source(module.cx.clone(), &source).map_err(|it| in_file(it.diagnostics()))?;
    let new = donor.funcs_matching(&[NamePattern::new(with)]).and_then(|funcs| only(&donor, with, &funcs));
    let new = new.map_err(|error| in_file(&[error]))?;
    super::replace_function(module, func, (donor, &source), new).map(|()| Changed::Yes)
}

fn set_launch_bounds(module: &mut Module, options: &Options) -> Result<Changed, Error> {
    fn unless_none<T>(text: &str, parse: fn(&str) -> Option<T>) -> Option<Option<T>> {
        if text == "none" { Some(None) } else { parse(text).map(Some) }
    }
    let block = |option| {
        parsed(options, option, "a block such as `256` or `16x16`, or `none`", |it| unless_none(it, extents))
    };
    let count =
        |option| parsed(options, option, "a number, or `none`", |it| unless_none(it, |it| it.parse().ok()));
    let bounds = [
        block(MAXNTID)?.map(Bound::MaxNTid),
        block(REQNTID)?.map(Bound::ReqNTid),
        count(MINNCTAPERSM)?.map(Bound::MinNCtaPerSm),
        count(MAXNREG)?.map(Bound::MaxNReg),
    ];
    let bounds: Vec<_> = bounds.into_iter().flatten().collect();
    if bounds.is_empty() {
        return Err(mistake("no bound is given")
            .with_help("write `set-launch-bounds{maxntid=256}`, for example")
            .into());
    }
    let glob = Some(options.text(KERNEL)).filter(|glob| !glob.is_empty()).map(NamePattern::new);
    let kernels = unless_optional(options, module.kernels_matching(glob.as_slice()))?;
    super::set_launch_bounds(module, &kernels.unwrap_or_default(), &bounds)
}

/// `256`, `16x16` or `8x8x4`
fn extents(text: &str) -> Option<[u32; 3]> {
    let given: Vec<u32> =
        text.split(['x', ',']).map(|extent| extent.trim().parse().ok()).collect::<Option<_>>()?;
    (given.len() <= 3).then(|| [0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(1)))
}

/// `None` if the option is not set.
fn parsed<T>(
    options: &Options,
    option: PassOption,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Diagnostic> {
    let refuse = |text| {
        mistake(format!("`{}` cannot be `{text}`", option.name)).with_help(format!("it is {expected}"))
    };
    Some(options.text(option))
        .filter(|it| !it.is_empty())
        .map(|it| parse(it).ok_or_else(|| refuse(it)))
        .transpose()
}

fn required<'a>(
    options: &'a Options,
    wanted: [PassOption; 2],
    example: &str,
) -> Result<[&'a str; 2], Diagnostic> {
    match wanted.iter().find(|&&option| options.text(option).is_empty()) {
        Some(missing) => Err(mistake(format!("the option `{}` is missing", missing.name))
            .with_help(format!("write `{example}`, for example"))),
        None => Ok(wanted.map(|option| options.text(option))),
    }
}

/// A build runs one pipeline on all its modules, of which few have any one name.
fn unless_optional<T>(options: &Options, found: Result<T, Diagnostic>) -> Result<Option<T>, Diagnostic> {
    if options.get(OPTIONAL) == 0 { found.map(Some) } else { Ok(found.ok()) }
}

fn only<T: Copy + Into<Symbol>>(module: &Module, pattern: &str, found: &[T]) -> Result<T, Diagnostic> {
    found.iter().copied().exactly_one().map_err(|_| {
        let names =
            found.iter().take(2).map(|&it| format!("`{}`", &module.cx[module.name(it)])).join(" and ");
        mistake(format!("`{pattern}` matches {} symbols, such as {names}", found.len()))
            .with_help("name just one")
    })
}

fn mistake(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Name, message)
}
