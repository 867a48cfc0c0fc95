//! What `printf` formats, where the text goes, and how two runs' texts compare.

use std::ops::ControlFlow;

use ptxt::interpret::{self, FaultKind, Interpreter, RunError};

use super::{kernel, launch};
use crate::lower;

/// Each thread prints `format`, whose arguments the statements store at `args`.
fn printing(format: &str, stores: &str) -> ptxt::Module {
    let bytes: Vec<_> = format.bytes().chain([0]).map(|byte| byte.to_string()).collect();
    lower(&kernel(&format!(
        ".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 v);
         .global .u8 format[] = {{{}}}; .global .u8 word[] = {{97, 98, 99, 0}}; ---
         .local .align 8 .b8 args[128]; mov.u64 y, word; {stores} cvta.local.u64 x, args; mov.u64 y, format;
         call (r), vprintf, (y, x);",
        bytes.join(",")
    )))
}

#[test]
fn printf_formats_as_c_does() {
    let (int, long, float) =
        ("st.local.u32 [args], -42;", "st.local.u64 [args], -2;", "st.local.f64 [args], 1234.5;");
    let table = [
        ("%d|", int, "-42|"),
        ("%06d", int, "-00042"),
        ("%-6.3i|", int, "-042  |"),
        ("%#hhx", int, "0xd6"),
        ("%#.0o", "st.local.u32 [args], 0;", "0"),
        ("%u", int, "4294967254"),
        ("%llX", long, "FFFFFFFFFFFFFFFE"),
        ("%+f", float, "+1234.500000"),
        ("%12.2E", float, "    1.23E+03"),
        ("%g", float, "1234.5"),
        ("%.2g", float, "1.2e+03"),
        ("%g", "st.local.f64 [args], 0.00001;", "1e-05"),
        ("%05f", "st.local.f64 [args], 0dfff0000000000000;", " -inf"),
        ("%*.2s%%%y", "st.local.u32 [args], 4; st.local.u64 [args+8], y;", "  ab%%y"),
    ];
    for (format, stores, expected) in table {
        assert_eq!(
            interpret::run(&printing(format, stores), &launch(1, 1)).unwrap().printed(),
            expected,
            "{format}"
        );
    }
}

#[test]
fn hexadecimal_floats_are_those_of_c() {
    let table = [
        ("%a", 1.5, "0x1.8p+0"),
        ("%A", -0.1, "-0X1.999999999999AP-4"),
        ("%a", 0.0, "0x0p+0"),
        ("%#a", 4.0, "0x1.p+2"),
        ("%a", 5e-324, "0x0.0000000000001p-1022"),
        ("%.0a", 1.5, "0x2p+0"),
        ("%.1a", 1.03125, "0x1.0p+0"),
        ("%.15a", 1.5, "0x1.800000000000000p+0"),
        ("%+012a", 1.5, "+0x0001.8p+0"),
        ("%05A", f64::INFINITY, "  INF"),
    ];
    for (format, number, expected) in table {
        let module = printing(format, &format!("st.local.u64 [args], {:#x};", f64::to_bits(number)));
        assert_eq!(interpret::run(&module, &launch(1, 1)).unwrap().printed(), expected, "{format}");
    }
}

#[test]
fn conversions_past_the_32nd_stand_as_they_are() {
    let stores: String = (0..32).map(|index| format!("st.local.u32 [args+{}], 7;", 4 * index)).collect();
    let outcome = interpret::run(&printing(&("%d".repeat(33) + "%%"), &stores), &launch(1, 1));
    assert_eq!(outcome.unwrap().printed(), "7".repeat(32) + "%d%");
}

#[test]
fn a_long_field_is_whole_or_a_fault() {
    let run = |format| interpret::run(&printing(format, "st.local.f64 [args], 0.5;"), &launch(1, 1));
    assert_eq!(run("%.70000f").unwrap().printed(), "0.5".to_owned() + &"0".repeat(69_999));
    assert_eq!(run("%.70000d").unwrap().printed(), "0".repeat(70_000));
    assert!(
        matches!(run("%2000000f"), Err(RunError::Fault(fault)) if fault.kind() == FaultKind::OutOfMemory)
    );
}

#[test]
fn text_that_is_kept_has_a_limit() {
    let Err(RunError::Fault(fault)) =
        interpret::run(&printing("%1000000d", "st.local.u32 [args], t;"), &launch(1, 300))
    else {
        panic!("300 MB are too much")
    };
    assert_eq!((fault.kind(), fault.thread()[0]), (FaultKind::OutOfMemory, 268));
    assert_eq!(fault.printed().len(), 268_000_000);
}

#[test]
fn a_printer_gets_each_text_and_may_end_the_run() {
    let (module, mut texts) = (printing("%d,", "st.local.u32 [args], t;"), Vec::new());
    let print = |text: &str| {
        texts.push(text.to_owned());
        if text == "2," { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let result = Interpreter::new(&module).with_printer(print).run(&launch(1, 8));
    assert!(matches!(result, Err(RunError::Fault(fault)) if fault.kind() == FaultKind::Stopped));
    assert_eq!(texts, ["0,", "1,", "2,"]);
}

#[test]
fn texts_are_compared_also_past_what_is_kept() {
    let run = |format, odd_thread: u32| {
        let stores = format!("setp.eq.u32 p, t, {odd_thread}; selp.b32 a, 1, 0, p; st.local.u32 [args], a;");
        let module = printing(format, &stores);
        Interpreter::new(&module).with_printer(|_| ControlFlow::Continue(())).run(&launch(1, 8)).unwrap()
    };
    let differs = |format, threads: [u32; 2]| {
        run(format, threads[0]).differences_from(&run(format, threads[1])).first().map(ToString::to_string)
    };
    assert_eq!(differs("%d", [6, 7]).unwrap(), r#"a thread prints "1", not "0""#);
    assert!(run("%1000000d", 0).printed().len() < 6_000_000);
    assert_eq!(differs("%1000000d", [7, 7]), None);
    assert!(differs("%1000000d", [6, 7]).unwrap().contains("prints something else"));
}

#[test]
fn the_order_of_threads_is_no_difference() {
    let forwards = printing("%d", "st.local.u32 [args], t;");
    // The first warp waits for the second, which prints and ends.
    let backwards = printing("%d", "st.local.u32 [args], t; setp.lt.u32 p, t, 32; @p bar.sync 0;");
    let [forwards, backwards] =
        [forwards, backwards].map(|module| interpret::run(&module, &launch(1, 33)).unwrap());
    assert!(forwards.printed().starts_with("012") && backwards.printed().starts_with("32012"));
    assert_eq!(backwards.differences_from(&forwards), []);
}
