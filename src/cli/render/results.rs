//! The summary of what a run left in memory.

use std::fmt::Write;

use crate::launch::{Buffer, Scalar};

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
    let mut text = elements().take(SHOWN).map(|element| element.to_string()).collect::<Vec<_>>().join(" ");
    if elements().len() > SHOWN {
        let numbers = || elements().filter(|element| !element.to_f64().is_nan());
        let order = |a: &Scalar, b: &Scalar| a.to_f64().total_cmp(&b.to_f64());
        let range =
            numbers().min_by(order).zip(numbers().max_by(order)).map(|(min, max)| format!("{min} to {max}"));
        let nans = Some(elements().len() - numbers().count())
            .filter(|&nans| nans > 0)
            .map(|nans| format!("{nans} NaN"));
        _ = write!(text, " .. ({})", range.into_iter().chain(nans).collect::<Vec<_>>().join(", "));
    }
    text
}
