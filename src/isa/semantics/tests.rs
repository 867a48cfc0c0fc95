//! Holds decoding and encoding to each other, on spellings drawn from every row of the table.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::isa::spelling::choices;
use crate::isa::{Form, modifiers, table};

fn resolve(spelling: &str) -> OpcodeDef {
    OpcodeDef::resolve(spelling, &[])
}

/// For each choice of each slot of `form`, some spellings that have it.
fn spellings(form: &Form, rng: &mut Rng) -> BTreeSet<String> {
    let slots: Vec<_> = [form.opcodes].into_iter().chain(form.slots()).collect();
    let mut found = BTreeSet::new();
    for (wanted_slot, wanted) in
        slots.iter().enumerate().flat_map(|(at, slot)| choices(slot).map(move |it| (at, it)))
    {
        let random = || {
            let keep_percent = rng.u8(10..90);
            let word = |(at, slot): (usize, &&'static str)| match at {
                _ if at == wanted_slot => wanted,
                _ if slot.starts_with('{') && rng.u8(0..100) >= keep_percent => "",
                _ => rng.choice(choices(slot).collect::<Vec<_>>()).expect("a slot has choices"),
            };
            slots.iter().enumerate().map(word).collect::<String>()
        };
        let fits = |text: &String| modifiers::fits(form, &Spelling::new(text));
        found.extend(std::iter::repeat_with(random).take(200).filter(fits).take(2));
    }
    found
}

#[test]
fn encoding_and_reordering_keep_the_meaning() {
    let (mut rng, mut reordered) = (Rng::with_seed(1), 0);
    for form in table::forms().chain([&table::POINTER]) {
        let spellings = spellings(form, &mut rng);
        assert!(!spellings.is_empty(), "no spelling fits {form:?}");
        for text in spellings {
            let opcode = resolve(&text);
            if let Some(encoded) = opcode.semantics().encode() {
                assert_eq!(resolve(&encoded).semantics(), opcode.semantics(), "{text} became {encoded}");
            }
            // Types and the like keep their order among themselves.
            let mut words = Spelling::new(&text).words;
            let (from, to) = (rng.usize(..words.len()), rng.usize(..words.len()));
            words.swap(from, to);
            let other = resolve(&words.concat());
            if from != to && !other.is_opaque() && other.words_in_one_order() == opcode.words_in_one_order() {
                assert_eq!(other.semantics(), opcode.semantics(), "{text} and {}", other.spelling());
                assert_eq!(other.meaning_key(), opcode.meaning_key());
                reordered += 1;
            }
        }
    }
    assert!(reordered > 1000, "only {reordered} spellings could be reordered");
}

#[test]
fn every_form_of_the_common_instructions_has_a_family() {
    const NAMES: &str = "ld ldu st atom red mov setp set selp slct cvta isspacep bar barrier barrier.cluster shfl.sync \
                         vote.sync match.sync redux.sync cp.async wmma.load wmma.store wmma.mma div mad shf vadd4 \
                         fence membar mma mma.sp ldmatrix stmatrix wgmma.mma_async st.async red.async tex tld4";
    let mut rng = Rng::with_seed(1);
    for name in NAMES.split(' ') {
        let rows =
            table::forms().filter(|form| choices(form.name.unwrap_or(form.opcodes)).any(|it| it == name));
        let spellings: Vec<_> = rows.flat_map(|form| spellings(form, &mut rng)).collect();
        assert!(!spellings.is_empty(), "{name}");
        for text in spellings {
            assert!(resolve(&text).semantics().encode().is_some(), "{text}");
        }
    }
}

#[test]
fn modifiers_are_written_as_compilers_write_them() {
    for (text, usual) in [
        ("add.f32.ftz.rn", "add.rn.ftz.f32"),
        ("setp.u32.lo.and", "setp.lt.and.u32"),
        ("ld.weak.v4.f32.shared::cta", "ld.shared.v4.f32"),
        ("ld.nc.L1::evict_last.global.u8", "ld.global.nc.L1::evict_last.u8"),
        ("atom.add.global.gpu.relaxed.noftz.bf16x2", "atom.relaxed.gpu.global.add.noftz.bf16x2"),
        ("cvt.s32.sat.f32.rzi", "cvt.rzi.sat.s32.f32"),
        ("barrier.cta.aligned.sync", "bar.sync"),
        ("shfl.b32.idx.sync", "shfl.sync.idx.b32"),
        ("vadd4.sat.u32.s32.u32", "vadd4.u32.s32.u32.sat"),
    ] {
        assert_eq!(resolve(text).semantics().encode().as_deref(), Some(usual));
    }
}

#[test]
fn different_instructions_have_different_keys() {
    for (one, other) in [
        ("cvt.rn.f32.s32", "cvt.rn.f32.u32"),
        ("cvt.u32.u16", "cvt.u16.u32"),
        ("barrier.sync", "bar.sync"),
        ("ld.shared.u32", "ld.shared::cluster.u32"),
        ("fence.sc.gpu", "fence.sc.sys"),
        ("sin.approx.ftz.f32", "sin.approx.ftz.2pi.f32"),
    ] {
        assert!(!resolve(one).is_opaque() && !resolve(other).is_opaque());
        assert_ne!(resolve(one).meaning_key(), resolve(other).meaning_key());
    }
}

#[test]
fn what_has_no_family_has_a_kind() {
    for (text, kind) in [
        ("cp.async.bulk.commit_group", OtherKind::CommitBulk),
        ("cp.async.commit_group", OtherKind::CommitCopies),
        ("cp.async.bulk.wait_group.read", OtherKind::WaitForBulkReads),
        ("sust.p.1d.b32.trap", OtherKind::Unlisted),
    ] {
        assert_eq!(resolve(text).semantics(), Semantics::Other(kind));
    }
    assert_eq!(resolve("ld.nonsense.u32").semantics(), Semantics::Opaque);
    assert!(resolve(&Semantics::Other(OtherKind::Sleep).to_spelling()).is_opaque());
}
