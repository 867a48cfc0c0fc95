//! Plans, and what they render to. `tests/browser` tests what a page does.

use std::collections::HashSet;
use std::io::Read;

use base64::Engine;
use ptxt::ir::{Attr, Changed, Func, NamePattern, Position, Subject, Symbol, Test, Type, Use};
use ptxt::passes::{Pass, Pipeline, structurize};
use ptxt::print::{Fact, Overlay, Plan, Versions};
use ptxt::{Diagnostic, DiagnosticKind, Module, Source};

use crate::{HEADER, body, body_mut, find, lower, module};

const NOTATION: &str = include_str!("../cli_data/notation.ptx");
const SCALE: &str = ".entry scale(.param .u64 out) {
    .reg .b32 %r<9>; .reg .b64 %rd;
    ld.param.u64 %rd, [out];
    mov.u32 %r1, %tid.x;
    sub.s32 %r2, %r1, 7;
    mul.lo.s32 %r1, %r1, 3;
    st.global.u32 [%rd], %r1;
    ret;
}";

fn text(plan: Plan<'_>) -> String {
    plan.pretty_print().to_string()
}

/// The page with its packed functions unpacked, after checking that ids are distinct and that links have targets.
#[track_caller]
fn page(plan: Plan<'_>) -> String {
    let written = plan.pretty_print().render_to_html().page();
    let markup = written.rsplit_once("<script>").unwrap().0;
    let mut whole = markup.to_owned();
    for packed in between(markup, "<div class=\"packed\"><!--", "-->") {
        let bytes = base64::prelude::BASE64_STANDARD.decode(packed).unwrap();
        flate2::read::GzDecoder::new(bytes.as_slice()).read_to_string(&mut whole).unwrap();
    }
    // Only the script shows the links to passes, and it unpacks their targets.
    for html in [&markup.replace("class=\"credit\" href", ""), &whole] {
        let mut ids = HashSet::new();
        between(html, " id=\"", "\"").for_each(|id| assert!(ids.insert(id), "two elements are `{id}`"));
        let links = between(html, " href=\"", "\"").chain(between(html, "=\"url(", ")"));
        links
            .map(|link| link.strip_prefix('#').expect("no link leaves the page"))
            .chain(between(html, " data-to=\"", "\""))
            .for_each(|id| assert!(ids.contains(id), "no `{id}`"));
    }
    whole
}

fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).map(move |rest| rest.split_once(end).unwrap().0)
}

/// The lines of a page's IR: for each cell its class and its text, with `|` between cells.
fn lines(page: &str) -> Vec<String> {
    let cell = |cell: &str| {
        let words: String = cell.split('<').filter_map(|piece| Some(piece.split_once('>')?.1)).collect();
        format!("{} {words}", cell.split('"').next().unwrap()).trim_start_matches("code ").trim().to_owned()
    };
    let cells = |line: &str| line.split("<div class=\"").skip(1).map(cell).collect::<Vec<_>>().join(" | ");
    between(page, "<div class=\"line\"", "\n").map(cells).collect()
}

#[track_caller]
fn assert_has(lines: &[String], wanted: &str) {
    assert!(lines.iter().any(|line| line == wanted), "no `{wanted}` in {lines:#?}");
}

fn last_func(module: &Module) -> Func {
    module.funcs().last().unwrap().0
}

fn remove_sub() -> Pass {
    Pass::on_bodies("remove-sub", |cx, body| {
        let sub = find(cx, body, "sub");
        body.note(sub, "nobody reads it");
        body.remove(sub);
        Changed::Yes
    })
}

#[test]
fn values_are_named_after_registers_and_stay_distinct() {
    let module = module(
        ".func f(.reg .b32 x) { .reg .b32 %x, %1, %undef;
            mov.b32 %x, x; mov.b32 %1, %x; mov.b32 %undef, %1; add.s32 x, x, %undef; { .reg .b32 x; mov.b32 x, 1; } }",
    );
    let wanted = "func @f(x: b32) {
  x.2: b32 = mov.b32 x
  %1: b32 = mov.b32 x.2
  %undef: b32 = mov.b32 %1
  x.3: b32 = add.s32 x, %undef
  x.4: b32 = mov.b32 1
";
    let printed = text(Plan::for_module(&module));
    assert!(printed.contains(wanted), "{printed}");
    page(Plan::for_module(&module));
}

#[test]
fn names_are_demangled_and_overloads_told_apart() {
    let module = module(
        ".func _Z1fi() { ret; } .func _Z1ff() { ret; }
        .entry f() { .shared .b8 _ZZ1fvE4tile[4]; call _Z1ff; call _Z1fi; ret; }",
    );
    let printed = text(Plan::for_module(&module));
    for wanted in [
        "// f(int)\nsymbol _Z1fi\nfunc @f.2()",
        "// f(float)\nsymbol _Z1ff\nfunc @f.3()",
        ".shared .b8 @tile[4]",
        "call @f.3()\n  call @f.2()",
    ] {
        assert!(printed.contains(wanted), "{wanted}: {printed}");
    }
}

#[test]
fn a_long_initialiser_is_folded_on_a_page_and_text_reads_as_text() {
    let numbers = (0..1000).map(|number| number.to_string()).collect::<Vec<_>>().join(", ");
    let module = module(&format!(
        ".global .u32 x[] = {{{numbers}}}; .global .b8 s[5] = {{37, 100, 34, 10}}; .global .b8 t[4] = {{65, 66, 67, 68}};"
    ));
    let printed = text(Plan::for_module(&module));
    assert!(printed.contains("998, 999}\n"), "{printed}");
    assert!(
        printed.contains(r#"@s[5] = {37, 100, 34, 10}  // "%d\"\n""#) && printed.contains("{65, 66, 67, 68}"),
        "{printed}"
    );
    assert!(page(Plan::for_module(&module)).contains("998, 999}</details>"));
}

#[test]
fn a_long_list_of_outputs_names_its_type_once() {
    let module = module(
        ".entry k() { .reg .b32 a<16>; .reg .b64 d; wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16
        {a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15}, d, d, 1, 1, 1, 0, 0; }",
    );
    let printed = text(Plan::for_module(&module));
    assert!(
        printed.contains("a13, a14, a15: b32 =\n      wgmma") && printed.matches(": b32").count() == 1,
        "{printed}"
    );
}

#[test]
fn colours_add_nothing_but_colours() {
    let module = lower(NOTATION);
    let document = Plan::for_module(&module).pretty_print();
    let colored = document.colored().to_string();
    let plain: String =
        format!("m{colored}").split('\x1b').map(|piece| piece.split_once('m').unwrap().1).collect();
    assert_eq!(plain, document.to_string());
    assert!(colored.contains("\x1b[34madd.cc.u32\x1b[0m"));
}

#[test]
fn attributes_are_a_set_in_the_order_of_adding() {
    let mut module = module(SCALE);
    let (ptx, canonical) = (module.lift_to_ptx().unwrap(), module.to_string());
    let (cx, marked) = body_mut(&mut module);
    let mul = find(&cx, marked, "mul");
    marked.add_attrs(mul, [Attr::mark("cycles", Some("4")), "slow".into(), Attr::mark("hot", None)]);
    marked.add_attrs(mul, ["slow".into(), Attr::mark("cycles", Some("2"))]);
    assert_eq!(
        marked.at(mul).attrs(),
        [Attr::mark("cycles", Some("2")), "slow".into(), Attr::mark("hot", None)]
    );
    marked.remove_attrs(mul, |attr| matches!(attr, Attr::Note(_)));
    marked.note(Subject::Whole, "small");
    assert_eq!(module.func(last_func(&module)).attrs(), ["small".into()]);

    let printed = text(Plan::for_module(&module));
    assert!(printed.contains("r1, 3\n  // mark: cycles = 2\n  // mark: hot\n"), "{printed}");
    assert_eq!((module.lift_to_ptx().unwrap(), module.to_string()), (ptx, canonical));
}

#[test]
fn attributes_follow_copies_and_go_with_their_node() {
    let mut module = module(
        ".func (.reg .b32 y) f(.reg .b32 x) { .reg .b32 dead; sub.s32 dead, x, 1; mul.lo.s32 y, x, x; ret; }
        .visible .func (.reg .b32 y) g(.reg .b32 x) { call (y), f, (x); call (y), f, (y); ret; }",
    );
    let (cx, callee) = (module.cx().clone(), module.funcs().next().unwrap().0);
    let marked = module.func_mut(callee).body_mut().unwrap();
    marked.note(find(&cx, marked, "mul"), "squared");
    marked.note(find(&cx, marked, "sub"), "unread");
    Pipeline::optimizing().run(&mut module).unwrap();
    let printed = text(Plan::for_module(&module).only([last_func(&module)]));
    assert_eq!(["// note: squared", "unread"].map(|it| printed.matches(it).count()), [2, 0], "{printed}");
}

#[test]
fn a_loop_keeps_the_attributes_of_its_branch() {
    let mut module =
        lower(&format!("{HEADER}.func f(.reg .pred p) {{ again: membar.gl; @p bra again; ret; }}"));
    let (_, marked) = body_mut(&mut module);
    let branch = marked.nodes().find(|node| node.as_select().is_some()).unwrap().handle();
    marked.note(branch, "spins");
    module.for_each_body(ptxt::passes::structurize);
    assert_eq!(
        body(&module).nodes().find_map(|node| node.as_loop()).unwrap().node().attrs(),
        ["spins".into()]
    );
}

#[test]
fn a_pass_that_only_replaces_a_mark_makes_a_version() {
    let mark = |value: &'static str| {
        Pass::on_bodies(value, move |_, body| {
            body.note(Subject::Whole, Attr::mark("<stage>", Some(value)));
            Changed::No
        })
    };
    let mut module = module(SCALE);
    let mut versions = Versions::new("input", &module);
    Pipeline::from_iter(["one", "one", "two"].map(mark)).run_observed(&mut module, &mut versions).unwrap();
    assert!(text(versions.plan()).contains("{\n// mark: <stage> = one\n// mark: <stage> = two\n"));
    assert!(page(versions.plan()).contains("<b>mark</b> &lt;stage&gt; = two</p>"));
}

#[test]
fn notes_show_in_place() {
    let mut module = module(SCALE);
    let (cx, noted) = body_mut(&mut module);
    let product = noted.at(find(&cx, noted, "mul")).outputs()[0];
    noted.note(product, "tripled");
    noted.note(Subject::Whole, "small");
    let store = body(&module).at(find(module.cx(), body(&module), "st"));
    let errors = [
        Diagnostic::error(DiagnosticKind::Ir, "racy").at_node(store).with_help("add %tid"),
        Diagnostic::error(DiagnosticKind::Ir, "nowhere"),
    ];
    let printed = text(Plan::for_module(&module).with_diagnostics(&errors));
    for wanted in [
        "r1, 3\n  // note: tripled",
        "{\n// note: small",
        "r1.2\n  // error: racy (add %tid)",
        "64\n// error: nowhere",
    ] {
        assert!(printed.contains(wanted), "{wanted}: {printed}");
    }
    let unknown = lower(&format!("{HEADER}.entry k() {{ frob.b32 1; ret; }}"));
    assert!(text(Plan::for_module(&unknown)).contains("frob.b32 1\n  // warning: "));
}

#[test]
fn versions_are_lined_up_and_values_keep_their_names() {
    let mut module = module(SCALE);
    let mut versions = Versions::new("input", &module);
    let fence_and_forward = Pass::on_bodies("edit", |cx, body| {
        let (mul, store) = (find(cx, body, "mul"), find(cx, body, "st"));
        let factor = body.at(mul).inputs()[0];
        body.builder(cx, Position::After(store)).inst("fence.sc.gpu", ptxt::ir::Operand::NONE).unwrap();
        body.set_use(Use::NodeInput(store, 1), factor);
        Changed::Yes
    });
    let passes = [remove_sub(), Pass::on_bodies("idle", |_, _| Changed::No), fence_and_forward];
    Pipeline::from_iter(passes).run_observed(&mut module, &mut versions).unwrap();

    let page = page(versions.plan());
    let lines = lines(&page);
    // Each is in the overview, and in the view of its pass.
    for wanted in [
        "removed r2: b32 = sub.s32 r1, 7note nobody reads it | blank",
        "changed st.global.u32 [rd], r1.2 | changed st.global.u32 [rd], r1",
        "blank | added fence.sc.gpu",
    ] {
        assert_eq!(lines.iter().filter(|line| *line == wanted).count(), 2, "{wanted}: {lines:#?}");
    }
    let passes: Vec<_> = between(&page, " title=\"", "\"")
        .filter(|title| title.contains("remove-sub") || title.contains("edit"))
        .collect();
    assert_eq!(
        passes[passes.len() - 5..],
        [
            "remove-sub: 1 removed",
            "edit: 1 added, 1 changed",
            "removed by remove-sub",
            "changed by edit",
            "added by edit"
        ]
    );
    let printed = text(versions.plan());
    assert_eq!(printed.matches("nobody reads it").count(), 1);
    assert!(printed.contains("// ==== remove-sub, idle\n"), "{printed}");
}

#[test]
fn symbols_may_come_go_and_be_renamed() {
    let before = module(&format!(".global .u32 a; .global .u32 b; .func gone() {{ ret; }} {SCALE}"));
    let mut after = before.clone();
    after.remove(after.find("gone").unwrap());
    after.remove(after.find("a").unwrap());
    after.rename(after.find("b").unwrap(), "c");
    for versions in [[("1", &before), ("2", &after)], [("1", &after), ("2", &before)]] {
        page(Plan::for_versions(versions));
    }
    let lines = lines(&page(Plan::for_versions([("1", &before), ("2", &after)])));
    assert_has(&lines, "removed func @gone() { | blank");
    assert_has(&lines, "changed .global .u32 @b | changed .global .u32 @c");
    assert_eq!(text(Plan::for_versions([("", &before); 0])), "");
    page(Plan::for_versions([("", &before); 0]));
}

#[test]
fn what_only_a_version_in_between_has_can_be_reached() {
    let plain = module(SCALE);
    let mut noted = module(&format!(".global .u32 passing; .func helper() {{ ret; }} {SCALE}"));
    let (cx, kernel) = (noted.cx().clone(), last_func(&noted));
    let body = noted.func_mut(kernel).body_mut().unwrap();
    body.note(find(&cx, body, "mul"), "seen in between");
    body.remove(find(&cx, body, "sub"));
    let lines = lines(&page(Plan::for_versions([("1", &plain), ("2", &noted), ("3", &plain)])));
    assert_has(&lines, "r1.2: b32 = mul.lo.s32 r1, 3 | r1.2: b32 = mul.lo.s32 r1, 3note seen in between");
    assert_has(&lines, "removed .global .u32 @passing | blank");
    assert_has(&lines, "blank | added func @helper() {");
}

#[test]
fn each_operand_of_a_phi_names_what_it_becomes() {
    let mut module = lower(&format!(
        "{HEADER}.func (.reg .b32 y) f(.reg .b32 x) {{ .reg .pred p;
again: add.s32 x, x, 1; setp.lt.s32 p, x, 9; @p bra again; @p neg.s32 x, x; mov.b32 y, x; ret; }}"
    ));
    let handovers = |module: &Module| {
        let page = page(Plan::for_module(module));
        let words = between(&page, " data-to=\"s0.", "</").map(|word| word.split_once("\">").unwrap());
        words.map(|(to, from)| format!("{from} → {to}")).collect::<Vec<_>>()
    };
    assert_eq!(handovers(&module), ["x → x.2", "x.3 → x.2", "x.5 → x.4", "x.3 → x.4"]);
    module.for_each_body(structurize);
    assert_eq!(
        handovers(&module),
        ["x → x.3", "x.4 → x.3", "p.2 → p", "x.4 → x.2", "x.6 → x.5", "x.2 → x.5"]
    );
}

#[test]
fn a_failure_of_the_verifier_shows_at_its_node() {
    let mut module = module(SCALE);
    let mut versions = Versions::new("input", &module);
    // The node that breaks the rule is new, so it has no place in the text.
    let breaks = Pass::on_bodies("breaks", |cx, body| {
        let (mov, mul) = (find(cx, body, "mov"), find(cx, body, "mul"));
        let late = body.at(mul).outputs()[0];
        body.builder(cx, Position::Before(mov)).inst("nanosleep.u32", [late]).unwrap();
        Changed::Yes
    });
    let error =
        Pipeline::new().then(breaks).verify_each().run_observed(&mut module, &mut versions).unwrap_err();
    versions.keep_failure(&module, &error);
    let page = page(versions.plan().only([Symbol::Func(last_func(&module))]).analyze());
    let wanted = "blank | added nanosleep.u32 r1.2error after `breaks`: invalid IR in `scale`";
    assert!(lines(&page).iter().any(|line| line.starts_with(wanted)), "{:#?}", lines(&page));
    assert!(page.contains("<a class=\"note error\" href=\"#s0-2\">"));
}

#[test]
fn a_comparison_lines_up_the_pairs_under_the_old_names() {
    let old = module(SCALE);
    let new = module(&SCALE.replace("%r", "%q").replace("sub.s32 %q2, %q1, 7;", "").replace(", 3", ", 5"));

    let diff = ptxt::tools::diff(("old", old), ("new", new), &[]).unwrap();
    let lines = lines(&diff.document().render_to_html().page());
    assert_has(&lines, "removed r2: b32 = sub.s32 r1, 7 | blank");
    assert_has(&lines, "changed r1.2: b32 = mul.lo.s32 r1, 3 | changed r1.2: b32 = mul.lo.s32 r1, 5");
    assert_has(&lines, "st.global.u32 [rd], r1.2 | st.global.u32 [rd], r1.2");
}

#[test]
fn only_keeps_what_the_roots_refer_to() {
    let module = lower(NOTATION);
    let plan = Plan::for_module(&module).only([module.find("operands").unwrap()]);
    page(plan.clone());
    let printed = text(plan);
    assert!(printed.contains("func @wide::add(") && printed.contains("@dynamic[]"), "{printed}");
    assert!(!printed.contains("@control") && !printed.contains("@squares"), "{printed}");
}

#[test]
fn a_block_has_to_fit_the_kernels_that_are_picked() {
    let module = module(".entry narrow() .maxntid 32 { } .entry wide() { }");
    let only = |name| Plan::for_module(&module).only_matching(&[NamePattern::new(name)]);
    assert!(!text(only("wide").unwrap().with_block([64, 1, 1]).unwrap()).contains("narrow"));
    assert!(only("narrow").unwrap().with_block([64, 1, 1]).is_err() && only("other").is_err());
    assert!(Plan::for_module(&module).only_matching(&[]).unwrap().with_block([64, 1, 1]).is_err());
}

#[test]
fn text_from_outside_stays_text() {
    const EVIL: &str = "</script></noscript><script>'\"&\\";
    let source = Source::new(
        EVIL,
        format!(
            "{HEADER}.file 1 \"<script>/&'.cu\"\n.entry k() {{ // {EVIL}\n.loc 1 1 0\n.pragma \"<script>\"; ret; }}"
        ),
    );
    let mut module = lower(source.text());
    let (func, node) = (last_func(&module), body(&module).nodes().next().unwrap().handle());
    let dot = Plan::for_module(&module).pretty_print().render_to_dot().unwrap();
    assert!(dot.contains(r#"[label="pragma \"&lt;script&gt;\"\lreturn\l"];"#), "{dot}");

    let mut versions = Versions::new(EVIL, &module);
    module.rename(Symbol::Func(func), EVIL);
    versions.keep(EVIL, &module);
    let (folder, mut overlay) = (tempfile::tempdir().unwrap(), Overlay::new(EVIL, EVIL));
    let errors = [Diagnostic::error(DiagnosticKind::Ir, EVIL).at_node(body(&module).at(node))];
    std::fs::write(folder.path().join("&'.cu"), EVIL).unwrap();
    let mut plan = versions.plan();
    assert_eq!(plan.find_sources_under(folder.path()).unwrap(), 1);
    overlay.add(func, node, Fact::new(EVIL, 1.0).with_detail(EVIL));
    let page = page(plan.with_title(EVIL).with_ptx(&source).with_diagnostics(&errors).with_overlay(overlay));
    assert!(!page.contains("script>") && !page.contains("'\"&"));
    // Title twice, each version, overlay four times, name three times, error twice, the source, and the PTX.
    assert_eq!(page.matches("&lt;/script&gt;&lt;/noscript&gt;&lt;script&gt;&#39;&quot;&amp;\\").count(), 15);
    assert!(page.contains("<h4>&amp;&#39;.cu</h4>"));
}

#[test]
fn the_graph_has_the_edges_that_threads_take_in_either_form() {
    let mut module = lower(include_str!("../../examples/kernels/collatz.ptx"));
    let shape = |module: &Module| {
        let dot = Plan::for_module(module).pretty_print().render_to_dot().unwrap();
        assert!(!dot.contains("sel0"), "{dot}");
        (dot.matches(" -> ").count(), dot.matches("if ").count())
    };
    assert_eq!(shape(&module), (12, 5));
    module.for_each_body(structurize);
    assert_eq!(shape(&module), (12, 5));
}

#[test]
fn a_page_of_invalid_ir_has_whole_links() {
    let source = Source::new("notation", NOTATION);
    for is_structured in [false, true] {
        let mut whole = lower(NOTATION);
        if is_structured {
            whole.for_each_body(structurize);
        }
        for (func, def) in whole.funcs() {
            for node in def.body().into_iter().flat_map(|body| body.nodes()) {
                let mut broken = whole.clone();
                broken.func_mut(func).body_mut().unwrap().remove(node.handle());
                let plan = Plan::for_versions([("whole", &whole), ("broken", &broken)]);
                assert!(page(plan.only([Symbol::Func(func)]).with_ptx(&source)).contains("ir columns"));
            }
        }
    }
}

#[test]
fn deep_nesting_gives_a_linear_page() {
    const DEPTH: usize = 10_000;
    let mut module = module(".entry k() { }");
    let (cx, body) = body_mut(&mut module);
    let (condition, mut position) = (body.undef(Type::PRED), Position::Start(body.root()));
    for _ in 0..DEPTH {
        let select = body.builder(&cx, position).select(Test::If, condition, |_, _| Ok(Vec::new())).unwrap();
        position = Position::End(body.at(select).regions().next().unwrap().handle());
    }
    let page = page(Plan::for_module(&module));
    assert!(page.contains("<noscript><pre>") && page.len() < 800 * DEPTH, "{}", page.len());
    assert_eq!(page.matches("<strong>if</strong>").count(), DEPTH);
}

#[test]
#[ignore = "needs ../shared"]
fn every_shared_module_renders_with_whole_links() {
    let corpus = std::path::Path::new(&std::env::var_os("PTXT_SHARED").unwrap()).join("corpus");
    let manifest = std::fs::read_to_string(corpus.join("MANIFEST.tsv")).unwrap();
    let names: Vec<_> = manifest.lines().skip(1).map(|line| line.split('\t').next().unwrap()).collect();
    assert!(names.len() > 100);
    for name in names {
        println!("{name}");
        let source = Source::read(corpus.join(name)).unwrap();
        let mut module = lower(source.text());
        module.for_each_body(structurize);
        assert!(!page(Plan::for_module(&module).with_ptx(&source)).contains("&lt;missing&gt;"));
    }
}
