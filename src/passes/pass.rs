//! A pass: a transform with a name, a line of help and options.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use super::PassContext;
use crate::flow::InFlight;
use crate::ir::{Changed, FuncBody, FuncDef};
use crate::{Context, Diagnostic, DiagnosticKind, Error, Module, Severity, verify};

type OnModule = dyn Fn(&mut Module, &Options) -> Result<Changed, Error> + Send + Sync;
type OnFunc = dyn Fn(&mut PassContext<'_>) -> Result<Changed, Diagnostic> + Send + Sync;

#[derive(Clone)]
pub(super) enum Run {
    OnModule(Arc<OnModule>),
    OnFunc(Arc<OnFunc>),
}

/// What a pass needs of a function.
#[derive(Copy, Clone, PartialEq)]
pub(super) enum Needs {
    Nothing,
    Structure,
    /// Structure, and a wait before each use of what a `wgmma` computes. If the pass then leaves a value in flight where it
    /// would have to be copied, its work on that function is undone.
    Waits,
}

/// A number or a name that a pass lets its user set, as in `unroll-loops{limit=512}`.
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PassOption {
    /// What a pipeline calls it.
    pub name: &'static str,
    /// `None` for a text, which is empty unless it is set.
    default: Option<u32>,
    /// Whether it names a file that the pass reads.
    is_file: bool,
    /// The line that says what it means.
    pub help: &'static str,
}

impl PassOption {
    /// Declares a number, for [`Pass::with_options`].
    pub const fn new(name: &'static str, default: u32, help: &'static str) -> Self {
        Self { name, default: Some(default), is_file: false, help }
    }

    /// Declares a text, such as the name of a kernel. In a pipeline, one with commas or spaces stands in double quotes.
    pub const fn text(name: &'static str, help: &'static str) -> Self {
        Self { name, default: None, is_file: false, help }
    }

    /// Declares the path of a file that the pass reads. The command keeps its outputs off that file.
    pub const fn file(name: &'static str, help: &'static str) -> Self {
        Self { is_file: true, ..Self::text(name, help) }
    }
}

/// The options of one pass, with their values.
#[derive(Clone, Debug, Default)]
pub struct Options(Vec<(PassOption, String)>);

impl Options {
    /// The value of a number. One that the pass did not declare has its default.
    pub fn get(&self, option: PassOption) -> usize {
        self.text(option).parse().unwrap_or(option.default.unwrap_or(0) as usize)
    }

    /// The value of a text.
    pub fn text(&self, option: PassOption) -> &str {
        self.iter().find(|(known, _)| known.name == option.name).map_or("", |(_, value)| value)
    }

    /// The [files](PassOption::file) that are set.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.iter().filter(|(option, value)| option.is_file && !value.is_empty()).map(|(_, it)| Path::new(it))
    }

    /// Each with its value as text.
    pub fn iter(&self) -> impl Iterator<Item = (PassOption, &str)> {
        self.0.iter().map(|(option, value)| (*option, value.as_str()))
    }
}

/// A transform with a name. A [built-in](Pass::built_in) one parses from its name or an alias, and any options:
/// `"dce".parse()`, `"unroll-loops{limit=512}".parse()`.
#[derive(Clone)]
pub struct Pass {
    name: String,
    pub(super) aliases: &'static [&'static str],
    help: String,
    pub(super) options: Options,
    pub(super) run: Run,
    pub(super) needs: Needs,
    /// It is one of ptxt's own, which leave valid IR and keep what each thread computes.
    pub(crate) is_trusted: bool,
}

impl Pass {
    /// A pass over each function that has a body. It may run on several at once.
    pub fn new(
        name: &str,
        run: impl Fn(&mut PassContext<'_>) -> Result<(), Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self::running(name, Run::OnFunc(Arc::new(move |func| run(func).map(|()| Changed::No))))
    }

    /// As [`Pass::new`], for a pass that needs only the body.
    pub fn on_bodies(
        name: &str,
        run: impl Fn(&Context, &mut FuncBody) -> Changed + Send + Sync + 'static,
    ) -> Self {
        let run = move |func: &mut PassContext<'_>| {
            Ok(func.def.body_mut().map_or(Changed::No, |body| run(func.cx, body)))
        };
        Self::running(name, Run::OnFunc(Arc::new(run)))
    }

    /// A pass over every function, with or without a body, that may change its parameters or directives.
    pub fn on_funcs(
        name: &str,
        run: impl Fn(&Context, &mut FuncDef) -> Result<Changed, Diagnostic> + Send + Sync + 'static,
    ) -> Self {
        Self::on_module(name, move |module| Ok(module.for_each_func(&run)?))
    }

    /// A pass over the whole module.
    pub fn on_module(
        name: &str,
        run: impl Fn(&mut Module) -> Result<Changed, Error> + Send + Sync + 'static,
    ) -> Self {
        Self::on_module_with_options(name, move |module, _| run(module))
    }

    /// As [`Pass::on_module`], for a pass that has options.
    pub fn on_module_with_options(
        name: &str,
        run: impl Fn(&mut Module, &Options) -> Result<Changed, Error> + Send + Sync + 'static,
    ) -> Self {
        Self::running(name, Run::OnModule(Arc::new(run)))
    }

    fn running(name: &str, run: Run) -> Self {
        let (name, help, options) = (name.to_owned(), String::new(), Options::default());
        Self { name, aliases: &[], help, options, run, needs: Needs::Structure, is_trusted: false }
    }

    /// Makes it take functions in the form that they have, which is a graph of blocks until something structurizes them.
    #[must_use]
    pub fn on_blocks(self) -> Self {
        Self { needs: Needs::Nothing, ..self }
    }

    pub(super) fn trusted(self, needs: Needs) -> Self {
        Self { is_trusted: true, needs, ..self }
    }

    /// Gives it a line that says what it does.
    #[must_use]
    pub fn with_help(self, help: &str) -> Self {
        Self { help: help.to_owned(), ..self }
    }

    /// Declares the options that it reads.
    #[must_use]
    pub fn with_options(mut self, options: &[PassOption]) -> Self {
        let default = |option: &PassOption| option.default.map_or(String::new(), |number| number.to_string());
        self.options.0.extend(options.iter().map(|option| (*option, default(option))));
        self
    }

    /// Sets one of its options.
    ///
    /// # Errors
    /// If it has none of that name, or a number is given something else.
    pub fn set(mut self, name: &str, value: impl ToString) -> Result<Self, Diagnostic> {
        let names: Vec<_> = self.options.iter().map(|(option, _)| option.name).collect();
        let Some(index) = names.iter().position(|&known| known == name) else {
            let help = if names.is_empty() {
                "it has none".to_owned()
            } else {
                format!("it has {}", names.join(", "))
            };
            return Err(mistake(format!("`{}` has no option `{name}`", self.name)).with_help(help));
        };
        let (value, (option, slot)) = (value.to_string(), &mut self.options.0[index]);
        if option.default.is_some() && value.parse::<u32>().is_err() {
            return Err(
                mistake(format!("`{name}` cannot be `{value}`")).with_help("it is a whole number below 2^32")
            );
        }
        *slot = value;
        Ok(self)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names that other compilers have for it.
    pub fn aliases(&self) -> &[&str] {
        self.aliases
    }

    /// The line that says what it does; empty if it was given none.
    pub fn help(&self) -> &str {
        &self.help
    }

    /// Its options.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Gives a function the form that the pass needs, and runs `run` on it.
    pub(super) fn run_on_func(
        &self,
        run: &OnFunc,
        func: &mut PassContext<'_>,
    ) -> Result<Changed, Diagnostic> {
        if func.def.is_frozen && self.is_trusted && self.needs != Needs::Nothing {
            return Ok(Changed::No);
        }
        let structured = if self.needs == Needs::Nothing { Changed::No } else { func.structurize() };
        let mut original = None;
        if self.needs == Needs::Waits {
            let in_flight = func.analysis::<InFlight>();
            if let Some(reader) = in_flight.early_use(func.cx, func.body()) {
                let context = format!("the optimiser skips `{}`", &func.cx[func.def.name]);
                func.skip(
                    reader.error("this may read a result of a `wgmma` before its wait").prefixed(&context),
                );
                return Ok(structured);
            }
            original = (!in_flight.is_empty()).then(|| func.body().clone());
        }
        let (revision, told) = (func.body().revision, func.warnings.len());
        let reported = run(func).map_err(|error| error.in_func_named(&func.cx[func.def.name]))?;
        // A pass on the bare body may have put another in its place.
        if reported == Changed::Yes {
            *func.cache = Default::default();
        }
        if let Some(original) = original.filter(|_| func.body().revision != revision)
            && let Err(reason) = verify::check_uncopyable(func.cx, func.def, func.body())
        {
            *func.def.body_mut().expect("it had a body") = original;
            *func.cache = Default::default();
            func.skip(reason);
        }
        for remark in func.warnings[told..].iter_mut().filter(|it| it.severity() == Severity::Remark) {
            *remark =
                remark.clone().prefixed(&format!("`{}` skips `{}`", self.name, &func.cx[func.def.name]));
        }
        Ok(structured | reported | (func.body().revision != revision).into())
    }
}

/// Shows `is_separator` only the characters of a text that are outside double quotes.
pub(super) fn outside_quotes(mut is_separator: impl FnMut(char) -> bool) -> impl FnMut(char) -> bool {
    let mut is_quoted = false;
    move |c| {
        is_quoted ^= c == '"';
        !is_quoted && is_separator(c)
    }
}

fn mistake(message: String) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Name, message)
}

impl FromStr for Pass {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Self::parse_among(text, &Self::built_in().collect::<Vec<_>>())
    }
}

impl Pass {
    /// One of `known`, by its name or an alias, with the options that `text` sets.
    pub(super) fn parse_among(text: &str, known: &[Self]) -> Result<Self, Diagnostic> {
        let (name, settings) =
            text.split_once('{').map_or((text, "}"), |(name, settings)| (name.trim(), settings));
        let pass =
            known.iter().find(|pass| pass.name == name || pass.aliases.contains(&name)).ok_or_else(|| {
                let names: Vec<_> = known.iter().map(Self::name).collect();
                mistake(format!("there is no pass `{name}`"))
                    .with_help(format!("the passes are {}", names.join(", ")))
                    .suggest(name, &names)
            })?;
        let malformed = || {
            mistake(format!("`{text}` is not like `unroll-loops{{limit=512,levels=1}}`"))
                .with_help("put a value that has a space or a comma in double quotes")
        };
        let settings = settings.strip_suffix('}').filter(|it| it.matches('"').count() % 2 == 0);
        let settings = settings.ok_or_else(malformed)?.split(outside_quotes(|c| matches!(c, ',' | ' ')));
        settings.filter(|setting| !setting.is_empty()).try_fold(pass.clone(), |pass, setting| {
            let (option, value) = setting.split_once('=').ok_or_else(malformed)?;
            pass.set(option, value.replace('"', ""))
        })
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pass").field(&self.name).finish()
    }
}
