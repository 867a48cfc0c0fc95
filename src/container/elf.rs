//! Finds the sections that hold fatbins, in an ELF file or in each member of an archive.

use std::io::{Read, Seek};
use std::ops::Range;

use object::elf::{ELFMAG, EM_CUDA, FileHeader32, FileHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind, ReadCache, ReadRef, archive};

use super::{damaged, machine_code_only, unreadable};
use crate::Diagnostic;

pub const MAGICS: [&[u8]; 3] = [&ELFMAG, &archive::MAGIC, &archive::THIN_MAGIC];

/// The sections of linked and of relocatable device code. Where a file has both, `cuobjdump` lists only the first.
const SECTIONS: [&[u8]; 2] = [b".nv_fatbin\0", b"__nv_relfatbin\0"];

#[derive(Default)]
struct Found {
    places: Vec<Range<u64>>,
    has_cubin: bool,
}

/// Where the sections lie in the file. There is at least one, and together they are no longer than the file.
pub fn find_fatbins(file: impl Read + Seek) -> Result<Vec<Range<u64>>, Diagnostic> {
    let (file, mut found) = (&ReadCache::new(file), Found::default());
    let is_elf = |start| file.read_bytes_at(start, ELFMAG.len() as u64) == Ok(&ELFMAG);
    if is_elf(0) {
        found.search(file, 0)?;
    } else {
        let archive = ArchiveFile::parse(file).map_err(damaged)?;
        if archive.is_thin() {
            return Err(unreadable("a thin archive holds only the names of its members")
                .with_help("name one of those"));
        }
        for member in archive.members() {
            let (start, size) = member.map_err(damaged)?.file_range();
            if !file.len().is_ok_and(|length| start.saturating_add(size) <= length) {
                return Err(damaged("a member ends past the end of the archive"));
            } else if is_elf(start) {
                found.search(file.range(start, size), start)?;
            }
        }
    }
    match found {
        Found { places, .. } if !places.is_empty() => Ok(places),
        Found { has_cubin: true, .. } => Err(machine_code_only()),
        _ => Err(unreadable("the file holds no CUDA code: it has no section of fatbins")),
    }
}

impl Found {
    /// Adds the sections of the ELF file that lies at `start`.
    fn search<'a>(&mut self, elf: impl ReadRef<'a>, start: u64) -> Result<(), Diagnostic> {
        match FileKind::parse(elf).map_err(damaged)? {
            FileKind::Elf32 => self.search_as::<FileHeader32<Endianness>>(elf, start),
            _ => self.search_as::<FileHeader64<Endianness>>(elf, start),
        }
    }

    fn search_as<'a, H: FileHeader>(&mut self, elf: impl ReadRef<'a>, start: u64) -> Result<(), Diagnostic> {
        let header = H::parse(elf).map_err(damaged)?;
        let endian = header.endian().map_err(damaged)?;
        self.has_cubin |= header.e_machine(endian) == EM_CUDA;
        let sections = header.section_headers(endian, elf).map_err(damaged)?;
        if sections.is_empty() {
            return Ok(());
        }
        // One read of all names is far faster than one for each.
        let names = sections.get(header.shstrndx(endian, elf).map_err(damaged)? as usize);
        let names =
            names.ok_or_else(|| damaged("the sections have no names"))?.data(endian, elf).map_err(damaged)?;
        let (length, mut total) = (elf.len().unwrap_or(0), 0u64);
        for wanted in SECTIONS {
            let is_wanted = |section: &&H::SectionHeader| {
                names.get(section.sh_name(endian) as usize..).is_some_and(|name| name.starts_with(wanted))
            };
            for (offset, size) in sections.iter().filter(is_wanted).filter_map(|it| it.file_range(endian)) {
                total = total.saturating_add(size);
                if offset.saturating_add(size).max(total) > length {
                    return Err(damaged("a section of fatbins ends past the end of the file"));
                }
                self.places.push(start + offset..start + offset + size);
            }
        }
        Ok(())
    }
}
