//! The summary of what a run left in memory.

use std::fmt::Write;

use itertools::Itertools;

use crate::launch::Buffer;

/// A line for each buffer, with its name, its shape and its first elements.
pub fn summary(results: &[(&Buffer, &[u8])]) -> String {
    const WIDEST_NAME: usize = 40;
    let shape = |buffer: &Buffer| format!("{}[{}]", buffer.ty(), buffer.count());
    let buffers = || results.iter().map(|&(buffer, _)| buffer);
    let name_width = buffers().map(|buffer| buffer.name().len().min(WIDEST_NAME)).max().unwrap_or(0);
    let shape_width = buffers().map(|buffer| shape(buffer).len()).max().unwrap_or(0);
    let mut text = String::new();
    for &(buffer, bytes) in results {
        let (name, shape, elements) = (buffer.name(), shape(buffer), preview(buffer, bytes));
        _ = writeln!(text, "{}", format!("{name:name_width$}  {shape:shape_width$}  {elements}").trim_end());
    }
    text
}

/// The first elements, and the range of all if some are left out.
fn preview(buffer: &Buffer, bytes: &[u8]) -> String {
    const SHOWN: usize = 6;
    let elements = || buffer.ty().elements(bytes);
    let first = elements().take(SHOWN).join(" ");
    if elements().len() <= SHOWN {
        return first;
    }
    let numbers = || elements().filter(|element| !element.to_f64().is_nan());
    let range = numbers().minmax_by(|a, b| a.to_f64().total_cmp(&b.to_f64())).into_option();
    let nans = elements().len() - numbers().count();
    let parts =
        [range.map(|(min, max)| format!("{min} to {max}")), (nans > 0).then(|| format!("{nans} NaN"))];
    format!("{first} .. ({})", parts.into_iter().flatten().join(", "))
}
