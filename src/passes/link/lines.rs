//! Line information made anew: the files and the names of inlined functions that locations use, each once.
//!
//! File numbers and the labels of `.debug_str` are each module's own, so they cannot simply be put together.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::hints::Mark;
use crate::ir::{Datum, InlinedAt, Item, Loc, LocDef, Op, Section, SourceFile, Str};
use crate::isa::{ScalarType, SourcePosition};
use crate::{Context, Module};

/// The tables that several modules come to share.
#[derive(Default)]
pub(super) struct LineTables {
    /// With 0 for their index. `None` stands for all files that are used and not declared.
    files: IndexSet<Option<SourceFile>, FxBuildHasher>,
    names: IndexSet<Vec<u8>, FxBuildHasher>,
}

/// Leaves a module only the line information that it uses, and no other debug information.
pub(super) fn keep_only_lines(module: &mut Module) {
    let mut tables = LineTables::default();
    tables.take_from(module);
    tables.give_to(module);
}

impl LineTables {
    /// Makes the module's locations refer to these tables, and removes its own files and debug sections.
    pub fn take_from(&mut self, module: &mut Module) {
        let cx = module.cx.clone();
        let mut mover = Mover {
            cx: &cx,
            files: module.files().map(|file| (file.index, SourceFile { index: 0, ..file })).collect(),
            strings: Strings::of(module),
            names: FxHashMap::default(),
            moved: FxHashMap::default(),
            tables: self,
        };
        for body in module.defs_in_order().filter_map(|(_, def)| def.body_mut()) {
            let mut intermediate = Vec::new();
            for (index, node) in body.nodes.defs_mut().iter_mut().enumerate() {
                node.loc = node.loc.filter(|_| node.parent.is_some()).map(|loc| mover.loc(loc));
                match &mut node.op {
                    Op::Mark(Mark::Loc(loc)) if node.parent.is_some() => *loc = mover.loc(*loc),
                    Op::Mark(Mark::IntermediateLoc(_)) => intermediate.push(index),
                    _ => {}
                }
            }
            intermediate.into_iter().for_each(|index| body.unlink(body.nodes.handle(index)));
        }
        module.remove_debug_items();
    }

    /// Adds the tables to a module, as its last items.
    pub fn give_to(self, module: &mut Module) {
        let files = (1..).zip(self.files).filter_map(|(index, file)| Some(SourceFile { index, ..file? }));
        module.items.extend(files.map(Item::File));
        let mut data = Vec::new();
        for (number, name) in self.names.into_iter().enumerate() {
            data.push(Datum::Label(label(&module.cx, number)));
            data.extend(name.into_iter().chain([0]).map(|byte| Datum::Number(ScalarType::B8, byte.into())));
        }
        if !data.is_empty() {
            let section = Section::Debug { name: module.cx.intern(".debug_str"), data };
            module.items.push(Item::Section(Arc::new(section)));
        }
    }
}

fn label(cx: &Context, number: usize) -> Str {
    cx.intern(format!("$L__info_string{number}").as_str())
}

/// The bytes of a module's string tables, one after the other.
#[derive(Default)]
struct Strings {
    bytes: Vec<u8>,
    /// Where each label and each section starts.
    labels: FxHashMap<Str, usize>,
    /// Where each zero is.
    ends: Vec<usize>,
}

impl Strings {
    fn of(module: &Module) -> Self {
        let mut strings = Self::default();
        let sections =
            module.items.iter().filter_map(|it| if let Item::Section(it) = it { Some(it) } else { None });
        for section in sections.filter(|section| !section.describes_code(&module.cx)) {
            let Section::Debug { name, data } = &**section else { continue };
            strings.labels.entry(*name).or_insert(strings.bytes.len());
            for datum in data {
                match *datum {
                    Datum::Label(label) => _ = strings.labels.insert(label, strings.bytes.len()),
                    Datum::Number(ty, value) => {
                        strings.bytes.extend(value.to_le_bytes().iter().take(ty.bits() as usize / 8))
                    }
                    Datum::Address(..) => {}
                }
            }
        }
        strings.bytes.push(0);
        strings.ends = memchr::memchr_iter(0, &strings.bytes).collect();
        strings
    }

    /// The number of the string that an address points into, and how far. One that points at none gets an empty string.
    fn find(&self, label: Str, offset: i64) -> (usize, usize) {
        let position =
            self.labels.get(&label).and_then(|start| start.checked_add_signed(offset.try_into().ok()?));
        let position = position.unwrap_or(usize::MAX).min(self.bytes.len() - 1);
        let number = self.ends.partition_point(|&end| end < position);
        (number, position - self.start(number))
    }

    fn start(&self, number: usize) -> usize {
        number.checked_sub(1).map_or(0, |before| self.ends[before] + 1)
    }
}

/// Moves the locations of one module to the shared tables.
struct Mover<'a> {
    cx: &'a Context,
    tables: &'a mut LineTables,
    files: FxHashMap<u32, SourceFile>,
    strings: Strings,
    /// The new label of each of `strings`.
    names: FxHashMap<usize, Str>,
    moved: FxHashMap<Loc, Loc>,
}

impl Mover<'_> {
    fn loc(&mut self, loc: Loc) -> Loc {
        let cx = self.cx;
        let calls = std::iter::successors(Some(loc), |&inner| cx[inner].inlined.map(|inlined| inlined.call));
        let unmoved: Vec<_> = calls.take_while(|call| !self.moved.contains_key(call)).collect();
        for &old in unmoved.iter().rev() {
            let LocDef { position, inlined } = cx[old];
            let file = 1 + self.tables.files.insert_full(self.files.get(&position.file).copied()).0 as u32;
            let inlined = inlined.map(|inlined| InlinedAt {
                call: self.moved[&inlined.call],
                function_name: self.name(inlined.function_name),
            });
            self.moved
                .insert(old, cx.intern(LocDef { position: SourcePosition { file, ..position }, inlined }));
        }
        self.moved[&loc]
    }

    fn name(&mut self, (old, offset): (Str, Option<i64>)) -> (Str, Option<i64>) {
        let (number, offset) = self.strings.find(old, offset.unwrap_or(0));
        let new = *self.names.entry(number).or_insert_with(|| {
            let name = &self.strings.bytes[self.strings.start(number)..self.strings.ends[number]];
            label(self.cx, self.tables.names.insert_full(name.to_vec()).0)
        });
        (new, (offset > 0).then_some(offset as i64))
    }
}
