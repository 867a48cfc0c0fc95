//! An analysis written outside the crate: which values are computed from a kernel's parameters, shown as an overlay.
//!
//! `cargo run --example custom-analysis examples/kernels/saxpy.ptx saxpy.html`

use std::collections::BTreeSet;

use ptxt::analysis::dataflow::{self, Facts, Forward, Lattice};
use ptxt::analysis::{Base, Pointers};
use ptxt::ir::{At, FuncBody, FuncDef, Node, Value};
use ptxt::print::{Fact, Overlay, Plan};
use ptxt::{Context, Error, Module, Source, passes};

/// The indices of the parameters that a value is computed from.
#[derive(Clone, Default, PartialEq)]
struct Params(BTreeSet<usize>);

impl Lattice for Params {
    fn join(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }
}

/// Memory and branches are not followed.
struct Dependence<'a> {
    def: &'a FuncDef,
    pointers: Pointers,
}

impl Forward for Dependence<'_> {
    type Fact = Params;

    fn initial(&mut self, _: At<'_, Value>) -> Params {
        Params::default()
    }

    fn transfer(&mut self, node: At<'_, Node>, facts: &Facts<Params>, outputs: &mut [Params]) {
        let bases = self.pointers.accesses_of(node.handle()).iter().filter_map(|it| it.pointer().base());
        let loaded = bases.filter_map(|base| self.def.params().position(|it| base == Base::Variable(it.0)));
        outputs.fill(node.inputs().iter().fold(Params(loaded.collect()), |all, &it| all.join(&facts[it])));
    }
}

fn dependence(cx: &Context, def: &FuncDef, body: &FuncBody) -> Facts<Params> {
    dataflow::forward(body, &mut Dependence { def, pointers: Pointers::of(cx, def) })
}

fn overlay(module: &Module) -> Overlay {
    let mut overlay = Overlay::new("Parameters", "The parameters that each result is computed from");
    for (func, def) in module.funcs().filter(|(_, def)| def.is_kernel()) {
        let Some(body) = def.body() else { continue };
        let params = dependence(module.cx(), def, body);
        for node in body.nodes() {
            for indices in node.outputs().iter().map(|&value| &params[value].0).filter(|it| !it.is_empty()) {
                let share = indices.len() as f32 / def.params().count() as f32;
                overlay.add(func, node.handle(), Fact::new(format!("parameters {indices:?}"), share));
            }
        }
    }
    overlay
}

fn main() -> Result<(), Error> {
    let mut arguments = std::env::args_os().skip(1);
    let (Some(input), Some(page)) = (arguments.next(), arguments.next()) else {
        eprintln!("usage: custom-analysis IN OUT.html");
        std::process::exit(2);
    };
    let source = Source::read(input)?;
    let mut module = Module::lower_from_source(Default::default(), &source)?;
    module.for_each_body(passes::structurize);
    let plan = Plan::for_module(&module).with_ptx(&source).with_overlay(overlay(&module));
    plan.pretty_print().render_to_html().write_to_file(page)
}

#[test]
fn it_follows_parameters_round_a_loop() {
    let text = ".version 8.0 .target sm_80 .address_size 64
        .entry k(.param .u32 start, .param .u32 limit, .param .u32 step) {
        .reg .b32 x, n, by; .reg .pred p;
        ld.param.u32 x, [start]; ld.param.u32 n, [limit]; ld.param.u32 by, [step];
        again: not.b32 x, x; add.u32 x, x, by; setp.lt.u32 p, x, n; @p bra again; }";
    let mut module = Module::lower_from_ptx(Default::default(), text).unwrap();
    module.for_each_body(passes::structurize);
    let (cx, (_, def)) = (module.cx(), module.funcs().next().unwrap());
    let body = def.body().unwrap();
    let params = dependence(cx, def, body);
    let result_of = |name| {
        let node = body.nodes().find(|node| node.opcode(cx).is_some_and(|opcode| opcode.name() == name));
        Vec::from_iter(params[node.unwrap().outputs()[0]].0.clone())
    };
    assert_eq!((result_of("not"), result_of("setp")), (vec![0, 2], vec![0, 1, 2]));
}
