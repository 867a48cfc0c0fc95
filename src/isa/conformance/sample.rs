//! Makes random instructions from the rows of the table, and the modules that they stand in.

use std::fmt;

use fastrand::Rng;

use crate::isa::form::Rule;
use crate::isa::format::Format;
use crate::isa::operand::{Allows, Count, Layout, Selectors, Space, Values};
use crate::isa::requirement::{Requirement, ptx};
use crate::isa::spelling::{Spelling, choices};
use crate::isa::target::ARCHITECTURES;
use crate::isa::{
    Access, Arch, Control, ElementType, Form, OperandForm, ScalarType, StateSpace, Version, modifiers, table,
};

const WIDE_REGISTERS: Requirement = ptx(8, 3).sm(70);
const HALF_PAIR_REGISTERS: Requirement = ptx(4, 2).sm(53);
const PARAMETERS: Requirement = ptx(2, 0).sm(20);
const FAMILY_107: &[Arch] = &[Arch::family(107)];
const REFERENCES: Requirement = ptx(1, 5);

/// A `.version` and a `.target`.
#[derive(Copy, Clone)]
pub struct Platform {
    pub version: Version,
    pub arch: Arch,
}

impl Platform {
    /// Every pair for which ptxas makes code, by target and then by version.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        let targets = ARCHITECTURES.iter().filter(|(arch, _)| ![82, 101].contains(&arch.number()));
        targets.flat_map(|&(arch, since)| {
            let versions = (10..=99).map(|tenths| Version::new(tenths / 10, tenths % 10));
            versions
                .filter(move |&version| {
                    version.exists() && version >= since && version != Version::PREVIEW_OF_6
                })
                .map(move |version| Self { version, arch })
        })
    }

    fn meets(self, requirement: Requirement) -> bool {
        requirement.is_met(self.version, self.arch)
    }

    fn text_if(self, requirement: Requirement, text: &str) -> &str {
        if self.meets(requirement) { text } else { "" }
    }

    /// The start of a module, with the variables that samples name.
    pub fn header(self, code: &str) -> String {
        // ptxas crashes on a metadata label that nothing names.
        let metadata =
            ".metadata_section { .metadata_domain 1 .metadata 0 { \"a\", .metadata_label \"mark\" } }";
        let metadata =
            if code.contains(", mark") { metadata } else { ".metadata_section { .metadata_domain 1 }" };
        format!(
            ".version {}\n.target {}\n{}{}{}\n.global .align 128 .b32 global[64]; .shared .align 128 .b32 shared[64]; \
             .const .align 128 .b32 const[64]; .func function {{ ret; }}\n",
            self.version,
            self.arch,
            self.text_if(ptx(2, 3), ".address_size 64 "),
            if self.meets(REFERENCES) {
                ".global .texref texture; .global .surfref surface; "
            } else {
                ".tex .u64 texture;"
            },
            self.text_if(ptx(9, 5).on(FAMILY_107), metadata),
        )
    }

    /// The start of a kernel, with registers such as `%f32_0` of every type.
    pub fn open_kernel(self, name: &str) -> String {
        let types = ScalarType::ALL.iter().filter(|&&ty| self.meets(requirement_of(ty)));
        let registers: String = types.map(|ty| format!(".reg {ty} %{}_<256>; ", &ty.name()[1..])).collect();
        format!(
            ".entry {name} {{ .local .align 32 .b32 local[64]; .reg .v2 .b32 %pair; {registers}{}{} next:\n",
            self.text_if(PARAMETERS, ".param .align 32 .b32 parameter[64]; "),
            self.text_if(ptx(6, 0).sm(30), "targets: .branchtargets next;"),
        )
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.version, self.arch)
    }
}

fn requirement_of(ty: ScalarType) -> Requirement {
    match ty {
        ScalarType::B128 => WIDE_REGISTERS,
        ScalarType::F16x2 => HALF_PAIR_REGISTERS,
        _ => Requirement::NONE,
    }
}

/// One instruction, without its semicolon, in a module of one platform.
#[derive(Clone)]
pub struct Sample {
    pub text: String,
    pub platform: Platform,
}

impl Sample {
    pub fn module(&self) -> String {
        format!("{}{}{};\n}}\n", self.platform.header(&self.text), self.platform.open_kernel("k"), self.text)
    }
}

/// An instruction that the table holds to be valid, and where.
pub struct Valid {
    text: String,
    needs: Vec<Requirement>,
    withdrawn: Vec<Requirement>,
}

impl Valid {
    /// A random instruction of this row.
    pub fn of(form: &Form, rng: &mut Rng) -> Self {
        let mut attempts = std::iter::repeat_with(|| Self::attempt(form, rng)).take(100_000);
        attempts.find_map(|valid| valid).unwrap_or_else(|| panic!("no instruction fits {form:?}"))
    }

    fn attempt(form: &Form, rng: &mut Rng) -> Option<Self> {
        let mut text = pick(choices(form.opcodes), rng).to_owned();
        let keep_percent = rng.u8(10..90);
        for slot in form.slots() {
            if !slot.starts_with('{') || rng.u8(0..100) < keep_percent {
                text += pick(choices(slot), rng);
            }
        }
        let spelling = Spelling::new(&text);
        if !modifiers::fits(form, &spelling) {
            return None;
        }
        let (mut needs, mut withdrawn) = (vec![form.requirement], Vec::new());
        let mut note = |rule| match rule {
            Rule::Since(condition, requirement) if spelling.satisfies(condition) => needs.push(requirement),
            Rule::Until(requirement, _) => withdrawn.push(requirement),
            Rule::NeededFrom(word, requirement) if !spelling.has(word) => withdrawn.push(requirement),
            _ => {}
        };
        form.for_each_rule(&mut note);
        table::COMMON_RULES.iter().copied().for_each(note);
        let mut writer = OperandWriter { spelling: &spelling, rng, needs, registers: 0 };
        let operands = match form.control {
            Some(Control::Branch) => "next".to_owned(),
            Some(Control::IndexedBranch) => "%u32_0, targets".to_owned(),
            Some(Control::Call) => "function".to_owned(),
            _ => writer.list(form.operands),
        };
        let needs = writer.needs;
        let text = match text.strip_suffix(".unified") {
            Some(rest) => format!("{rest} {}", operands.replace(']', "].unified")),
            None => format!("{text} {operands}"),
        };
        let valid = Self { text, needs, withdrawn };
        let is_usable = valid.platforms().next().is_some() && !valid.trips_ptxas();
        is_usable.then_some(valid)
    }

    /// Instructions that the manual allows, but that ptxas 13.5 fails on while it expands them.
    fn trips_ptxas(&self) -> bool {
        const FAULTS: &[(&str, &str)] = &[
            ("st.bulk", "[shared"),
            ("tensormap.query", "[%u32"),
            ("ld", ".v8.b16"),
            ("ld", ".v8.u16"),
            ("ld", ".v8.s16"),
            ("ld", ".v8.b8"),
            ("ld", ".v8.u8"),
            ("ld", ".v8.s8"),
            ("tld4", "1}]"),
            ("tex", "1}]"),
        ];
        FAULTS.iter().any(|(start, part)| self.text.starts_with(start) && self.text.contains(part))
    }

    /// The platforms that have this instruction, oldest first.
    pub fn platforms(&self) -> impl DoubleEndedIterator<Item = Platform> {
        Platform::all().filter(|platform| {
            self.needs.iter().all(|&need| platform.meets(need))
                && !self.withdrawn.iter().any(|&end| platform.meets(end))
        })
    }

    pub fn on(&self, platform: Platform) -> Sample {
        Sample { text: self.text.clone(), platform }
    }
}

pub fn pick<T>(items: impl IntoIterator<Item = T>, rng: &mut Rng) -> T {
    rng.choice(items.into_iter().collect::<Vec<_>>()).expect("something to choose from")
}

struct OperandWriter<'a, 't> {
    spelling: &'a Spelling<'t>,
    rng: &'a mut Rng,
    needs: Vec<Requirement>,
    registers: usize,
}

impl OperandWriter<'_, '_> {
    fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }

    fn is_given(&mut self, operand: &OperandForm) -> bool {
        operand.is_required(self.spelling) || operand.is_optional(self.spelling) && self.rng.bool()
    }

    fn list(&mut self, operands: &[OperandForm]) -> String {
        // A sampler needs `texmode_independent`, which these modules do not have.
        let spelling = self.spelling;
        let given: Vec<_> = (operands.iter())
            .filter(|operand| {
                operand.is_required(spelling)
                    || !matches!(operand.layout, Layout::Handle([ElementType::SamplerRef]))
            })
            .filter(|operand| self.is_given(operand))
            .collect();
        given.into_iter().map(|operand| self.operand(operand)).collect::<Vec<_>>().join(", ")
    }

    fn operand(&mut self, operand: &OperandForm) -> String {
        self.needs.extend(operand.requirement);
        let format = operand.ty.format(self.spelling);
        let first = match operand.layout {
            Layout::Scalar => self.scalar(operand, format),
            Layout::Vector(count @ Count::OfModifier) if count.of(self.spelling) == 1 => {
                self.scalar(operand, format)
            }
            Layout::Vector(count) => self.vector(operand, format, count.of(self.spelling)),
            Layout::Split => self.vector(
                operand,
                Format::plain(ScalarType::with_bits(format.bits / 2).expect("half a type")),
                2,
            ),
            Layout::Address(space) => self.address(space),
            Layout::Bracketed(parts) => format!("[{}]", self.list(parts)),
            Layout::Handle([ElementType::TexRef, ..]) if self.rng.bool() => {
                self.needs.push(ptx(1, 4)); // Before that, there are always four coordinates.
                "texture".to_owned()
            }
            Layout::Handle([ElementType::SurfRef]) if self.rng.bool() => "surface".to_owned(),
            Layout::Handle(_) => {
                self.needs.push(ptx(3, 1).sm(20));
                self.register(ScalarType::U64)
            }
            Layout::MetadataLabel => "mark".to_owned(),
        };
        match operand.second.filter(|second| self.is_given(second)) {
            Some(second) if first == "_" => {
                format!("_|{}", self.operand(&OperandForm { allows: Allows::REGISTER, ..*second }))
            }
            Some(second) => format!("{first}|{}", self.operand(second)),
            None => first,
        }
    }

    fn register(&mut self, ty: ScalarType) -> String {
        self.needs.push(requirement_of(ty));
        self.registers += 1;
        format!("%{}_{}", &ty.name()[1..], self.registers % 256)
    }

    /// The holder of `format`, or the bit-size type that is as wide or, where allowed, wider.
    fn register_type(&mut self, operand: &OperandForm, format: Format) -> ScalarType {
        let bits = format.holder.bits();
        let bits =
            if operand.allows.contains(Allows::WIDER) && bits < 32 && self.rng.bool() { 32 } else { bits };
        let untyped = ScalarType::with_bits(bits).filter(|ty| ty.is_bits());
        untyped.filter(|_| bits != format.holder.bits() || self.rng.bool()).unwrap_or(format.holder)
    }

    fn number(&mut self, operand: &OperandForm, format: Format) -> Option<String> {
        let is_due = !operand.allows.contains(Allows::REGISTER) || self.one_in(5);
        if !operand.allows.contains(Allows::NUMBER) || !is_due {
            return None;
        }
        match (operand.values, format.holder) {
            (Values::OneOf(values), _) => Some(pick(values, self.rng).to_string()),
            (Values::Below(end), _) => Some(self.rng.usize(..end(self.spelling)).to_string()),
            (Values::Steps(least, most, step), _) => {
                Some(pick((least..=most).step_by(step.into()).take(600), self.rng).to_string())
            }
            (_, ScalarType::F32) => Some("0f3F000000".to_owned()),
            (_, ScalarType::F64) => Some("0.5".to_owned()),
            (_, ScalarType::B128) => None,
            _ => (format.is_integer() || format.holder == ScalarType::Pred).then(|| "1".to_owned()),
        }
    }

    fn scalar(&mut self, operand: &OperandForm, format: Format) -> String {
        if let Some(number) = self.number(operand, format) {
            return number;
        }
        if operand.allows.contains(Allows::SINK)
            && operand.access != Access::Read
            && (!operand.allows.contains(Allows::REGISTER) || self.one_in(5))
        {
            self.needs.push(ptx(7, 1));
            return "_".to_owned();
        }
        let ty = self.register_type(operand, format);
        let selector = match operand.selectors {
            Selectors::None => "",
            _ if self.rng.bool() => "",
            Selectors::Part => ".b2",
            Selectors::HalfMask => ".h10",
            Selectors::Halves => ".h31",
            Selectors::ByteMask => ".b310",
            Selectors::Bytes => ".b7250",
        };
        self.register(ty) + selector
    }

    fn vector(&mut self, operand: &OperandForm, format: Format, count: usize) -> String {
        let ty = self.register_type(operand, format);
        let mut lanes: Vec<_> = (0..count).map(|_| self.register(ty)).collect();
        if let Some(number) = self.number(operand, format) {
            *lanes.last_mut().expect("a vector has lanes") = number;
        }
        format!("{{{}}}", lanes.join(", "))
    }

    fn address(&mut self, space: Space) -> String {
        let named = space.of(self.spelling);
        let base = match named {
            Some(StateSpace::Param) if self.spelling.has("st") => {
                self.needs.push(PARAMETERS);
                "parameter".to_owned()
            }
            Some(StateSpace::Param) => self.register(ScalarType::U64),
            Some(space) if self.one_in(3) && !self.spelling.has(".unified") => space.name()[1..].to_owned(),
            Some(StateSpace::Shared) => self.register(ScalarType::U32),
            None if matches!(space, Space::Tensor) => self.register(ScalarType::B32),
            _ => self.register(ScalarType::U64),
        };
        if self.one_in(3) { format!("[{base}+32]") } else { format!("[{base}]") }
    }
}
