//! `Assembler`, with the real ptxas and nvdisasm.

use std::process::Command;

use ptxt::Module;
use ptxt::analysis::MachineCode;
use ptxt::passes::Pipeline;
use ptxt::tools::Assembler;

use crate::{HEADER, lower};

fn example(name: &str) -> (String, Module) {
    let path = format!("{}/examples/kernels/{name}.ptx", env!("CARGO_MANIFEST_DIR"));
    (path.clone(), Module::lower_from_ptx_file(Default::default(), path).unwrap())
}

/// Holds some instructions against the opcodes of the nodes that they are linked to, and says how many.
fn check_links(module: &Module, code: &MachineCode) -> usize {
    let kinds =
        [("LDG", "ld.global"), ("STG", "st.global"), ("LDS", "ld.shared"), ("SHFL", "shfl"), ("BAR", "bar")];
    let lines = module.funcs().flat_map(|(func, _)| code.lines(func));
    let known =
        lines.filter_map(|line| Some((line, kinds.iter().find(|kind| line.text.contains(kind.0))?.1)));
    let check = |(line, opcode): &(&ptxt::analysis::SassLine, &str)| {
        let (func, node) = line.origin.unwrap();
        let found = module.func(func).body().unwrap().at(node).opcode(module.cx()).unwrap().spelling();
        assert!(found.starts_with(opcode), "{line:?} is linked to {found}");
    };
    known.inspect(check).count()
}

#[test]
#[ignore = "needs ptxas"]
fn the_code_is_that_of_plain_ptxas_and_is_linked_to_its_nodes() {
    let folder = tempfile::tempdir().unwrap();
    let cubin = folder.path().join("plain.cubin");
    for name in ["block_sum", "transpose"] {
        let (path, mut module) = example(name);
        assert!(
            Command::new("ptxas").args(["-arch=sm_80", &path, "-o"]).arg(&cubin).status().unwrap().success()
        );
        let plain =
            String::from_utf8(Command::new("nvdisasm").arg("-c").arg(&cubin).output().unwrap().stdout)
                .unwrap();
        // Line information has labels of its own, which renumbers the others.
        let unlabelled = |text: &str| text.split('`').next().unwrap().trim_end_matches(';').trim().to_owned();
        let mut wanted: Vec<_> =
            plain.lines().filter_map(|line| Some(unlabelled(line.split_once("*/")?.1))).collect();

        let code = Assembler::new().disassemble(&module).unwrap();
        let lines =
            module.funcs().flat_map(|(func, _)| code.lines(func)).filter(|line| line.address.is_some());
        let mut got: Vec<_> = lines.map(|line| unlabelled(&line.text)).collect();
        for lines in [&mut wanted, &mut got] {
            lines.retain(|line| line != "NOP");
            lines.sort();
        }
        assert_eq!(got, wanted);
        for (func, _) in module.funcs().filter(|(_, def)| def.is_kernel()) {
            assert!(
                plain.contains(&format!("SHI_REGISTERS={}\"", code.usage(func).unwrap().registers.unwrap()))
            );
        }
        assert!(check_links(&module, &code) >= 4);

        Pipeline::optimizing().run(&mut module).unwrap();
        assert!(check_links(&module, &Assembler::new().disassemble(&module).unwrap()) >= 4);
    }
}

#[test]
#[ignore = "needs ptxas"]
fn spills_are_reported() {
    let each = |line: fn(u32) -> String| (0..64).map(line).collect::<String>();
    let module = lower(&format!(
        "{HEADER}.global .u32 g[64]; .entry k() {{ .reg .b32 r<64>; {} {} }}",
        each(|index| format!("ld.volatile.global.u32 r{index}, [g+{}];", 4 * index)),
        each(|index| format!("st.volatile.global.u32 [g], r{index};")),
    ));
    let usage = |assembler: Assembler| {
        assembler.assemble(&module).unwrap().usage(module.funcs().next().unwrap().0).unwrap()
    };
    let (free, capped) = (usage(Assembler::new()), usage(Assembler::new().with_args(["--maxrregcount=32"])));
    assert!(free.registers > Some(64) && free.spill_store_bytes == 0, "{free}");
    assert!(
        capped.registers == Some(32) && capped.spill_store_bytes >= 4 * 32 && capped.stack_bytes > 0,
        "{capped}"
    );
}

#[test]
#[ignore = "needs ptxas"]
fn parts_of_a_program_are_compiled_as_relocatable_code() {
    for name in ["link_lib", "link_main"] {
        let (_, module) = example(name);
        let code = Assembler::new().disassemble(&module).unwrap();
        assert!(
            module.funcs().all(|(func, def)| code.lines(func).is_empty() == def.body().is_none()),
            "{name}"
        );
    }
}
