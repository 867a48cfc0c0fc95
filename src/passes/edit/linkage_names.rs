//! Changes a symbol's name where DWARF spells it out, and moves the offsets that this shifts.
//!
//! ptxas finds a function's variables by that string, and without it allocates other registers under `-g`. The format is
//! that of section 7.5 of DWARF 4, as far as compilers write it in PTX. Linear, apart from a bisection for each offset.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Module;
use crate::ir::{Datum, Item, Section};
use crate::isa::ScalarType;

const INFO: &str = ".debug_info";
/// Optional indices, which hold names and offsets of their own.
const INDICES: [&str; 2] = [".debug_pubnames", ".debug_pubtypes"];

const TAG_SUBPROGRAM: u64 = 0x2e;
const AT_NAME: u64 = 0x03;
const AT_LINKAGE_NAMES: [u64; 2] = [0x6e, 0x2007];

/// `None`, with the module as it was, if its debug information cannot be followed.
pub(super) fn replace(module: &mut Module, old: &str, new: &str) -> Option<()> {
    let cx = module.cx.clone();
    let (mut infos, mut abbreviations) = (Vec::new(), Vec::new());
    for (index, item) in module.items.iter().enumerate() {
        let Item::Section(section) = item else { continue };
        let Section::Debug { name, data } = &**section else { continue };
        match &cx[*name] {
            INFO => infos.push((index, Bytes::of(data))),
            ".debug_abbrev" => abbreviations.extend(Bytes::of(data).bytes),
            _ => {}
        }
    }
    // Compilers for PTX spell names out here, and not in `.debug_str`.
    if infos.iter().all(|(_, info)| memchr::memmem::find(&info.bytes, old.as_bytes()).is_none()) {
        return Some(());
    }
    let [(index, info)] = <[_; 1]>::try_from(infos).ok()?;

    let mut scan = Scan { info: &info, old: old.as_bytes(), names: Vec::new(), offsets: Vec::new() };
    scan.units(&abbreviations)?;
    let Scan { names, offsets, .. } = scan;
    if names.is_empty() {
        return Some(());
    }
    let growth = new.len() as i64 - old.len() as i64;
    let moved = |offset: i64| offset + growth * names.partition_point(|it| (it.start as i64) < offset) as i64;

    let mut new_values = FxHashMap::default();
    for (place, base) in offsets {
        if let (index, &Datum::Number(ty, value)) = info.datum(place)? {
            let target = base as i64 + i64::from(u32::try_from(value).ok()?);
            new_values.insert(index, Datum::Number(ty, moved(target) - moved(base as i64)));
        }
    }
    let (mut data, mut copied) = (Vec::with_capacity(info.data.len()), 0);
    let copy = |data: &mut Vec<Datum>, indices: Range<usize>| {
        data.extend(indices.map(|index| new_values.get(&index).unwrap_or(&info.data[index]).clone()));
    };
    for name in &names {
        let [(first, _), (end, _)] =
            [info.datum(name.start..name.start + 1)?, info.datum(name.end..name.end + 1)?];
        copy(&mut data, copied..first);
        data.extend(new.bytes().map(|byte| Datum::Number(ScalarType::B8, byte.into())));
        copied = end;
    }
    copy(&mut data, copied..info.data.len());

    module.items[index] = Item::Section(Arc::new(Section::Debug { name: cx.intern(INFO), data }));
    module.items.retain_mut(|item| {
        let Item::Section(section) = item else { return true };
        let Section::Debug { name, data } = Arc::make_mut(section) else { return true };
        for datum in data {
            if let Datum::Address(_, address) = datum
                && &cx[address.name] == INFO
            {
                address.offset =
                    address.offset.map(|offset| if offset < 1 << 32 { moved(offset) } else { offset });
            }
        }
        !INDICES.contains(&&cx[*name])
    });
    Some(())
}

/// A section as it is assembled. An address stands as its offset from its label.
struct Bytes<'a> {
    data: &'a [Datum],
    bytes: Vec<u8>,
    /// Where each datum starts, and then the end.
    starts: Vec<usize>,
}

impl<'a> Bytes<'a> {
    fn of(data: &'a [Datum]) -> Self {
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for datum in data {
            let (value, bits) = match datum {
                Datum::Label(_) => (0, 0),
                Datum::Number(ty, value) => (*value, ty.bits()),
                Datum::Address(ty, address) => (address.offset.unwrap_or(0), ty.bits()),
            };
            bytes.extend(&value.to_le_bytes()[..bits as usize / 8]);
            starts.push(bytes.len());
        }
        Self { data, bytes, starts }
    }

    /// The datum that has exactly these bytes, with its index.
    fn datum(&self, bytes: Range<usize>) -> Option<(usize, &'a Datum)> {
        let index = self.starts.partition_point(|&start| start <= bytes.start) - 1;
        (self.starts.get(index..index + 2)? == [bytes.start, bytes.end]).then(|| (index, &self.data[index]))
    }
}

struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: u64) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.position..)?.get(..count.try_into().ok()?)?;
        self.position += taken.len();
        Some(taken)
    }

    fn number(&mut self, size_bytes: u64) -> Option<u64> {
        Some(self.take(size_bytes)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Up to and with the first byte for which `is_last` holds.
    fn through(&mut self, is_last: fn(u8) -> bool) -> Option<&'a [u8]> {
        self.take(self.bytes.get(self.position..)?.iter().position(|&byte| is_last(byte))? as u64 + 1)
    }

    fn leb128(&mut self) -> Option<u64> {
        let bytes = self.through(|byte| byte < 0x80)?;
        Some(bytes.iter().rev().fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7f)))
    }
}

/// By their codes, the tag of each kind of entry, and its attributes with their forms.
type Abbreviations = FxHashMap<u64, (u64, Vec<(u64, u64)>)>;

fn read_abbreviations(mut reader: Reader<'_>) -> Option<Abbreviations> {
    let mut all = Abbreviations::default();
    while let code @ 1.. = reader.leb128()? {
        let (tag, _has_children, mut attributes) = (reader.leb128()?, reader.take(1)?, Vec::new());
        while let (attribute @ 1.., form) = (reader.leb128()?, reader.leb128()?) {
            // `DW_FORM_flag_present` takes no bytes.
            attributes.extend((form != 0x19).then_some((attribute, form)));
        }
        all.insert(code, (tag, attributes));
    }
    Some(all)
}

/// What has to change in `.debug_info`.
struct Scan<'a> {
    info: &'a Bytes<'a>,
    old: &'a [u8],
    /// The bytes of each mention of the symbol, in order.
    names: Vec<Range<usize>>,
    /// Where each offset stands, and from where it counts.
    offsets: Vec<(Range<usize>, usize)>,
}

impl Scan<'_> {
    fn units(&mut self, abbreviations: &[u8]) -> Option<()> {
        let (mut reader, mut tables) =
            (Reader { bytes: &self.info.bytes, position: 0 }, FxHashMap::default());
        while reader.position < reader.bytes.len() {
            let unit = reader.position;
            let (length, version) = (reader.number(4)? as usize, reader.number(2)?);
            let (position, address_bytes) = (reader.number(4)? as usize, reader.number(1)?);
            (2..=4).contains(&version).then_some(())?;
            self.offsets.push((unit..unit + 4, unit + 4));
            let table = tables
                .entry(position)
                .or_insert_with(|| read_abbreviations(Reader { bytes: abbreviations, position }));
            // A length that is a difference of labels reads as 0, and is taken to be that of the only unit.
            let end = if length == 0 { reader.bytes.len() } else { unit + 4 + length };
            while reader.position < end {
                if let code @ 1.. = reader.leb128()? {
                    let (tag, attributes) = table.as_ref()?.get(&code)?;
                    self.entry(&mut reader, *tag, attributes, unit, address_bytes)?;
                }
            }
        }
        Some(())
    }

    fn entry(
        &mut self,
        reader: &mut Reader<'_>,
        tag: u64,
        attributes: &[(u64, u64)],
        unit: usize,
        address_bytes: u64,
    ) -> Option<()> {
        let has_linkage_name = attributes.iter().any(|(attribute, _)| AT_LINKAGE_NAMES.contains(attribute));
        for &(attribute, form) in attributes {
            let is_symbol = AT_LINKAGE_NAMES.contains(&attribute)
                || attribute == AT_NAME && tag == TAG_SUBPROGRAM && !has_linkage_name;
            let start = reader.position;
            let skipped = match form {
                // `string`
                0x08 => {
                    let text = reader.through(|byte| byte == 0)?.strip_suffix(&[0])?;
                    self.names.extend((is_symbol && text == self.old).then_some(start..start + text.len()));
                    0
                }
                _ if is_symbol => return None,
                // `ref4` counts from its unit, and `ref_addr` from the section.
                0x13 | 0x10 => {
                    // Compilers disagree on whether a `ref_addr` has the size of an address.
                    let size = if self.info.datum(start..start + 8).is_some() { 8 } else { 4 };
                    self.offsets.push((start..start + size, if form == 0x13 { unit } else { 0 }));
                    size as u64
                }
                // `addr`; `data1` and `flag`; `data2`; `data4`, `strp` and `sec_offset`; `data8`
                0x01 => address_bytes,
                0x0b | 0x0c => 1,
                0x05 => 2,
                0x06 | 0x0e | 0x17 => 4,
                0x07 => 8,
                // `sdata` and `udata`
                0x0d | 0x0f => reader.leb128().map(|_| 0)?,
                // `block1`; `block2`; `block4`; `block` and `exprloc`
                0x0a => reader.number(1)?,
                0x03 => reader.number(2)?,
                0x04 => reader.number(4)?,
                0x09 | 0x18 => reader.leb128()?,
                _ => return None,
            };
            reader.take(skipped)?;
        }
        Some(())
    }
}
