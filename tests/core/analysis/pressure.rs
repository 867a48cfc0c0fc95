//! What counts as a live register, and how near the estimate comes to ptxas.

use std::path::PathBuf;
use std::process::Command;

use ptxt::Module;
use ptxt::analysis::RegisterPressure;

use super::{assert_says, kernel};
use crate::module;

fn pressure(module: &Module) -> RegisterPressure {
    RegisterPressure::of(module, module.funcs().last().unwrap().0)
}

#[test]
fn each_counter_of_a_deep_nest_is_live_in_its_own_loop() {
    const DEPTH: u32 = 3_000;
    let head = |n| format!("mov.u32 i{n}, 0; L{n}: setp.ge.u32 p, i{n}, 3; @p bra E{n};\n");
    let tail = |n| format!("add.u32 i{n}, i{n}, 1; bra L{n}; E{n}:\n");
    let code: String = (0..DEPTH).map(head).chain((0..DEPTH).rev().map(tail)).collect();
    let module = module(&format!(".entry k() {{ .reg .b32 i<{DEPTH}>; .reg .pred p; {code} ret; }}"));
    let (pressure, cx) = (pressure(&module), module.cx());
    let adds = crate::body(&module).nodes().filter(|it| it.opcode(cx).is_some_and(|it| it.name() == "add"));
    assert!(adds.map(|add| pressure.of_node(add.handle())).eq((1..=DEPTH).rev().map(Some)));
}

#[test]
fn values_are_live_across_a_long_run_of_guards() {
    const COUNT: u32 = 3_000;
    let loads = (0..COUNT).map(|n| format!("mov.u32 r{n}, 0; @p ld.global.u32 r{n}, [a];\n"));
    let stores = (0..COUNT).map(|n| format!("@p st.global.u32 [a], r{n};\n"));
    let code: String = loads.chain(stores).collect();
    let module =
        module(&format!(".entry k() {{ .reg .b32 r<{COUNT}>; .reg .b64 a; .reg .pred p; {code} ret; }}"));
    let (pressure, cx) = (pressure(&module), module.cx());
    let stores = crate::body(&module).nodes().filter(|it| it.opcode(cx).is_some_and(|it| it.name() == "st"));
    assert!(stores.map(|store| pressure.of_node(store.handle())).eq((1..=COUNT).rev().map(Some)));
}

#[test]
fn only_general_registers_count() {
    let code = "
        setp.lt.u32 %p1, %t, %n;            //= 1
        mov.u32 %r1, %t;                    //= 1
        mad.wide.u32 %d1, %r1, 4, %in;      //= 3
        ld.global.v2.u32 {%r2, %r3}, [%d1]; //= 3
        again:
        ld.global.u64 %d2, [%in];           //= 5
        st.global.u64 [%out], %d2;          //= 5
        add.s32 %r2, %r2, %r3;              //= 3
        setp.lt.and.u32 %p2, %r2, %t, %p1;  //= 3
        @%p2 bra again;
        st.global.u32 [%out], %r2;          //= 1";
    assert_says(&kernel("", code), pressure, |pressure, _, node| {
        Some(pressure.of_node(node.handle())?.to_string())
    });
}

#[test]
fn the_peak_names_the_lines_that_fill_it() {
    let code = ".loc 1 10 0
        ld.global.u32 %r5, [%in];
        .loc 1 20 0
        ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%in+16];
        .loc 1 30 0
        st.global.v4.u32 [%out], {%r1, %r2, %r3, %r4}; st.global.u32 [%in], %r5;";
    let module = module(&format!("{}\n.file 1 \"k.cu\"", kernel("", code)));
    let pressure = pressure(&module);
    let lines = pressure.peak().unwrap().lines().iter();
    let lines: Vec<_> =
        lines.map(|&(loc, registers)| (module.cx()[loc.unwrap()].position.line, registers)).collect();
    assert_eq!(lines, [(20, 4), (10, 1)]);
}

#[test]
fn the_estimate_counts_callees_and_heeds_launch_bounds() {
    let each = |line: &str| (0..100).map(|index| line.replace('#', &index.to_string())).collect::<String>();
    let (loads, stores) = (each("ld.volatile.u32 %r#, [p];"), each("st.volatile.u32 [p], %r#;"));
    let estimate = |directives| {
        let callee = format!(".func hungry(.reg .b64 p) {{ .reg .b32 %r<100>; {loads} {stores} }}");
        pressure(&module(&(callee + &kernel(directives, "call hungry, (%in);")))).estimated_registers()
    };
    assert!((102..=112).contains(&estimate("")));
    assert_eq!(estimate(".maxnreg 40"), 40);
    assert_eq!(estimate(".maxntid 1024"), 64);
    assert_eq!(estimate(".maxntid 256 .minnctapersm 3"), 80);
}

/// A version, a target and directives, with what `ptxas -v` reports for a kernel that needs more registers than there are.
const CAPS: &[(&str, &str, &str, u32)] = &[
    ("9.5", "sm_90", "", 255),
    ("9.5", "sm_90", ".maxnreg 16", 24),
    ("9.5", "sm_90", ".maxnreg 33", 33),
    ("9.5", "sm_90", ".maxnreg 40 .maxnreg 80", 80),
    ("9.5", "sm_90", ".maxnreg 300 .maxntid 1024", 255),
    ("9.5", "sm_90", ".maxnreg 100 .reqntid 1024", 100),
    ("9.5", "sm_90", ".maxnreg 100 .maxntid 256 .minnctapersm 4", 64),
    ("9.5", "sm_90", ".maxnreg 40 .maxntid 256 .minnctapersm 4", 40),
    ("9.5", "sm_90", ".maxnreg 100 .maxntid 1024 .minnctapersm 3", 100),
    ("9.5", "sm_90", ".local_maxnreg 80 .maxnreg 40", 80),
    ("9.5", "sm_90", ".minnctapersm 16", 255),
    ("9.5", "sm_90", ".maxntid 16, 16, 3", 80),
    ("9.5", "sm_90", ".maxntid 1025", 56),
    ("9.5", "sm_90", ".maxntid 2049", 255),
    ("9.5", "sm_90", ".maxntid 288 .minnctapersm 1", 168),
    ("9.5", "sm_90", ".maxntid 33 .minnctapersm 17", 56),
    ("9.5", "sm_90", ".maxntid 1024 .minnctapersm 3", 64),
    ("9.5", "sm_80", ".reqntid 32 .minnctapersm 32", 64),
    ("9.5", "sm_100", ".reqntid 32 .minnctapersm 33", 255),
    ("9.5", "sm_75", ".maxntid 256 .minnctapersm 4", 64),
    ("9.5", "sm_75", ".maxntid 256 .minnctapersm 5", 255),
    ("9.5", "sm_107", ".maxntid 256 .minnctapersm 5", 255),
    ("9.5", "sm_86", ".maxntid 256 .minnctapersm 6", 40),
    ("9.5", "sm_87", ".maxntid 32 .minnctapersm 17", 255),
    ("9.5", "sm_89", ".maxntid 32 .minnctapersm 24", 80),
    ("9.5", "sm_110", ".maxntid 256 .minnctapersm 7", 255),
    ("9.5", "sm_120", ".maxntid 32 .minnctapersm 25", 255),
    ("2.0", "sm_20", ".maxntid 256 .maxnctapersm 4", 255),
    ("1.4", "sm_13", ".maxntid 256 .maxnctapersm 4", 64),
];

/// The same from ptxas 12.9, for targets that later ones make no code for.
const OLD_CAPS: &[(&str, &str, &str, u32)] = &[
    ("8.0", "sm_50", ".maxnreg 1", 16),
    ("8.0", "sm_62", ".maxntid 288 .minnctapersm 1", 80),
    ("8.0", "sm_70", ".maxntid 256 .minnctapersm 8", 32),
];

fn hungry_kernel(version: &str, target: &str, directives: &str) -> String {
    let loads: String = (0..256).map(|n| format!("ld.volatile.global.u32 r{n}, [a];\n")).collect();
    let stores: String = (0..256).map(|n| format!("st.volatile.global.u32 [a], r{n};\n")).collect();
    format!(
        ".version {version} .target {target} .entry k(.param .u64 p) {directives} {{
         .reg .b64 a; .reg .b32 r<256>; ld.param.u64 a, [p]; {loads} {stores} }}"
    )
}

#[test]
fn launch_bounds_cap_the_estimate() {
    for &(version, target, directives, cap) in CAPS.iter().chain(OLD_CAPS) {
        let text = hungry_kernel(version, target, directives);
        let module = Module::lower_from_ptx(Default::default(), &text).unwrap();
        assert_eq!(pressure(&module).estimated_registers(), cap, "{target} {directives}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn the_caps_are_those_of_ptxas() {
    let folder = tempfile::tempdir().unwrap();
    for &(version, target, directives, cap) in CAPS {
        std::fs::write(folder.path().join("k.ptx"), hungry_kernel(version, target, directives)).unwrap();
        let arch = if version < "6.3" { "sm_75" } else { target };
        let run = Command::new("ptxas").current_dir(&folder).args(["-v", "-arch", arch, "k.ptx"]).output();
        let log = String::from_utf8(run.unwrap().stderr).unwrap();
        assert!(log.contains(&format!("Used {cap} registers")), "{target} {directives}: {log}");
    }
}

/// Equal numbers share their mean rank.
fn ranks(numbers: &[u32]) -> Vec<f64> {
    let rank =
        |&number: &u32| numbers.iter().map(|&other| f64::from(1 + number.cmp(&other) as i8) / 2.0).sum();
    numbers.iter().map(rank).collect()
}

fn rank_correlation(a: &[u32], b: &[u32]) -> f64 {
    let centred =
        |numbers| ranks(numbers).into_iter().map(|rank| rank - a.len() as f64 / 2.0).collect::<Vec<_>>();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (a, b) = (centred(a), centred(b));
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}

#[test]
#[ignore = "needs ptxas and PTXT_SHARED"]
fn the_estimate_is_near_ptxas_on_the_shared_corpus() {
    let corpus = PathBuf::from(std::env::var_os("PTXT_SHARED").expect("PTXT_SHARED is set")).join("corpus");
    let (mut used, mut estimated, folder) = (Vec::new(), Vec::new(), tempfile::tempdir().unwrap());
    for row in std::fs::read_to_string(corpus.join("MANIFEST.tsv")).unwrap().lines().skip(1) {
        let [file, _, arch, flags, ..] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        if flags.contains("-g") || file.contains("O0") || file.contains("debug") {
            continue;
        }
        let flags = flags.split(' ').filter(|&flag| flag != "-");
        let mut ptxas = Command::new("ptxas");
        ptxas.current_dir(&folder).args(["-v", "-arch", arch]).args(flags).arg(corpus.join(file));
        let log = String::from_utf8(ptxas.output().unwrap().stderr).unwrap();
        let mut module = Module::lower_from_ptx_file(Default::default(), corpus.join(file)).unwrap();
        module.for_each_body(ptxt::passes::structurize);
        let mut kernels = Vec::new();
        for entry in log.split("Compiling entry function '").skip(1) {
            let (name, rest) = entry.split_once('\'').unwrap();
            kernels.push(module.funcs().find(|(_, def)| &module.cx()[def.name()] == name).unwrap().0);
            used.push(rest.split_once("Used ").unwrap().1.split(' ').next().unwrap().parse::<u32>().unwrap());
        }
        estimated.extend(
            RegisterPressure::of_each(&module, &kernels).iter().map(RegisterPressure::estimated_registers),
        );
    }
    let mut errors: Vec<_> =
        used.iter().zip(&estimated).map(|(used, &estimated)| used.abs_diff(estimated)).collect();
    errors.sort_unstable();
    let (median, correlation) = (errors[errors.len() / 2], rank_correlation(&used, &estimated));
    println!("{} kernels: median error {median}, rank correlation {correlation:.3}", used.len());
    assert!(used.len() > 100 && median <= 5 && correlation >= 0.9);
}
