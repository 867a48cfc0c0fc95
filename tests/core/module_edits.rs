//! The everyday edits: retargeting, renaming, replacing a function and setting launch bounds.

use itertools::Itertools;
use ptxt::isa::Version;
use ptxt::passes::Pipeline;
use ptxt::passes::edit::{self, Wanted};
use ptxt::{Module, check};

use crate::{HEADER, assert_assembles, assert_matches, lift, lower, module, tokens};

fn under(version: &str, target: &str, items: &str) -> String {
    format!(".version {version}\n.target {target}\n.address_size 64\n{items}")
}

fn kernel(code: &str) -> String {
    format!(".entry k() {{ .reg .b32 r; .reg .b64 a;\n{code}\nret; }}")
}

/// The edited module, or the error. A failure has to leave the module as it was.
#[track_caller]
fn edited(module: &Module, passes: &str) -> Result<Module, String> {
    let mut copy = module.clone();
    let result = passes.parse::<Pipeline>().map_err(|it| it.to_string())?.run(&mut copy);
    assert!(result.is_ok() || lift(&copy) == lift(module));
    result.map(|_| copy).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(module: &Module, passes: &str, part: &str) {
    let error = edited(module, passes).map(|it| lift(&it)).unwrap_err();
    assert!(error.contains(part), "{passes}: {error}");
}

#[track_caller]
fn header_after(text: &str, passes: &str) -> String {
    let module = edited(&lower(text), passes).unwrap();
    format!("{} {}", module.version(), module.arch())
}

fn warnings(module: &Module) -> String {
    module.warnings().iter().map(|it| it.message()).join("\n")
}

/// Items, with a target that has them, the last version that lacks them and the first that has them.
fn gated_items() -> Vec<(String, [&'static str; 3])> {
    let section = |data: &str| format!("{} .section .debug_info {{ {data} }}", kernel("L0: L1:"));
    let inlined = ".loc 1 2 3\n.loc 1 3 3, function_name .debug_str+0, inlined_at 1 2 3";
    vec![
        (kernel("activemask.b32 r;"), ["sm_50", "6.1", "6.2"]),
        (kernel("ret; activemask.b32 r;"), ["sm_50", "6.1", "6.2"]),
        (kernel("mov.u32 r, %dynamic_smem_size;"), ["sm_50", "4.0", "4.1"]),
        (kernel("T: .branchtargets L; brx.idx r, T; L:"), ["sm_50", "5.0", "6.0"]),
        (kernel("P: .callprototype _ () .noreturn;"), ["sm_50", "6.3", "6.4"]),
        (kernel("P: .callprototype _ (.param .b8 _[]);"), ["sm_50", "5.0", "6.0"]),
        (kernel("mbarrier.arrive.shared.b64 _, [a];"), ["sm_80", "7.0", "7.1"]),
        (kernel("mbarrier.arrive_drop.shared.b64 _, [a];"), ["sm_80", "6.5", "7.0"]),
        (kernel(".reg .b128 wide;"), ["sm_80", "8.2", "8.3"]),
        (kernel(".pragma \"used_bytes_mask 0xf\"; ld.global.u32 r, [a];"), ["sm_80", "8.2", "8.3"]),
        (kernel(".pragma \"enable_smem_spilling\";"), ["sm_80", "8.6", "8.7"]),
        (kernel(".pragma \"frequency 3\";"), ["sm_80", "8.8", "9.0"]),
        (kernel(".pragma \"mma_throughput\";"), ["sm_80", "9.2", "9.3"]),
        (".func f() .noreturn { trap; }".into(), ["sm_50", "6.3", "6.4"]),
        (".func f(); .func g() { ret; } .alias f, g;".into(), ["sm_50", "6.2", "6.3"]),
        (".func f(.param .b8 rest[]) { ret; }".into(), ["sm_50", "5.0", "6.0"]),
        (".func (.param .b32 y) f() { .reg .b64 a; mov.u64 a, y; }".into(), ["sm_50", "5.0", "6.0"]),
        (".entry k(.param .b8 large[5000]) { ret; }".into(), ["sm_80", "8.0", "8.1"]),
        (".common .global .u32 x;".into(), ["sm_50", "4.3", "5.0"]),
        (".global .attribute(.managed) .u32 x;".into(), ["sm_30", "3.2", "4.0"]),
        (".global .u32 x; .global .u8 y[1] = {0xff(x)};".into(), ["sm_50", "7.0", "7.1"]),
        (
            format!(".file 1 \"a.cu\"\n{} .section .debug_str {{ .b8 65, 0 }}", kernel(inlined)),
            ["sm_50", "6.5", "7.0"],
        ),
        (format!(".file 1 \"a.cu\"\n{}", kernel(".loc_intermediate 1 2 3")), ["sm_80", "9.3", "9.4"]),
        (".nv_intermediate_source_section { }".into(), ["sm_80", "9.3", "9.4"]),
        (section(".b64 L0+4"), ["sm_30", "3.1", "3.2"]),
        (section("X: .b8 1"), ["sm_50", "6.5", "7.0"]),
        (section(".b64 L1-L0"), ["sm_50", "7.4", "7.5"]),
        (section(".b8 -1"), ["sm_50", "7.4", "7.5"]),
        (section(".b64 0xffffffffffffffff"), ["sm_50", "3.2", "4.0"]),
    ]
}

#[test]
fn the_least_version_is_the_first_that_check_accepts() {
    for (items, [target, lacking, least]) in gated_items() {
        let mut module = lower(&under("9.5", target, &items));
        assert_refused(&module, &format!("retarget{{version={lacking}}}"), &format!("`.version {least}`"));
        edit::retarget(&mut module, Wanted::Least, Wanted::Same).unwrap();
        assert_eq!(module.version().to_string(), least, "{items}");
        assert_eq!(check(Default::default(), &module.lift_to_ptx().unwrap()), [], "{items}");
        assert_ne!(check(Default::default(), &under(lacking, target, &items)), [], "{items}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_takes_the_least_version_and_not_the_one_before() {
    for (items, [target, lacking, least]) in gated_items() {
        let text = edited(&lower(&under("9.5", target, &items)), "retarget").unwrap().lift_to_ptx().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let accepts = |version: &str| {
            std::fs::write(folder.path().join("in.ptx"), text.replacen(least, version, 1)).unwrap();
            let mut ptxas = std::process::Command::new("ptxas");
            ptxas
                .current_dir(&folder)
                .args(["-arch", "compute_90", "in.ptx"])
                .output()
                .unwrap()
                .status
                .success()
        };
        assert_eq!([accepts(least), accepts(lacking)], [true, false], "{text}");
    }
}

#[test]
fn only_what_was_asked_for_changes() {
    let plain = |version, target| under(version, target, &kernel(""));
    let reduces = under("8.8", "sm_100a", &kernel("redux.sync.add.u32 r, r, 1;"));
    let in_family = |version| under(version, "sm_100a", &kernel("tcgen05.fence::after_thread_sync;"));
    for (text, passes, header) in [
        (&plain("8.0", "sm_80"), "retarget{version=8.5}", "8.5 sm_80"),
        (&plain("8.0", "sm_80"), "retarget{target=sm_75}", "8.0 sm_75"),
        (&plain("8.0", "sm_80"), "retarget{target=sm_100f}", "8.8 sm_100f"),
        (&plain("8.0", "sm_80"), "retarget{target=least,version=least}", "6.0 sm_70"),
        (&plain("8.0", "sm_52"), "retarget{target=least,version=least}", "3.1 sm_20"),
        (&plain("2.3", "sm_20"), "retarget{target=least,version=least}", "2.3 sm_20"),
        (&plain("9.5", "sm_88, sm_90"), "retarget", "9.0 sm_90"),
        (&under("8.0", "sm_30", ".file 1 \"a.cu\"\n"), "retarget", "4.0 sm_30"),
        (&plain("9.9", "sm_80"), "retarget{version=9.0}", "9.0 sm_80"),
        (&reduces, "retarget{target=least}", "8.8 sm_80"),
        (&in_family("8.8"), "retarget{target=least}", "8.8 sm_100f"),
        (&in_family("8.6"), "retarget{target=least}", "8.6 sm_100a"),
        (
            &under("6.0", "sm_70", &kernel("redux.sync.add.u32 r, r, 1;")),
            "retarget{target=least,version=least}",
            "7.0 sm_80",
        ),
        (&under("8.0", "sm_80", &kernel("novel r;")), "retarget", "8.0 sm_80"),
    ] {
        assert_eq!(header_after(text, passes), header, "{passes}");
    }
    let before = lower(&reduces);
    let after = edited(&before, "retarget{version=7.0,target=sm_80}").unwrap();
    assert_eq!(
        (after.version(), &tokens(&lift(&after))[4..]),
        (Version::new(7, 0), &tokens(&lift(&before))[4..])
    );
}

#[test]
fn what_is_in_the_way_is_listed_once_with_its_line() {
    let code = "redux.sync.add.u32 r, r, 1;\nmov.u32 r, %cluster_ctarank;\nredux.sync.add.u32 r, 2, 1;";
    let module = lower(&under("8.0", "sm_90", &kernel(code).replace("k()", "k() .explicitcluster")));
    let error = edited(&module, "retarget{target=sm_75}").unwrap_err();
    let listed: Vec<_> = error.lines().map(|line| line.split(" or later").next().unwrap()).collect();
    let expected = [
        "4:8: error: `.explicitcluster` needs `.target sm_90`",
        "5:1: error: `redux.sync.add.u32` needs `.target sm_80`",
        "6:1: error: `%cluster_ctarank` needs `.target sm_90`",
    ];
    assert_eq!(listed, expected);
}

#[test]
fn a_header_that_changes_the_meaning_is_refused_or_warned_of() {
    let plain = |version, target| lower(&under(version, target, &kernel("")));
    assert_refused(&plain("3.0", "sm_13"), "retarget{target=sm_20}", "computes something else");
    assert_refused(&plain("3.0", "sm_20"), "retarget{target=sm_13}", "computes something else");
    assert_refused(&plain("2.3", "sm_20"), "retarget{version=7.0}", "before 3.0");
    assert_refused(&plain("2.3", "sm_20"), "retarget{target=sm_50}", "before 3.0");
    assert_refused(&plain("8.0", "sm_90"), "retarget{version=7.0}", "does not exist in PTX 7.0");
    assert_refused(&plain("8.0", "sm_90"), "retarget{version=7.9}", "no PTX version 7.9");
    assert_refused(&plain("8.0", "sm_90"), "retarget{target=sm_91}", "unknown target");
    assert_refused(&plain("8.0", "sm_90"), "retarget{target=90}", "`target` cannot be `90`");
    let old_shuffle = lower(&under("6.0", "sm_60", &kernel("shfl.up.b32 r, r, 1, 0;")));
    assert_refused(&old_shuffle, "retarget{target=sm_80}", "use `shfl.sync`");
    assert_refused(
        &lower(&under("8.0", "sm_80", &kernel("novel r;"))),
        "retarget{version=7.0}",
        "what `novel` needs",
    );
    for (from, to, is_warned) in
        [("sm_60", "sm_70", true), ("sm_70", "sm_60", true), ("sm_70", "sm_90", false)]
    {
        let module = edited(&plain("8.0", from), &format!("retarget{{target={to}}}")).unwrap();
        assert_eq!(warnings(&module).contains("scheduled differently"), is_warned);
    }
}

const NAMED: &str = ".version 8.0 .target sm_80, debug .address_size 64
    .global .u32 count;
    .global .u32 slot<2>;
    .global .u64 pointer = count;
    .func nickname();
    .func helper() { .reg .b32 spare; ret; }
    .alias nickname, helper;
    .visible .entry _Z4worki(.param .u32 _Z4worki_param_0, .param .u32 n) {
        .reg .b32 r<2>;
        ld.param.u32 r0, [_Z4worki_param_0];
        st.global.u32 [count], r0;
        call helper;
        ret;
    }
    .section .debug_info { here: .b64 _Z4worki .b64 _Z4worki_param_0 .b64 count+4 }";

#[test]
fn a_rename_changes_each_mention_and_nothing_else() {
    let module = lower(NAMED);
    for (from, symbol, to) in [
        ("work", "_Z4worki", "job"),
        ("count", "count", "r2"),
        ("helper", "helper", "aide"),
        ("nickname", "nickname", "spare"),
    ] {
        let renamed = edited(&module, &format!("rename{{from={from},to={to}}}")).unwrap();
        assert_eq!(lift(&renamed), lift(&module).replace(symbol, to));
        assert_eq!(renamed.lost_debug_info(), None);
    }
    let renamed = edited(&module, "rename{from=slot0,to=first}").unwrap();
    assert_matches(&lift(&renamed), "check: .u32 first;\nnextln: .u32 slot1;");
    // A section could now mean the register.
    assert!(edited(&module, "rename{from=count,to=spare}").unwrap().lost_debug_info().is_some());
    assert_eq!(lift(&edited(&module, "rename{from=absent,to=x,optional=1}").unwrap()), lift(&module));

    let old = ".version 1.4 .target sm_10 .entry k { ret; }\n@@DWARF .4byte k, k2\n";
    assert!(lift(&edited(&lower(old), "rename{from=k,to=j}").unwrap()).contains("@@DWARF .4byte j, k2"));
}

/// A unit with a function whose name is `f` in the source, a type after it, and a reference to that of each kind.
fn with_dwarf(symbol: &str, size_form: u8) -> String {
    let (spelled, ty) = (symbol.bytes().join(","), 24 + symbol.len());
    format!(
        ".version 8.0 .target sm_80, debug .address_size 64 .entry {symbol}() {{ ret; }}
        .section .debug_abbrev {{ .b8 1,46,0, 135,64,8, 3,8, 73,19, 49,16, 0,0, 2,36,0, 3,8, 11,{size_form}, 0,0, 0 }}
        .section .debug_info {{
            .b32 {ty} .b8 2,0 .b32 .debug_abbrev .b8 8
            .b8 1, {spelled},0, 102,0 .b32 {ty} .b32 .debug_info+{ty}
            .b8 0, 2, 102,0, 4
        }}"
    )
}

#[test]
fn a_linkage_name_in_dwarf_follows_with_the_offsets_after_it() {
    for (from, to) in [("f", "longer"), ("longer", "f")] {
        let indexed = with_dwarf(from, 11) + ".section .debug_pubnames { .b32 11 }";
        let renamed = edited(&lower(&indexed), &format!("rename{{from={from},to={to}}}")).unwrap();
        assert_eq!(lift(&renamed), lift(&lower(&with_dwarf(to, 11))));
    }
    let unknown_form = edited(&lower(&with_dwarf("f", 99)), "rename{from=f,to=g}").unwrap();
    assert!(unknown_form.lost_debug_info().is_some());
}

#[test]
fn a_name_that_is_invalid_or_taken_is_refused() {
    let module = lower(NAMED);
    for (options, part) in [
        ("from=count,to=a.b", "not a name that PTX allows"),
        ("from=count,to=%laneid", "special register"),
        ("from=count,to=helper", "6:11: error: cannot rename `count` to `helper`: another symbol"),
        ("from=count,to=slot1", "another symbol"),
        ("from=count,to=r1", "`_Z4worki` uses it"),
        ("from=helper,to=n", "`_Z4worki` uses it"),
        ("from=count,to=here", "a label in a `.section`"),
        ("from=slot*,to=x", "matches 2 symbols"),
        ("from=cuont,to=x", "did you mean `count`"),
        ("from=count", "`to` is missing"),
    ] {
        assert_refused(&module, &format!("rename{{{options}}}"), part);
    }
}

const HOST: &str = "
    .global .u32 count;
    .const .u32 factor = 2;
    .func helper() { ret; }
    .func hidden() { ret; }
    .weak .func (.reg .b32 y) f(.reg .b32 x) { call helper; mov.b32 y, x; }
    .visible .entry k() { .reg .b32 r; call (r), f, (1); call helper; st.global.u32 [count], r; }";

/// Replaces `f` with a function of a file whose name needs quotes.
fn replaced(host: &str, donor: &str, options: &str) -> Result<Module, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new, {better}.ptx");
    std::fs::write(&path, donor).unwrap();
    edited(&module(host), &format!("replace-function{{name=f,from=\"{}\",{options}}}", path.display()))
}

fn with_new_function() -> Module {
    let donor = "
        .global .align 8 .u32 count;
        .const .u32 factor = 3;
        .extern .func hidden();
        .visible .func unrelated() { .reg .b128 wide; }
        .visible .func helper() { brkpt; }
        .visible .func (.reg .b32 y) g(.reg .b32 x) {
            ld.const.u32 y, [factor]; st.global.u32 [count], y; call helper; call hidden; call (y), g, (x);
        }";
    replaced(HOST, &under("9.0", "sm_100", donor), "with=g").unwrap()
}

#[test]
fn a_new_function_brings_what_it_needs_and_shares_what_is_the_same() {
    let module = with_new_function();
    let names = module.symbols().map(|it| &module.cx()[module.name(it)]).join(" ");
    assert_eq!(names, "count factor helper hidden f k factor$2 helper$2");
    assert!(lift(&module).starts_with(HEADER));
    assert_matches(
        &lift(&module),
        "check: .global .align 8 .u32 count;
        check: .weak .func (.reg .b32 y) f(
        check: [factor$$2]
        nextln: [count]
        nextln: helper$$2,
        nextln: hidden,
        nextln: f, (x);
        check: .entry k(
        check: helper,
        not: .visible
        check: brkpt",
    );
    assert!(warnings(&module).ends_with("differs from the module's, and is added as `factor$2`"));

    let defined =
        replaced(".extern .func f(); .entry k() { call f; }", &format!("{HEADER}.func f() {{}}"), "");
    assert_matches(&lift(&defined.unwrap()), "not: .extern\ncheck: .visible .func f(");
}

#[test]
fn a_new_function_that_does_not_fit_is_refused() {
    let f = |code: &str| format!(".func (.reg .b32 y) f(.reg .b32 x) {{\n{code} }}");
    let own_header = |items: &str| format!("{HEADER}{items}");
    for (donor, options, part) in [
        (own_header(".func (.reg .b32 y) f() {}"), "", "has 0 parameters, but the old one has 1 parameter"),
        (own_header(".entry f() {}"), "", "is a kernel, but the old one is a function"),
        (own_header(".extern .func f();"), "", "has no body"),
        (own_header(".func g() {}"), "", "better}.ptx: no function matches `f`"),
        (own_header(&f("bogus")), "", "better}.ptx:5:"),
        (
            own_header(&(".extern .global .u64 count;".to_owned() + &f("st.global.u64 [count], 0;"))),
            "",
            "`count` is `.global .u32`",
        ),
        (
            own_header(
                ".extern .func (.reg .b32 y) f(.reg .b32 x); .func (.reg .b32 y) g(.reg .b32 x) { call (y), f, (x); }",
            ),
            "with=g",
            "would be itself",
        ),
        (
            under("9.0", "sm_90", &f(".pragma \"frequency 2\";")),
            "",
            "better}.ptx:5:1: the pragma `frequency` needs",
        ),
        (under("8.0", "sm_52", &f("")), "", "running in step"),
        (format!(".version 8.0 .target sm_80 {}", f("")), "", "32-bit addresses"),
    ] {
        let error = replaced(HOST, &donor, options).map(|it| lift(&it)).unwrap_err();
        assert!(error.contains(part), "{error}");
    }
    let returning = replaced(".func f() .noreturn { trap; }", &own_header(".func f() {}"), "");
    assert!(returning.unwrap_err().contains("may return"));
}

fn bounded(directives: &str, options: &str) -> Result<(String, String), String> {
    let module = module(&format!(".entry k() {directives} {{}} .entry other() .maxnreg 99 {{}}"));
    let module = edited(&module, &format!("set-launch-bounds{{kernel=k,{options}}}"))?;
    let shown: Vec<_> = module.funcs().map(|(_, def)| def.directives().iter().join(" ")).collect();
    assert_eq!(shown[1], ".maxnreg 99");
    Ok((shown[0].clone(), warnings(&module)))
}

#[test]
fn launch_bounds_are_set_and_removed() {
    for (old, options, new, warning) in [
        ("", "maxntid=256,minnctapersm=2,maxnreg=64", ".maxntid 256, 1, 1 .minnctapersm 2 .maxnreg 64", ""),
        (".maxnreg 32 .maxntid 512 .maxnreg 40", "maxnreg=48", ".maxnreg 48 .maxntid 512", ""),
        (".maxntid 256", "reqntid=16x16", ".reqntid 16, 16, 1", ""),
        (".reqntid 128", "maxntid=256", ".reqntid 128", ""),
        (".maxnreg 32", "maxnreg=none", "", ""),
        (".maxntid 128", "maxntid=256", ".maxntid 256, 1, 1", "may rely on the old bound"),
        (".reqntid 128", "reqntid=none,maxntid=128", ".maxntid 128, 1, 1", "may rely on the old bound"),
        (".reqntid 1024", "maxnreg=128", ".reqntid 1024 .maxnreg 128", "does not launch on `sm_90a`"),
    ] {
        let (found, warnings) = bounded(old, options).unwrap();
        assert_eq!(found, new);
        assert!(
            warnings.contains(warning) && warnings.is_empty() == warning.is_empty(),
            "{options}: {warnings}"
        );
    }
}

#[test]
fn launch_bounds_that_contradict_are_refused() {
    for (old, options, part) in [
        ("", "maxntid=128,reqntid=256", "asks for 256 threads"),
        (".maxntid 128", "reqntid=256", "asks for 256 threads"),
        (".reqntid 256", "maxntid=128", "asks for 256 threads"),
        ("", "maxntid=2048", "at most 1024"),
        ("", "reqntid=1x1x128", "64"),
        ("", "maxntid=0", "above zero"),
        ("", "maxnreg=256", "at most 255"),
        ("", "minnctapersm=2", "without `.maxntid`"),
        (".maxntid 1024", "minnctapersm=3", "no multiprocessor holds"),
        ("", "maxntid=1x2x3x4", "cannot be `1x2x3x4`"),
        ("", "", "no bound"),
    ] {
        let error = bounded(old, options).unwrap_err();
        assert!(error.contains(part), "{options}: {error}");
    }
    let mut special = module(".entry k() {}");
    let known =
        ptxt::passes::Specialization::for_kernels(ptxt::ir::NamePattern::new("k")).with_block([64, 1, 1]);
    known.around(Pipeline::new()).run(&mut special).unwrap();
    assert_refused(&special, "set-launch-bounds{reqntid=128}", "specialised");
}

#[test]
#[ignore = "needs ptxas"]
fn a_module_with_a_new_function_assembles() {
    assert_assembles(&lift(&with_new_function()));
}
