//! The verifier. [`Module::verify`] lists its checks.

mod body;
mod node;

use std::fmt::Display;

use rustc_hash::FxHashSet;

pub(crate) use body::check_body;

use crate::flow::{Cfg, Copies, Registers};
use crate::ir::{At, FuncBody, FuncDef, Legalizer, Node, NodeKind, Symbol, Type, VarDef};
use crate::isa::{Linkage, SpecialReg, StateSpace};
use crate::syntax::is_identifier;
use crate::{Context, Diagnostic, DiagnosticKind, Error, Module, parallel};

impl Module {
    /// Checks that the IR keeps its rules, and so can be lifted.
    ///
    /// - Symbols have distinct names that PTX allows, and every symbol that is used exists.
    /// - An import has no body or initialiser, and a kernel has no results and only `.param` parameters.
    /// - Every value is read only where it is visible: after it is made, and inside its region or a dominated block.
    /// - Regions give, and jumps pass, as many values as are expected, of the right types.
    /// - An exit or a jump ends its region; jumps stand only at the ends of blocks, and lead to blocks.
    /// - Tests read a predicate, a selector or a 32-bit index. A selector is no operand of any instruction,
    ///   and only structured functions have any.
    /// - Instructions fit the table, and those that a pass made fit the module's version and target. Calls fit callees.
    /// - No two carries are live at once, and no value in flight would have to be copied before its wait.
    /// - No instruction that a pass made reads a result of a `wgmma` before its wait.
    ///
    /// # Errors
    /// The first broken rule, with the function and the node that break it, and their lines in the PTX and the source.
    pub fn verify(&self) -> Result<(), Error> {
        check_symbols(self)?;
        let results = parallel::map(
            self.funcs().filter_map(|(_, def)| Some((def, def.body()?))).collect(),
            |(_, body)| body.nodes.len(),
            Legalizer::default,
            |legalizer, (def, body)| {
                check_body(self, def, body, legalizer)?;
                check_uncopyable(&self.cx, def, body).map_err(|error| in_func(self, def, body, error))
            },
        );
        results.into_iter().collect::<Result<(), Diagnostic>>().map_err(|error| self.lines.locate(error))
    }
}

/// Whether the carry or a value in flight needs a copy shows only when registers are assigned.
pub(crate) fn check_uncopyable(cx: &Context, def: &FuncDef, body: &FuncBody) -> Result<(), Diagnostic> {
    let has_carry = body.values.iter().any(|(_, value)| value.ty == Type::Carry);
    if has_carry || body.has_values_in_flight(cx) {
        Registers::assign(cx, def, body, &Cfg::of(cx, body, Copies::Kept))?;
    }
    Ok(())
}

/// The rules of module level.
pub(crate) fn check_symbols(module: &Module) -> Result<(), Diagnostic> {
    let mut names = FxHashSet::default();
    for symbol in module.symbols() {
        let name = &module.cx[module.name(symbol)];
        let problem = match symbol {
            _ if let Some(problem) = problem_of_name(name) => Some(problem),
            _ if !names.insert(module.name(symbol)) => Some("is the name of two symbols"),
            Symbol::Var(var) => problem_of_var(module, module.var(var)),
            Symbol::Func(func) => problem_of_func(module, module.func(func)),
        };
        problem.map_or(Ok(()), |problem| Err(broken(format!("`{name}` {problem}"))))?;
    }
    Ok(())
}

/// Why no symbol can have this name.
pub(crate) fn problem_of_name(name: &str) -> Option<&'static str> {
    match is_identifier(name) {
        true => SpecialReg::from_name(name).map(|_| "is the name of a special register"),
        false => Some("is not a name that PTX allows"),
    }
}

fn problem_of_var(module: &Module, def: &VarDef) -> Option<&'static str> {
    let has_all_symbols = def.initializer()?.symbols().all(|used| module.contains(used));
    if def.linkage == Linkage::Extern {
        Some("is an import, but has an initialiser")
    } else if !matches!(def.ty.space, StateSpace::Global | StateSpace::Const) {
        Some("has an initialiser, but is neither `.global` nor `.const`")
    } else {
        (!has_all_symbols).then_some("holds the address of a symbol that the module lacks")
    }
}

fn problem_of_func(module: &Module, def: &FuncDef) -> Option<&'static str> {
    let is_launchable =
        def.results.is_empty() && def.params().all(|(_, it)| it.ty.space == StateSpace::Param);
    if def.body.is_some() && (def.linkage == Linkage::Extern || def.alias_of.is_some()) {
        Some("is an import or an alias, but has a body")
    } else if def.alias_of.is_some_and(|aliasee| !module.contains(aliasee)) {
        Some("is an alias of a function that the module lacks")
    } else {
        (def.is_kernel() && !is_launchable)
            .then_some("is a kernel, but has results or a parameter outside `.param`")
    }
}

/// Fails with `message` unless a rule `holds`.
fn ensure(holds: bool, message: impl Display) -> Result<(), Diagnostic> {
    if holds { Ok(()) } else { Err(broken(message.to_string())) }
}

fn broken(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Ir, message)
}

pub(crate) fn missing_symbol(symbol: Symbol) -> Diagnostic {
    let kind = if matches!(symbol, Symbol::Func(_)) { "a function" } else { "a variable" };
    broken(format!("{kind} is used that neither this function nor the module has"))
}

/// Names the function in an error, and the node if it is about one.
pub(crate) fn in_func(module: &Module, def: &FuncDef, body: &FuncBody, error: Diagnostic) -> Diagnostic {
    let name = &module.cx[def.name];
    let error = error.in_func_named(name);
    let Some((_, Some(index))) = error.place_in_ir() else {
        return error.prefixed(&format!("invalid IR in `{name}`"));
    };
    let node = body.at(body.nodes.handle(index));
    let error = error.prefixed(&format!("invalid IR in `{name}`, at {}", describe(module, node)));
    if error.primary().is_some() {
        return error;
    }
    // A node that a pass made has no text of its own.
    let after = std::iter::successors(Some(node), |node| node.next().or_else(|| node.parent()?.parent()));
    let before = std::iter::successors(Some(node), |node| node.previous());
    match after.chain(before).find_map(At::span) {
        Some(span) => error.at(span, "a pass made or changed it near here"),
        None => error,
    }
}

fn describe(module: &Module, node: At<'_, Node>) -> String {
    let cx = &*module.cx;
    let what = match node.kind() {
        NodeKind::Inst(inst) | NodeKind::Call(inst) => format!("`{}`", cx[cx[inst].opcode()].spelling()),
        NodeKind::Select(_) => "a select".to_owned(),
        NodeKind::Loop(_) => "a loop".to_owned(),
        NodeKind::Goto(_) => "a jump".to_owned(),
        NodeKind::Exit(_) => "an exit".to_owned(),
        NodeKind::Pragma(_) => "a pragma".to_owned(),
    };
    let in_source = node.loc().map(|loc| cx[loc].position).and_then(|position| {
        let file = module.files().find(|file| file.index == position.file)?;
        Some(format!(" from {}:{}", &cx[file.path], position.line))
    });
    what + &in_source.unwrap_or_default()
}
