//! The header of a NumPy array.

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::DataType;

/// Whether the name ends in `.npy`, in any case.
pub(super) fn is_array(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

/// The type and the number of the elements that follow.
pub(super) fn read_header(mut reader: impl BufRead) -> io::Result<(DataType, u64)> {
    const PREAMBLE_BYTES: usize = 10;
    let mut bytes = Vec::new();
    reader.by_ref().take(PREAMBLE_BYTES as u64).read_to_end(&mut bytes)?;
    reader.take(4096).read_until(b'\n', &mut bytes)?;
    // npyz allocates what the header says of its own length, which from version 2 on has two more bytes.
    if !bytes.ends_with(b"\n")
        || !matches!(bytes[..], [0x93, _, _, _, _, _, 1, ..] | [0x93, _, _, _, _, _, _, _, _, _, 0, 0, ..])
    {
        return Err(io::Error::other("it does not start with the whole header of a NumPy array"));
    }
    if !is_plain(&String::from_utf8_lossy(bytes.get(PREAMBLE_BYTES..).unwrap_or_default())) {
        return Err(io::Error::other("it is no plain NumPy array of a size that fits in memory"));
    }
    let header = npyz::NpyHeader::from_reader(&bytes[..])?;
    if header.order() == npyz::Order::Fortran && header.shape().len() > 1 {
        return Err(io::Error::other("the array is in Fortran order; save `numpy.ascontiguousarray` of it"));
    }
    let ty = match header.dtype() {
        npyz::DType::Plain(ty) if ty.endianness() != npyz::Endianness::Big => {
            let kind = match ty.type_char() {
                npyz::TypeChar::Int => "s",
                npyz::TypeChar::Bool => "u",
                other => other.to_str(),
            };
            format!("{kind}{}", ty.size_field().saturating_mul(8)).parse().ok()
        }
        _ => None,
    };
    let unknown = || format!("its type {} is no little-endian integer or float", header.dtype().descr());
    Ok((ty.ok_or_else(|| io::Error::other(unknown()))?, header.len()))
}

/// Whether the header's only inner brackets hold decimal extents whose product fits in 64 bits.
///
/// npyz takes exponential time over nested brackets, and multiplies the extents unchecked.
fn is_plain(header: &str) -> bool {
    let Some((shape, _)) = header.split_once('(').and_then(|(_, rest)| rest.split_once(')')) else {
        return false;
    };
    let mut extents = shape.split(',').map(str::trim).filter(|extent| !extent.is_empty());
    let size = extents.try_fold(1u64, |size, extent| size.checked_mul(extent.parse::<u64>().ok()?.max(1)));
    size.is_some() && header.matches(['{', '[', '(']).count() == 2
}

#[cfg(test)]
mod tests {
    use super::{DataType, read_header};

    fn read(shape: &str) -> Option<(DataType, u64)> {
        let text = format!("{{'descr': '<f2', 'fortran_order': False, 'shape': {shape}, }}\n");
        let header = [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat();
        read_header(&header[..]).ok()
    }

    #[test]
    fn extents_multiply_only_if_they_fit() {
        assert_eq!(["()", "(0,)", "(2, 3)"].map(read), [1, 0, 6].map(|count| Some((DataType::F16, count))));
        for extent in ["4294967296", "0X100000000", "4_2_9_4_9_6_7_2_9_6", "2147483648+2147483648"] {
            assert_eq!(read(&format!("({extent}, {extent})")), None, "{extent}");
        }
    }
}
