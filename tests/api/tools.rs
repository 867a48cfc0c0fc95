//! Whole jobs.

use ptxt::launch::Launch;
use ptxt::tools::{self, Instrumentation, ModuleStats, SiteKind, SymbolChange};
use ptxt::{Error, Source, interpret};

use crate::kernel;

#[test]
fn instrument_and_compare() -> Result<(), Error> {
    let mut counting = kernel("saxpy");
    let sites = tools::instrument(&mut counting, &Instrumentation::new().count_blocks())?;
    let outcome = interpret::run(&counting, &Launch::read("examples/kernels/saxpy.json")?)?;
    let counts = outcome.variable(SiteKind::Block.variable().unwrap()).unwrap();
    assert_eq!(counts.len(), 16 * sites.by_kind(SiteKind::Block).len());

    let diff = tools::diff(("old", kernel("saxpy")), ("new", counting), &[])?;
    assert!(diff.changes().any(|change| change == ("saxpy", SymbolChange::Modified)));
    Ok(())
}

#[test]
fn reduce_and_count() -> Result<(), Error> {
    let source = Source::read("examples/kernels/saxpy.ptx")?;
    let test = |text: &str| Ok(text.contains("fma").into());
    let reduced = tools::reduce(Default::default(), source.text(), test, |_| Ok(()))?;
    let count = |text| ModuleStats::of_ptx(Default::default(), text).map(|stats| stats.instruction_count());
    assert!(count(&reduced.text)? < count(source.text())? / 2);
    Ok(())
}
