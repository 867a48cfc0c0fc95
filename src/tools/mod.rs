//! Whole jobs made of the other parts.
//!
//! | To | Use |
//! | --- | --- |
//! | compare two modules by their meaning | [`diff()`] |
//! | test passes by running kernels, with no launch | [`AutoTest`] |
//! | count what a run does at each instruction | [`Profile`] |
//! | get the machine code, registers and spills from ptxas | [`Assembler`] |
//! | add counters, traces or probes | [`instrument()`] |
//! | shrink a module while a test passes | [`reduce()`] |
//! | transform the PTX of a build as it runs (Unix) | `Interceptor` |
//! | count what a module holds | [`ModuleStats`] |
//! | list the mistakes in files as JSON | [`CheckReport`] |
//! | list the races of a run as JSON | [`findings_to_json`] |

mod assemble;
mod autotest;
mod check;
mod diff;
mod instrument;
#[cfg(unix)]
mod intercept;
mod profile;
mod reduce;
mod sanitize;
mod stats;

pub use assemble::Assembler;
pub use autotest::{AutoTest, KernelReport, TestResult};
pub use check::CheckReport;
pub use diff::{Diff, SymbolChange, diff};
pub use instrument::{Instrumentation, Site, SiteKind, Sites, instrument};
#[cfg(all(unix, feature = "cli"))]
pub(crate) use intercept::with_banner;
#[cfg(unix)]
pub use intercept::{BuildModule, Interceptor};
pub use profile::{NodeCounts, Profile, Traffic};
pub use reduce::{Reduction, TestProgram, Verdict, goes_wrong, reduce};
pub use sanitize::{findings_to_json, findings_to_overlay};
#[cfg(feature = "cli")]
pub(crate) use stats::SpaceUsage;
pub use stats::{FuncStats, ModuleStats};
