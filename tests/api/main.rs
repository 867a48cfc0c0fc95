//! Programs as users write them against the released API. One that has to be edited shows a break, which
//! needs a step in `CHANGELOG.md` if the manual or the examples show what it used. `rust.txt` lists the whole API for `.ci/public-api`.

mod build;
mod inspect;
mod passes;
mod text;
mod tools;

use ptxt::Module;

fn kernel(name: &str) -> Module {
    Module::lower_from_ptx_file(Default::default(), format!("examples/kernels/{name}.ptx")).unwrap()
}
