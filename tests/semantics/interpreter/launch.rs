//! Launch files and written arguments, good and bad.

use ptxt::interpret::{self, RunError};
use ptxt::launch::{Arg, Buffer, Compare, Contents, DataType, Launch, Scalar};

use super::{kernel, launch};
use crate::lower;

fn parse(keys: &str) -> Result<Launch, ptxt::Error> {
    Launch::from_json(
        &format!(r#"{{"entry": "k", "grid": [1, 1, 1], "block": [2, 1, 1], {keys}}}"#),
        "folder",
    )
}

#[test]
fn a_launch_file_is_read_without_its_buffers() {
    let read = parse(
        r#""format": "ptxt-launch", "format_version": 1, "metadata": {"by": [1]}, "description": "any", "shared_bytes": 8,
        "buffers": [{"name": "x", "type": "f32", "count": 4, "input": "x.bin", "expected": "y.bin",
                     "compare": {"kind": "tolerance", "rel": 0.5}}],
        "args": [{"type": "struct", "fields": [{"type": "s8", "value": -1}, {"type": "ptr", "buffer": "x", "offset": -4}]},
                 {"type": "u64", "value": 18446744073709551615}, {"type": "f32", "value": "-inf"}],
        "bench": {"grid": [9, 1, 1], "block": [1, 1, 1]}"#,
    )
    .unwrap();
    let file = |name| Contents::File(std::path::Path::new("folder").join(name));
    let buffer = Buffer::new("x", DataType::F32, 4, file("x.bin")).with_expected(file("y.bin"));
    assert_eq!(read.buffers(), [buffer.with_compare(Compare::Tolerance { rel: 0.5, abs: 0.0 })]);
    let fields = vec![(-1i8).into(), Arg::Pointer { buffer: "x".into(), offset_bytes: -4 }];
    assert_eq!(read.args(), [Arg::Struct(fields), u64::MAX.into(), f32::NEG_INFINITY.into()]);
    assert_eq!(read.args()[0].leaves().map(|(offset, _)| offset).collect::<Vec<_>>(), [0, 1]);
    assert_eq!(read.bench(), Some(&Launch::new("k", [9, 1, 1], [1, 1, 1])));
}

#[test]
fn a_bad_launch_file_says_why() {
    let buffer = |keys: &str| format!(r#""buffers": [{{"type": "u8", "count": 1, {keys}}}]"#);
    let table = [
        (r#""format_version": 2, "args": 5"#.to_owned(), "has `format_version` 2, and this ptxt reads 1"),
        (r#""format": "ptxt-stats""#.into(), r#"its `format` is "ptxt-stats""#),
        (r#""cluster": [2, 1, 1]"#.into(), "`cluster` of [2, 1, 1] does not divide"),
        (r#""bench": {"entry": "j", "grid": [1, 1, 1], "block": [1, 1, 1]}"#.into(), "has no `entry`"),
        (r#""bench": {"grid": [1, 0, 1], "block": [1, 1, 1]}"#.into(), "the grid is 0 along y"),
        (r#""bench": {"grid": [1, 1, 1], "block": [64, 32, 1]}"#.into(), "has 2048 threads"),
        (r#""args": [{"type": "u8", "value": 256}]"#.into(), "argument 0: `256` is not a value of type `u8`"),
        (r#""args": [{"type": "int", "value": 1}]"#.into(), "`int` is not one of the types"),
        (r#""args": [{"type": "ptr", "buffer": "x"}]"#.into(), "no buffer has that name"),
        (buffer(r#""name": "../x""#), "cannot name a buffer"),
        (buffer(r#""name": "x", "expcted": "f""#), "unknown field `expcted`"),
        (buffer(r#""name": "x", "fill": 1, "input": "f""#), "only one of"),
        (buffer(r#""name": "x", "random": {"min": 1, "max": 0}"#), "which is empty"),
        (buffer(r#""name": "x", "base64": "?""#), "`base64` is malformed"),
        (buffer(r#""name": "x", "pointers": [{"at": 100, "buffer": "x"}]"#), "no room for a pointer"),
        (r#""variables": [{"name": "v", "type": "u64", "count": 1, "pointers": [{"at": 0, "buffer": "y"}]}]"#.into(), "`v` points at `y`"),
    ];
    for (keys, message) in table {
        let error = parse(&keys).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_launch_that_does_not_fit_is_refused() {
    let (plain, fitting) = (kernel("mov.u32 r, 0;"), || launch(1, 2));
    let table = [
        (plain.clone(), Launch::new("j", [1; 3], [1; 3]), "no kernel `j` (did you mean `k`?)"),
        (plain.clone(), fitting().with_args([1.into()]), "is 3, but `k` takes 2"),
        (
            plain.clone(),
            Launch::new("k", [1; 3], [1; 3]).with_args([1u64.into(), 1.into()]),
            "argument 1 has 4 bytes",
        ),
        (plain.replacen(") {", ") .reqntid 4 {", 1), fitting(), "needs a block of [4], not [2, 1, 1]"),
        (plain.replacen(") {", ") .maxntid 1 {", 1), fitting(), "allows 1 threads"),
        (plain.replacen(") {", ") .reqnctapercluster 2 {", 1), fitting(), "does not divide the grid"),
        (
            plain.clone(),
            fitting().with_buffer(Buffer::zeroed("big", DataType::U64, u64::MAX)),
            "more than 4 GiB",
        ),
        (plain.clone(), fitting().with_shared_bytes(u32::MAX), "of `.shared` memory"),
        (kernel(".global .b8 g[9999999999]; --- mov.u64 x, g;"), fitting(), "more than 4 GiB"),
        (
            plain,
            fitting().with_buffer(Buffer::new("b", DataType::U16, 2, Contents::Bytes(vec![0]))),
            "or 4 bytes, but",
        ),
    ];
    for (text, launch, message) in table {
        let Err(RunError::Launch(error)) = interpret::run(&lower(&text), &launch) else {
            panic!("{message}")
        };
        assert!(error.to_string().contains(message), "{error}");
    }
}

#[test]
fn written_arguments_take_their_types_from_the_kernel() {
    let module =
        lower(".version 8.3\n.target sm_90\n.entry k(.param .u32 a, .param .b32 b, .param .f64 c) {}");
    let written = |texts: &[&str]| Launch::new("k", [1; 3], [1; 3]).with_parsed_args(&module, texts, 0);
    let launch = written(&["-1", "2.0", "3", "x=u8[2]:7", "f32:0x1,@x"]).unwrap();
    let fields = vec![f32::from_bits(1).into(), Arg::pointer("x")];
    assert_eq!(
        launch.args(),
        [(-1).into(), 2f32.into(), 3f64.into(), Arg::pointer("x"), Arg::Struct(fields)]
    );
    assert_eq!(launch.buffers(), [Buffer::new("x", DataType::U8, 2, Contents::Repeat(7u8.into()))]);
    for bad in ["2.5", "u8[", "u8[2]x", "u8[2]:1..x", "u8[2]:300", "missing.npy"] {
        assert!(written(&[bad]).unwrap_err().to_string().contains("argument 0: "), "{bad}");
    }
}

#[test]
fn an_argument_has_to_be_of_its_parameters_kind() {
    let module = lower(".version 8.3\n.target sm_90\n.entry k(.param .s8 a, .param .f64 b) {}");
    let refusal = |texts: [&str; 2]| {
        let launch = Launch::new("k", [1; 3], [1; 3]).with_parsed_args(&module, texts, 0);
        launch.and_then(|launch| Ok(interpret::run(&module, &launch)?)).err().map(|error| error.to_string())
    };
    assert_eq!(refusal(["0xc8", "2"]), None);
    assert!(refusal(["200", "2"]).unwrap().contains("`200` is not a value of type `s8`"));
    assert!(refusal(["1", "s64:2"]).unwrap().contains("argument 1 is an integer, but `k` takes `.f64`"));
    assert!(refusal(["1", "f64[2]"]).unwrap().contains("argument 1 is a pointer"));
}

#[test]
fn a_float_just_past_a_tie_rounds_up() {
    let bits = |ty, text| Scalar::parse(ty, text).unwrap().bits();
    assert_eq!(bits(DataType::F16, "1.00048828126"), 0x3c01);
    assert_eq!(bits(DataType::Bf16, "1.00390625001"), 0x3f81);
    assert_eq!(bits(DataType::F32, "1.00000005960464477539062501"), 0x3f80_0001);
    assert_eq!([bits(DataType::F16, "nan"), bits(DataType::F16, "-inf")], [0x7e00, 0xfc00]);
}

#[test]
fn a_tolerance_is_relative_to_what_is_wanted() {
    let accepts = |got: f32, want: f32| {
        Compare::Tolerance { rel: 0.5, abs: 1.0 }.accepts(Scalar::from(got), want.into())
    };
    assert!(accepts(4.0, 10.0) && !accepts(10.0, 4.0));
    assert!(accepts(f32::NAN, -f32::NAN) && !accepts(1.0, f32::NAN) && !accepts(1.0, f32::INFINITY));
    assert!(!Compare::Exact.accepts(0f32.into(), (-0f32).into()));
}

#[test]
fn a_tolerance_tells_large_integers_apart() {
    let accepts = |abs| {
        ptxt::launch::Compare::Tolerance { rel: 0.0, abs }.accepts(u64::MAX.into(), (u64::MAX - 2).into())
    };
    assert_eq!([1.5, 2.0].map(accepts), [false, true]);
}
