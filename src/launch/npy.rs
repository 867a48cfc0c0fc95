//! The header of a NumPy array: a Python `dict` with the keys `descr`, `fortran_order` and `shape`.

use std::io::{self, Read};
use std::path::Path;

use super::DataType;

/// Whether the name ends in `.npy`, in any case.
pub(super) fn is_array(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

/// The type and the number of the elements that follow.
pub(super) fn read_header(reader: impl Read) -> io::Result<(DataType, u64)> {
    let refuse = io::Error::other::<&str>;
    let text = read_text(reader)?
        .ok_or_else(|| refuse("it does not start with the whole header of a NumPy array"))?;
    let (descr, is_in_c_order, count) =
        parse(&text).ok_or_else(|| refuse("it is no plain NumPy array of a size that fits in memory"))?;
    if !is_in_c_order {
        return Err(refuse("the array is in Fortran order; save `numpy.ascontiguousarray` of it"));
    }
    let unknown = || format!("its type `{}` is no little-endian integer or float", descr.escape_debug());
    Ok((data_type(descr).ok_or_else(|| io::Error::other(unknown()))?, count))
}

/// The `dict`, without white space and with one kind of quote.
fn read_text(mut reader: impl Read) -> io::Result<Option<String>> {
    let mut next = |count: usize| {
        let mut bytes = Vec::new();
        reader.by_ref().take(count as u64).read_to_end(&mut bytes)?;
        io::Result::Ok(Some(bytes).filter(|bytes| bytes.len() == count))
    };
    let length_bytes = match next(8)?.as_deref() {
        Some(b"\x93NUMPY\x01\x00") => 2,
        Some(b"\x93NUMPY\x02\x00" | b"\x93NUMPY\x03\x00") => 4,
        _ => return Ok(None),
    };
    // Only an array of records needs a longer header.
    let Some(&[low, high] | &[low, high, 0, 0]) = next(length_bytes)?.as_deref() else { return Ok(None) };
    let text = next(u16::from_le_bytes([low, high]).into())?;
    Ok(text.map(|text| String::from_utf8_lossy(&text).replace(char::is_whitespace, "").replace('"', "'")))
}

/// The type, whether the elements are in C order, and their number. Python 2 wrote `u'<f4'` and `2L`.
fn parse(text: &str) -> Option<(&str, bool, u64)> {
    let value = |key: &str| Some(text.rsplit_once(&format!("'{key}':"))?.1.trim_start_matches('u'));
    let (descr, _) = value("descr")?.strip_prefix('\'')?.split_once('\'')?;
    let (shape, _) = value("shape")?.strip_prefix('(')?.split_once(')')?;
    let extents = shape.split_terminator(',').map(|extent| extent.trim_end_matches('L').parse::<u64>().ok());
    let extents: Vec<_> = extents.collect::<Option<_>>()?;
    let is_in_c_order = match value("fortran_order")?.split([',', '}']).next()? {
        "False" => true,
        "True" => extents.iter().filter(|&&extent| extent > 1).count() < 2,
        _ => return None,
    };
    Some((descr, is_in_c_order, extents.into_iter().try_fold(1, u64::checked_mul)?))
}

/// What `numpy.dtype` makes of a code such as `<f4` or `d`, or of a name such as `int32`.
fn data_type(descr: &str) -> Option<DataType> {
    let code = descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(descr);
    let name = match code {
        "u1" | "B" | "b1" | "?" | "bool" => "u8",
        "u2" | "H" => "u16",
        "u4" | "I" => "u32",
        "u8" | "Q" | "L" => "u64",
        "i1" | "b" => "s8",
        "i2" | "h" => "s16",
        "i4" | "i" => "s32",
        "i8" | "q" | "l" => "s64",
        "f2" | "e" | "half" => "f16",
        "f4" | "f" | "single" => "f32",
        "f8" | "d" | "double" => "f64",
        _ => &[("uint", "u"), ("int", "s"), ("float", "f")]
            .iter()
            .find_map(|(kind, letter)| Some(format!("{letter}{}", code.strip_prefix(kind)?)))?,
    };
    let is_little_endian =
        descr.starts_with('<') || !descr.starts_with('>') && cfg!(target_endian = "little");
    name.parse().ok().filter(|ty: &DataType| is_little_endian || ty.size_bytes() == 1)
}

#[cfg(test)]
mod tests {
    use super::DataType::{self, *};
    use super::read_header;

    fn read(descr: &str, is_fortran: &str, shape: &str) -> Option<(DataType, u64)> {
        let text = format!("{{'descr': {descr}, 'fortran_order': {is_fortran}, 'shape': {shape}, }}\n");
        let header = [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat();
        read_header(&header[..]).ok()
    }

    #[test]
    fn extents_multiply_only_if_they_fit() {
        let count = |shape: &str| read("'<f2'", "False", shape).map(|(_, count)| count);
        assert_eq!(["()", "(0,)", "(2, 3)", "(2L, 4L)"].map(count), [1, 0, 6, 8].map(Some));
        for extent in ["4294967296", "0X100000000", "4_2_9_4_9_6_7_2_9_6", "2147483648+2147483648", "-1"] {
            assert_eq!(count(&format!("({extent}, {extent})")), None, "{extent}");
        }
    }

    #[test]
    fn a_type_has_the_spellings_that_numpy_reads() {
        let ty = |descr| read(descr, "False", "(1,)").map(|(ty, _)| ty);
        assert_eq!(["'=f4'", "'|f4'", "'f4'", "u'<f'", "\"float32\""].map(ty), [Some(F32); 5]);
        assert_eq!(
            ["'=i2'", "'=u8'", "'>u1'", "'|b1'", "'uint16'"].map(ty),
            [S16, U64, U8, U8, U16].map(Some)
        );
        assert_eq!(["'>f4'", "'<f16'", "'<c8'", "'<U4'", "[('a', '<f4')]"].map(ty), [None; 5]);
    }

    #[test]
    fn the_order_matters_only_with_two_real_dimensions() {
        assert_eq!(["(1, 3)", "(2, 3)"].map(|shape| read("'<f4'", "True", shape)), [Some((F32, 3)), None]);
    }
}
