//! Finds and unpacks the PTX in fatbins.
//!
//! NVIDIA does not document the format: this is what `fatbinary` of CUDA 12 and 13 writes. All numbers are little-endian.
//! A fatbin is a header and then entries, each a header and a payload. Zeros may pad the space between fatbins.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use itertools::Itertools;

use super::{damaged, machine_code_only, unreadable};
use crate::isa::Arch;
use crate::{Diagnostic, DiagnosticKind};

pub const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();

/// Where a number stands in a header.
type Field = Range<usize>;

const FATBIN_HEADER_BYTES: u64 = 16;
const FATBIN_HEADER_SIZE: Field = 6..8;
const FATBIN_ENTRIES_SIZE: Field = 8..16;

/// The part that all headers of entries have.
const ENTRY_HEADER_BYTES: u64 = 64;
const KIND: Field = 0..2;
const HEADER_SIZE: Field = 4..8;
const PADDED_SIZE: Field = 8..16;
const PACKED_SIZE: Field = 16..20;
/// The offset of the part of the header that depends on the kind.
const DETAILS: Field = 20..24;
const ARCH: Field = 28..32;
const FLAGS: Field = 40..48;
const UNPACKED_SIZE: Field = 56..64;

const KIND_PTX: u64 = 1;
/// Entries of one kind that `--concat` packed together. The details are their count, a size, and their headers.
const KIND_GROUP: u64 = 0x100;
/// In the header of a group's member, the offset of its text stands in place of the header's size.
const OFFSET_IN_GROUP: Field = HEADER_SIZE;
/// The details of a group or of PTX start with two numbers. For PTX they are the offset and the length of the options
/// for ptxas, which end the header.
const PAIR: [Field; 2] = [0..4, 4..8];
const PAIR_BYTES: u64 = 8;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ARCH_SPECIFIC: u64 = 0x10_0000;
const FLAG_FAMILY_SPECIFIC: u64 = 0x20_0000;

pub trait Seekable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Seekable for T {}

/// An open file, which its images share.
pub type Stream = Arc<Mutex<dyn Seekable>>;

/// One PTX module, still in its file.
pub struct Image {
    pub arch: Option<Arch>,
    payload: Arc<Payload>,
    /// Its part of the unpacked payload, if it is a member of a group.
    part: Option<Range<u64>>,
}

struct Payload {
    file: Stream,
    place: Range<u64>,
    flags: u64,
    /// `None` if it is not compressed.
    unpacked_bytes: Option<u64>,
    /// A group is unpacked once for all its members.
    unpacked: OnceLock<Result<Vec<u8>, Diagnostic>>,
}

/// The PTX of all fatbins in these parts of a file, in order. There is at least one module.
pub fn find_ptx(file: &Stream, places: &[Range<u64>]) -> Result<Vec<Image>, Diagnostic> {
    let (mut images, mut has_entries) = (Vec::new(), false);
    for mut rest in places.iter().cloned() {
        while skip_padding(file, &mut rest)? {
            let header = read(file, take(&mut rest.clone(), FATBIN_HEADER_BYTES)?)?;
            if !header.starts_with(&MAGIC) {
                return Err(damaged(format!("no fatbin starts at byte {}", rest.start)));
            }
            take(&mut rest, number(&header, FATBIN_HEADER_SIZE).max(FATBIN_HEADER_BYTES))?;
            let mut entries = take(&mut rest, number(&header, FATBIN_ENTRIES_SIZE))?;
            while !entries.is_empty() {
                take_entry(file, &mut entries, &mut images)?;
                has_entries = true;
            }
        }
    }
    match images.is_empty() {
        true if has_entries => Err(machine_code_only()),
        true => Err(unreadable("the file holds no CUDA code: its fatbins are empty")),
        false => Ok(images),
    }
}

/// Says whether anything follows the zeros.
fn skip_padding(file: &Stream, rest: &mut Range<u64>) -> Result<bool, Diagnostic> {
    const STEP_BYTES: u64 = 256;
    while !rest.is_empty() {
        let bytes = read(file, rest.start..rest.end.min(rest.start + STEP_BYTES))?;
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        rest.start += zeros as u64;
        if zeros < bytes.len() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn take_entry(file: &Stream, entries: &mut Range<u64>, images: &mut Vec<Image>) -> Result<(), Diagnostic> {
    let header = read(file, take(&mut entries.clone(), ENTRY_HEADER_BYTES)?)?;
    let mut whole_header = take(entries, number(&header, HEADER_SIZE).max(ENTRY_HEADER_BYTES))?;
    let mut padded = take(entries, number(&header, PADDED_SIZE))?;
    let kind = number(&header, KIND);
    if kind != KIND_PTX && kind != KIND_GROUP {
        return Ok(());
    }
    let (flags, packed_bytes) = (number(&header, FLAGS), number(&header, PACKED_SIZE));
    let unpacked_bytes = (packed_bytes > 0).then(|| number(&header, UNPACKED_SIZE));
    let place = if packed_bytes > 0 { take(&mut padded, packed_bytes)? } else { padded };
    let payload =
        Arc::new(Payload { file: file.clone(), place, flags, unpacked_bytes, unpacked: OnceLock::new() });
    if kind == KIND_PTX {
        images.push(Image { arch: arch(&header), payload, part: None });
        return Ok(());
    }

    take(&mut whole_header, number(&header, DETAILS))?;
    let count = number(&read(file, take(&mut whole_header, PAIR_BYTES)?)?, PAIR[0].clone());
    let (mut members, mut texts) = (whole_header, 0..payload.size_bytes());
    for _ in 0..count {
        let header = read(file, take(&mut members.clone(), ENTRY_HEADER_BYTES)?)?;
        if number(&header, KIND) != KIND_PTX {
            break;
        }
        let mut details = members.clone();
        take(&mut details, number(&header, DETAILS))?;
        let details = read(file, take(&mut details, PAIR_BYTES)?)?;
        let [offset, length] = PAIR.map(|field| number(&details, field));
        take(&mut members, (offset + length + 1).next_multiple_of(8).max(ENTRY_HEADER_BYTES))?;
        // No two texts overlap, so together they are no longer than the group.
        let gap = number(&header, OFFSET_IN_GROUP).checked_sub(texts.start);
        take(&mut texts, gap.unwrap_or(u64::MAX))?;
        let part = Some(take(&mut texts, number(&header, PADDED_SIZE))?);
        images.push(Image { arch: arch(&header), payload: payload.clone(), part });
    }
    Ok(())
}

fn arch(header: &[u8]) -> Option<Arch> {
    let suffixes = [(FLAG_ARCH_SPECIFIC, "a"), (FLAG_FAMILY_SPECIFIC, "f")];
    let suffix = suffixes.iter().find(|(flag, _)| number(header, FLAGS) & flag != 0).map_or("", |it| it.1);
    Arch::from_name(&format!("sm_{}{suffix}", number(header, ARCH)))
}

/// How much it takes to unpack these images, which are in the order of their file.
pub fn unpacked_bytes<'a>(images: impl Iterator<Item = &'a Image>) -> u64 {
    let payloads = images.map(|image| &image.payload).dedup_by(|a, b| Arc::ptr_eq(a, b));
    payloads.fold(0, |sum, payload| sum.saturating_add(payload.size_bytes()))
}

impl Image {
    /// The length of its text, with padding. Its payload has to be within the limit.
    pub fn size_bytes(&self) -> usize {
        self.part.as_ref().map_or(self.payload.size_bytes(), |part| part.end - part.start) as usize
    }

    /// Its text. Its payload has to be within the limit.
    pub fn unpack(&self) -> Result<Vec<u8>, Diagnostic> {
        let mut text = match &self.part {
            None => self.payload.unpack()?,
            Some(part) => {
                let group = self.payload.unpacked.get_or_init(|| self.payload.unpack());
                group.as_ref().map_err(Diagnostic::clone)?[part.start as usize..part.end as usize].to_vec()
            }
        };
        text.truncate(text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Ok(text)
    }
}

impl Payload {
    fn size_bytes(&self) -> u64 {
        self.unpacked_bytes.unwrap_or(self.place.end - self.place.start)
    }

    /// Gives exactly as many bytes as the header states.
    fn unpack(&self) -> Result<Vec<u8>, Diagnostic> {
        /// A byte of LZ4 stands for no more.
        const LZ4_MOST_RATIO: usize = 255;
        let packed = read(&self.file, self.place.clone())?;
        let Some(size) = self.unpacked_bytes.map(|size| size as usize) else { return Ok(packed) };
        let mut bytes = with_capacity(size)?;
        let written = if self.flags & FLAG_ZSTD != 0 {
            zstd_safe::decompress(&mut bytes, &packed)
                .map_err(|code| damaged(zstd_safe::get_error_name(code)))?
        } else if self.flags & FLAG_LZ4 != 0 {
            bytes.resize(size.min(packed.len().saturating_mul(LZ4_MOST_RATIO)), 0);
            lz4_flex::block::decompress_into(&packed, &mut bytes).map_err(damaged)?
        } else {
            return Err(unreadable("it is compressed with neither zstd nor LZ4")
                .with_help("ptxt also reads what `cuobjdump -ptx` prints"));
        };
        if written == size {
            Ok(bytes)
        } else {
            Err(damaged(format!("it unpacks to {written} bytes, not {size}")))
        }
    }
}

/// Splits off the start of a range.
fn take(range: &mut Range<u64>, length: u64) -> Result<Range<u64>, Diagnostic> {
    if length > range.end - range.start {
        return Err(damaged(format!(
            "a part of a fatbin takes {length} bytes, of {} left",
            range.end - range.start
        )));
    }
    range.start += length;
    Ok(range.start - length..range.start)
}

fn read(file: &Stream, place: Range<u64>) -> Result<Vec<u8>, Diagnostic> {
    let length = (place.end - place.start) as usize;
    let mut bytes = with_capacity(length)?;
    bytes.resize(length, 0);
    let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
    let outcome = file.seek(SeekFrom::Start(place.start)).and_then(|_| file.read_exact(&mut bytes));
    outcome.map(|()| bytes).map_err(|error| unreadable(format!("cannot read the file: {error}")))
}

fn with_capacity(length: usize) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    let lacking =
        |_| Diagnostic::error(DiagnosticKind::Limit, format!("there is no memory for {length} bytes"));
    bytes.try_reserve_exact(length).map(|()| bytes).map_err(lacking)
}

fn number(header: &[u8], field: Field) -> u64 {
    header[field].iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
