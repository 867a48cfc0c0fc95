//! The statements of a function in IR text. The open regions are on a stack, so any depth will do.

use crate::isa::{Access, Linkage};
use crate::syntax::ast::{Ident, Operand};
use crate::syntax::ir_text::{
    Call, Instruction, Leaf, LeafKind, Location, Statement, StatementKind, Test, is_in_file_name,
};
use crate::syntax::parser::{Parsed, Parser, syntax_error};
use crate::syntax::token;

impl<'a> Parser<'a> {
    /// Takes the body whose `{` is next. The last statement closes it.
    pub(super) fn ir_body(&mut self) -> Parsed<Vec<Statement<'a>>> {
        let brace = self.next_span(1);
        self.expect(b'{')?;
        // The indices of the statements whose regions are open, and of the first statement on this line.
        let (mut statements, mut open, mut line_start) = (Vec::<Statement>::new(), Vec::<usize>::new(), 0);
        loop {
            let start = self.position;
            if self.is_at_end() {
                return Err(self.unclosed_body(open.last().map_or(brace, |&index| statements[index].span)));
            } else if self.is_at_line_start() {
                line_start = statements.len();
            } else if line_start < statements.len() && self.eat_word("at") {
                statements[line_start].locations = self.locations()?;
                continue;
            }
            let (written, outputs) = self.definitions()?;
            let mut statement = Statement {
                kind: StatementKind::Close,
                outputs,
                inputs: Vec::new(),
                locations: Vec::new(),
                span: brace,
            };
            let owner = open.last().map(|&index| &mut statements[index].kind);
            statement.kind = match owner {
                Some(StatementKind::Select { test: Test::Switch(arms), .. })
                    if written.is_empty() && (arms.is_empty() || self.peek_name() == "case") =>
                {
                    arms.push(self.case()?);
                    if arms.len() == 1 {
                        continue;
                    }
                    StatementKind::Arm
                }
                _ => self.ir_statement(written, &mut statement.outputs)?,
            };
            (statement.inputs, statement.span) = (std::mem::take(&mut self.leaves), self.span_from(start));
            let has_ended = matches!(statement.kind, StatementKind::Close) && open.pop().is_none();
            if let StatementKind::Select { .. } | StatementKind::Loop(_) = statement.kind {
                open.push(statements.len());
            }
            statements.push(statement);
            if has_ended {
                return Ok(statements);
            }
        }
    }

    fn case(&mut self) -> Parsed<Vec<u32>> {
        self.expect_keyword("case")?;
        let indices = if self.eat_word("none") {
            Vec::new()
        } else {
            self.comma_list(|it| it.literal_u32("an index"))?
        };
        self.expect(b':').map(|()| indices)
    }

    /// `a.cu:7:1, inlined at b.cu:3:5`
    fn locations(&mut self) -> Parsed<Vec<Location<'a>>> {
        let location = |parser: &mut Self| {
            let length =
                parser.bytes()[parser.position..].iter().take_while(|&&it| is_in_file_name(it)).count();
            let file = parser.take(&parser.text[parser.position..][..length]);
            let mut number = |what| parser.expect(b':').and_then(|()| parser.literal_u32(what));
            Ok(Location { file, line: number("a line number")?, column: number("a column number")? })
        };
        let mut locations = vec![location(self)?];
        if self.eat(b',') {
            ["inlined", "at"].into_iter().try_for_each(|word| self.expect_keyword(word))?;
            locations.push(location(self)?);
        }
        Ok(locations)
    }

    /// Operands with commas between them. Their leaves are added to `leaves`.
    fn ir_operands(&mut self) -> Parsed<Vec<Operand<'a>>> {
        self.comma_list(|parser| parser.operand(false))?;
        Ok(std::mem::take(&mut self.operands))
    }

    /// All up to a statement's `=`, if it has one.
    fn definitions(&mut self) -> Parsed<(Vec<Operand<'a>>, Vec<Leaf<'a>>)> {
        let is_there = self.peek() == b'{' || b":,|=".contains(&self.peek_after(self.peek_ir_name()));
        if !is_there || self.is_at_label() {
            return Ok(Default::default());
        }
        let written = self.ir_operands()?;
        self.expect(b'=')?;
        Ok((written, typed(std::mem::take(&mut self.leaves))?))
    }

    /// Whether `name(` comes next, or `name:` at the end of its line.
    fn is_at_label(&self) -> bool {
        let end = self.position + self.peek_ir_name().len();
        let ends_line = || self.text[end..token::trivia_end(self.bytes(), end + 1)].contains('\n');
        match token::byte(self.bytes(), end) {
            b'(' => !matches!(self.peek_ir_name(), "" | "loop"),
            next => next == b':' && end > self.position && ends_line(),
        }
    }

    /// All after any `=`. Its inputs are added to `leaves`.
    fn ir_statement(
        &mut self,
        written: Vec<Operand<'a>>,
        outputs: &mut Vec<Leaf<'a>>,
    ) -> Parsed<StatementKind<'a>> {
        let word = if self.is_at_label() { "" } else { self.peek_name() };
        let kind = match word {
            "if" | "switch" => {
                let (test, is_uniform) = self.test()?;
                return self.expect(b'{').map(|()| StatementKind::Select { test, is_uniform });
            }
            "loop" => {
                self.take(word);
                let carried = |parser: &mut Self| {
                    let inside = parser.leaf()?;
                    parser.expect(b'=').and_then(|()| parser.input()).map(|()| inside)
                };
                let inside = if self.peek() == b'(' { self.enclosed(carried)? } else { Vec::new() };
                return self.expect(b'{').and_then(|()| typed(inside)).map(StatementKind::Loop);
            }
            "call" => self.call()?,
            "repeat" | "yield" | "goto" | "return" | "exit" | "trap" | "unreachable" | "pragma"
                if written.is_empty() =>
            {
                self.take(word);
                self.keyword_statement(word)?
            }
            "" if !written.is_empty() => {
                return Err(self.unexpected("an instruction, `call`, `if`, `switch` or `loop`"));
            }
            "" if self.eat(b'}') => {
                let has_else = self.peek_after("else") == b'{' && self.eat_word("else") && self.eat(b'{');
                return Ok(if has_else { StatementKind::Arm } else { StatementKind::Close });
            }
            "" if self.is_at_declaration() => {
                return self.ir_variable(self.position, Linkage::Internal).map(StatementKind::Variables);
            }
            "" if self.is_at_label() => {
                let label = self.take(self.peek_ir_name());
                *outputs = typed(if self.peek() == b'(' { self.enclosed(Self::leaf)? } else { Vec::new() })?;
                return self.expect(b':').map(|()| StatementKind::Block(label));
            }
            "" => return Err(self.unexpected("a statement")),
            _ => {
                let (is_opaque, opcode) = (self.eat_word("opaque"), self.opcode()?);
                let has_operands = !self.is_at_ir_end() && self.peek_name() != "with";
                let read = if has_operands { self.ir_operands()? } else { Vec::new() };
                StatementKind::Inst(Instruction {
                    is_opaque,
                    opcode,
                    written,
                    read,
                    with_count: self.with()?,
                })
            }
        };
        self.end_ir_statement().map(|()| kind)
    }

    fn keyword_statement(&mut self, keyword: &'a str) -> Parsed<StatementKind<'a>> {
        Ok(match keyword {
            "pragma" => StatementKind::Pragma(self.string("a string")?),
            "repeat" if self.peek_name() != "if" => return Err(self.unexpected("`if`")),
            "repeat" => {
                let (test, is_uniform) = self.test()?;
                self.with().map(|_| StatementKind::Repeat { test, is_uniform })?
            }
            "goto" => {
                let label = self.take(self.peek_ir_name());
                (self.peek() == b'(').then(|| self.enclosed(Self::input)).transpose()?;
                StatementKind::Goto(label)
            }
            _ => {
                (!self.is_at_ir_end()).then(|| self.comma_list(Self::input)).transpose()?;
                if keyword == "yield" { StatementKind::Yield } else { StatementKind::Exit(keyword) }
            }
        })
    }

    fn opcode(&mut self) -> Parsed<Ident<'a>> {
        if self.peek_name().is_empty() {
            return Err(self.unexpected("an instruction"));
        }
        let start = self.position;
        self.take(self.peek_name());
        while self.position == self.taken_end {
            match self.peek_directive() {
                "" if self.peek() == b'[' && self.text[..self.position].ends_with(".const") => {
                    _ = self.bank()?
                }
                "" => break,
                modifier => _ = self.take(modifier),
            }
        }
        Ok(Ident { text: &self.text[start..self.taken_end], span: self.span_from(start) })
    }

    fn input(&mut self) -> Parsed<()> {
        self.leaf().map(|leaf| self.leaves.push(leaf))
    }

    /// Says how many inputs it adds.
    fn with(&mut self) -> Parsed<usize> {
        if self.eat_word("with") { Ok(self.comma_list(Self::input)?.len()) } else { Ok(0) }
    }

    /// From `if` or `switch` on. Also says whether it has `.uni`.
    fn test(&mut self) -> Parsed<(Test, bool)> {
        let is_switch = self.take(self.peek_name()).text == "switch";
        let (is_uniform, is_negated) = (self.eat_directive(".uni"), !is_switch && self.eat(b'!'));
        self.input()?;
        let test = if is_switch {
            Test::Switch(Vec::new())
        } else if is_negated {
            Test::IfNot
        } else if self.eat_text("==") {
            self.selector_number().map(|only| Test::InRange(only..=only))?
        } else if self.peek_after("in") == b'#' && self.eat_word("in") {
            let first = self.selector_number()?;
            b"..=".iter().try_for_each(|&byte| self.expect(byte))?;
            Test::InRange(first..=self.selector_number()?)
        } else {
            Test::If
        };
        Ok((test, is_uniform))
    }

    fn call(&mut self) -> Parsed<StatementKind<'a>> {
        self.take("call");
        let is_uniform = self.eat_directive(".uni");
        self.input()?;
        let arg_count = self.enclosed(Self::input)?.len();
        let results = if self.eat_text("->") { self.enclosed(Self::marked_leaf)? } else { Vec::new() };
        let result_count = results.len();
        self.leaves.extend(results);
        if !self.is_at_line_start() && self.eat_word("among") {
            let (start, open) = (self.position, self.next_span(1));
            let kind = if self.eat(b'{') {
                let funcs = self.comma_list(Self::ir_symbol)?;
                self.close(open, b'}').map(|()| LeafKind::Targets(funcs))?
            } else if self.eat_word("func") {
                LeafKind::Prototype(Box::new(self.ir_signature(false)?))
            } else {
                LeafKind::Symbol(self.ir_symbol()?.text)
            };
            self.leaves.push(Leaf { kind, access: Access::Read, ty: None, span: self.span_from(start) });
        }
        Ok(StatementKind::Call(Call { is_uniform, arg_count, result_count }))
    }
}

/// Makes new values of `leaves`. One without a type has that of the next.
fn typed(mut leaves: Vec<Leaf<'_>>) -> Parsed<Vec<Leaf<'_>>> {
    let mut ty = None;
    for leaf in leaves.iter_mut().rev() {
        ty = leaf.ty.or(ty);
        match (&leaf.kind, leaf.access) {
            (LeafKind::Name(_), Access::Read) if ty.is_some() => (leaf.ty, leaf.access) = (ty, Access::Write),
            (LeafKind::Sink, Access::Read) => {}
            _ => {
                return Err(
                    syntax_error("expected a new value with its type, such as `x: b32`").at(leaf.span, "")
                );
            }
        }
    }
    Ok(leaves)
}
