//! Writes one function with a random control-flow graph.
//!
//! A block either starts with a store to an address of its own, or holds nothing but its branch. So the stores show
//! the path, and a run that stops storing is in a loop that it never leaves.

use fastrand::Rng;

macro_rules! emit {
    ($self:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        $self.text.push_str(&line);
        $self.text.push('\n');
    }};
}

/// What the graph is mostly made of. Each is meant to reach another part of `structurize`.
#[derive(Copy, Clone, PartialEq)]
enum Shape {
    /// Jumps anywhere, so most loops are irreducible.
    Tangle,
    /// Short jumps, as compiled code has.
    Local,
    /// A long chain of exits to a few blocks at the end.
    EarlyExits,
    /// Many jumps from the first half, each to another block of the second.
    Crowded,
}

/// How far a carry may be from its reader.
#[derive(Copy, Clone, PartialEq)]
pub enum Carries {
    InOneBlock,
    AcrossBranches,
}

struct Generator<'r> {
    carries: Carries,
    rng: &'r mut Rng,
    text: String,
    shape: Shape,
    block_count: usize,
    registers: Vec<&'static str>,
    serial: usize,
}

pub fn program(rng: &mut Rng, carries: Carries) -> String {
    let (shape, block_count) = match rng.u8(..10) {
        0..4 => (Shape::Tangle, rng.usize(1..12)),
        4..8 => (Shape::Local, rng.usize(2..24)),
        8 => (Shape::EarlyExits, rng.usize(14..30)),
        _ => (Shape::Crowded, rng.usize(44..60)),
    };
    let mut registers = vec!["%r0", "%r1", "%r2", "%r3", "%r4", "first", "second", "out"];
    rng.shuffle(&mut registers);
    registers.truncate(rng.usize(2..=registers.len()));
    let mut generator =
        Generator { carries, rng, text: String::new(), shape, block_count, registers, serial: 0 };
    generator.function();
    generator.text
}

impl Generator<'_> {
    fn function(&mut self) {
        emit!(self, ".version 8.0\n.target sm_80\n.address_size 64");
        emit!(self, ".extern .func (.reg .b32 answer) ask(.reg .b32 question);");
        emit!(
            self,
            ".visible .func (.reg .b32 out) f(.reg .b64 base, .reg .b32 first, .reg .b32 second)\n{{"
        );
        emit!(self, ".reg .pred %p<3>;\n.reg .b32 %r<5>;\n.reg .b32 %t;\n.reg .v2 .b32 %v;");
        for register in ["%r0", "%r1", "%r2", "%r3", "%r4", "out", "%v.x", "%v.y"] {
            match self.rng.u8(..16) {
                0 => {}
                1..8 => emit!(self, "mov.b32 {register}, {};", self.rng.u8(..)),
                _ => emit!(self, "ld.volatile.global.u32 {register}, [base];"),
            }
        }
        (0..3).for_each(|number| self.toss(&format!("%p{number}")));
        emit!(self, "add.cc.u32 %t, first, second;");
        for block in 0..self.block_count {
            emit!(self, "B{block}:");
            let is_empty = self.rng.u8(..8) == 0;
            if !is_empty {
                self.store();
                (0..self.rng.u8(..4)).for_each(|_| self.statement(0));
            }
            self.end_block(block, is_empty);
        }
        if self.rng.u8(..4) != 0 {
            self.store();
            emit!(self, "ret;");
        }
        emit!(self, "}}");
    }

    fn register(&mut self) -> &'static str {
        self.registers[self.rng.usize(..self.registers.len())]
    }

    fn fresh(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    fn store(&mut self) {
        emit!(self, "st.volatile.global.u32 [base+{}], {};", 4 * self.fresh(), self.register());
    }

    /// Sets a predicate from the input, so that different runs take different paths.
    fn toss(&mut self, predicate: &str) {
        emit!(self, "ld.volatile.global.u32 %t, [base];");
        emit!(self, "setp.lt.u32 {predicate}, %t, {};", 1u32 << 31);
    }

    fn guard(&mut self) -> String {
        format!("@{}%p{} ", if self.rng.bool() { "!" } else { "" }, self.rng.u8(..3))
    }

    fn statement(&mut self, depth: usize) {
        let guard = if self.rng.u8(..4) == 0 { self.guard() } else { String::new() };
        let [d, a, b] = [(); 3].map(|()| self.register());
        let [p, q] = [(); 2].map(|()| self.rng.u8(..3));
        let lane = if self.rng.bool() { "%v.x" } else { "%v.y" };
        match self.rng.u8(..18) {
            0..3 => emit!(self, "{guard}mov.b32 {d}, {a};"),
            3 => emit!(self, "{guard}mov.b32 {d}, {};", self.rng.u8(..)),
            4 => emit!(self, "mov.b32 %t, {a};\nmov.b32 {a}, {b};\nmov.b32 {b}, %t;"),
            5 => emit!(self, "mov.b32 %t, {a};\nmov.b32 {a}, {b};\nmov.b32 {b}, {d};\nmov.b32 {d}, %t;"),
            6 => emit!(self, "mov.b32 {d}, {a};\nadd.u32 {a}, {a}, 1;"),
            7 => emit!(self, "{guard}add.u32 {d}, {a}, {b};"),
            8 => emit!(self, "{guard}setp.lt.u32 %p{p}, {a}, {b};"),
            9 => {
                emit!(self, "{guard}mov.pred %p{p}, {};", if q == p { "1".into() } else { format!("%p{q}") })
            }
            10 => emit!(self, "{guard}selp.b32 {d}, {a}, {b}, %p{p};"),
            11 => emit!(self, "{guard}add.cc.u32 {d}, {a}, {b};"),
            12 if self.carries == Carries::InOneBlock => {
                emit!(
                    self,
                    "add.cc.u32 {a}, {a}, {b};\n{guard}addc.cc.u32 {b}, {a}, {d};\naddc.u32 {d}, {d}, 0;"
                );
            }
            12 => emit!(self, "{guard}addc{}.u32 {d}, {a}, {b};", if p == 0 { ".cc" } else { "" }),
            13 => emit!(self, "{guard}mov.b32 {lane}, {a};"),
            14 => emit!(self, "{guard}mov.b32 {d}, {lane};"),
            15 => emit!(self, "{guard}call ({d}), ask, ({a});"),
            16 if depth < 2 => self.scope(depth),
            _ => emit!(self, "{guard}ld.volatile.global.u32 {d}, [base];"),
        }
    }

    /// A scope that hides a register, and has a label whose name others use too.
    fn scope(&mut self, depth: usize) {
        let hidden = self.register();
        emit!(self, "{{\n.reg .b32 {hidden};\nld.volatile.global.u32 {hidden}, [base];");
        emit!(self, "{}bra SKIP;", self.guard());
        self.statement(depth + 1);
        if self.rng.u8(..4) == 0 {
            emit!(self, "{}bra B{};", self.guard(), self.rng.usize(..self.block_count));
        }
        emit!(self, "SKIP:");
        self.store();
        emit!(self, "}}");
    }

    fn target(&mut self, block: usize) -> usize {
        let count = self.block_count;
        match self.shape {
            Shape::EarlyExits if block + 4 < count && self.rng.u8(..16) != 0 => count - self.rng.usize(1..3),
            Shape::Crowded if block < count / 2 && self.rng.u8(..16) != 0 => block + count / 2,
            Shape::Local | Shape::Crowded => (block + self.rng.usize(..7)).saturating_sub(2).min(count - 1),
            _ => self.rng.usize(..count),
        }
    }

    fn end_block(&mut self, block: usize, is_empty: bool) {
        let is_in_chain = matches!(self.shape, Shape::EarlyExits | Shape::Crowded)
            && block + 4 < self.block_count
            && self.rng.u8(..32) != 0;
        let mut guard = self.guard();
        if !is_empty && is_in_chain {
            // Rarely taken, so that runs get to the end of the chain.
            emit!(self, "ld.volatile.global.u32 %t, [base];\nsetp.lt.u32 %p0, %t, {};", 1 << 28);
            guard = "@%p0 ".into();
        } else if !is_empty && self.rng.u8(..4) != 0 {
            self.toss(guard.trim_matches(['@', '!', ' ']));
        }
        let target = self.target(block);
        let exit = ["ret", "ret", "exit", "trap"][self.rng.usize(..4)];
        match if is_in_chain { 0 } else { self.rng.u8(..20) } {
            0..9 => emit!(self, "{guard}bra B{target};"),
            9..11 => emit!(self, "{guard}bra B{target};\nbra.uni B{};", self.target(block)),
            11..13 => emit!(self, "bra B{target};"),
            13 => emit!(self, "{guard}{exit};"),
            14 => emit!(self, "{exit};"),
            15 if !is_empty => self.jump_table(block, &guard),
            16 if !is_empty => self.jump_table(block, ""),
            _ => {}
        }
    }

    fn jump_table(&mut self, block: usize, guard: &str) {
        let len = if self.rng.u8(..8) == 0 { 24 } else { self.rng.usize(1..6) };
        let labels: Vec<_> = (0..len).map(|_| format!("B{}", self.target(block))).collect();
        emit!(self, "ld.volatile.global.u32 %t, [base];\nrem.u32 %t, %t, {len};");
        emit!(self, "T{block}: .branchtargets {};\n{guard}brx.idx %t, T{block};", labels.join(", "));
    }
}
