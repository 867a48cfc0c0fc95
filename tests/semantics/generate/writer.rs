//! Writes one function's text from templates, and knows which registers hold a value at the current place.
//!
//! A template is PTX with `;` between statements, and these marks. A mark's name is a type's letter and perhaps a
//! digit, and stands for the same thing throughout the template.
//!
//! | mark | meaning |
//! | --- | --- |
//! | `=r1` | a new register |
//! | `$r1` | a register that has a value |
//! | `#r1` | a constant, often a corner case |
//! | `?r1` | either of those two |
//! | `<a\|b>` | one of the choices |
//! | `~` | a width in bits, which is also that of the types `x` (integer) and `y` (float) |
//!
//! The types are `p`, `h` (16 bits), `r` (32), `l` (64), `f` and `d`. `$i` is a small `r` and `$n` a positive one.
//! `#s` is a shift count, `#w` a power of two, `#m` a mask of low bits and `#v` a divisor.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{Display, Write};

use fastrand::Rng;

use super::Plan;
use super::calls::Callee;
use super::memory::Region;

#[derive(Copy, Clone, Debug, PartialEq)]
pub enum Ty {
    P,
    H,
    R,
    L,
    F,
    D,
}

impl Ty {
    pub const ALL: [Self; 6] = [Self::P, Self::H, Self::R, Self::L, Self::F, Self::D];

    pub fn name(self) -> &'static str {
        [".pred", ".b16", ".b32", ".b64", ".f32", ".f64"][self as usize]
    }

    pub fn letter(self) -> char {
        ['p', 'h', 'r', 'l', 'f', 'd'][self as usize]
    }

    pub fn of_width(bits: u32) -> Self {
        [Self::H, Self::R, Self::L][bits as usize / 32]
    }
}

/// A register or a constant.
#[derive(Clone, Debug)]
pub struct Value {
    pub name: String,
    pub ty: Ty,
    /// Whether all threads of a block have the same.
    pub is_uniform: bool,
    /// For a small number, a bound that it does not pass.
    pub max: Option<u32>,
}

impl Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// A template with the inputs that it had, and the seed of its choices.
#[derive(Clone)]
pub struct Instance {
    pub template: String,
    pub bits: u32,
    pub bindings: BTreeMap<String, Value>,
    pub seed: u64,
}

/// A way out of an enclosing construct.
#[derive(Clone)]
pub struct Exit {
    pub template: String,
    /// Whether the threads of a block must take it together.
    pub is_converged: bool,
}

pub struct Writer<'a> {
    pub rng: &'a mut Rng,
    pub plan: &'a Plan,
    pub callees: &'a [Callee],
    text: String,
    pub declarations: String,
    register_counts: [u32; 6],
    label_count: u32,
    /// Registers that are written once, at a place that dominates this one.
    pub values: Vec<Value>,
    /// Registers that always have a value, and that any statement may write.
    pub variables: Vec<Value>,
    read: HashSet<String>,
    pub history: Vec<Instance>,
    pub regions: Vec<Region>,
    pub exits: Vec<Exit>,
    pub is_kernel: bool,
    /// Whether all threads of the block come here together.
    pub is_converged: bool,
    /// How often this place may run.
    pub repeats: u32,
    /// How many more statements to write.
    pub budget: u32,
}

/// A number of `bits` bits: small, near a power of two or its negative, or any.
pub fn corner(rng: &mut Rng, bits: u32) -> u64 {
    let near = |rng: &mut Rng, number: u64| number.wrapping_add_signed(rng.i64(-1..=1));
    let (power, boundary) = (1 << rng.u32(..bits), rng.choice([7, 8, 15, 16, 31, 32, 63]).unwrap() % bits);
    let number = match rng.u32(..8) {
        0 | 1 => near(rng, 0),
        2 => rng.i64(-9..40) as u64,
        3 => near(rng, power),
        4 => near(rng, power.wrapping_neg()),
        5 => near(rng, 1 << boundary),
        _ => rng.u64(..),
    };
    number & u64::MAX >> (64 - bits)
}

impl<'a> Writer<'a> {
    pub fn new(rng: &'a mut Rng, plan: &'a Plan, callees: &'a [Callee]) -> Self {
        Self {
            rng,
            plan,
            callees,
            text: String::new(),
            declarations:
                "\t.reg .b32 %sum, %thread, %block, %global, %threads, %count, %stride, %divisor, %length;\n\
                           \t.reg .b64 %output, %input, %rows, %totals, %SP, %SPL;\n"
                    .into(),
            register_counts: [0; 6],
            label_count: 0,
            values: Vec::new(),
            variables: Vec::new(),
            read: HashSet::new(),
            history: Vec::new(),
            regions: Vec::new(),
            exits: Vec::new(),
            is_kernel: true,
            is_converged: true,
            repeats: 1,
            budget: 0,
        }
    }

    /// The body, in braces.
    pub fn finish(mut self) -> String {
        for (ty, count) in Ty::ALL.iter().zip(self.register_counts) {
            writeln!(self.declarations, "\t.reg {} %{}<{}>;", ty.name(), ty.letter(), count + 1).unwrap();
        }
        format!("{{\n{}{}}}\n", self.declarations, self.text)
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Favours the last ones, so that results feed each other.
    pub fn recent<T: Clone>(&mut self, choices: &[T]) -> T {
        let start = if self.rng.bool() { choices.len().saturating_sub(3) } else { 0 };
        self.one_of(&choices[start..])
    }

    pub fn line(&mut self, statement: impl Display) {
        let statement = statement.to_string();
        let words: Vec<_> = statement.split(' ').map(|word| self.shuffled(word)).collect();
        writeln!(self.text, "\t{};", words.join(" ")).unwrap();
    }

    /// An opcode with its modifiers in another order, as ptxas allows: only the types keep theirs.
    fn shuffled(&mut self, word: &str) -> String {
        const NAMES: &str = "mul.lo mul.hi mul.wide mad.lo mad.hi mad.wide shf.l shf.r \
            add sub mul fma div sqrt rcp setp set cvt ld st atom red";
        let split =
            NAMES.split(' ').find_map(|name| Some((name, word.strip_prefix(name)?.strip_prefix('.')?)));
        let Some((name, modifiers)) = split.filter(|_| self.plan.shuffles_modifiers && self.rng.bool())
        else {
            return word.into();
        };
        let is_type = |modifier: &&str| modifier.contains(['1', '3', '6', '8']) && !modifier.starts_with('v');
        let (mut order, others): (Vec<_>, Vec<_>) = modifiers.split('.').partition(is_type);
        for other in others {
            order.insert(self.rng.usize(..=order.len()), other);
        }
        format!("{name}.{}", order.join("."))
    }

    /// Text that takes no `;`.
    pub fn mark(&mut self, text: impl Display) {
        writeln!(self.text, "{text}").unwrap();
    }

    pub fn label(&mut self) -> String {
        self.label_count += 1;
        format!("L{}", self.label_count)
    }

    pub fn place(&mut self, label: &str) {
        self.mark(format_args!("{label}:"));
    }

    pub fn register(&mut self, ty: Ty) -> Value {
        self.register_counts[ty as usize] += 1;
        let name = format!("%{}{}", ty.letter(), self.register_counts[ty as usize]);
        Value { name, ty, is_uniform: false, max: None }
    }

    pub fn declare_index(&mut self, name: &str, max: u32) -> &mut Value {
        self.read.insert(name.into());
        self.values.push_mut(Value { name: name.into(), ty: Ty::R, is_uniform: false, max: Some(max) })
    }

    /// A register of the scope that passes `test`, if there is one.
    pub fn find(&mut self, test: impl Fn(&Value) -> bool) -> Option<Value> {
        let fitting: Vec<_> = self.values.iter().filter(|value| test(value)).cloned().collect();
        let value = (!fitting.is_empty()).then(|| self.recent(&fitting))?;
        self.read.insert(value.name.clone());
        Some(value)
    }

    pub fn variable(&mut self, ty: Ty) -> Value {
        let fitting: Vec<_> = self.variables.iter().filter(|value| value.ty == ty).cloned().collect();
        self.one_of(&fitting)
    }

    pub fn pick(&mut self, ty: Ty) -> Value {
        let takes_variable = !self.variables.is_empty() && self.one_in(4);
        match self.find(|value| value.ty == ty && !takes_variable) {
            Some(value) => value,
            None if self.variables.is_empty() => self.convert_to(ty),
            None => self.variable(ty),
        }
    }

    fn convert_to(&mut self, ty: Ty) -> Value {
        self.compute(match ty {
            Ty::P => "setp.<lt|gt|ne>.s32 =p, $r1, ?r2",
            Ty::H => "cvt.u16.u32 =h, $r",
            Ty::R => "mov.b32 =r, #r",
            Ty::L => "mul.wide.<s|u>32 =l, $r1, ?r2",
            Ty::F => "cvt.rn.f32.s32 =f, $r",
            Ty::D => "cvt.rn.f64.s32 =d, $r",
        })
    }

    fn constant(&mut self, letter: char, ty: Ty, bits: u32) -> String {
        const FLOATS: [f64; 12] = [0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 3.0, 0.1, 1e-40, 3e38, f64::INFINITY];
        let width = 16 << (ty as u32).saturating_sub(1);
        match (letter, ty) {
            ('s', _) if self.one_in(3) => {
                self.one_of(&[0, 1, bits - 1, bits, bits + 1, bits / 2]).to_string()
            }
            ('s', _) => self.rng.u32(..bits).to_string(),
            ('w', _) => (1u64 << self.rng.u32(..bits)).to_string(),
            ('m', _) => (u64::MAX >> (64 - self.rng.u32(1..=bits))).to_string(),
            ('v', _) => {
                self.one_of(&[1, 2, 3, 4, 5, 6, 7, 10, 16, 19, 32, 255, 641, 32767, -2, -3, -8]).to_string()
            }
            (_, Ty::P) => self.rng.u32(..2).to_string(),
            (_, Ty::F) => format!("0f{:08X}", (self.one_of(&FLOATS) as f32).to_bits()),
            (_, Ty::D) => format!("0d{:016X}", self.one_of(&FLOATS).to_bits()),
            _ if self.one_in(4) => format!("0x{:x}", corner(self.rng, width)),
            _ => ((corner(self.rng, width) << (64 - width)) as i64 >> (64 - width)).to_string(),
        }
    }

    fn bind(&mut self, sigil: char, letter: char, bits: u32) -> Value {
        let ty = match letter {
            'x' => Ty::of_width(bits),
            'y' if bits == 64 => Ty::D,
            'y' => Ty::F,
            _ => Ty::ALL.into_iter().find(|ty| ty.letter() == letter).unwrap_or(Ty::R),
        };
        match (sigil, letter) {
            ('=', _) => self.register(ty),
            ('$', 'i') => self.find(|value| value.max.is_some()).expect("thread indices are small"),
            ('$', 'n') => {
                let name = if self.is_kernel {
                    self.one_of(&["%divisor", "%stride", "%threads"])
                } else {
                    "%threads"
                };
                Value { name: name.into(), ty, is_uniform: true, max: None }
            }
            _ if sigil == '$' || sigil == '?' && !self.one_in(3) => self.pick(ty),
            _ => Value { name: self.constant(letter, ty, bits), ty, is_uniform: true, max: None },
        }
    }

    pub fn instance(&mut self, template: &str, bits: u32) -> Instance {
        Instance { template: template.into(), bits, bindings: BTreeMap::new(), seed: self.rng.u64(..) }
    }

    /// Writes the instance and gives the registers that it made. What it read stays in its bindings.
    pub fn expand(&mut self, instance: &mut Instance) -> Vec<Value> {
        let mut choices = Rng::with_seed(instance.seed);
        let mut template = instance.template.replace('~', &instance.bits.to_string());
        while let Some((before, rest)) = template.split_once('<') {
            let (list, after) = rest.split_once('>').expect("a list of choices is closed");
            template = [before, choices.choice(list.split('|').collect::<Vec<_>>()).unwrap(), after].concat();
        }
        // A register that is written out in the template may hold anything.
        let mut is_uniform = !template.contains('%');
        let mut made: Vec<(&str, Value)> = Vec::new();
        for mut rest in template.split(';') {
            let mut statement = String::new();
            while let Some(at) = rest.find(['=', '$', '#', '?']) {
                let end = at + 2 + usize::from(rest[at + 2..].starts_with(|c: char| c.is_ascii_digit()));
                let (sigil, name) = (rest.as_bytes()[at] as char, &rest[at + 1..end]);
                let own = made.iter().find(|(other, _)| *other == name).map(|(_, value)| value);
                let value = own.or(instance.bindings.get(name)).cloned().unwrap_or_else(|| {
                    let value = self.bind(sigil, name.as_bytes()[0] as char, instance.bits);
                    if sigil == '=' {
                        made.push((name, value.clone()));
                    } else {
                        instance.bindings.insert(name.into(), value.clone());
                    }
                    value
                });
                if sigil != '=' {
                    self.read.insert(value.name.clone());
                }
                statement.extend([&rest[..at], &value.name]);
                rest = &rest[end..];
            }
            self.line((statement + rest).trim());
        }
        is_uniform &= instance.bindings.values().all(|value| value.is_uniform);
        made.into_iter().map(|(_, value)| Value { is_uniform, ..value }).collect()
    }

    /// Writes a template of 32 bits whose registers stay out of the scope, as addresses must. Gives its last one.
    pub fn code(&mut self, template: &str) -> Option<Value> {
        let mut instance = self.instance(template, 32);
        self.expand(&mut instance).pop()
    }

    pub fn hidden(&mut self, template: &str) -> Value {
        self.code(template).expect("the template makes a register")
    }

    /// Writes a template of 32 bits whose registers later statements may read. Gives its last one.
    pub fn compute(&mut self, template: &str) -> Value {
        let mut instance = self.instance(template, 32);
        let made = self.expand(&mut instance);
        self.values.extend(made.iter().cloned());
        made.last().expect("the template makes a register").clone()
    }

    /// As `compute`, for a result that is no greater than `max`.
    pub fn compute_index(&mut self, template: &str, max: u32) -> Value {
        self.compute(template);
        let value = self.values.last_mut().unwrap();
        value.max = Some(max);
        value.clone()
    }

    /// The value, with any NaN replaced: GPUs and assemblers differ in its bits.
    pub fn settled(&mut self, value: &Value) -> Value {
        let (ty, letter) = (value.ty.name(), value.ty.letter());
        match value.ty {
            Ty::F | Ty::D => self
                .hidden(&format!("setp.nan{ty} =p, {value}, {value}; selp{ty} ={letter}, 7.5, {value}, $p")),
            _ => value.clone(),
        }
    }

    /// Folds the value into the checksum.
    pub fn observe(&mut self, value: &Value) {
        let value = self.settled(value);
        let word = match value.ty {
            Ty::P => self.hidden(&format!("selp.b32 =r, 77, 0, {value}")),
            Ty::H => self.hidden(&format!("cvt.u32.u16 =r, {value}")),
            Ty::R => value,
            Ty::F => self.hidden(&format!("mov.b32 =r, {value}")),
            Ty::L | Ty::D => {
                self.hidden(&format!("mov.b64 {{=r1, =r2}}, {value}; mad.lo.s32 =r3, $r2, 40503, $r1"))
            }
        };
        self.line("shf.l.wrap.b32 %sum, %sum, %sum, 5");
        self.line(format_args!("add.s32 %sum, %sum, {word}"));
    }

    /// Observes most of the values from `start` on that nothing read, and a few others. The rest is dead code.
    fn observe_from(&mut self, start: usize) {
        for value in self.values.split_off(start) {
            if self.rng.u32(..10) < if self.read.contains(&value.name) { 2 } else { 9 } {
                self.observe(&value);
            }
        }
    }

    /// Writes code that does not dominate what follows it.
    pub fn scoped(&mut self, write: impl FnOnce(&mut Self)) {
        let (values, history, regions) = (self.values.len(), self.history.len(), self.regions.len());
        write(self);
        self.observe_from(values);
        self.history.truncate(history);
        self.regions.truncate(regions);
    }

    /// Writes code in which a thread may run `template` to leave.
    pub fn with_exit(&mut self, template: String, write: impl FnOnce(&mut Self)) {
        self.exits.push(Exit { template, is_converged: self.is_converged });
        write(self);
        self.exits.pop();
    }

    pub fn statement(&mut self) {
        if self.budget == 0 {
            return super::arithmetic::assignment(self);
        }
        self.budget -= 1;
        if self.plan.has_lines {
            let line = self.rng.u32(1..200);
            self.mark(format_args!("\t.loc 1 {line} 1"));
        }
        self.one_of(&self.plan.features)(self);
    }

    /// A few statements in a scope of their own.
    pub fn block(&mut self) {
        self.scoped(|w| (0..w.one_of(&[0, 1, 1, 1, 2, 2, 3, 4])).for_each(|_| w.statement()));
    }

    pub fn spend_budget(&mut self) {
        while self.budget > 0 {
            self.statement();
        }
    }

    /// Sets `%thread` and `%block` to linear indices, `%global` to that in the grid, and `%threads` to their count.
    pub fn read_thread_indices(&mut self) {
        let Plan { grid, block, .. } = *self.plan;
        let mut linear = |target: &str, index: &str, size: &str, extents: [u32; 3]| {
            self.line(format_args!("mov.u32 {target}, %{index}.x"));
            let mut count = self.compute_index(&format!("mov.u32 =r, %{size}.x"), extents[0]);
            for (axis, extent) in
                [("y", extents[1]), ("z", extents[2])].into_iter().filter(|(_, extent)| *extent > 1)
            {
                let along = self.compute_index(&format!("mov.u32 =r, %{index}.{axis}"), extent - 1);
                self.line(format_args!("mad.lo.s32 {target}, {along}, {count}, {target}"));
                count = self.hidden(&format!("mov.u32 =r1, %{size}.{axis}; mul.lo.s32 =r2, $r1, {count}"));
            }
            self.declare_index(target, extents.iter().product::<u32>() - 1).is_uniform = index == "ctaid";
            count
        };
        let (blocks, threads) =
            (linear("%block", "ctaid", "nctaid", grid), linear("%thread", "tid", "ntid", block));
        self.line(format_args!("mad.lo.s32 %global, %block, {threads}, %thread"));
        self.line(format_args!("mul.lo.s32 %threads, {blocks}, {threads}"));
        self.declare_index("%threads", self.plan.threads()).is_uniform = true;
        self.declare_index("%global", self.plan.threads() - 1);
    }

    /// Gives the checksum and the variables their first values.
    pub fn begin(&mut self) {
        self.code("mov.b32 %sum, #r");
        self.variables = ([Ty::R, Ty::R].iter().chain(&Ty::ALL))
            .map(|&ty| self.hidden(&format!("mov{} ={1}1, ?{1}2", ty.name(), ty.letter())))
            .map(|variable| Value { is_uniform: false, ..variable })
            .collect();
    }

    /// Observes most of the variables.
    pub fn end(&mut self) {
        for variable in self.variables.clone() {
            if !self.one_in(8) {
                self.observe(&variable);
            }
        }
    }
}
