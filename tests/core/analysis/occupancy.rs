//! What a block takes of a multiprocessor, against ptxas, and how many fit, against NVIDIA's calculator.

use std::process::Command;

use ptxt::analysis::{BlockResources, FuncReport, Limiter, Occupancy};
use ptxt::isa::Arch;

use super::kernel;
use crate::{HEADER, module};

const KERNELS: &str = "
    .extern .shared .align 16 .b8 dynamic[];
    .shared .align 4 .b8 common[5];
    .shared .b8 unnamed[4096];
    .func callee() { .shared .align 8 .b8 z[100]; st.volatile.shared.u8 [z], 1; bar.sync 4; ret; }
    .entry padded(.param .u32 n) { .reg .b32 r; .shared .b8 x[3]; .shared .align 64 .b8 y[64];
        ld.param.u32 r, [n]; bar.sync r;
        st.volatile.shared.u8 [x], 1; st.volatile.shared.u8 [y], 1; st.volatile.shared.u8 [common], 1; }
    .entry both() { st.volatile.shared.u8 [common], 1; st.volatile.shared.u8 [dynamic], 1; bar.sync 7; }
    .entry caller() .maxntid 96 { st.volatile.shared.u8 [common], 1; call callee; }
    .entry copied() .reqntid 8, 8 { .reg .b32 r; mov.u32 r, 3; bar.sync r; }
    .entry cluster() { barrier.cluster.arrive; barrier.cluster.wait; }";

/// The threads, the static shared memory and the barriers of each.
const RESOURCES: [(&str, u32, u64, u32); 5] = [
    ("padded", 256, 128, 16),
    ("both", 256, 16, 8),
    ("caller", 96, 112, 5),
    ("copied", 64, 0, 4),
    ("cluster", 256, 0, 1),
];

#[test]
fn a_block_takes_what_its_kernel_and_the_callees_use() {
    let module = module(KERNELS);
    for (name, threads, bytes, barriers) in RESOURCES {
        let it = BlockResources::of(&module, module.find(name).unwrap().as_func().unwrap());
        assert_eq!((it.threads, it.static_shared_bytes, it.barriers), (threads, bytes, barriers), "{name}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn the_resources_are_those_of_ptxas() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("k.ptx"), format!("{HEADER}{KERNELS}")).unwrap();
    for (name, _, bytes, barriers) in RESOURCES {
        let run = Command::new("ptxas")
            .current_dir(&folder)
            .args(["-v", "-arch=sm_90a", "-e", name, "k.ptx"])
            .output();
        let log = String::from_utf8(run.unwrap().stderr).unwrap();
        let shared = if bytes == 0 { "\n".to_owned() } else { format!(", {bytes} bytes smem") };
        assert!(log.contains(&format!("used {barriers} barriers{shared}")), "{name}: {log}");
    }
}

#[test]
fn a_report_takes_the_registers_of_ptxas() {
    let module = module(&kernel(".reqntid 128", ""));
    let report = FuncReport::of_module(&module, &[], None).unwrap().remove(0);
    assert!(report.occupancy().unwrap().limiters().eq([Limiter::Warps]));
    let occupancy = report.with_registers(168).occupancy().unwrap();
    assert!(occupancy.blocks() == 3 && occupancy.limiters().eq([Limiter::Registers]));
}

#[test]
fn no_block_is_too_large_to_ask_about() {
    let (mut it, arch) = (BlockResources::default(), |name| Arch::from_name(name).unwrap());
    assert_eq!(Occupancy::of(arch("sm_90"), it), None);
    (it.threads, it.registers, it.barriers) = (u32::MAX, u32::MAX, u32::MAX);
    (it.static_shared_bytes, it.dynamic_shared_bytes) = (u64::MAX, u64::MAX);
    assert_eq!(Occupancy::of(arch("sm_90a"), it).unwrap().limiters().count(), 4);
    assert_eq!(Occupancy::of(arch("sm_35"), it), None);
}

/// What the calculator has to be told: the target, its warps, the registers of a block, and KiB of shared memory.
#[rustfmt::skip]
const DEVICES: &[[u32; 4]] = &[
    [50, 64, 65536, 64], [52, 64, 65536, 96], [53, 64, 32768, 64], [60, 64, 65536, 64], [61, 64, 65536, 96],
    [62, 64, 32768, 64], [70, 64, 65536, 96], [72, 64, 65536, 96], [75, 32, 65536, 64], [80, 64, 65536, 164],
    [86, 48, 65536, 100], [87, 48, 65536, 164], [88, 48, 65536, 100], [89, 48, 65536, 100], [90, 64, 65536, 228],
    [100, 64, 65536, 228], [101, 48, 65536, 228], [103, 64, 65536, 228], [107, 32, 65536, 228],
    [110, 48, 65536, 228], [120, 48, 65536, 100], [121, 48, 65536, 100],
];

#[test]
#[ignore = "needs a C++ compiler, and ptxas with the toolkit's headers beside it"]
fn occupancy_is_that_of_the_cuda_toolkit() {
    let path = std::env::var_os("PATH").unwrap();
    let tools =
        std::env::split_paths(&path).find(|folder| folder.join("ptxas").exists()).expect("ptxas is on PATH");
    let folder = tempfile::tempdir().unwrap();
    let (program, mut compiler) = (folder.path().join("occupancy"), Command::new("c++"));
    compiler.arg("tests/core/analysis/occupancy.cpp").arg("-I").arg(tools.join("../include"));
    assert!(compiler.arg("-o").arg(&program).status().unwrap().success());

    for &[number, warps, registers, shared_kib] in DEVICES {
        let device = [number / 10, number % 10, warps, registers, shared_kib].map(|it| it.to_string());
        let output = Command::new(&program).args(device).output().unwrap();
        let (arch, answers) =
            (Arch::from_name(&format!("sm_{number}")).unwrap(), String::from_utf8(output.stdout).unwrap());
        assert!(output.status.success() && answers.lines().count() > 14_000, "{arch}");
        for line in answers.lines() {
            let numbers: Vec<Option<u32>> = line.split(' ').map(|word| word.parse().ok()).collect();
            let (mut it, given) = (BlockResources::default(), |index: usize| numbers[index].unwrap());
            (it.threads, it.registers, it.barriers) = (given(0), given(1), given(4));
            (it.static_shared_bytes, it.dynamic_shared_bytes) = (given(2).into(), given(3).into());
            let ours = Occupancy::of(arch, it).unwrap();
            let limits: Vec<_> = Limiter::ALL.iter().map(|&limiter| ours.limit(limiter)).collect();
            assert_eq!((ours.blocks(), &limits[..]), (given(5), &numbers[6..]), "{arch}: {it:?}");
        }
    }
}
