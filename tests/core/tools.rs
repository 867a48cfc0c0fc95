//! `diff`, `reduce`, and the addresses of `instrument`.

use ptxt::ir::NamePattern;
use ptxt::launch::{DataType, Launch, Scalar};
use ptxt::tools::{self, Diff, Instrumentation, Reduction, SymbolChange};
use ptxt::{Error, check};

use crate::{HEADER, assert_assembles, lower};

const SUMS: &str = "
.global .u32 limit = 9;
.const .b8 name[4] = {65, 0};
.func (.param .b32 result) twice(.param .b32 x) {
    .reg .b32 a;
    ld.param.b32 a, [x]; shl.b32 a, a, 1; st.param.b32 [result], a;
}
.visible .entry sums(.param .u64 out) .maxntid 64 {
    .reg .b32 sum, other, i, n;
    .reg .f32 scale;
    .reg .b64 at;
    .reg .pred is_odd, goes_on;
    .local .u32 spare[2];
    .shared .u32 tile[4];
    ld.param.u64 at, [out];
    ld.global.u32 n, [limit];
    mov.u32 sum, 0; mov.u32 other, 1; mov.u32 i, %tid.x;
again:
    and.b32 n, n, -1;
    setp.eq.u32 is_odd, i, 3;
    @is_odd bra odd;
    add.cc.u32 sum, sum, i;
    addc.u32 other, other, 0;
    bra next;
odd:
    { .param .b32 arg; .param .b32 back;
      st.param.b32 [arg], sum; call (back), twice, (arg); ld.param.b32 other, [back]; }
next:
    add.u32 i, i, 1;
    setp.lt.u32 goes_on, i, n;
    @goes_on bra again;
    mul.f32 scale, scale, 1.5;
    st.local.u32 [spare], other;
    st.shared.f32 [tile], scale;
    st.global.u32 [at], sum;
    st.global.u32 [at+4], other;
    ret;
}";

#[track_caller]
fn edited(edits: &[(&str, &str)]) -> String {
    edits.iter().fold(format!("{HEADER}{SUMS}"), |text, (from, to)| {
        assert!(text.contains(from), "{from}");
        text.replace(from, to)
    })
}

#[track_caller]
fn diff_with(edits: &[(&str, &str)], patterns: &[NamePattern]) -> Diff {
    tools::diff(("old", lower(&edited(&[]))), ("new", lower(&edited(edits))), patterns).unwrap()
}

/// The code of the lines that differ.
fn marked(diff: &Diff) -> Vec<String> {
    let text = diff.to_string();
    let lines = text.lines().skip(2).filter_map(|line| line.strip_prefix(['-', '+']));
    lines.map(|line| line.trim_start_matches(|it: char| it == ' ' || it.is_ascii_digit()).into()).collect()
}

#[test]
fn spelling_makes_no_difference() {
    let respellings: &[&[_]] = &[
        &[
            ("sum,", "total,"),
            ("sum;", "total;"),
            ("again", "top"),
            ("back", "slot"),
            ("tile", "row"),
            ("out", "to"),
        ],
        &[("sum, other, i, n;", "n, i, unused, other, sum;"), (".reg .f32", ".reg .b32")],
        &[(".local .u32 spare[2];", ""), ("tile[4];", "tile[4]; .local .align 4 .u32 spare[2], never;")],
        &[(".global .u32 limit = 9;", ""), (".visible", ".global .u32 limit = 9U; .visible")],
        &[("{65, 0}", "{65}"), ("-1", "0xffffffff"), ("1.5", "0f3FC00000"), ("[at]", "[at+0]")],
        &[("add.cc.u32", "add.u32.cc"), ("st.global.u32", "st.u32.global")],
        &[(
            "add.u32 i, i, 1;",
            "{ .reg .b32 one, new; mov.u32 one, 1; add.u32 new, i, one; mov.b32 i, new; }",
        )],
        &[("mov.u32 sum, 0; mov.u32 other, 1;", "mov.u32 other, 1; mov.u32 sum, 0;")],
        &[("@is_odd bra odd;", "@!is_odd bra even; bra odd; even:")],
        &[("ret;\n}", ".loc 1 2 3\n ret; trap; } // Done.\n.file 1 \"sums.cu\"")],
        &[
            ("add.u32", "add.s32"),
            ("setp.eq.u32", "setp.eq.b32"),
            ("mov.u32", "mov.b32"),
            (".param .u64", ".param .b64"),
        ],
        &[
            ("ld.param.u64", "ld.param.b64"),
            ("ld.global.u32", "ld.global.s32"),
            ("st.shared.f32", "st.shared.b32"),
        ],
        &[
            ("mov.u32 sum, 0;", "mov.f32 sum, 0f00000000;"),
            ("mov.u32 other, 1;", "mov.b32 other, 0f00000001;"),
        ],
        &[(".u32 limit = 9", ".f32 limit = 0f00000009"), (".u32 tile", ".f32 tile")],
    ];
    for edits in respellings {
        let diff = diff_with(edits, &[]);
        assert_eq!(diff.to_string(), "old and new mean the same\n", "{edits:?}");
        // Nor does it show beside a real change.
        let beside = diff_with(&[&[("[at+4]", "[at+8]")], *edits].concat(), &[]);
        assert!(matches!(&marked(&beside)[..], [_, new] if new.contains("at+8]")), "{edits:?}\n{beside}");
    }
}

#[test]
fn lookalikes_that_ptxas_tells_apart_differ() {
    let load = |bits| {
        format!(".entry k() {{ .reg .b{bits} a; .reg .b32 r; mov.b{bits} a, -1; ld.shared.u8 r, [a]; }}")
    };
    for (old, new) in [
        (".entry k() .maxnreg 32 .maxnreg 64 { }", ".entry k() .maxnreg 64 .maxnreg 32 { }"),
        (".common .global .u32 x = 0;", ".common .global .u32 x;"),
        (".common .global .u32 x[2] = {0, 0};", ".common .global .u32 x[2];"),
        (&load(16), &load(32)),
        (".global .f32 x = 1.0;", ".global .u32 x = 1;"),
        (".global .f32 x = 0f80000000;", ".global .f32 x = 0f00000000;"),
        (".global .u16 x[2];", ".global .u32 x[2];"),
        (
            ".entry k() { }",
            "// Specialised. This kernel is right only for launches in which\n//   the grid is 1, 1, 1\n.entry k() { }",
        ),
    ] {
        let [old_module, new_module] = [old, new].map(|text| lower(&format!("{HEADER}{text}")));
        let diff = tools::diff(("old", old_module), ("new", new_module), &[]).unwrap();
        assert!(!diff.is_empty(), "{old}");
    }
}

#[test]
fn each_change_of_meaning_is_found_and_shown() {
    let changes = [
        ("[at], sum", "[at], other"),
        ("[at+4]", "[at+8]"),
        ("mov.u32 sum, 0; mov.u32 other, 1;", "mov.u32 other, 0; mov.u32 sum, 1;"),
        ("ld.param.b32 other, [back]", "ld.param.b32 sum, [back]"),
        ("@is_odd", "@!is_odd"),
        ("@goes_on bra", "@goes_on bra.uni"),
        ("@goes_on", "@is_odd"),
        ("%tid.x", "%tid.y"),
        ("addc", "add"),
        ("1.5", "-1.5"),
        ("tile[4]", "tile[8]"),
        ("limit = 9", "limit = 8"),
        ("{65, 0}", "{0, 65}"),
        (".maxntid 64", ".maxntid 32"),
        (".visible", ".weak"),
        ("sm_90a", "sm_90"),
        ("again:", "again: .pragma \"nounroll\";"),
        ("ret;", "exit;"),
    ];
    for change in changes {
        let diff = diff_with(&[change], &[]);
        let is_shown = diff.to_string().lines().skip(2).any(|line| line.starts_with('+'));
        assert!(!diff.is_empty() && is_shown, "{change:?}\n{diff}");
    }
}

#[test]
fn the_order_of_types_and_the_guard_of_a_copy_have_a_meaning() {
    let function =
        |code: &str| lower(&format!("{HEADER}.func (.reg .b32 y) f(.reg .b32 x, .reg .pred p) {{ {code} }}"));
    for (old, new) in [
        ("cvt.sat.u32.s32 y, x;", "cvt.sat.s32.u32 y, x;"),
        ("ld.shared.s8 y, [x];", "ld.shared.u8 y, [x];"),
        ("shr.s32 y, x, 1;", "shr.u32 y, x, 1;"),
        ("add.s32 y, x, x;", "add.f32 y, x, x;"),
        ("mul.hi.s32 y, x, x;", "mul.hi.u32 y, x, x;"),
        ("cvt.s16.s32 y, x;", "cvt.u16.s32 y, x;"),
        (
            ".reg .b16 h; cvt.u16.u32 h, x; cvt.u32.s16 y, h;",
            ".reg .b16 h; cvt.u16.u32 h, x; cvt.u32.u16 y, h;",
        ),
        ("setp.eq.f32 p, x, y;", "setp.eq.b32 p, x, y;"),
        ("setp.lt.s32 p, x, y;", "setp.lt.u32 p, x, y;"),
        ("atom.shared.add.f32 y, [x], x;", "atom.shared.add.u32 y, [x], x;"),
        ("mov.f32 y, 0f80000000;", "mov.b32 y, 0;"),
        ("mov.f32 y, 1.0;", "mov.b32 y, 1;"),
        ("frob.a.b y, x;", "frob.b.a y, x;"),
        ("@p mov.b32 y, x;", "@!p mov.b32 y, x;"),
    ] {
        assert!(
            !tools::diff(("old", function(old)), ("new", function(new)), &[]).unwrap().is_empty(),
            "{old}"
        );
    }
}

#[test]
fn a_change_stands_among_what_encloses_it_and_its_users_are_not_marked() {
    let diff = diff_with(
        &[("sum,", "total,"), ("sum;", "total;"), ("addc.u32 other, other, 0", "addc.u32 other, other, 7")],
        &[],
    );
    let text = diff.to_string();
    assert!(
        matches!(&marked(&diff)[..], [old, new] if old.contains("addc") && *new == old.replace(", 0", ", 7")),
        "{text}"
    );
    assert!(["kernel @sums", "loop", "if is_odd"].iter().all(|outer| text.contains(outer)), "{text}");
    assert!(!text.contains("shl") && !text.contains("st.global"), "{text}");
}

#[test]
fn a_new_branch_does_not_renumber_later_selectors() {
    let text = |first: &str, second_target: &str| {
        lower(&format!(
            "{HEADER}.entry k() {{ .reg .pred p, q; setp.eq.u32 p, 1, 2; setp.eq.u32 q, 3, 4; {first}
             top: @p bra a; brkpt; @q bra {second_target}; bra top; a: membar.gl; b: membar.cta; c: ret; }}"
        ))
    };
    let diff = |new| tools::diff(("old", text("", "b")), ("new", new), &[]).unwrap();
    let shown = diff(text("@q bra over; membar.sys; over:", "b"));
    assert!(matches!(&marked(&shown)[..], [only] if only.contains("membar.sys")), "{shown}");
    assert!(!diff(text("", "a")).is_empty() && !diff(text("", "c")).is_empty());
}

/// The difference between two kernels with these bodies, which may test `p`, `q` and `r`.
fn diff_of_jumps(old: &str, new: &str) -> Diff {
    let start = ".reg .pred p, q, r; setp.eq.u32 p, 1, 2; setp.eq.u32 q, 3, 4; setp.eq.u32 r, 5, 6;";
    let [old, new] = [old, new].map(|code| lower(&format!("{HEADER}.entry k() {{ {start} {code} }}")));
    tools::diff(("old", old), ("new", new), &[]).unwrap()
}

#[test]
fn the_order_of_arms_does_not_renumber_selectors() {
    let arm = |n: u32| {
        format!("arm{n}: @q bra inner{n}; pmevent {n}; @r bra out; inner{n}: pmevent 1{n}; bra joined;")
    };
    let end = "joined: membar.gl; out: membar.cta; ret;";
    let diff = diff_of_jumps(
        &format!("@p bra arm2; {} {} {end}", arm(1), arm(2)),
        &format!("@!p bra arm1; {} {} {end}", arm(2), arm(1)),
    );
    assert!(diff.is_empty(), "{diff}");
}

#[test]
fn a_new_target_leaves_the_numbers_of_the_others() {
    let code = |first: &str| {
        format!(
            "@p bra body; pmevent 1; @q bra b; body: pmevent 2; {first} @q bra c; pmevent 3; @r bra d;
              b: pmevent 4; c: pmevent 5; d: pmevent 6; ret;"
        )
    };
    let diff = diff_of_jumps(&code(""), &code("@p bra new; pmevent 7; @r bra d; new: pmevent 8;"));
    let (text, marked) = (diff.to_string(), marked(&diff));
    assert!(
        text.contains("== #4 { pmevent 5 }") && marked.iter().all(|line| !line.contains("pmevent 5")),
        "{text}"
    );
    assert_eq!(text.matches("== #3 { pmevent 4; yield #4 }").count(), 2, "{text}");
}

#[test]
fn jumps_to_other_targets_always_differ() {
    let targets = ["a", "b", "c", "d"];
    let choices = targets.iter().flat_map(|first| targets.map(|second| (first, second)));
    let codes: Vec<_> = choices
        .map(|(first, second)| {
            format!(
                "pmevent 0; @p bra {first}; a: pmevent 1; @q bra {second}; pmevent 2; b: pmevent 3; @r bra a;
              c: pmevent 4; d: pmevent 5; ret;"
            )
        })
        .collect();
    for (index, old) in codes.iter().enumerate() {
        for new in &codes[..index] {
            let diff = diff_of_jumps(old, new);
            assert!(!diff.is_empty() && !marked(&diff).is_empty(), "{old}\n{new}");
        }
    }
}

#[test]
fn a_pattern_compares_what_its_functions_need() {
    let edits = [("limit = 9", "limit = 8"), (".visible", ".func extra() {} .visible")];
    let changes = |patterns: &[&str]| {
        let diff = diff_with(&edits, &patterns.iter().copied().map(NamePattern::new).collect::<Vec<_>>());
        diff.changes().map(|(name, change)| (name.to_owned(), change)).collect::<Vec<_>>()
    };
    assert_eq!(
        changes(&[]),
        [("limit".into(), SymbolChange::Modified), ("extra".into(), SymbolChange::Added)]
    );
    assert_eq!(changes(&["sums"]), [("limit".into(), SymbolChange::Modified)]);
    assert_eq!(changes(&["extra"]), [("extra".into(), SymbolChange::Added)]);
    assert_eq!(changes(&["twice"]), []);
}

/// Reduces `SUMS` to what has all of `sought`, and shows each candidate to `inspect`.
fn reduce_to(sought: &[&str], mut inspect: impl FnMut(&str)) -> Result<Reduction, Error> {
    let test = |text: &str| {
        inspect(text);
        Ok(sought.iter().all(|part| text.contains(part)).into())
    };
    tools::reduce(Default::default(), &edited(&[]), test, |_| Ok(()))
}

const SOUGHT: [&[&str]; 4] =
    [&["addc", "st.global"], &["shl"], &["call", "shl", "st.shared"], &["bra", "setp.lt"]];

#[test]
fn reducing_leaves_little_and_offers_only_valid_new_candidates() {
    for (sought, most_instructions) in SOUGHT.into_iter().zip([5, 2, 6, 4]) {
        let mut seen = std::collections::HashSet::new();
        let reduced = reduce_to(sought, |text| {
            assert_eq!(check(Default::default(), text), [], "{text}");
            assert!(seen.insert(text.to_owned()), "{text}");
        });
        let Reduction { text, run_count, .. } = reduced.unwrap();
        assert_eq!(run_count, seen.len());
        assert!(sought.iter().all(|part| text.contains(part)), "{text}");
        let instructions =
            text.lines().filter(|line| line.ends_with(';') && !line.trim_start().starts_with(['.', ')']));
        assert!(instructions.count() <= most_instructions, "{text}");
    }
}

#[test]
#[ignore = "needs ptxas"]
fn every_candidate_assembles() {
    SOUGHT.into_iter().for_each(|sought| _ = reduce_to(sought, assert_assembles).unwrap());
}

#[test]
fn a_test_that_cannot_guide_is_refused() {
    let refusal = |sought| reduce_to(sought, |_| ()).unwrap_err().diagnostics()[0].message().to_owned();
    assert_eq!(refusal(&["wgmma"]), "the test fails on the input");
    assert_eq!(refusal(&[".version"]), "the test passes on an empty module");
    let commented = format!("{HEADER}// Only here.");
    let error =
        tools::reduce(Default::default(), &commented, |text| Ok(text.contains("Only").into()), |_| Ok(()));
    assert!(error.unwrap_err().to_string().contains("fails on the input's round trip"));
}

/// Each pair of lines accesses one place, by the name of its variable and then through a register.
const NAMED_ACCESSES: &str = ".global .u32 g[8];
.entry k() {
    .shared .u32 s[4]; .local .u32 l[4]; .reg .b64 at; .reg .b32 i;
    mov.u32 i, 3;
    st.u32 [s+4], 1;
    cvta.shared.u64 at, s; st.u32 [at+4], 1;
    st.u32 [l], 1;
    cvta.local.u64 at, l; st.u32 [at], 1;
    st.shared.u32 s[2], 1;
    mov.u64 at, s; st.shared.u32 [at+8], 1;
    st.global.u32 g[i+1], 1;
    mov.u64 at, g; st.global.u32 [at+16], 1;
}";

fn traced_named_accesses() -> ptxt::Module {
    let mut module = lower(&format!("{HEADER}{NAMED_ACCESSES}"));
    tools::instrument(&mut module, &Instrumentation::new().trace_memory("*", 8)).unwrap();
    module
}

#[test]
fn a_trace_has_the_address_that_a_name_stands_for() {
    let outcome = ptxt::interpret::run(&traced_named_accesses(), &Launch::new("k", [1; 3], [1; 3])).unwrap();
    let words: Vec<_> =
        DataType::U64.elements(outcome.variable("ptxt_trace").unwrap()).map(Scalar::bits).collect();
    assert_eq!(words[0], 8);
    words[1..].chunks(6).for_each(|records| assert_eq!(records[0], records[3], "{words:x?}"));
}

#[test]
#[ignore = "needs ptxas"]
fn a_trace_of_named_accesses_assembles() {
    assert_assembles(&traced_named_accesses().lift_to_ptx().unwrap());
}

#[test]
fn a_module_shrinks_to_what_a_pass_gets_wrong() {
    let subtracts = ptxt::passes::Pass::on_bodies("subtract", |cx, body| {
        let sums = body.nodes().filter(|node| node.opcode(cx).is_some_and(|it| it.spelling() == "add.s32"));
        for node in sums.map(|node| node.handle()).collect::<Vec<_>>() {
            body.set_opcode(cx, node, "sub.s32").unwrap();
        }
        true.into()
    });
    let text = include_str!("../../examples/kernels/unpack.ptx");
    let reduce = |pipeline| {
        ptxt::tools::reduce(Default::default(), text, ptxt::tools::goes_wrong(pipeline), |_| Ok(()))
    };
    let small = reduce([subtracts].into_iter().collect()).unwrap().text;
    assert!(small.contains("add.s32") && small.contains("st.global") && !small.contains("shr"), "{small}");
    assert!(reduce("dce".parse().unwrap()).unwrap_err().to_string().contains("neither fail nor change"));
}
