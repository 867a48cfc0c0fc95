//! Everyday edits of a module: its header, a name, a kernel's launch bounds, or a whole function.
//!
//! Each changes nothing else, and leaves the module as it was if it fails. Each is also a [built-in pass](super::Pass).
//!
//! ```
//! use ptxt::passes::edit::{self, Bound, Wanted};
//!
//! let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
//! let kernel = module.kernel_matching(&[])?;
//! edit::rename(&mut module, kernel, "axpy")?;
//! edit::set_launch_bounds(&mut module, &[kernel], &[Bound::MaxNTid(Some([256, 1, 1]))])?;
//! edit::retarget(&mut module, Wanted::Least, Wanted::Same)?;
//! assert!(module.lift_to_ptx()?.starts_with(".version 7.0\n.target sm_80"));
//! # Ok::<(), ptxt::Error>(())
//! ```

mod launch_bounds;
mod linkage_names;
pub(super) mod passes;
mod rename;
mod retarget;

pub use launch_bounds::{Bound, set_launch_bounds};
pub use rename::rename;
pub use retarget::{Wanted, retarget};

pub use super::link::replace::replace_function;
