//! Takes a PTX file through the IR and back, then reads the result again and lists its IR.
//!
//! `cargo run --example ptx-lower-lift-roundtrip examples/kernels/saxpy.ptx out.ptx`

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use ptxt::{Context, Error, Module, passes};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [input, output] = arguments.as_slice() else {
        eprintln!("usage: ptx-lower-lift-roundtrip IN OUT");
        return ExitCode::from(2);
    };
    match round_trip(input.as_ref(), output.as_ref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn round_trip(input: &Path, output: &Path) -> Result<(), Error> {
    let cx = Arc::new(Context::new());
    let mut module = Module::lower_from_ptx_file(cx.clone(), input)?;
    module.for_each_body(passes::structurize);
    module.lift_to_ptx_file(output)?;

    let mut read_back = Module::lower_from_ptx_file(cx, output)?;
    read_back.for_each_body(passes::structurize);
    print!("{read_back}");
    Ok(())
}
