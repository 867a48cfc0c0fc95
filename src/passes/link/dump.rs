//! Finds the module of a `cuobjdump` dump that defines some kernels.

use crate::ir::NamePattern;
use crate::{Container, Error, Source};

/// The one module of a `cuobjdump -ptx` dump in which [`extract`](super::extract) finds what `patterns` pick.
///
/// # Errors
/// As [`Container::into_module`], which does this for any file.
pub fn find_in_dump(dump: &Source, patterns: &[NamePattern]) -> Result<Source, Error> {
    Container::from_source(dump.clone())?.into_module(patterns)
}
