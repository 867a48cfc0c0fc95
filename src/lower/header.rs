//! `.version`, `.target` and `.address_size`, which open a module in that order.

use std::sync::Arc;

use super::{Report, rules, version_error};
use crate::isa::{Arch, Version};
use crate::syntax::ast::{Ident, Item, ItemKind};
use crate::{Context, Diagnostic, DiagnosticKind, Module, Span, syntax};

const TARGET_OPTIONS: [&str; 4] = ["debug", "map_f64_to_f32", "texmode_independent", "texmode_unified"];

/// An empty module with the header that `items` start with, and the items after it.
pub(super) fn lower_header<'i, 'a>(
    cx: &Arc<Context>,
    items: &'i [Item<'a>],
    text: &str,
    report: &mut Report,
) -> (Module, &'i [Item<'a>]) {
    let end = text.trim_end().len() as u32;
    let mut rest = items;
    let missing = |rest: &[Item<'_>], directive: &str, help: &str| {
        let place = rest.first().map_or(Span::new(end, end), |item| first_word(text, item.span));
        Diagnostic::error(DiagnosticKind::Syntax, format!("expected `{directive}`"))
            .at(place, "")
            .with_help(help)
    };

    let mut version = None;
    if let [Item { kind: ItemKind::Version(found), span }, after @ ..] = rest {
        (version, rest) = (Some(*found), after);
        check_version(*found, *span, report);
    } else {
        report.add(missing(rest, ".version", "a module starts with a line such as `.version 8.0`"));
    }

    let (mut targets, mut arch) = (Vec::new(), None);
    while let [Item { kind: ItemKind::Target(entries), span }, after @ ..] = rest {
        arch = entries.iter().fold(arch, |arch, entry| check_target(entry, version, report).or(arch));
        if arch.is_none() {
            report.add(
                Diagnostic::error(DiagnosticKind::Version, "`.target` names no architecture")
                    .at(*span, "add one, such as `sm_80`"),
            );
        }
        targets.push(entries.iter().map(|entry| cx.intern(entry.text)).collect());
        rest = after;
    }
    if targets.is_empty() && version.is_some() {
        report.add(missing(rest, ".target", "`.version` is followed by a line such as `.target sm_80`"));
    }

    // With a broken header, little after it should be blamed for needing a later one.
    let arch = arch.or(Arch::from_name("sm_100a")).expect("the fallback is an architecture");
    let mut module = Module::new(cx.clone(), version.unwrap_or(Version::NEWEST), arch);
    (module.targets, module.address_bits) = (targets, None);
    if let [Item { kind: ItemKind::AddressSize(bits), span }, after @ ..] = rest {
        (module.address_bits, rest) = (Some(*bits), after);
        if !matches!(bits, 32 | 64) {
            report.add(
                Diagnostic::error(DiagnosticKind::Type, format!("addresses cannot have {bits} bits"))
                    .at(*span, "expected 32 or 64"),
            );
        }
    }
    if report.diagnostics.is_empty() {
        report.check_rule(rules::check_header(&module, &items[..items.len() - rest.len()], rest));
    }
    (module, rest)
}

/// The error for a directive of the header that stands anywhere else.
pub(super) fn misplaced(item: &Item<'_>, directive: &str) -> Diagnostic {
    let error = Diagnostic::error(DiagnosticKind::Syntax, format!("`{directive}` cannot stand here"))
        .at(item.span, "");
    error.with_help(
        "`.version`, `.target` and `.address_size` open a module, in that order, and a file holds one module",
    )
}

fn first_word(text: &str, span: Span) -> Span {
    let length = syntax::tokenize(&text[span.range()]).next().map_or(0, |token| token.span.end());
    Span::new(span.start(), span.start() + length)
}

fn check_version(version: Version, span: Span, report: &mut Report) {
    let error = |message: String| version_error(span, message);
    if version > Version::NEWEST {
        let newest = Version::NEWEST;
        let message = format!("`.version {version}` is newer than {newest}, the newest that ptxt knows");
        let help = format!("if the module needs nothing newer, write `.version {newest}`");
        report.add_tolerable(error(message).with_help(help));
    } else if !version.exists() {
        report.add(error(format!("there is no PTX version {version}")));
    }
}

fn check_target(entry: &Ident<'_>, version: Option<Version>, report: &mut Report) -> Option<Arch> {
    let error = |message: String| version_error(entry.span, message);
    let arch = Arch::from_name(entry.text);
    match (arch.and_then(Arch::since), version) {
        (Some(since), Some(version)) if version < since => report.add_tolerable(
            error(format!("the target `{}` does not exist in PTX {version}", entry.text))
                .with_help(format!("it needs `.version {since}` or later")),
        ),
        (None, _) if !TARGET_OPTIONS.contains(&entry.text) => {
            report.add_tolerable(
                error(format!("unknown target `{}`", entry.text)).suggest(entry.text, TARGET_OPTIONS),
            );
        }
        _ => {}
    }
    arch
}
