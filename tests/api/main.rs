//! Programs as users write them against the released API. They are added to and never edited: one that stops
//! compiling, or fails, shows a break. `rust.txt` lists the whole API for `.ci/public-api`.

mod build;
mod inspect;
mod passes;
mod text;
mod tools;

use ptxt::Module;

fn kernel(name: &str) -> Module {
    Module::lower_from_ptx_file(Default::default(), format!("examples/kernels/{name}.ptx")).unwrap()
}
