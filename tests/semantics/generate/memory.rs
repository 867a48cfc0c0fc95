//! Statements that load and store.
//!
//! Memory is either read-only or owned by one thread, so there is no race. The owned parts are small and are
//! reached by several names, so accesses often overlap, in whole or in part.

use super::arithmetic::{assignment, index_below};
use super::control::{condition, repeated, unless};
use super::writer::{Ty, Value, Writer};
use super::{INPUT_WORDS, OUTPUT_WORDS, SLICE_BYTES, TABLE_WORDS};

/// One name for some bytes that all have a value.
#[derive(Clone)]
pub struct Region {
    /// `.global` and the like; empty for a generic address.
    space: &'static str,
    /// A register or a variable.
    base: String,
    offset_bytes: u32,
    size_bytes: u32,
    align_bytes: u32,
    kind: Kind,
}

#[derive(Copy, Clone, PartialEq)]
enum Kind {
    ReadOnly,
    Owned,
    /// Owned, and only accessed by whole words at fixed places, as an unoptimised build's variables are.
    Slots,
}

/// The least that a pointer given to a function points to.
pub const ARGUMENT_BYTES: u32 = 16;
/// Where the stack frame has room for a pointer.
const POINTER_SLOT: u32 = 48;

impl Region {
    fn new(space: &'static str, base: impl ToString, size_bytes: u32, align_bytes: u32, kind: Kind) -> Self {
        Self { space, base: base.to_string(), offset_bytes: 0, size_bytes, align_bytes, kind }
    }

    pub fn argument(pointer: &Value) -> Self {
        Self::new("", pointer, ARGUMENT_BYTES, 4, Kind::Owned)
    }

    fn at(&self, offset_bytes: u32) -> String {
        match self.offset_bytes + offset_bytes {
            0 => format!("[{}]", self.base),
            offset => format!("[{}+{offset}]", self.base),
        }
    }

    /// Its start in a register, in its own space.
    fn start(&self, w: &mut Writer) -> Value {
        w.hidden(&format!("mov.u64 =l1, {}; add.s64 =l2, $l1, {}", self.base, self.offset_bytes))
    }

    fn generic_start(&self, w: &mut Writer) -> Value {
        let start = self.start(w);
        if self.space.is_empty() { start } else { w.hidden(&format!("cvta{}.u64 =l, {start}", self.space)) }
    }

    /// What lies `offset_bytes` into it, under another name.
    fn moved(&self, space: &'static str, base: &Value, offset_bytes: u32) -> Self {
        let align_bytes = 1 << (self.align_bytes | offset_bytes).trailing_zeros();
        Self::new(space, base, self.size_bytes - offset_bytes, align_bytes, self.kind)
    }
}

/// `base + index * scale`, in one of the ways in which compilers write it.
pub fn element(w: &mut Writer, base: &str, index: &str, scale: u32) -> Value {
    let offset = match w.rng.u32(..7) {
        0 => format!("cvt.<s64.s|u64.u>32 =l1, {index}; shl.b64 =l2, $l1, {}", scale.ilog2()),
        1 => format!("mul.lo.s32 =r, {index}, {scale}; cvt.u64.u32 =l2, $r"),
        // The index passes through negative numbers, so its extension must be signed.
        2 => format!("sub.s32 =r, {index}, 9; mad.wide.s32 =l2, $r, {scale}, {}", 9 * scale),
        _ => format!("mul.wide.<s|u>32 =l2, {index}, {scale}"),
    };
    let base =
        if base.starts_with('%') { base.into() } else { w.hidden(&format!("mov.u64 =l, {base}")).name };
    w.hidden(&format!("{offset}; add.s64 =l3, <{base}, $l2|{base}, $l2|$l2, {base}>"))
}

/// Loads the pointer parameters, and gives the shared memory its first values.
pub fn open_kernel_memory(w: &mut Writer) {
    for name in ["input", "rows", "totals"] {
        w.code(&format!("ld.param.u64 =l, [{name}]; cvta.to.global.u64 %{name}, $l"));
    }
    let output = w.hidden("ld.param.u64 =l1, [output]; cvta.to.global.u64 =l2, $l1");
    let output = element(w, &output.name, "%global", 4 * OUTPUT_WORDS);
    w.line(format_args!("mov.b64 %output, {output}"));
    w.regions.push(Region::new(".global", "%input", 4 * INPUT_WORDS, 16, Kind::ReadOnly));
    let field = w.hidden("ld.param.u64 =l, [fields+16]");
    w.regions.push(Region::new("", field, 4 * TABLE_WORDS, 4, Kind::ReadOnly));
    for (name, skew_bytes) in [("first", 0), ("second", w.plan.overlap_bytes.unwrap_or(0))] {
        let (space, cast) =
            w.one_of(&[("", "mov"), (".global", "cvta.to.global"), (".global", "cvta.to.global")]);
        let pointer = w.hidden(&format!("ld.param.u64 =l1, [{name}]; {cast}.u64 =l2, $l1"));
        let slice = element(w, &pointer.name, "%global", 2 * SLICE_BYTES);
        w.regions.push(Region::new(
            space,
            slice,
            SLICE_BYTES,
            1 << (16 | skew_bytes).trailing_zeros(),
            Kind::Owned,
        ));
    }
    for _ in 0..3 {
        let own = element(w, "%input", "%global", 4);
        w.compute(&format!("ld.global<|.nc>.u32 =r, [{own}+<0|4|256|1024>]"));
    }
    open_module_memory(w);
}

/// Makes the module's variables and a stack frame available.
pub fn open_module_memory(w: &mut Writer) {
    w.regions.push(Region::new(".const", "constants", 4 * TABLE_WORDS, 16, Kind::ReadOnly));
    w.regions.push(Region::new(".global", "table", 4 * TABLE_WORDS, 16, Kind::ReadOnly));
    if w.plan.has_global {
        let slice = element(w, "global_slices", "%global", SLICE_BYTES);
        w.regions.push(Region::new(".global", slice, SLICE_BYTES, 16, Kind::Owned));
    }
    if w.plan.has_shared {
        // The two dynamic arrays are one.
        for name in ["shared_slices", "dynamic", "dynamic_again"] {
            let slice = match w.rng.bool() {
                true => w.hidden(&format!(
                    "mov.u32 =r1, {name}; mad.lo.s32 =r2, %thread, {SLICE_BYTES}, $r1; cvt.u64.u32 =l, $r2"
                )),
                false => element(w, name, "%thread", SLICE_BYTES),
            };
            let region = Region::new(".shared", slice, SLICE_BYTES, 16, Kind::Owned);
            open(w, region, w.is_kernel && name != "dynamic_again");
        }
    }
    w.declarations += "\t.local .align 16 .b8 depot[64];\n";
    w.code("mov.u64 %SPL, depot; cvta.local.u64 %SP, %SPL");
    for (offset_bytes, size_bytes, kind) in [(0, 16, Kind::Slots), (16, SLICE_BYTES, Kind::Owned)] {
        if w.rng.bool() {
            let (space, base) =
                w.one_of(&[("", "%SP"), ("", "%SP"), (".local", "%SPL"), (".local", "depot")]);
            open(w, Region { offset_bytes, ..Region::new(space, base, size_bytes, 16, kind) }, true);
        }
    }
}

fn open(w: &mut Writer, region: Region, is_undefined: bool) {
    let (step, store) =
        if region.kind == Kind::Slots { (4, "u32 @, ?r") } else { (16, "v4.u32 @, {?r1, ?r2, ?r3, $r4}") };
    for offset in (0..region.size_bytes).step_by(step).filter(|_| is_undefined) {
        w.code(&format!("st{}.{}", region.space, store.replace('@', &region.at(offset))));
    }
    w.regions.push(region);
}

/// Observes most of the memory that ends with the function, or that no buffer shows.
pub fn read_back(w: &mut Writer) {
    for region in
        w.regions.clone().iter().filter(|region| region.kind != Kind::ReadOnly && region.align_bytes == 16)
    {
        let step = if region.kind == Kind::Slots { 4 } else { 16 };
        for offset in (0..region.size_bytes).step_by(step) {
            let (space, address) = (region.space, region.at(offset));
            let word = match step {
                _ if w.one_in(4) => continue,
                4 => w.hidden(&format!("ld{space}.u32 =r, {address}")),
                _ => w.hidden(&format!(
                    "ld{space}.v4.u32 {{=r1, =r2, =r3, =r4}}, {address}; mad.lo.s32 =r5, $r1, 5, $r2; \
                     mad.lo.s32 =r6, $r5, 7, $r3; mad.lo.s32 =r7, $r6, 9, $r4"
                )),
            };
            w.observe(&word);
        }
    }
}

fn region(w: &mut Writer, test: impl Fn(&Region) -> bool) -> Option<Region> {
    let fitting: Vec<_> = w.regions.iter().filter(|region| test(region)).cloned().collect();
    (!fitting.is_empty()).then(|| w.recent(&fitting))
}

fn any_region(w: &mut Writer) -> Region {
    let is_owned = !w.one_in(5);
    region(w, |region| is_owned && region.kind != Kind::ReadOnly).or_else(|| region(w, |_| true)).unwrap()
}

/// A generic pointer to `ARGUMENT_BYTES` bytes or more that the thread owns, if it has any.
pub fn owned_pointer(w: &mut Writer) -> Option<Value> {
    let region = region(w, |region| region.kind == Kind::Owned && region.size_bytes >= ARGUMENT_BYTES)?;
    Some(region.generic_start(w))
}

/// The size of an access, its type, and the registers of a load.
type Form = (u32, &'static str, &'static str);

const WORD: Form = (4, ".<u|s|b>32", "=r");
const FORMS: &[Form] = &[
    WORD,
    WORD,
    WORD,
    (4, ".f32", "=f"),
    (1, ".<u|s>8", "=r"),
    (1, ".<u|s>8", "=h"),
    (2, ".<u|s>16", "=r"),
    (2, ".u16", "=h"),
    (4, ".<u|s>32", "=l"),
    (4, ".v2.u16", "{=h1, =h2}"),
    (8, ".u64", "=l"),
    (8, ".f64", "=d"),
    (8, ".v2.u32", "{=r1, =r2}"),
    (16, ".v4.u32", "{=r1, =r2, =r3, =r4}"),
    (16, ".v2.u64", "{=l1, =l2}"),
];

/// A form that the region allows at `offset_bytes`.
fn form_at(w: &mut Writer, region: &Region, offset_bytes: u32) -> Form {
    let fits = |&(size, ..): &Form| {
        size <= region.align_bytes
            && offset_bytes.is_multiple_of(size)
            && offset_bytes + size <= region.size_bytes
    };
    let forms = if region.kind == Kind::Slots { &FORMS[..4] } else { FORMS };
    w.one_of(&forms.iter().copied().filter(fits).collect::<Vec<_>>())
}

fn offset_in(w: &mut Writer, region: &Region) -> u32 {
    let unit = if region.kind == Kind::Slots { 4 } else { w.one_of(&[1, 2, 4, 4, 4, 4, 8, 16]) };
    w.rng.u32(..region.size_bytes.min(SLICE_BYTES)) / unit * unit
}

/// Loads, or stores if `stores` and the region may be written.
fn transfer(w: &mut Writer, region: &Region, address: &str, (_, ty, registers): Form, stores: bool) {
    let modifier = match region.space {
        ".global" if region.kind == Kind::ReadOnly => w.one_of(&["", ".nc"]),
        ".global" | ".shared" if w.one_in(16) => ".volatile",
        _ => "",
    };
    let opcode = format!("{}{modifier}{ty}", region.space);
    if !stores || region.kind == Kind::ReadOnly {
        let start = w.values.len();
        w.compute(&format!("ld{opcode} {registers}, {address}"));
        // What makes an address may be uniform where what lies there is not.
        return w.values[start..].iter_mut().for_each(|value| value.is_uniform = false);
    }
    let source = match registers {
        "=f" | "=d" => {
            let value = w.pick(if registers == "=f" { Ty::F } else { Ty::D });
            w.settled(&value).name
        }
        "=r" if ty.contains("32") => "?r".into(),
        _ => registers.replace('=', "$"),
    };
    let guard = if w.one_in(8) { format!("@{} ", condition(w, false)) } else { String::new() };
    w.code(&format!("{guard}st{opcode} {address}, {source}"));
}

/// One access, at a fixed place or a computed one.
pub fn access(w: &mut Writer) {
    let (region, stores) = (any_region(w), w.rng.bool());
    let offset = offset_in(w, &region);
    let form = form_at(w, &region, offset);
    let address = if region.kind != Kind::Slots && w.one_in(3) {
        let (index, start) = (index_below(w, (region.size_bytes - offset) / form.0), region.start(w));
        format!("[{}+{offset}]", element(w, &start.name, &index.name, form.0))
    } else {
        region.at(offset)
    };
    transfer(w, &region, &address, form, stores);
}

/// Something that may or may not change what an access sees.
fn interloper(w: &mut Writer, near: &Region, offset: u32) {
    let region = if w.one_in(3) { near.clone() } else { any_region(w) };
    match w.rng.u32(..5) {
        0 => {}
        1 => w.statement(),
        2 if w.budget > 0 => super::calls::call(w),
        _ => {
            let close = offset.saturating_add_signed(w.one_of(&[0, 0, 0, -8, -4, -1, 1, 2, 4]));
            let close = close.min(region.size_bytes - 1) & if region.kind == Kind::Slots { !3 } else { !0 };
            let (form, stores) = (form_at(w, &region, close), !w.one_in(3));
            transfer(w, &region, &region.at(close), form, stores);
        }
    }
}

/// Accesses to one place with something between them: redundant loads and dead stores, or nearly.
pub fn sandwich(w: &mut Writer) {
    let region = any_region(w);
    let offset = offset_in(w, &region);
    let mut form = form_at(w, &region, offset);
    for round in 0..w.rng.u32(2..=3) {
        if round > 0 {
            interloper(w, &region, offset);
        }
        if w.one_in(4) {
            form = form_at(w, &region, offset);
        }
        let stores = w.rng.bool();
        transfer(w, &region, &region.at(offset), form, stores);
    }
}

/// Accesses side by side, which could be one vector if they are aligned and nothing comes between.
pub fn neighbours(w: &mut Writer) {
    let (region, stores) = (any_region(w), w.rng.bool());
    let form = form_at(w, &region, 0);
    let room = region.size_bytes.min(2 * SLICE_BYTES) / form.0;
    let count = w.rng.u32(2..=4).min(room);
    let first = w.rng.u32(..=room - count) & w.one_of(&[!0, !1, !3]);
    let mut offsets: Vec<_> = (first..first + count).map(|index| index * form.0).collect();
    if w.one_in(3) {
        w.rng.shuffle(&mut offsets);
    }
    for &offset in &offsets {
        transfer(w, &region, &region.at(offset), form, stores);
        if w.one_in(5) {
            let other = w.one_of(&offsets);
            interloper(w, &region, other);
        }
    }
}

/// A load by an index that is known to fit, or that fits only where a check lets it through.
pub fn look_up(w: &mut Writer) {
    let region = region(w, |region| region.kind == Kind::ReadOnly).unwrap();
    let words = region.size_bytes / 4;
    let load = |w: &mut Writer, index: &Value| {
        let start = region.start(w);
        let address = element(w, &start.name, &index.name, 4);
        transfer(w, &region, &format!("[{address}]"), WORD, false);
    };
    if w.rng.bool() {
        let index = index_below(w, words);
        return load(w, &index);
    }
    let index = w.compute("<add|sub>.s32 =r, <$i|$i|$r1>, <0|1|5>");
    let test = format!("setp.ge.u32 =p, {index}, {words}|setp.gt.u32 =p, {index}, {}", words - 1);
    let signed_test = format!("setp.lt.s32 =p1, {index}, 0; setp.ge.or.s32 =p2, {index}, {words}, $p1");
    let is_outside = w.hidden(&format!("<{test}|{signed_test}>"));
    unless(w, &is_outside.name, |w| {
        w.declare_index(&index.name, words - 1);
        load(w, &index);
        w.block();
    });
}

/// Gives memory another name: a generic one, one of two chosen at run time, or one that has been through memory.
pub fn derive_pointer(w: &mut Writer) {
    let region = region(w, |region| region.kind != Kind::Slots && region.size_bytes >= 16).unwrap();
    let generic = region.generic_start(w);
    let derived = match w.rng.u32(..7) {
        0 if !region.space.is_empty() => {
            region.moved(region.space, &w.hidden(&format!("cvta.to{}.u64 =l, {generic}", region.space)), 0)
        }
        1 => {
            let offset = w.one_of(&[4, 8]);
            region.moved(
                "",
                &w.hidden(&format!("add.s64 =l1, {generic}, 100; sub.s64 =l2, $l1, {}", 100 - offset)),
                offset,
            )
        }
        2 => region.moved(
            "",
            &w.hidden(&format!("st.u64 [%SP+{POINTER_SLOT}], {generic}; ld.u64 =l, [%SP+{POINTER_SLOT}]")),
            0,
        ),
        3 => {
            Region::new("", w.hidden("ld.global.u64 =l, [tables+<0|8>]"), 4 * TABLE_WORDS, 16, Kind::ReadOnly)
        }
        4 | 5 => {
            let other = self::region(w, |other| other.kind == region.kind).unwrap();
            let second = other.generic_start(w);
            let choice = format!(
                "selp.b64 =l, {generic}, {second}, $p|mov.b64 =l, {generic}; @$p mov.b64 =l, {second}"
            );
            let (size_bytes, align_bytes) =
                (region.size_bytes.min(other.size_bytes), region.align_bytes.min(other.align_bytes));
            Region::new("", w.hidden(&format!("<{choice}>")), size_bytes, align_bytes, region.kind)
        }
        _ => region.moved("", &generic, 0),
    };
    w.regions.push(derived);
    sandwich(w);
}

/// Passes a value through memory, where no analysis follows it.
fn launder(w: &mut Writer, value: &Value) -> Value {
    let (slot, ty, letter) = (element(w, "stash", "%thread", 8), value.ty.name(), value.ty.letter());
    w.hidden(&format!("st.volatile.shared{ty} [{slot}], {value}; ld.volatile.shared{ty} ={letter}, [{slot}]"))
}

/// Gives memory a name that looks as if it were another's: a size or another address, plus what looks like an index.
pub fn smuggle_pointer(w: &mut Writer) {
    let region = region(w, |region| region.kind != Kind::Slots && region.size_bytes >= 16).unwrap();
    let decoy = any_region(w);
    if decoy.kind == Kind::ReadOnly {
        w.mark(super::WRITE_FROM_INPUT);
    }
    let is_in_window = region.space == decoy.space && matches!(region.space, ".shared" | ".local" | ".const");
    let (space, address) = if is_in_window && w.rng.bool() {
        let (from, to) = (decoy.start(w), region.start(w));
        let words = w.hidden(&format!("sub.s64 =l, {to}, {from}; cvt.u32.u64 =r1, $l; shr.s32 =r2, $r1, 2"));
        let words = launder(w, &words);
        (region.space, w.hidden(&format!("mad.wide.s32 =l, {words}, 4, {from}")))
    } else {
        let (from, subtracted) = if w.is_kernel && w.rng.bool() {
            (w.hidden("ld.param.u64 =l, [size]"), w.plan.size_bytes.to_string())
        } else {
            let start = decoy.generic_start(w);
            (start.clone(), start.name)
        };
        let to = region.generic_start(w);
        let words = w.hidden(&format!("sub.s64 =l1, {to}, {subtracted}; shr.s64 =l2, $l1, 2"));
        let words = launder(w, &words);
        let scaled =
            format!("shl.b64 =l1, {words}, 2; add.s64 =l2, $l1, {from}|mad.lo.s64 =l2, {words}, 4, {from}");
        ("", w.hidden(&format!("<{scaled}>")))
    };
    // One access by each name, around one by the other.
    let names = [region.moved(space, &address, 0), region];
    let first = w.rng.usize(..2);
    for (name, stores) in [(first, w.rng.bool()), (1 - first, true), (first, false)] {
        transfer(w, &names[name], &names[name].at(0), WORD, stores);
    }
    w.regions.push(names[0].clone());
}

/// A loop that moves a pointer, in which each round may read what the last one wrote.
pub fn walk(w: &mut Writer) {
    let region = region(w, |region| region.kind != Kind::Slots && region.size_bytes >= 16).unwrap();
    let trips = w.rng.u32(2..(region.size_bytes / 4).min(7));
    repeated(w, trips, true, |w| {
        let (pointer, top) = (region.start(w), w.label());
        let end = w.hidden(&format!("add.s64 =l, {pointer}, {}", 4 * trips));
        w.place(&top);
        w.scoped(|w| {
            w.regions.push(Region::new(region.space, &pointer, 8, 4, region.kind));
            transfer(w, &region, &format!("[{pointer}]"), WORD, false);
            w.statement();
            transfer(w, &region, &format!("[{pointer}+<0|4>]"), WORD, true);
        });
        w.code(&format!(
            "add.s64 {pointer}, {pointer}, 4; setp.<ne|lt>.u64 =p, {pointer}, {end}; @$p bra {top}"
        ));
    });
}

/// A bounds check or a grid-stride loop over a buffer that ends exactly at the bound.
pub fn rows(w: &mut Writer) {
    if !w.is_kernel {
        return access(w);
    }
    repeated(w, 2, false, |w| {
        let (index, top) = (w.hidden("mov.b32 =r, %global"), w.label());
        let is_outside = w.hidden(&format!("setp.ge.<s|u>32 =p, {index}, %length"));
        unless(w, &is_outside.name, |w| {
            w.place(&top);
            w.scoped(|w| {
                w.declare_index(&index.name, w.plan.length.saturating_sub(1));
                let address = element(w, "%rows", &index.name, 4);
                let old = w.compute(&format!("ld.global.u32 =r, [{address}]"));
                w.statement();
                w.code(&format!("mad.lo.s32 =r, {old}, 3, $r1; st.global.u32 [{address}], $r"));
            });
            if w.rng.bool() {
                w.code(&format!(
                    "add.s32 {index}, {index}, %threads; setp.lt.<s|u>32 =p, {index}, %length; @$p bra {top}"
                ));
            }
        });
    });
}

/// An atomic on the thread's own memory, or one whose order does not matter on a word that all threads share.
pub fn atomic(w: &mut Writer) {
    let own = region(w, |region| region.kind == Kind::Owned && matches!(region.space, ".global" | ".shared"));
    match own {
        Some(region) if w.one_in(6) => {
            let (space, address) = (region.space, region.at(2 * w.rng.u32(..region.size_bytes / 2)));
            let update =
                format!("<red{space}.add.noftz.bf16|atom{space}.add.noftz.bf16 =h2,> {address}, $h1");
            w.compute(&format!("ld{space}.u16 =h3, {address}; {update}; ld{space}.u16 =h4, {address}"));
        }
        Some(region) if w.rng.bool() => {
            let (space, address) = (region.space, region.at(4 * w.rng.u32(..region.size_bytes / 4)));
            w.compute(&format!("ld{space}.u32 =r, {address}"));
            let operations = format!("<add.u|exch.b|max.s|inc.u|xor.b>32 =r, {address}, ?r1");
            let operation = if w.one_in(4) { format!("cas.b32 =r, {address}, $r1, ?r2") } else { operations };
            w.compute(&format!("atom{space}.{operation}; ld{space}.u32 =r3, {address}"));
        }
        _ if w.is_kernel => {
            let word = w.rng.usize(..5);
            let rest = format!("global.{}32", ["add.u", "min.s", "max.u", "xor.b", "add.s"][word]);
            w.code(&format!("<red.{rest}|atom.{rest} =r,> [%totals+{}], $r1", 4 * word));
        }
        _ => assignment(w),
    }
}
