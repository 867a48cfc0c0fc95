//! Function bodies: scopes, labels, and the directives that stand among instructions.

use memchr::{memchr, memchr3};

use super::item::check_fit_declaration;
use super::{Bodies, Parsed, Parser, is_reserved, syntax_error};
use crate::isa::SourcePosition;
use crate::limits::MAX_BRACE_DEPTH;
use crate::syntax::ast::{Block, Ident, Inlined, Loc, Operand, Signature, Statement, StatementKind};
use crate::syntax::token::{self, span};
use crate::{Diagnostic, DiagnosticKind, Span};

/// Takes the statements of a body as they are parsed, so that a reader need not hold them all.
pub(crate) trait BodySink<'a> {
    fn open_scope(&mut self);

    fn close_scope(&mut self, span: Span);

    /// An instruction has the parser's own buffer as its operands. Put that in `spare`, and it is used again.
    fn statement(&mut self, statement: Statement<'a>, spare: &mut Vec<Operand<'a>>);
}

#[derive(Default)]
pub(super) struct TreeSink<'a> {
    pub statements: Vec<Statement<'a>>,
    /// The index of the first statement of each open inner scope.
    scope_starts: Vec<usize>,
}

impl<'a> BodySink<'a> for TreeSink<'a> {
    fn open_scope(&mut self) {
        self.scope_starts.push(self.statements.len());
    }

    fn close_scope(&mut self, span: Span) {
        let statements = self.statements.split_off(self.scope_starts.pop().expect("the scope was opened"));
        self.statements.push(Statement { kind: StatementKind::Block(Block { statements, span }), span });
    }

    #[inline]
    fn statement(&mut self, mut statement: Statement<'a>, spare: &mut Vec<Operand<'a>>) {
        if let StatementKind::Instruction(instruction) = &mut statement.kind {
            let exact = instruction.operands.split_off(0);
            *spare = std::mem::replace(&mut instruction.operands, exact);
        }
        self.statements.push(statement);
    }
}

impl<'a> Parser<'a> {
    /// Takes the body whose `{` is next, parsing it or not.
    pub(super) fn function_body(&mut self) -> Block<'a> {
        let start = self.position;
        if self.bodies == Bodies::Parse {
            let mut tree = TreeSink::default();
            self.body(&mut tree);
            return Block { statements: tree.statements, span: self.span_from(start) };
        }
        let end = (self.bodies == Bodies::Skip).then(|| matching_brace_end(self.bytes(), start)).flatten();
        let is_before_item = |end: &usize| matches!(self.peek_from(*end), b'.' | b'@' | 0);
        if let Some(end) = end.filter(is_before_item) {
            self.take_to(end);
        } else {
            self.bodies = Bodies::Measure;
            let mut scout = Parser::new(self.text, start);
            scout.body(&mut TreeSink::default());
            self.take_to(if scout.has_given_up() { self.text.len() } else { scout.taken_end });
        }
        Block { statements: Vec::new(), span: self.span_from(start) }
    }

    /// Parses the body whose `{` is next. Each scope that `sink` is told to open, it is told to close.
    pub(super) fn body(&mut self, sink: &mut impl BodySink<'a>) {
        let (body_start, errors_before) = (self.position, self.errors.len());
        self.take_to(body_start + 1);
        // Where the `{` of each open inner scope is.
        let mut scopes = Vec::new();
        loop {
            let start = self.position;
            let parsed = match self.peek() {
                b'{' if scopes.len() + 1 >= MAX_BRACE_DEPTH => {
                    self.report(self.too_deep());
                    self.take_to(matching_brace_end(self.bytes(), start).unwrap_or(self.text.len()));
                    continue;
                }
                b'{' => {
                    scopes.push(start);
                    sink.open_scope();
                    self.take_to(start + 1);
                    continue;
                }
                b'}' => {
                    self.take_to(start + 1);
                    let Some(open) = scopes.pop() else { break };
                    sink.close_scope(self.span_from(open));
                    continue;
                }
                b'.' if !self.is_at_next_function() => self.directive_statement(),
                first if first == b'.' || self.is_at_end() => {
                    // An earlier error may have swallowed the brace, or the rest of the file.
                    if self.errors.len() == errors_before {
                        let open = scopes.last().copied().unwrap_or(body_start);
                        self.report(self.unclosed_body(span(open, open + 1)));
                    }
                    break;
                }
                _ => self.instruction_or_label(),
            };
            match parsed {
                Ok(kind) => {
                    sink.statement(Statement { kind, span: self.span_from(start) }, &mut self.operands)
                }
                Err(error) => {
                    self.report(error);
                    self.skip_statement(start);
                }
            }
            if self.has_given_up() {
                break;
            }
        }
        scopes.iter().rev().for_each(|&open| sink.close_scope(self.span_from(open)));
    }

    #[cold]
    pub(super) fn too_deep(&self) -> Diagnostic {
        Diagnostic::error(DiagnosticKind::Limit, format!("braces nest more than {MAX_BRACE_DEPTH} deep"))
            .at(self.next_span(1), "")
    }

    /// Whether the next function starts here, which shows that this one was left open.
    #[inline]
    fn is_at_next_function(&self) -> bool {
        matches!(token::byte(self.bytes(), self.position + 1), b'c' | b'e' | b'f' | b'v' | b'w')
            && self.is_at_definition()
    }

    #[inline]
    fn instruction_or_label(&mut self) -> Parsed<StatementKind<'a>> {
        let bytes = self.bytes();
        let is_guarded = self.peek() == b'@' && token::byte(bytes, self.position + 1) != b'@';
        let guard = if is_guarded { Some(self.guard()?) } else { None };
        let end = token::name_end(bytes, self.position);
        if end == self.position {
            return Err(if is_guarded { self.unexpected("an instruction") } else { self.not_a_statement() });
        }
        if token::byte(bytes, end) != b'.' {
            if is_reserved(self.peek_name()) {
                return Err(self.unexpected("an instruction or a label"));
            }
            if !is_guarded && self.peek_from(end) == b':' {
                return self.labelled();
            }
        }
        self.instruction(guard, end).map(StatementKind::Instruction)
    }

    fn labelled(&mut self) -> Parsed<StatementKind<'a>> {
        let label = self.name("a label")?;
        self.expect(b':')?;
        let directive = self.peek_directive();
        if !matches!(directive, ".branchtargets" | ".calltargets" | ".callprototype") {
            return Ok(StatementKind::Label(label));
        }
        self.take(directive);
        let kind = match directive {
            ".branchtargets" => StatementKind::BranchTargets(label, self.comma_list(Self::target_name)?),
            ".calltargets" => StatementKind::CallTargets(label, self.comma_list(Self::target_name)?),
            _ => StatementKind::CallPrototype(label, Box::new(self.prototype()?)),
        };
        self.end_statement()?;
        Ok(kind)
    }

    /// `name`, or `name<count>` kept as written.
    fn target_name(&mut self) -> Parsed<Ident<'a>> {
        let start = self.position;
        self.name("a name")?;
        self.range()?;
        Ok(Ident { text: &self.text[start..self.taken_end], span: self.span_from(start) })
    }

    fn prototype(&mut self) -> Parsed<Signature<'a>> {
        let results = self.parameters()?;
        if !self.eat_sink() {
            return Err(self.unexpected("`_` in place of the function's name"));
        }
        let (params, directives) = (self.parameters()?, self.function_directives(false)?);
        check_fit_declaration(&directives)?;
        Ok(Signature { results, params, directives })
    }

    fn directive_statement(&mut self) -> Parsed<StatementKind<'a>> {
        let directive = self.peek_directive();
        match directive {
            ".loc" => {
                self.take(directive);
                let position = self.source_position()?;
                let inlined = if self.eat(b',') { Some(self.inlined()?) } else { None };
                Ok(StatementKind::Loc(Loc { position, inlined }))
            }
            ".loc_intermediate" => {
                self.take(directive);
                self.source_position().map(StatementKind::LocIntermediate)
            }
            ".pragma" => self.pragma().map(StatementKind::Pragma),
            ".target" | ".alias" | ".func" => Ok(StatementKind::Item(Box::new(self.item()?))),
            ".extern" | ".visible" | ".weak" | ".common" => {
                let mut ahead = token::tokens_from(self.text, self.position).filter(|next| !next.is_trivia());
                if ahead.nth(1).is_some_and(|next| next.text == ".func") {
                    return Ok(StatementKind::Item(Box::new(self.item()?)));
                }
                Err(syntax_error(format!("inside a function, only a `.func` can be declared `{directive}`"))
                    .at(self.next_span(directive.len()), "")
                    .with_help("move the declaration to module level"))
            }
            _ if self.is_at_declaration() => {
                let declaration = self.variables(self.position, Default::default())?;
                Ok(StatementKind::Variables(Box::new(declaration)))
            }
            _ => Err(self.not_a_statement()),
        }
    }

    #[inline]
    fn source_position(&mut self) -> Parsed<SourcePosition> {
        Ok(SourcePosition {
            file: self.literal_u32("a file index")?,
            line: self.literal_u32("a line number")?,
            column: self.literal_u32("a column number")?,
        })
    }

    fn inlined(&mut self) -> Parsed<Inlined<'a>> {
        self.expect_keyword("function_name")?;
        let function_name = self.label_or_section("a label in `.debug_str`")?;
        let offset = self.literal_offset()?;
        self.expect(b',')?;
        self.expect_keyword("inlined_at")?;
        Ok(Inlined { function_name, offset, at: self.source_position()? })
    }
}

/// The offset just past the `}` that matches the `{` at `open`, outside comments and strings.
pub(super) fn matching_brace_end(bytes: &[u8], open: usize) -> Option<usize> {
    let (mut at, mut depth) = (open + 1, 1usize);
    loop {
        let found = at + memchr3(b'{', b'}', b'/', &bytes[at..])?;
        while let Some(quote) = bytes.get(at..found).and_then(|before| memchr(b'"', before)) {
            at = token::string_end(bytes, at + quote)?;
        }
        if at > found {
            continue;
        }
        at = found + 1;
        match bytes[found] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ if matches!(token::byte(bytes, at), b'/' | b'*') => at = token::comment_end(bytes, found)?,
            _ => {}
        }
    }
}
