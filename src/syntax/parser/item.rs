//! The directives of module level, with the headers of functions (PTX ISA, "Directives").

use super::{Parsed, Parser, syntax_error};
use crate::Span;
use crate::isa::FuncDirective::{self, *};
use crate::isa::{FuncKind, Language, Linkage, Version};
use crate::syntax::ast::{File, Function, Item, ItemKind, Module, Signature};
use crate::syntax::token::{self, DWARF_MARK};

/// Parses what follows the name of a directive.
type DirectiveParser = fn(&mut Parser) -> Parsed<FuncDirective>;

const COUNT: &str = "a count";
const FUNCTION_DIRECTIVES: &[(&str, DirectiveParser)] = &[
    (".maxnreg", |parser| parser.literal_u32(COUNT).map(MaxNReg)),
    (".maxntid", |parser| parser.extents().map(MaxNTid)),
    (".reqntid", |parser| parser.extents().map(ReqNTid)),
    (".minnctapersm", |parser| parser.literal_u32(COUNT).map(MinNCtaPerSm)),
    (".maxnctapersm", |parser| parser.literal_u32(COUNT).map(MaxNCtaPerSm)),
    (".minperctamemory", |parser| parser.literal_u64("a size in bytes").map(MinPerCtaMemory)),
    (".reqnctapercluster", |parser| parser.extents().map(ReqNCtaPerCluster)),
    (".explicitcluster", |_| Ok(ExplicitCluster)),
    (".maxclusterrank", |parser| parser.literal_u32(COUNT).map(MaxClusterRank)),
    (".blocksareclusters", |_| Ok(BlocksAreClusters)),
    (".noreturn", |_| Ok(NoReturn)),
    (".abi_preserve", |parser| parser.literal_u32(COUNT).map(AbiPreserve)),
    (".abi_preserve_control", |parser| parser.literal_u32(COUNT).map(AbiPreserveControl)),
    (".local_maxnreg", |parser| parser.literal_u32(COUNT).map(LocalMaxNReg)),
    (".language", |parser| parser.comma_list(Parser::language).map(FuncDirective::Language)),
];

impl<'a> Parser<'a> {
    pub(super) fn module(&mut self) -> Module<'a> {
        let mut items = Vec::new();
        while !self.is_at_end() && !self.has_given_up() {
            let start = self.position;
            match self.item() {
                Ok(item) => items.push(item),
                Err(error) => {
                    self.report(error);
                    self.skip_item(start);
                }
            }
        }
        Module { items }
    }

    pub(super) fn item(&mut self) -> Parsed<Item<'a>> {
        let start = self.position;
        let kind = self.item_kind()?;
        Ok(Item { kind, span: self.span_from(start) })
    }

    fn item_kind(&mut self) -> Parsed<ItemKind<'a>> {
        let start = self.position;
        if self.eat_directive(".version") {
            self.version().map(ItemKind::Version)
        } else if self.eat_directive(".target") {
            self.comma_list(|parser| parser.name("a target such as `sm_90`")).map(ItemKind::Target)
        } else if self.eat_directive(".address_size") {
            self.literal_u32("`64`").map(ItemKind::AddressSize)
        } else if self.eat_directive(".file") {
            self.file().map(ItemKind::File)
        } else if self.eat_directive(".alias") {
            let alias = self.name("the name of the alias")?;
            self.expect(b',')?;
            let aliasee = self.name("the name of a function")?;
            self.end_statement()?;
            Ok(ItemKind::Alias(alias, aliasee))
        } else if self.eat_directive(".section") {
            self.section().map(ItemKind::Section)
        } else if self.eat_directive(".metadata_section") {
            self.metadata().map(ItemKind::Metadata)
        } else if self.eat_directive(".nv_intermediate_source_section") {
            self.intermediate_source().map(ItemKind::IntermediateSource)
        } else if self.peek_directive() == ".pragma" {
            self.pragma().map(ItemKind::Pragma)
        } else if self.text[start..].starts_with(DWARF_MARK) {
            self.take_to(token::line_end(self.bytes(), start));
            Ok(ItemKind::Dwarf(self.text[start + DWARF_MARK.len()..self.taken_end].trim()))
        } else {
            self.symbol()
        }
    }

    /// A function or variables, from any linkage on.
    fn symbol(&mut self) -> Parsed<ItemKind<'a>> {
        let start = self.position;
        let linkage = self.linkage();
        if let Some(kind) = self.function_kind() {
            Ok(ItemKind::Function(Box::new(self.function(linkage, kind)?)))
        } else if self.is_at_declaration() {
            Ok(ItemKind::Variables(Box::new(self.variables(start, linkage)?)))
        } else if linkage == Linkage::Internal {
            Err(self.not_an_item())
        } else {
            const NEXT: &[&str] = &[".entry", ".func", ".global", ".const", ".shared"];
            Err(self.unknown_directive("`.entry`, `.func` or a state space", NEXT))
        }
    }

    fn linkage(&mut self) -> Linkage {
        [Linkage::Visible, Linkage::Extern, Linkage::Weak, Linkage::Common]
            .into_iter()
            .find(|linkage| self.eat_directive(linkage.name()))
            .unwrap_or_default()
    }

    fn function_kind(&mut self) -> Option<FuncKind> {
        match self.eat_directive(".entry") {
            true => Some(FuncKind::Kernel),
            false => self.eat_directive(".func").then_some(FuncKind::Device),
        }
    }

    /// Whether a function with a body starts here.
    pub(super) fn is_at_definition(&self) -> bool {
        let mut scout = Parser::new(self.text, self.position);
        let linkage = scout.linkage();
        scout.function_kind().is_some_and(|kind| scout.header(linkage, kind).is_ok()) && scout.peek() == b'{'
    }

    fn version(&mut self) -> Parsed<Version> {
        let text = self.peek_token().map_or("", |number| number.text);
        let version = Version::from_name(text).ok_or_else(|| self.unexpected("a version such as `8.8`"))?;
        self.take(text);
        Ok(version)
    }

    fn file(&mut self) -> Parsed<File<'a>> {
        let (index, path) = (self.literal_u32("a file index")?, self.string("a path in quotes")?);
        let mut optional = |what| self.eat(b',').then(|| self.literal_u64(what)).transpose();
        Ok(File { index, path, timestamp: optional("a timestamp")?, size_bytes: optional("a file size")? })
    }

    pub(super) fn pragma(&mut self) -> Parsed<Vec<&'a str>> {
        self.take(".pragma");
        let strings = self.comma_list(|parser| parser.string("a string"))?;
        self.end_statement()?;
        Ok(strings)
    }

    fn function(&mut self, linkage: Linkage, kind: FuncKind) -> Parsed<Function<'a>> {
        let mut function = self.header(linkage, kind)?;
        if self.peek() == b'{' {
            function.body = Some(self.function_body());
            return Ok(function);
        }
        // ptxas lets the declaration of a `.func` go without its `;`.
        if !(self.eat(b';') || (kind == FuncKind::Device && (self.is_at_end() || self.is_at_item()))) {
            let known: Vec<_> = FUNCTION_DIRECTIVES.iter().map(|&(name, _)| name).collect();
            return Err(self.unknown_directive("`{` or `;`", &known));
        }
        check_fit_declaration(&function.signature.directives)?;
        Ok(function)
    }

    fn header(&mut self, linkage: Linkage, kind: FuncKind) -> Parsed<Function<'a>> {
        let is_kernel = kind == FuncKind::Kernel;
        if is_kernel && self.peek() == b'(' {
            return Err(self.unexpected("the kernel's name").with_help("only a `.func` has results"));
        }
        let attributes = if is_kernel { Vec::new() } else { self.attributes()? };
        let results = self.parameters()?;
        let name = self.name("the function's name")?;
        let signature = Signature {
            results,
            params: self.parameters()?,
            directives: self.function_directives(is_kernel)?,
        };
        Ok(Function { linkage, kind, attributes, name, signature, body: None })
    }

    /// The directives after a parameter list. After that of a `.func`, a `.pragma` is the next item.
    pub(super) fn function_directives(&mut self, is_kernel: bool) -> Parsed<Vec<(FuncDirective, Span)>> {
        let mut directives = Vec::new();
        loop {
            let (start, name) = (self.position, self.peek_directive());
            let directive = if name == ".pragma" && is_kernel {
                Pragma(self.pragma()?.into_iter().map(String::from).collect())
            } else if let Some((_, parse)) = FUNCTION_DIRECTIVES.iter().find(|(known, _)| *known == name) {
                self.take(name);
                parse(self)?
            } else {
                return Ok(directives);
            };
            directives.push((directive, self.span_from(start)));
        }
    }

    fn language(&mut self) -> Parsed<Language> {
        const WHAT: &str = "the name or the code of a language";
        match self.peek() {
            b'"' => self.string(WHAT).map(|name| Language::Name(name.into())),
            _ => self.literal_u32(WHAT).map(Language::Code),
        }
    }

    pub(super) fn extents(&mut self) -> Parsed<Vec<u32>> {
        let start = self.position;
        let extents = self.comma_list(|parser| parser.literal_u32("an extent"))?;
        if extents.len() > 3 {
            return Err(syntax_error("there are at most three extents").at(self.span_from(start), ""));
        }
        Ok(extents)
    }
}

/// Without a body, only the directives that callers need may stand.
pub(super) fn check_fit_declaration(directives: &[(FuncDirective, Span)]) -> Parsed<()> {
    let fits = |directive: &_| matches!(directive, NoReturn | AbiPreserve(_) | AbiPreserveControl(_));
    match directives.iter().find(|(directive, _)| !fits(directive)) {
        Some((_, span)) => Err(syntax_error("this directive needs a function body after it").at(*span, "")),
        None => Ok(()),
    }
}
