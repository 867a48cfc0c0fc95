//! Values worked out by hand, and the table that a GPU recorded.

use std::collections::BTreeMap;
use std::process::Command;

use super::number::Packed;
use super::*;

fn hex_list(text: &str) -> Vec<u64> {
    text.split(',').map(|number| u64::from_str_radix(number, 16).expect("hexadecimal")).collect()
}

/// Whether `ours` and the hardware's result of an approximate instruction differ by no more than the manual's
/// bound, plus the half place by which ours is rounded.
fn is_within_bound(text: &str, inputs: &[u64], ours: u64, recorded: u64) -> bool {
    let spelling = Spelling::new(text);
    let packed = Packed::of(&spelling, 0).unwrap();
    let format = packed.float().unwrap();
    (0..packed.count).all(|index| {
        let [x, ours, recorded] =
            [inputs[0], ours, recorded].map(|bits| bits >> (index * packed.stride_bits));
        let last_place = (format.decode(ours ^ 1) - format.decode(ours)).abs();
        let [x, ours, recorded] = [x, ours, recorded].map(|bits| format.decode(bits));
        let absolute = f64::exp2;
        let relative = |power| absolute(power) * ours.abs();
        let bound = match (spelling.words[0], format) {
            ("sin" | "cos", _) if x.abs() <= std::f64::consts::TAU => absolute(-20.5),
            ("sin" | "cos", _) if x.abs() <= 100.0 * std::f64::consts::PI => absolute(-14.7),
            ("sin" | "cos", _) => f64::INFINITY,
            ("lg2", _) if 0.5 < x && x < 2.0 => absolute(-22.0),
            ("lg2", _) => relative(-22.0),
            ("tanh", FloatFormat::F16) => absolute(-10.987),
            ("tanh", FloatFormat::BF16) => absolute(-8.0),
            ("tanh", _) => relative(-11.0),
            ("ex2", FloatFormat::F16) => relative(-9.9),
            ("ex2", FloatFormat::BF16) => relative(-7.0),
            // The manual gives no bound here; the upper word has 20 bits of fraction.
            (_, FloatFormat::F64) if spelling.has(".ftz") => relative(-19.0),
            ("sqrt", _) => relative(-23.0),
            ("rsqrt", _) => relative(-22.9),
            ("rcp", _) => last_place,
            _ => 2.0 * last_place,
        };
        ours == recorded
            || ours.is_nan() && recorded.is_nan()
            || ours.is_finite() && (ours - recorded).abs() <= bound + last_place / 2.0
    })
}

#[test]
#[ignore = "needs PTXT_SHARED and xz"]
fn shared_results_of_the_hardware_match() {
    let path = std::env::var("PTXT_SHARED").expect("PTXT_SHARED is set") + "/gpu/semantics.tsv.xz";
    let table = String::from_utf8(Command::new("xz").args(["-dc", &path]).output().unwrap().stdout).unwrap();
    let mut operations = BTreeMap::new();
    let mut counts = BTreeMap::<_, usize>::new();
    let mut wrong = BTreeMap::<_, Vec<_>>::new();
    for line in table.lines().skip(1) {
        let [text, inputs, results, class] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let operation = operations.entry(text).or_insert_with(|| Operation::spelled(text).expect(text));
        let (mut inputs, mut results) = (hex_list(inputs), hex_list(results));
        // The table has borrows, where the hardware's flag is their opposite.
        if text.starts_with("subc") {
            inputs[2] ^= 1;
        }
        if text.starts_with("sub") && text.contains(".cc") {
            results[1] ^= 1;
        }
        let ours = operation.apply(&inputs);
        let certainty = operation.certainty(&inputs);
        let is_right = match class {
            "approx" => {
                certainty == Certainty::Approximate && is_within_bound(text, &inputs, ours[0], results[0])
            }
            "unspecified" => certainty == Certainty::Unspecified && ours.starts_with(&results),
            "unstable" => certainty != Certainty::Exact && ours.starts_with(&results),
            _ => certainty != Certainty::Approximate && ours.starts_with(&results),
        };
        *counts.entry(class).or_default() += 1;
        if !is_right {
            wrong.entry(text).or_default().push(format!("{line}: got {:x?}, {certainty:?}", &*ours));
        }
    }
    println!("{counts:?} rows of {} instructions", operations.len());
    for rows in wrong.values() {
        println!("{} wrong, such as\n  {}", rows.len(), rows[..rows.len().min(3)].join("\n  "));
    }
    assert!(wrong.is_empty() && counts["exact"] > 100_000);
}
