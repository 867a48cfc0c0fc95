//! Tree to text, laid out as nvcc lays it out. The text is ASCII, whatever the tree holds in its strings.
//!
//! Instructions and debug data are written without `fmt`: lifting spends much of its time here.

mod declaration;
mod shaped;

use std::fmt::{self, Write};

pub(crate) use shaped::Word;

use super::ast::{
    Block, Declaration, Function, Ident, Initializer, Instruction, Item, ItemKind, Loc, Module, Operand,
    OperandKind, SectionEntry, Statement, StatementKind, UNIFIED,
};
use super::token::{DWARF_MARK, is_odd_space, tokenize};
use crate::isa::{FuncDirective, Number, ScalarType, Sign, SourcePosition};

/// Deeper scopes are indented no further, so that the output stays linear in the input.
pub(super) const MAX_INDENT: usize = 8;
const NUMBERS_PER_LINE: usize = 32;

/// Appends PTX to a string, a line or more at a time.
pub(crate) struct Writer<'o> {
    out: &'o mut String,
    depth: usize,
    /// The type and the count of the numbers on a section's unfinished line.
    open_line: Option<(ScalarType, usize)>,
}

impl<'o> Writer<'o> {
    pub(crate) fn new(out: &'o mut String) -> Self {
        Self { out, depth: 0, open_line: None }
    }

    /// A writer for statements that will stand inside a function's braces.
    pub(crate) fn inside_body(out: &'o mut String) -> Self {
        Self { depth: 1, ..Self::new(out) }
    }

    /// How many bytes its string has.
    pub(crate) fn written_bytes(&self) -> usize {
        self.out.len()
    }

    pub(super) fn module(&mut self, module: &Module) {
        let mut previous: Option<&ItemKind> = None;
        for item in &module.items {
            if previous.is_some_and(|previous| !belong_together(previous, &item.kind)) {
                self.blank_line();
            }
            self.item(item);
            previous = Some(&item.kind);
        }
    }

    /// Writes a whole item, with any body.
    pub(crate) fn item(&mut self, item: &Item) {
        match &item.kind {
            ItemKind::Version(version) => self.display(format_args!(".version {version}")),
            ItemKind::Target(names) => self.names(".target ", names),
            ItemKind::AddressSize(bits) => self.display(format_args!(".address_size {bits}")),
            ItemKind::File(file) => {
                self.display(format_args!(".file {} ", file.index));
                self.string(file.path);
                let timestamp = file.timestamp.or(file.size_bytes.map(|_| 0));
                for number in [timestamp, file.size_bytes].into_iter().flatten() {
                    self.text(", ").integer(number);
                }
            }
            ItemKind::Pragma(strings) => self.pragma(strings),
            ItemKind::Variables(declaration) => {
                self.declaration(declaration);
                self.text(";");
            }
            ItemKind::Function(function) => {
                self.header(function);
                match &function.body {
                    Some(body) => return self.text("\n").block(body),
                    None => self.text(";"),
                };
            }
            ItemKind::Alias(alias, aliasee) => {
                self.text(".alias ").text(alias.text).text(", ").text(aliasee.text).text(";");
            }
            ItemKind::Section(section) => {
                self.open_section(section.name.text);
                section.entries.iter().for_each(|entry| self.section_entry(entry));
                return self.close_section();
            }
            ItemKind::Dwarf(line) => push_raw(self.text(DWARF_MARK).text(" ").out, line),
            ItemKind::Metadata(metadata) => self.text(".metadata_section ").braced(metadata.text),
            ItemKind::IntermediateSource(text) => self.text(".nv_intermediate_source_section ").braced(text),
        }
        self.text("\n");
    }

    /// Writes the lines of a function before the `{` of its body.
    pub(crate) fn function_header(&mut self, function: &Function) {
        self.header(function);
        self.text("\n");
    }

    pub(crate) fn open_block(&mut self) {
        self.indent().text("{\n");
        self.depth += 1;
    }

    pub(crate) fn close_block(&mut self) {
        self.depth -= 1;
        self.indent().text("}\n");
    }

    pub(crate) fn blank_line(&mut self) {
        self.text("\n");
    }

    fn block(&mut self, block: &Block) {
        self.open_block();
        let mut open = vec![block.statements.iter()];
        while let Some(statements) = open.last_mut() {
            match statements.next().map(|statement| &statement.kind) {
                Some(StatementKind::Block(inner)) => {
                    self.open_block();
                    open.push(inner.statements.iter());
                }
                Some(other) => self.statement(other),
                None => {
                    self.close_block();
                    open.pop();
                }
            }
        }
    }

    /// Writes one statement on its own line.
    pub(crate) fn statement(&mut self, statement: &StatementKind) {
        match statement {
            StatementKind::Instruction(instruction) => self.indent().instruction(instruction, " \t"),
            StatementKind::Label(label) => _ = self.text(label.text).text(":"),
            StatementKind::Variables(declaration) => {
                self.indent().declaration(declaration);
                self.text(";");
            }
            StatementKind::Block(block) => return self.block(block),
            StatementKind::Loc(loc) => self.indent().loc(loc),
            StatementKind::LocIntermediate(at) => self.indent().text(".loc_intermediate ").position(*at),
            StatementKind::Pragma(strings) => self.indent().pragma(strings),
            StatementKind::BranchTargets(label, targets) => self.targets(label, ": .branchtargets ", targets),
            StatementKind::CallTargets(label, targets) => self.targets(label, ": .calltargets ", targets),
            StatementKind::CallPrototype(label, signature) => self.prototype(label, signature),
            StatementKind::Item(item) => return self.indent().item(item),
        }
        self.out.push('\n');
    }

    pub(crate) fn open_section(&mut self, name: &str) {
        self.text(".section ").text(name).text("\n{\n");
    }

    /// Writes a label or a value. Numbers of one type share lines.
    pub(crate) fn section_entry(&mut self, entry: &SectionEntry) {
        match entry {
            SectionEntry::Number(ty, value) => {
                match &mut self.open_line {
                    Some((open, count)) if open == ty && *count < NUMBERS_PER_LINE => {
                        *count += 1;
                        self.out.push(',');
                    }
                    _ => {
                        self.end_section_line().text(ty.name()).text(" ");
                        self.open_line = Some((*ty, 1));
                    }
                }
                // The parser keeps only the 64 bits, and a minus needs PTX 7.5.
                match ty.bits() {
                    64 => self.integer(value.cast_unsigned()),
                    _ => self.integer(*value),
                };
            }
            SectionEntry::Label(label) => _ = self.end_section_line().text(label.text).text(":\n"),
            SectionEntry::Address(ty, address) => {
                self.end_section_line().text(ty.name()).text(" ").text(address.name.text);
                if let Some(minus) = address.minus {
                    self.text("-").text(minus.text);
                }
                self.literal_offset(address.offset);
                self.text("\n");
            }
        }
    }

    pub(crate) fn close_section(&mut self) {
        self.end_section_line().text("}\n");
    }

    fn end_section_line(&mut self) -> &mut Self {
        if self.open_line.take().is_some() {
            self.out.push('\n');
        }
        self
    }

    #[inline]
    fn text(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    fn display(&mut self, value: impl fmt::Display) {
        write!(self.out, "{value}").expect("a string takes any text");
    }

    #[inline]
    fn indent(&mut self) -> &mut Self {
        (0..self.depth.min(MAX_INDENT)).for_each(|_| self.out.push('\t'));
        self
    }

    #[inline]
    fn integer(&mut self, value: impl itoa::Integer) -> &mut Self {
        self.text(itoa::Buffer::new().format(value))
    }

    fn hex(&mut self, prefix: &str, bits: u64, digits: u32) {
        self.text(prefix);
        for digit in (0..digits).rev() {
            self.out.push(char::from(b"0123456789ABCDEF"[(bits >> (4 * digit)) as usize & 15]));
        }
    }

    #[inline]
    fn separated<T>(&mut self, list: &[T], separator: &str, mut write: impl FnMut(&mut Self, &T)) {
        for (index, element) in list.iter().enumerate() {
            if index > 0 {
                self.text(separator);
            }
            write(self, element);
        }
    }

    fn string(&mut self, text: &str) {
        self.out.push('"');
        push_ascii(self.out, &text.replace('"', "\\042"));
        self.out.push('"');
    }

    fn braced(&mut self, text: &str) {
        push_raw(self.text("{").out, text);
        self.text("}");
    }

    /// A few tokens that were kept as written, less any comments among them.
    fn tokens(&mut self, text: &str) {
        let tokens: Vec<_> = tokenize(text).filter(|token| !token.is_trivia()).collect();
        for (index, token) in tokens.iter().enumerate() {
            let is_apart = index > 0 && tokens[index - 1].span.end() < token.span.start();
            self.text(if is_apart { " " } else { "" }).text(token.text);
        }
    }

    fn names(&mut self, directive: &str, names: &[Ident]) {
        self.text(directive).separated(names, ", ", |writer, name| _ = writer.text(name.text));
    }

    fn targets(&mut self, label: &Ident, directive: &str, targets: &[Ident]) {
        self.text(label.text).text(directive).separated(targets, ", ", |writer, target| {
            if target.text.ends_with('>') { writer.tokens(target.text) } else { _ = writer.text(target.text) }
        });
        self.text(";");
    }

    fn pragma(&mut self, strings: &[impl AsRef<str>]) {
        self.text(".pragma ").separated(strings, ", ", |writer, text| writer.string(text.as_ref()));
        self.text(";");
    }

    fn position(&mut self, at: SourcePosition) {
        self.integer(at.file).text(" ").integer(at.line).text(" ").integer(at.column);
    }

    fn loc(&mut self, loc: &Loc) {
        self.text(".loc\t").position(loc.position);
        if let Some(inlined) = &loc.inlined {
            self.text(", function_name ").text(inlined.function_name.text).literal_offset(inlined.offset);
            self.text(", inlined_at ").position(inlined.at);
        }
    }

    #[inline]
    fn offset(&mut self, offset: Option<i64>) {
        if let Some(offset) = offset {
            self.text("+").integer(offset);
        }
    }

    /// An offset where the grammar takes no sign.
    fn literal_offset(&mut self, offset: Option<i64>) {
        if let Some(offset) = offset {
            self.text("+").integer(offset.cast_unsigned());
        }
    }

    fn number(&mut self, number: Number) {
        match number {
            Number::Signed(value) => _ = self.integer(value),
            Number::Unsigned(value) => _ = self.integer(value).text(if value >> 63 == 0 { "U" } else { "" }),
            Number::F32(bits) => self.hex("0f", bits.into(), 8),
            Number::F64(bits) => self.hex("0d", bits, 16),
        }
    }

    #[inline]
    fn instruction(&mut self, instruction: &Instruction, gap: &str) {
        if let Some(guard) = &instruction.guard {
            self.text(if guard.is_negated { "@!" } else { "@" }).text(guard.predicate.text).text(" ");
        }
        let opcode = instruction.opcode.strip_suffix(UNIFIED);
        let mut is_unified = opcode.is_some();
        self.text(opcode.unwrap_or(&instruction.opcode));
        if !instruction.operands.is_empty() {
            self.text(gap).separated(&instruction.operands, ", ", |writer, operand| {
                writer.operand(operand);
                if is_unified && matches!(operand.kind, OperandKind::Address(_) | OperandKind::Element(_)) {
                    is_unified = false;
                    writer.text(UNIFIED);
                }
            });
        }
        self.out.push(';');
    }

    fn operand(&mut self, operand: &Operand) {
        let (open, parts, separator, close) = match &operand.kind {
            OperandKind::Name(name) => {
                if let Some(sign) = name.sign {
                    self.out.push(if sign == Sign::Not { '!' } else { '-' });
                }
                self.text(name.name);
                if let Some(selector) = &name.selector {
                    self.text(selector.name());
                }
                return self.offset(name.offset);
            }
            OperandKind::Number(_, Some(text)) => {
                let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'/');
                return if is_plain { _ = self.text(text) } else { self.tokens(text) };
            }
            OperandKind::Number(number, None) => return self.number(*number),
            OperandKind::Sink => return self.out.push('_'),
            OperandKind::Vector(parts) => ("{", parts, ", ", "}"),
            OperandKind::Pair(parts) => ("", parts, "|", ""),
            OperandKind::Address(parts) => ("[", parts, ", ", "]"),
            OperandKind::Element(parts) => ("", parts, "[", "]"),
            OperandKind::List(parts) => ("(", parts, ", ", ")"),
        };
        self.text(open).separated(parts, separator, Self::operand);
        self.text(close);
    }
}

/// Whether two items stand on neighbouring lines, with no blank one between.
fn belong_together(first: &ItemKind, second: &ItemKind) -> bool {
    match second {
        ItemKind::Target(_) | ItemKind::AddressSize(_) => true,
        ItemKind::Function(_) | ItemKind::Section(_) => false,
        _ => std::mem::discriminant(first) == std::mem::discriminant(second),
    }
}

/// Appends `text` with octal escapes for the bytes that ptxas refuses, as nvcc writes paths.
pub(super) fn push_ascii(out: &mut String, text: &str) {
    for byte in text.bytes() {
        match byte {
            1..0x80 => out.push(byte.into()),
            _ => write!(out, "\\{byte:03o}").expect("a string takes any text"),
        }
    }
}

/// Appends text that was kept as written, in ASCII.
pub(super) fn push_raw(out: &mut String, text: &str) {
    push_ascii(out, &text.replace(|space: char| !space.is_ascii() && is_odd_space(space), " "));
}

macro_rules! display_with_writer {
    ($($ty:ty => $write:expr,)*) => {$(
        impl fmt::Display for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut text = String::new();
                let write: fn(&mut Writer, &Self) = $write;
                write(&mut Writer::new(&mut text), self);
                f.write_str(&text)
            }
        }
    )*};
}

display_with_writer! {
    Module<'_> => |writer, module| writer.module(module),
    Item<'_> => |writer, item| writer.item(item),
    Statement<'_> => |writer, statement| writer.statement(&statement.kind),
    Instruction<'_> => |writer, instruction| writer.instruction(instruction, " "),
    Operand<'_> => |writer, operand| writer.operand(operand),
    Number => |writer, number| writer.number(*number),
    Declaration<'_> => |writer, declaration| writer.declaration(declaration),
    Initializer<'_> => |writer, initializer| writer.initializer(initializer),
    FuncDirective => |writer, directive| writer.function_directive(directive),
}
