//! Declarations of variables, and the headers of functions.

use super::Writer;
use crate::isa::{FuncDirective, FuncKind, Language, Linkage, SymbolAttribute};
use crate::syntax::ast::{Declaration, Function, Ident, InitialAddress, Initializer, Signature};

impl Writer<'_> {
    fn linkage(&mut self, linkage: Linkage) -> &mut Self {
        if linkage == Linkage::Internal { self } else { self.text(linkage.name()).text(" ") }
    }

    pub(crate) fn attributes(&mut self, attributes: &[SymbolAttribute]) {
        if !attributes.is_empty() {
            self.text(" .attribute(").separated(attributes, ", ", |writer, attribute| match attribute {
                SymbolAttribute::Managed => _ = writer.text(".managed"),
                SymbolAttribute::Unified(upper, lower) => {
                    writer.display(format_args!(".unified({upper:#x}, {lower:#x})"));
                }
            });
            self.text(")");
        }
    }

    fn alignment(&mut self, align_bytes: Option<u32>) {
        if let Some(align_bytes) = align_bytes {
            self.text(" .align ").integer(align_bytes);
        }
    }

    pub(super) fn declaration(&mut self, declaration: &Declaration) {
        self.linkage(declaration.linkage).text(declaration.space.name());
        if let Some(bank) = declaration.bank {
            self.text("[").integer(bank).text("]");
        }
        self.attributes(&declaration.attributes);
        self.alignment(declaration.align_bytes);
        self.text(" ").display(declaration.element);
        if let Some(pointer) = declaration.pointer {
            self.text(if pointer.omits_ptr { "" } else { " .ptr" });
            if let Some(space) = pointer.space {
                self.text(" ").text(space.name());
            } else if let Some(opaque) = pointer.opaque {
                self.text(" ").display(opaque);
            }
            self.alignment(pointer.align_bytes);
        }
        self.text(" ").separated(&declaration.names, ", ", |writer, declarator| {
            writer.text(declarator.name.text);
            if let Some(count) = declarator.range {
                writer.text("<").integer(count).text(">");
            }
            for dimension in &declarator.dimensions {
                match dimension {
                    Some(extent) => writer.text("[").integer(*extent).text("]"),
                    None => writer.text("[]"),
                };
            }
            if let Some(initializer) = &declarator.initializer {
                writer.text(" = ").initializer(initializer);
            }
        });
    }

    pub(super) fn initializer(&mut self, initializer: &Initializer) {
        let mut open = vec![std::slice::from_ref(initializer).iter().enumerate()];
        while let Some(list) = open.last_mut() {
            let Some((index, element)) = list.next() else {
                open.pop();
                self.text(if open.is_empty() { "" } else { "}" });
                continue;
            };
            self.text(if index > 0 { ", " } else { "" });
            match element {
                Initializer::Number(number) => self.number(*number),
                Initializer::Address(address) => self.initial_address(address),
                Initializer::List(elements) => {
                    self.text("{");
                    open.push(elements.iter().enumerate());
                }
                Initializer::Fields(fields) => {
                    self.text("{ ").separated(fields, ", ", |writer, (name, value)| {
                        writer.text(name.text).text(" = ").tokens(value.text);
                    });
                    self.text(" }");
                }
            }
        }
    }

    fn initial_address(&mut self, address: &InitialAddress) {
        if let Some(mask) = address.mask {
            self.display(format_args!("{mask:#X}("));
        }
        match address.is_generic {
            true => self.text("generic(").text(address.name.text).text(")"),
            false => self.text(address.name.text),
        };
        self.offset(address.offset);
        self.text(if address.mask.is_some() { ")" } else { "" });
    }

    fn parameters_in_line(&mut self, parameters: &[Declaration]) -> &mut Self {
        self.text("(").separated(parameters, ", ", Self::declaration);
        self.text(")")
    }

    pub(super) fn header(&mut self, function: &Function) {
        let Signature { results, params, directives } = &function.signature;
        let keyword = if function.kind == FuncKind::Kernel { ".entry" } else { ".func" };
        self.linkage(function.linkage).text(keyword);
        self.attributes(&function.attributes);
        if !results.is_empty() {
            self.text(" ").parameters_in_line(results);
        }
        self.text(" ").text(function.name.text).text("(");
        self.separated(params, ",", |writer, param| writer.text("\n\t").declaration(param));
        self.text(if params.is_empty() { ")" } else { "\n)" });
        for (directive, _) in directives {
            self.text("\n").function_directive(directive);
        }
    }

    pub(super) fn prototype(&mut self, label: &Ident, signature: &Signature) {
        self.indent().text(label.text).text(": .callprototype ");
        if !signature.results.is_empty() {
            self.parameters_in_line(&signature.results).text(" ");
        }
        self.text("_ ").parameters_in_line(&signature.params);
        for (directive, _) in &signature.directives {
            self.text(" ").function_directive(directive);
        }
        self.text(";");
    }

    pub(super) fn function_directive(&mut self, directive: &FuncDirective) {
        use FuncDirective::*;
        let name = directive.name();
        match directive {
            ExplicitCluster | BlocksAreClusters | NoReturn => _ = self.text(name),
            MaxNReg(count)
            | LocalMaxNReg(count)
            | MinNCtaPerSm(count)
            | MaxNCtaPerSm(count)
            | MaxClusterRank(count)
            | AbiPreserve(count)
            | AbiPreserveControl(count) => self.display(format_args!("{name} {count}")),
            MinPerCtaMemory(bytes) => self.display(format_args!("{name} {bytes}")),
            MaxNTid(extents) | ReqNTid(extents) | ReqNCtaPerCluster(extents) => {
                self.text(name)
                    .text(" ")
                    .separated(extents, ", ", |writer, extent| _ = writer.integer(*extent));
            }
            Pragma(strings) => self.pragma(strings),
            Language(languages) => self.text(name).text(" ").separated(languages, ", ", Self::language),
        }
    }

    fn language(&mut self, language: &Language) {
        match language {
            Language::Name(name) => self.string(name),
            Language::Code(code) => _ = self.integer(*code),
        }
    }
}
