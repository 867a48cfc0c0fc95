//! The interpreter itself: each family of instructions against a formula, every fault, and the recorded cases.

mod cores;
mod faults;
mod launch;
mod matrices;
mod modern;
mod observer;
mod printing;
mod results;
mod sanitizer;
mod targets;
mod tensor_cores;

use ptxt::Module;
use ptxt::interpret::{self, Outcome};
use ptxt::launch::{Arg, Buffer, DataType, Launch};
use ptxt::passes::Pipeline;

use crate::{lower, shared_cases};

/// A kernel in which the thread with the number `t` in the grid stores what it leaves in `r` to `out[t]`.
///
/// What stands before a `---` goes in front of the kernel.
fn kernel(source: &str) -> String {
    let (declarations, body) = source.split_once("---").unwrap_or(("", source));
    format!(
        ".version 8.3\n.target sm_90\n.address_size 64\n{declarations}
.visible .entry k(.param .u64 out_param, .param .u64 scratch_param) {{
.reg .b32 t, r, a, b, c, d; .reg .b64 out, scratch, x, y; .reg .b16 h, i; .reg .pred p, q;
mov.u32 t, %tid.x; mov.u32 a, %ctaid.x; mov.u32 b, %ntid.x; mad.lo.u32 t, a, b, t;
ld.param.u64 out, [out_param]; ld.param.u64 scratch, [scratch_param]; mad.wide.u32 out, t, 4, out;
{body}
st.u32 [out], r;
}}\n"
    )
}

fn modern_kernel(source: &str) -> String {
    kernel(source).replace("8.3\n.target sm_90", "8.8\n.target sm_90a")
}

/// `scratch` is 64 zeroed words.
fn launch(blocks: u32, threads: u32) -> Launch {
    Launch::new("k", [blocks, 1, 1], [threads, 1, 1])
        .with_shared_bytes(64)
        .with_buffer(Buffer::zeroed("out", DataType::U32, (blocks * threads).into()))
        .with_buffer(Buffer::zeroed("scratch", DataType::U32, 64))
        .with_args([Arg::pointer("out"), Arg::pointer("scratch")])
}

fn words(outcome: &Outcome, buffer: &str) -> Vec<u32> {
    DataType::U32.elements(outcome.buffer(buffer).unwrap()).map(|word| word.bits() as u32).collect()
}

fn four_forms(text: &str) -> [(&'static str, Module); 4] {
    let after = |passes: &str| {
        let mut module = lower(text);
        let pipeline: Pipeline = passes.split(',').map(|name| name.parse().unwrap()).collect();
        pipeline.run(&mut module).unwrap();
        module
    };
    let lifted = |module: Module| lower(&module.lift_to_ptx().unwrap());
    [
        ("as lowered", lower(text)),
        ("structurized", after("structurize")),
        ("after a round trip", lifted(after("structurize"))),
        ("without hints", lifted(after("structurize,strip-debug,forget-hints"))),
    ]
}

#[test]
#[ignore = "needs ../shared"]
fn shared_cases_give_the_recorded_outputs_in_four_forms() {
    let cases = shared_cases();
    assert!(cases.len() >= 49);
    for case in cases {
        assert!(case.launch.has_expectations(), "{}", case.name);
        for (form, module) in four_forms(&case.text) {
            let outcome = interpret::run(&module, &case.launch);
            let outcome = outcome.unwrap_or_else(|failure| panic!("{} {form}: {failure}", case.name));
            assert_eq!(outcome.differences_from_expected(&case.launch).unwrap(), [], "{} {form}", case.name);
        }
        let outcome = interpret::Interpreter::new(&lower(&case.text))
            .sanitize()
            .with_schedule(1)
            .run(&case.launch)
            .unwrap();
        assert_eq!(outcome.findings(), [], "{}", case.name);
    }
}

#[test]
#[ignore = "needs ptxas"]
fn the_interpreters_fixtures_assemble() {
    // ptxas takes a module-level register only where there is no ABI.
    let cases = results::CASES.iter().filter(|case| case.name != "a module-level register");
    cases.for_each(|case| crate::assert_assembles(case.name, &kernel(case.source)));
    matrices::texts()
        .chain(modern::texts())
        .chain(sanitizer::texts())
        .for_each(|text| crate::assert_assembles("a fixture", &text));
}
