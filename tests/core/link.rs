//! Names, the call graph, and linking.

use std::sync::Arc;

use ptxt::analysis::CallGraph;
use ptxt::ir::{Func, NamePattern, Symbol};
use ptxt::isa::Arch;
use ptxt::passes::link;
use ptxt::{Context, Error, Module, Source};

use crate::{HEADER, assert_assembles, assert_matches, lift, module};

fn func(module: &Module, name: &str) -> Func {
    module.find(name).and_then(Symbol::as_func).unwrap()
}

fn names(module: &Module, funcs: impl IntoIterator<Item = Func>) -> String {
    funcs.into_iter().map(|func| &module.cx()[module.func(func).name()]).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_pattern_picks_by_any_spelling_and_an_exact_one_picks_alone() {
    let module =
        module(".entry add() {} .entry _Z3addPi() {} .entry _Z3addPii() {} .func _ZN2ns3mulIfEEvT_() {}");
    let pick = |pattern| match module.funcs_matching(&[NamePattern::new(pattern)]) {
        Ok(funcs) => names(&module, funcs),
        Err(error) => format!("{}; {}", error.message(), error.help().unwrap()),
    };
    assert_eq!(pick("add"), "add");
    assert_eq!(pick("add(int*)"), "_Z3addPi");
    assert_eq!(pick("a?d*"), "add _Z3addPi _Z3addPii");
    for pattern in ["ns::mul", "ns::mul<float>", "void ns::mul<float>(float)", "*mul", "_ZN2ns*"] {
        assert_eq!(pick(pattern), "_ZN2ns3mulIfEEvT_");
    }
    assert_eq!(pick("ad"), "no function matches `ad`; did you mean `add`?");
    assert_eq!(
        pick("MUL"),
        "no function matches `MUL`; a pattern has to match a whole name, such as `ns::mul`"
    );
    assert_eq!(pick("divide"), "no function matches `divide`; the names are `add`, `ns::mul`");
    assert_eq!(module.kernels_matching(&[]).unwrap().len(), 3);
}

const CALLS: &str = "
    .func odd(); .func real();
    .func nickname();
    .func leaf() {}
    .func even() { call odd; call leaf; }
    .func odd() { call even; }
    .func real() { call nickname; }
    .alias nickname, real;
    .func takes_one(.param .b32 x) {}
    .func pointed_at() {}
    .global .u64 table[2] = {pointed_at, takes_one};
    .entry top() {
        .reg .b64 target;
        ld.global.u64 target, [table];
        any: .callprototype _ ();
        call target, any;
        some: .calltargets even, leaf;
        call target, some;
    }";

#[test]
fn the_call_graph_has_targets_cycles_and_an_order() {
    let module = module(CALLS);
    let (graph, func) = (CallGraph::of(&module), |name| func(&module, name));
    let all = || module.funcs().map(|(func, _)| func);
    let targets: Vec<_> =
        graph.calls(func("top")).iter().map(|&call| names(&module, graph.targets(call).to_vec())).collect();
    assert_eq!(targets, ["pointed_at", "even leaf"]);
    assert_eq!(names(&module, graph.callers(func("leaf")).iter().map(|call| call.caller)), "even");
    assert_eq!(names(&module, all().filter(|&func| graph.is_address_taken(func))), "takes_one pointed_at");
    assert_eq!(names(&module, all().filter(|&func| graph.is_recursive(func))), "nickname even odd real");

    let position = |func| graph.callees_first().iter().position(|&other| other == func).unwrap();
    for call in all().flat_map(|func| graph.calls(func)) {
        for &callee in graph.targets(*call) {
            assert!(
                position(callee) < position(call.caller)
                    || [callee, call.caller].iter().all(|&it| graph.is_recursive(it))
            );
        }
    }
}

#[test]
fn reachability_says_why() {
    let module = module(CALLS);
    let needed = CallGraph::of(&module).reachable_from(module.find("top"));
    let name = |symbol| &module.cx()[module.name(symbol)];
    let why = |to| Some(Vec::from_iter(needed.path_to(module.find(to)?)?.iter().map(|step| name(step.from))));
    assert_eq!(why("top"), Some(vec![]));
    assert_eq!(why("takes_one"), Some(vec!["top", "table"]));
    assert_eq!(why("odd"), Some(vec!["top", "even"]));
    assert_eq!(why("real"), None);
}

#[test]
fn a_long_chain_of_calls_overflows_no_stack() {
    let chain: String =
        (1..20_000).map(|number| format!(".func f{number}() {{ call f{}; }}\n", number - 1)).collect();
    let module = module(&format!(".func f0() {{}} {chain}"));
    let graph = CallGraph::of(&module);
    assert_eq!(graph.callees_first()[0], func(&module, "f0"));
    assert_eq!(graph.reachable_from(module.find("f19999")).symbols().count(), 20_000);
}

/// Links whole texts as `a.ptx`, `b.ptx` and so on.
fn link_texts(texts: &[String]) -> Result<Module, Error> {
    link_texts_for(None, texts)
}

fn link_texts_for(target: Option<&str>, texts: &[String]) -> Result<Module, Error> {
    let cx = Arc::new(Context::new());
    let sources: Vec<_> =
        ('a'..).zip(texts).map(|(name, text)| Source::new(format!("{name}.ptx"), text)).collect();
    let inputs =
        sources.iter().map(|source| (Module::lower_from_ptx(cx.clone(), source.text()).unwrap(), source));
    let mut linked = link::merge_for(target.and_then(Arch::from_name), inputs)?;
    link::resolve_imports(&mut linked)?;
    Ok(linked)
}

fn link_items(items: &[&str]) -> Result<Module, Error> {
    link_texts(&items.iter().map(|items| format!("{HEADER}{items}")).collect::<Vec<_>>())
}

/// Inputs, and what the linked text has to match.
const LINKED: &[(&[&str], &str)] = &[
    (
        &[
            ".extern .func f(); .extern .global .align 16 .b8 data[]; .visible .global .u64 held[2] = {f, generic(data)};
             .visible .entry k() { .reg .b64 a; list: .calltargets f; ld.global.u64 a, [data]; call a, list; call f; }",
            ".visible .func f() { trap; } .visible .global .u32 data[2] = {1, 2};",
        ],
        "not: .extern\ncheck: .visible .global .align 16 .u32 data[2] = {1, 2};\nnot: .extern\ncheck: .calltargets f;\ncheck: trap;",
    ),
    (
        &[".weak .func f() { trap; } .weak .func g() { exit; }", ".visible .func f() { brkpt; } .weak .func g() { trap; }"],
        "not: trap\ncheck: .weak .func g\ncheck: exit;\nnot: trap\ncheck: .visible .func f\ncheck: brkpt;\nnot: trap",
    ),
    (
        &[".common .global .align 8 .u32 c[2];", ".weak .global .u32 c[4] = {1};", ".common .global .u32 c[4];"],
        "not: c[\ncheck: .weak .global .align 8 .u32 c[4] = {1};\nnot: c[",
    ),
    (
        // What the host looks up keeps its name.
        &[".func k() {} .shared .u32 v;", ".global .u32 k; .global .u32 v;", ".entry k() {}"],
        "check: .func k$$1\ncheck: .shared .u32 v$$1;\ncheck: .global .u32 k$$2;\ncheck: .global .u32 v;\ncheck: .entry k(",
    ),
    (
        &[
            ".pragma \"nounroll\"; .visible .func f(.reg .b32 n) {
                 .reg .pred p; again: sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra again; }",
            ".visible .entry l() {}",
        ],
        "not: nounroll\ncheck: again:\nnextln: .pragma \"nounroll\";\nnextln: sub.u32\nnot: nounroll",
    ),
    (
        &[
            ".extern .func name(); .visible .entry k() { call name; }",
            ".func real() {} .visible .func name(); .alias name, real;",
            ".func real() { trap; } .visible .entry l() { call real; }",
        ],
        "check: .visible .func name\ncheck: call name\ncheck: .alias name, real;\ncheck: .func real$$3\ncheck: call real$$3",
    ),
    (
        // A private name gives way to an import, and to the register that its new name would be hidden by.
        &[
            ".global .u32 free; .visible .entry k() { .reg .b32 free$1; ld.global.u32 free$1, [free]; }",
            ".extern .func free(.param .b64 p);",
        ],
        "check: .global .u32 free$$1;\ncheck: ld.global.u32 free$$1_1, [free$$1];\ncheck: .extern .func free",
    ),
    (
        &[".extern .shared .align 4 .b8 heap[];", ".extern .shared .align 16 .b8 heap[];"],
        "not: heap\ncheck: .extern .shared .align 16 .b8 heap[];\nnot: heap",
    ),
    (
        &[".pragma \"nounroll\"; .visible .entry k() {}", ".visible .entry l() {}"],
        "not: nounroll\ncheck: .entry k\ncheck: nounroll\ncheck: .entry l\nnot: nounroll",
    ),
    (
        &[
            ".visible .entry k() { .loc 1 1 1 \n .loc 2 2 2, function_name name, inlined_at 1 1 1 \n ret; }
             .file 1 \"k.cu\" .file 2 \"both.h\" .file 3 \"unused.h\"
             .section .debug_str { unused: .b8 120, 0 \n name: .b8 97, 0 } .section .debug_info { .b8 1 }",
            ".visible .entry l() { .loc 2 3 3 \n .loc 1 4 4, function_name name+1, inlined_at 2 3 3 \n ret; }
             .file 1 \"both.h\" .file 2 \"l.cu\" .section .debug_str { name: .b8 98, 99, 0 }",
        ],
        "check: .loc 2 2 2, function_name $(a=\\S+), inlined_at 1 1 1
         check: .loc 2 4 4, function_name $(b=[^+]+)+1, inlined_at 3 3 3
         check: .file 1 \"k.cu\"\nnextln: .file 2 \"both.h\"\nnextln: .file 3 \"l.cu\"\nnextln: .section .debug_str
         check: $a:\nnextln: .b8 97\nnot: 120\ncheck: $b:\nnextln: .b8 98\nnot: .debug_info",
    ),
];

#[test]
fn symbols_files_and_pragmas_are_merged() {
    for (inputs, expected) in LINKED {
        assert_matches(&lift(&link_items(inputs).unwrap()), expected);
    }
}

#[test]
#[ignore = "needs ptxas"]
fn what_is_linked_assembles() {
    for (inputs, _) in LINKED {
        let mut linked = link_items(inputs).unwrap();
        assert_assembles(&linked.lift_to_ptx().unwrap());
        let kernels: Vec<_> = linked.kernels_matching(&[]).unwrap().into_iter().map(Symbol::Func).collect();
        link::minimize_exports(&mut linked, &kernels);
        assert_assembles(&linked.lift_to_ptx().unwrap());
    }
}

#[test]
fn a_conflict_names_both_places() {
    let cases = [
        (
            ".visible .func f() {}",
            ".visible .func f() {}",
            "`f` is defined twice: at a.ptx:4:16 and at b.ptx:4:16",
        ),
        (
            ".visible .entry f() {}",
            ".extern .func f();",
            "`f` is a kernel at a.ptx:4:17, but is a function at b.ptx:4:15",
        ),
        (
            ".extern .global .u32 f;",
            ".weak .func f() {}",
            "is a function at b.ptx:4:13, but is a variable at a.ptx:4:22",
        ),
        (
            ".visible .func f(.param .u32 x) {}",
            ".extern .func f();",
            "has 1 parameter at a.ptx:4:16, but has 0 parameters",
        ),
        (
            ".visible .func f(.param .u32 x) {}",
            ".extern .func f(.param .f32 x);",
            "has `.param .f32` as parameter 0 at b",
        ),
        (
            ".visible .global .u32 v;",
            ".extern .const .u32 v;",
            "is `.global .u32` at a.ptx:4:23, but is `.const .u32`",
        ),
        (".visible .global .u32 v[] = {1};", ".extern .global .u32 v[2];", "but is `.global .u32[2]`"),
        (".visible .global .u32 v[0] = {1};", ".extern .global .u32 v[2];", "but is `.global .u32[2]`"),
        (
            ".extern .global .attribute(.managed) .u32 v;",
            ".visible .global .u32 v;",
            "`v` is not `.managed` at b.ptx:4:23, but is `.managed` at a.ptx:4:43",
        ),
        (
            ".visible .global .attribute(.unified(1, 2)) .u32 v;",
            ".extern .global .attribute(.unified(1, 3)) .u32 v;",
            "but is `.unified(1, 3)` at b.ptx",
        ),
        (
            ".visible .global .u32 v;",
            ".extern .global .attribute(.unified(1, 2)) .u32 v; .entry k() { .reg .b32 a; ld.global.u32 a, [v].unified; }",
            "is not `.unified` at a.ptx",
        ),
        (".visible .func f() {}", ".extern .func f() .abi_preserve 4;", "but has `.abi_preserve 4` at b.ptx"),
        (".visible .global .u32 v;", ".common .global .u64 v;", "but is `.global .u64`"),
        (
            ".visible .global .b8 v[8];",
            ".extern .global .u32 v[2]; .entry k() { .reg .b32 a; ld.global.u32 a, v[1]; }",
            "is `.global .b8[8]` at a.ptx:4:22, but is `.global .u32[2]`",
        ),
    ];
    for (first, second, expected) in cases {
        let error = link_items(&[first, second]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_header_suits_all_inputs_or_is_refused() {
    let header = |texts: [&str; 2]| match link_texts(&texts.map(|text| format!(".version {text}"))) {
        Ok(linked) => format!("{} {}", linked.version(), linked.arch()),
        Err(error) => error.diagnostics()[0].message().to_owned(),
    };
    assert_eq!(header(["8.3 .target sm_75", "8.0 .target sm_90a"]), "8.3 sm_90a");
    assert_eq!(header(["8.8 .target sm_100f", "8.8 .target sm_103a"]), "8.8 sm_103a");
    assert_eq!(
        header(["8.0 .target sm_90a", "8.6 .target sm_100"]),
        "`a.ptx` has `.target sm_90a`, but `b.ptx` has `.target sm_100`"
    );
    assert_eq!(
        header(["8.0 .target sm_80 .address_size 64", "8.0 .target sm_80"]),
        "`b.ptx` has 32-bit addresses, but `a.ptx` has 64-bit addresses"
    );
    assert!(
        header(["8.0 .target sm_80", "8.0 .target sm_80 .pragma \"new\";"]).contains("`.pragma \"new\"`")
    );
    assert!(
        header(["8.0 .target sm_80", "8.0 .target sm_80, texmode_independent"]).contains("`texmode_unified`")
    );
    assert!(header(["2.3 .target sm_20", "8.0 .target sm_20"]).contains("`.version 2.3`"));
    let old_shuffle = "6.0 .target sm_60 .entry k() { .reg .b32 a;\nshfl.up.b32 a, a, 1, 0; }";
    assert!(header([old_shuffle, "8.0 .target sm_80"]).starts_with("a.ptx:2:1: "));
}

#[test]
fn the_target_is_the_least_that_ptxas_compiles_all_inputs_for() {
    for row in [
        "101f 110a: 110a",
        "101a 110f: 110a",
        "101a 110a: 110a",
        "101f 110f: 110f",
        "101f 101a: 101a",
        "101f 103: 110f",
        "100f 103: 103f",
        "100f 103 107a: 107a",
        "120f 121: 121f",
        "90 100f 100: 100f",
        "100f 110:",
        "100a 103:",
        "100f 101f:",
        "103f 100a:",
        "100f 120f:",
    ] {
        let (inputs, expected) = row.split_once(':').unwrap();
        let mut texts: Vec<_> =
            inputs.split(' ').map(|arch| format!(".version 9.4 .target sm_{arch}")).collect();
        for _ in 0..2 {
            let found = link_texts(&texts).map_or(String::new(), |linked| linked.arch().to_string());
            assert_eq!(found, expected.replace(' ', "sm_"), "{row}");
            texts.reverse();
        }
    }
    let renamed = link_texts(&["101f", "103"].map(|arch| format!(".version 8.8 .target sm_{arch}"))).unwrap();
    assert_eq!(renamed.version().to_string(), "9.0");
}

#[test]
fn code_in_lockstep_is_raised_only_when_asked() {
    let header = |target, texts: [&str; 2]| match link_texts_for(
        target,
        &texts.map(|text| format!(".version {text}")),
    ) {
        Ok(linked) => format!("{} {}", linked.version(), linked.arch()),
        Err(error) => format!("{} {:?}", error.diagnostics()[0].message(), error.diagnostics()[0].help()),
    };
    let (old, new) = ("5.0 .target sm_60 .visible .func f() {}", "6.3 .target sm_75");
    let refusal = header(None, [new, old]);
    assert!(refusal.starts_with("`b.ptx` has `.target sm_60`, but `a.ptx` has `.target sm_75`"), "{refusal}");
    assert!(refusal.contains("--target sm_75"), "{refusal}");
    assert_eq!(header(None, [old, "6.3 .target sm_62"]), "6.3 sm_62");
    assert_eq!(header(None, ["5.0 .target sm_60 .visible .global .u32 data;", new]), "6.3 sm_75");
    assert_eq!(header(Some("sm_75"), [old, new]), "6.3 sm_75");
    assert_eq!(header(Some("sm_90"), [old, new]), "7.8 sm_90");
    assert!(header(Some("sm_70"), [old, new]).contains("`sm_70` cannot run that"));
    assert!(header(Some("sm_99"), [old, new]).contains("unknown target"));
    assert!(header(Some("sm_75"), ["6.3 .target sm_13", new]).contains("before `sm_20`"));
    assert!(header(Some("sm_75"), ["2.0 .target sm_20"; 2]).contains("needs `.version 6.3`"));
}

/// Each input is a linkage, a length and perhaps a first element. The results are nvlink's, in every order that it takes.
#[test]
fn common_variables_resolve_as_in_nvlink() {
    let declare = |input: &str| {
        let words: Vec<_> = input.split(' ').collect();
        let initializer = words.get(2).map_or(String::new(), |first| format!(" = {{{first}}}"));
        format!(".{} .global .u32 v[{}]{initializer};", words[0], words[1])
    };
    for (inputs, expected) in [
        ("common 1, common 2", Ok("common 2")),
        ("common 1, common 2, common 2 7", Ok("common 2 7")),
        ("common 2 7, weak 2 5, common 1", Ok("common 2 7")),
        ("common 2, weak 2 5", Ok("weak 2 5")),
        ("common 1, visible 2 5, weak 2 7", Ok("visible 2 5")),
        ("extern 1, common 1, common 2", Ok("common 2")),
        ("common 1 7, common 1 7", Err("defined twice")),
        ("common 1 0, common 1, common 1 7", Err("defined twice")),
        ("common 1 7, visible 1", Err("defined twice")),
        ("common 1 7, common 2", Err("with an initialiser")),
        ("common 2, weak 1 5", Err("but is `.global .u32[2]`")),
        ("common 2, extern 1", Err("but is `.global .u32[1]`")),
    ] {
        let mut items: Vec<_> = inputs.split(", ").map(declare).collect();
        for turn in 0..2 * items.len() {
            match (link_items(&items.iter().map(String::as_str).collect::<Vec<_>>()), expected) {
                (Ok(linked), Ok(kept)) => assert!(lift(&linked).contains(&declare(kept)), "{items:?}"),
                (Err(error), Err(text)) => assert!(error.to_string().contains(text), "{items:?}: {error}"),
                (found, _) => panic!("{items:?}: {:?}", found.map(|linked| lift(&linked))),
            }
            if turn + 1 == items.len() { items.reverse() } else { items.rotate_left(1) }
        }
    }
}

#[test]
fn of_weak_functions_the_one_with_fewer_registers_wins_and_then_the_later_target() {
    let winner = |inputs: [(u32, u32); 2]| {
        let texts = [0, 1].map(|index| {
            let (arch, live) = inputs[index];
            let loads: String = (0..live).map(|n| format!("ld.volatile.u32 r{n}, [p];")).collect();
            let stores: String = (0..live).map(|n| format!("st.volatile.u32 [p], r{n};")).collect();
            format!(
                ".version 8.0 .target sm_{arch} .address_size 64
                 .weak .func f(.reg .b64 p) {{ .reg .b32 r<{live}>; {loads} {stores} pmevent {index}; }}"
            )
        });
        usize::from(lift(&link_texts(&texts).unwrap()).contains("pmevent 1"))
    };
    assert_eq!(winner([(80, 2), (80, 1)]), 0);
    assert_eq!(winner([(80, 60), (80, 1)]), 1);
    assert_eq!(winner([(80, 1), (90, 1)]), 1);
    assert_eq!(winner([(80, 1), (90, 60)]), 0);
}

#[test]
fn a_private_function_that_is_kept_for_its_own_sake_is_exported() {
    let mut linked = module(".func spare() {} .func step() {} .visible .entry k() { call step; }");
    let all: Vec<_> = linked.symbols().collect();
    link::minimize_exports(&mut linked, &all);
    assert_eq!(names(&linked, linked.exports().filter_map(Symbol::as_func)), "spare k");
}

#[test]
fn modules_that_cannot_share_handles_are_refused() {
    let (first, source) = (module(".entry k() {}"), Source::new("a.ptx", ""));
    let refusal =
        |second| link::merge([(first.clone(), &source), (second, &source)]).unwrap_err().to_string();
    assert!(refusal(first.clone()).contains("is a clone"));
    assert!(refusal(module("")).contains("different contexts"));
    assert!(link::merge([]).is_err());
}

#[test]
fn only_imports_that_nobody_provides_are_missing() {
    let linked = link_items(&[
        ".extern .func free(.param .b64 p); .extern .shared .b8 heap[]; .extern .func unused();
.extern .func lost(); .entry k() { .reg .b64 a; mov.u64 a, heap; call free, (a); call lost; }",
    ]);
    let missing = link::missing_imports(&linked.unwrap());
    let messages: Vec<_> = missing.iter().map(|warning| warning.message()).collect();
    assert_eq!(messages, ["`lost` is imported at a.ptx:5:15, and no module defines it"]);
}

#[test]
fn minimizing_leaves_visible_only_the_roots_and_what_has_to_be_declared_ahead() {
    let mut linked = module(
        ".extern .global .u64 second; .visible .global .u64 first = second; .visible .global .u64 second = first;
         .weak .func helper() {} .visible .global .u32 unused; .visible .entry other() {}
         .visible .entry k() { .reg .b64 a; mov.u64 a, first; call helper; }",
    );
    let root = linked.find("k").unwrap();
    link::minimize_exports(&mut linked, &[root]);
    let exports: Vec<_> = linked.exports().map(|symbol| &linked.cx()[linked.name(symbol)]).collect();
    assert_eq!((exports, linked.symbols().count()), (vec!["first", "second", "k"], 4));
    lift(&linked);
}

#[test]
fn extracting_prefers_kernels_and_exports_a_function_that_is_asked_for() {
    let extracted = |pattern| {
        let mut module =
            module(".func step() {} .func spare() {} .entry start() { call step; } .visible .entry end() {}");
        link::extract(&mut module, &[NamePattern::new(pattern)]).unwrap();
        (names(&module, module.funcs().map(|(func, _)| func)), module.exports().count())
    };
    assert_eq!(extracted("s*"), ("step start".into(), 0));
    assert_eq!(extracted("spare"), ("spare".into(), 1));
}
