//! Lays out PTX text in the writer's style, keeping its comments and the spelling of every token.
//!
//! The tree says where lines start; the output is made from the tokens. So only white space can change, apart
//! from strings that are not ASCII. Single blank lines stay, and so do the author's breaks inside long lists.

use super::ast::{Block, Function, Item, ItemKind, OperandKind, SectionEntry, Statement, StatementKind};
use super::parser::{only_module, parse_ptx};
use super::token::{Token, TokenKind, tokens_from};
use super::writer::{MAX_INDENT, push_raw};
use crate::{Error, Span};

/// Formats a module. Formatting the result again changes nothing.
///
/// # Errors
/// The syntax errors of the text. Names and instructions are not checked.
///
/// ```
/// let formatted = ptxt::syntax::format(".entry k(){mov.u32 %r1,1;// one\n}")?;
/// assert_eq!(formatted, ".entry k()\n{\n\tmov.u32 \t%r1, 1; // one\n}\n");
/// # Ok::<(), ptxt::Error>(())
/// ```
pub fn format(text: &str) -> Result<String, Error> {
    let mut plan = Plan::default();
    parse_ptx(text)?.items.iter().for_each(|item| plan.item(item, 0));
    let range = only_module(text)?;
    let mut formatter = Formatter {
        text: &text[..range.end],
        out: String::with_capacity(range.len() + range.len() / 8),
        line: Line { start: 0, depth: 0, role: Role::Plain },
        previous: None,
        last_end: range.start,
        must_break: false,
        is_in_range: false,
        owes_blank_line: false,
    };
    formatter.run(&plan.0);
    Ok(formatter.out)
}

/// A token that starts a line.
#[derive(Copy, Clone)]
struct Line {
    start: u32,
    depth: usize,
    role: Role,
}

#[derive(Copy, Clone, PartialEq, Eq)]
enum Role {
    Plain,
    /// The first line of a function's header, whose name ends here.
    Header {
        name_end: u32,
    },
    Instruction {
        opcode: Span,
        is_call: bool,
    },
    /// In column 0, whatever the depth.
    Label,
    Open,
    /// `}` or `)`, one level out from what it closes.
    Close,
    /// The `{` of a section, or a label in one: each type after it starts a line.
    Data,
    /// Copied as it stands, up to this offset.
    Verbatim(u32),
}

/// The lines of a module, in order.
#[derive(Default)]
struct Plan(Vec<Line>);

impl Plan {
    fn line(&mut self, start: u32, depth: usize, role: Role) {
        self.0.push(Line { start, depth, role });
    }

    fn item(&mut self, item: &Item, depth: usize) {
        let start = item.span.start();
        match &item.kind {
            ItemKind::Function(function) => self.function(function, start, depth),
            ItemKind::Section(section) => {
                self.line(start, depth, Role::Data);
                for entry in &section.entries {
                    if let SectionEntry::Label(label) = entry {
                        self.line(label.span.start(), depth, Role::Data);
                    }
                }
                self.line(item.span.end() - 1, depth + 1, Role::Close);
            }
            ItemKind::Metadata(_) | ItemKind::IntermediateSource(_) | ItemKind::Dwarf(_) => {
                self.line(start, depth, Role::Verbatim(item.span.end()));
            }
            _ => self.line(start, depth, Role::Plain),
        }
    }

    fn function(&mut self, function: &Function, start: u32, depth: usize) {
        self.line(start, depth, Role::Header { name_end: function.name.span.end() });
        for param in &function.signature.params {
            self.line(param.span.start(), depth + 1, Role::Plain);
        }
        if let Some(last) = function.signature.params.last() {
            self.line(last.span.end(), depth + 1, Role::Close);
        }
        for (_, span) in &function.signature.directives {
            self.line(span.start(), depth, Role::Plain);
        }
        if let Some(body) = &function.body {
            self.body(body);
        }
    }

    fn body(&mut self, body: &Block) {
        self.line(body.span.start(), 0, Role::Open);
        let mut open = vec![(body.span, body.statements.iter())];
        while let depth @ 1.. = open.len() {
            let (span, statements) = &mut open[depth - 1];
            match statements.next() {
                Some(Statement { kind: StatementKind::Block(inner), .. }) => {
                    self.line(inner.span.start(), depth, Role::Open);
                    open.push((inner.span, inner.statements.iter()));
                }
                Some(statement) => self.statement(statement, depth),
                None => {
                    self.line(span.end() - 1, depth, Role::Close);
                    open.pop();
                }
            }
        }
    }

    fn statement(&mut self, statement: &Statement, depth: usize) {
        let role = match &statement.kind {
            StatementKind::Item(item) => return self.item(item, depth),
            StatementKind::Instruction(instruction) => Role::Instruction {
                opcode: instruction.opcode_span,
                is_call: instruction
                    .operands
                    .iter()
                    .any(|operand| matches!(operand.kind, OperandKind::List(_))),
            },
            StatementKind::Label(_) | StatementKind::BranchTargets(..) | StatementKind::CallTargets(..) => {
                Role::Label
            }
            _ => Role::Plain,
        };
        self.line(statement.span.start(), depth, role);
    }
}

struct Formatter<'a> {
    text: &'a str,
    out: String,
    /// The planned line that is being written.
    line: Line,
    /// The last token written that is not trivia.
    previous: Option<Token<'a>>,
    /// Where the last token written ends, trivia included.
    last_end: usize,
    /// Whether the last token written runs to the end of its line.
    must_break: bool,
    /// Whether the `<` of `%r<4>` is open.
    is_in_range: bool,
    /// Whether a function or a section has just ended.
    owes_blank_line: bool,
}

impl<'a> Formatter<'a> {
    fn run(&mut self, mut lines: &[Line]) {
        let mut tokens = tokens_from(self.text, self.last_end);
        while let Some(token) = tokens.next() {
            let before = &self.text[self.last_end..token.span.start() as usize];
            let line_breaks = before.bytes().filter(|&byte| byte == b'\n').count();
            let next_line = lines.first().copied();
            if token.is_trivia() {
                self.trivia(token, line_breaks, next_line);
            } else if let Some(line) = next_line.filter(|line| line.start <= token.span.start()) {
                lines = &lines[1..];
                self.start_line(line, line_breaks);
                if let Role::Verbatim(end) = line.role {
                    push_raw(&mut self.out, &self.text[Span::new(line.start, end).range()]);
                    (self.previous, self.last_end) = (Some(token), end as usize);
                    tokens = tokens_from(self.text, self.last_end);
                    continue;
                }
                self.token(token);
                self.owes_blank_line = line.depth == 1 && token.text == "}";
            } else {
                self.separate(token, line_breaks);
                self.token(token);
            }
            self.last_end = token.span.end() as usize;
        }
        if !self.out.is_empty() {
            self.out.push('\n');
        }
    }

    fn token(&mut self, token: Token<'a>) {
        match token.kind {
            TokenKind::String => super::writer::push_ascii(&mut self.out, token.text),
            _ => self.out.push_str(token.text),
        }
        self.previous = Some(token);
    }

    fn break_line(&mut self, indent: usize, is_after_blank: bool) {
        let is_after_blank = std::mem::take(&mut self.owes_blank_line) || is_after_blank;
        if !self.out.is_empty() {
            self.out.push_str(if is_after_blank && !self.out.ends_with('{') { "\n\n" } else { "\n" });
        }
        self.out.extend(std::iter::repeat_n('\t', indent.min(MAX_INDENT)));
        self.must_break = false;
    }

    fn start_line(&mut self, line: Line, line_breaks: usize) {
        let follows_token =
            self.previous.is_some_and(|previous| previous.span.end() as usize == self.last_end);
        let (indent, is_after_blank) = match line.role {
            Role::Label => (0, line_breaks > 1),
            Role::Close => (line.depth - 1, false),
            Role::Open if line.depth == 0 => (0, false),
            Role::Header { .. } if line.depth == 0 && follows_token => (0, true),
            _ => (line.depth, line_breaks > 1),
        };
        self.break_line(indent, is_after_blank);
        self.line = line;
    }

    fn trivia(&mut self, token: Token, line_breaks: usize, next_line: Option<Line>) {
        if token.kind == TokenKind::LineMarker {
            self.break_line(0, line_breaks > 1);
            push_raw(&mut self.out, token.text.trim_end());
            self.must_break = true;
            return;
        }
        if line_breaks > 0 || self.must_break || self.out.is_empty() {
            let is_between_lines = match self.previous.map(|previous| previous.text) {
                _ if !matches!(self.line.role, Role::Instruction { .. }) => true,
                previous => previous == Some(";"),
            };
            let next_depth = next_line.map_or(0, |line| line.depth);
            self.break_line(if is_between_lines { next_depth } else { self.line.depth + 1 }, line_breaks > 1);
        } else {
            self.out.push(' ');
        }
        for (index, line) in token.text.lines().enumerate() {
            self.out.extend([if index > 0 { "\n" } else { "" }, line.trim_end()]);
        }
        self.must_break = token.text.starts_with("//");
    }

    /// Writes what stands between two tokens of one planned line.
    fn separate(&mut self, next: Token, line_breaks: usize) {
        let previous = self.previous.expect("the first token starts a line");
        let follows_trivia = previous.span.end() as usize != self.last_end;
        let keeps_break = match self.line.role {
            Role::Instruction { is_call: true, .. } | Role::Header { .. } => false,
            Role::Instruction { .. } => previous.text == ",",
            _ => {
                matches!(previous.text, "," | "{" | "=" | ".branchtargets" | ".calltargets")
                    || next.text == "}"
            }
        };
        let gap = self.gap(previous, next);
        if self.line.role == Role::Data && matches!(next.text, "{" | ".b8" | ".b16" | ".b32" | ".b64") {
            self.break_line(0, false);
        } else if self.must_break || (line_breaks > 0 && (keeps_break || follows_trivia)) {
            self.break_line(self.line.depth + usize::from(next.text != "}"), false);
        } else if follows_trivia {
            self.out.push_str(if matches!(next.text, "," | ";") { "" } else { " " });
        } else {
            self.out.push_str(gap);
        }
    }

    fn gap(&mut self, previous: Token, next: Token) -> &'static str {
        let follows_name = previous.kind == TokenKind::Name && previous.text != "WARP_SZ";
        let is_in_range = self.is_in_range;
        self.is_in_range = if is_in_range { next.text != ">" } else { follows_name && next.text == "<" };
        if is_in_range || self.is_in_range || matches!(next.text, "," | ";" | ")" | "]" | "}") {
            return "";
        }
        match self.line.role {
            Role::Instruction { opcode, .. } if previous.span.end() == opcode.end() => return " \t",
            Role::Instruction { opcode, .. }
                if previous.span.start() >= opcode.start()
                    && (next.span.end() <= opcode.end() || next.kind == TokenKind::Directive) =>
            {
                return "";
            }
            Role::Header { name_end } if previous.span.end() == name_end => return "",
            Role::Data if next.kind != TokenKind::Directive && previous.kind != TokenKind::Directive => {
                return "";
            }
            _ => {}
        }
        let is_word = |token: Token| token.kind != TokenKind::Punctuation;
        let follows_offset_sign =
            previous.text == "+" && self.out[..self.out.len() - 1].ends_with(super::token::is_word_char);
        match (previous.text, next.text) {
            ("(" | "[" | "{" | "@" | "!" | "~", _) => "",
            (",", _) | ("=", _) | (_, "=") | (".func" | ".callprototype" | "_", "(") | (")", "_") => " ",
            (".loc", _) => "\t",
            (_, "[") | (".attribute" | ".unified" | "generic", "(") => "",
            (_, "+" | "|" | ":") if follows_name => "",
            ("}", "|") => "",
            ("|", _) if next.kind == TokenKind::Name && next.text != "WARP_SZ" => "",
            _ if follows_offset_sign => "",
            (":" | ")" | "]", _) if matches!(next.kind, TokenKind::Directive | TokenKind::Name) => " ",
            _ if is_word(previous) && is_word(next) => " ",
            // Inside a constant expression, spaces show how the author reads it.
            _ if previous.span.end() < next.span.start() => " ",
            _ => "",
        }
    }
}
