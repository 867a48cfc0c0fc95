//! What the table says about single instructions. None of this needs ptxas.

use super::ScalarType::{B16, B32, B64, F32, Pred, S32, U32, U64};
use super::spelling::{Spelling, choices};
use super::*;
use crate::DiagnosticKind;

fn leaf(arg: Arg) -> Shape<Arg> {
    Shape::Term(Term::new(arg))
}

fn reg(ty: ScalarType) -> Shape<Arg> {
    leaf(Arg::Reg(ty.into()))
}

fn int(value: i64) -> Shape<Arg> {
    leaf(Arg::Int(value))
}

fn vector(ty: ScalarType, lanes: usize) -> Shape<Arg> {
    Shape::Vector(vec![reg(ty); lanes])
}

fn at(ty: ScalarType) -> Shape<Arg> {
    Shape::Address(vec![reg(ty)])
}

fn resolve(spelling: &str) -> OpcodeDef {
    OpcodeDef::resolve(spelling, &[])
}

fn usage(spelling: &str, operands: &[Shape<Arg>]) -> Usage {
    resolve(spelling).usage(operands).unwrap_or_else(|mismatch| panic!("{}", mismatch.diagnostic))
}

fn accesses(usage: &Usage) -> String {
    let letter = |role: &Role| match role.access {
        Access::Read => 'r',
        Access::Write => 'w',
        Access::ReadWrite => 'x',
    };
    usage.roles.iter().map(letter).collect()
}

fn text(mismatch: &Mismatch) -> String {
    let (diagnostic, help) = (&mismatch.diagnostic, mismatch.diagnostic.help());
    format!("{}{}", diagnostic.message(), help.map(|help| format!("; {help}")).unwrap_or_default())
}

fn unavailable(
    spelling: &str,
    operands: &[Shape<Arg>],
    (major, minor): (u16, u16),
    arch: &str,
) -> Option<String> {
    let arch = Arch::from_name(arch).unwrap();
    resolve(spelling).availability(operands, Version::new(major, minor), arch).err().as_ref().map(text)
}

#[test]
fn names_are_those_of_the_manual_in_any_order_of_modifiers() {
    for (spelling, name) in [
        ("ld.u32.nc.global", "ld"),
        ("shfl.bfly.b32.sync", "shfl.sync"),
        ("sub.s32", "sub"),
        ("add.u32.cc", "add.cc"),
        ("bar.cta.sync", "bar"),
        ("cp.async.bulk.commit_group", "cp.async.bulk.commit_group"),
    ] {
        let def = resolve(spelling);
        assert_eq!((def.name(), def.is_opaque()), (name, false), "{spelling}");
    }
    assert_eq!(resolve("ld.shared::cluster.u32").state_space(), Some(StateSpace::Shared));
}

#[test]
fn a_wrong_spelling_is_opaque_and_says_why() {
    for (spelling, marked, expected) in [
        ("shlf.sync.up.b32", "shlf", "unknown instruction `shlf`; did you mean `shfl`?"),
        (
            "tcgen05.shfit",
            "tcgen05.shfit",
            "unknown instruction `tcgen05.shfit`; did you mean `tcgen05.shift`?",
        ),
        ("ld.globl.u32", ".globl", "`ld` has no modifier `.globl`; did you mean `.global`?"),
        (
            "and.u32",
            ".u32",
            "`and` cannot take `.u32`; in this place it takes `.pred`, `.b16`, `.b32` or `.b64`",
        ),
        ("mul.s32", "mul.s32", "`mul.s32` needs a modifier: `.hi`, `.lo` or `.wide`"),
        ("fma.f32", "fma.f32", "`fma.f32` needs a rounding modifier: `.rn`, `.rz`, `.rm` or `.rp`"),
        (
            "cvt.f32.s32",
            "cvt.f32.s32",
            "`cvt.f32.s32` needs a rounding modifier: `.rn`, `.rz`, `.rm` or `.rp`",
        ),
        ("add.rn.rz.f32", ".rz", "`add` cannot take `.rz` together with `.rn`"),
        ("mul.u32.lo", ".lo", "`.lo` must come straight after `mul`; start with `mul.lo`"),
        ("ld.acquire.u32", ".acquire", "`ld` with `.acquire` needs `.cta`, `.cluster`, `.gpu` or `.sys`"),
    ] {
        let why = resolve(spelling).why_opaque().expect(spelling);
        assert_eq!(text(&why), expected);
        let Place::Spelling(range) = why.place else { panic!("{spelling}: {:?}", why.place) };
        assert_eq!(&spelling[range], marked);
        let kind =
            if expected.starts_with("unknown") { DiagnosticKind::Name } else { DiagnosticKind::Modifier };
        assert_eq!(why.diagnostic.kind(), kind);
    }
}

#[test]
fn strange_spellings_are_opaque() {
    let long = format!("add{}", ".x".repeat(10_000));
    for spelling in [
        "",
        ".",
        "..",
        "add.",
        "é.ü",
        "add|sub.s32",
        "add.{.sat}.s32",
        "tcgen05",
        "mma.m99999999999n9k9",
        &long,
    ] {
        assert!(resolve(spelling).is_opaque(), "{spelling}");
    }
}

#[test]
fn a_branch_with_an_unknown_modifier_is_still_a_branch() {
    let def = resolve("bra.likely");
    assert_eq!((def.is_opaque(), def.control()), (true, Some(Control::Branch)));
}

#[test]
fn wrong_operands_are_named_with_their_place() {
    let tid = leaf(Arg::Special(SpecialReg::LaneId));
    for (spelling, operands, place, expected) in [
        (
            "add.s64",
            vec![reg(B64), reg(B64), reg(S32)],
            Place::Leaf(2),
            "`add.s64` cannot read a `.s32` register; convert it first with `cvt.s64.s32`",
        ),
        (
            "add.s32",
            vec![reg(B32), reg(B32)],
            Place::Instruction,
            "`add.s32` takes 3 operands, but has 2; its operands are d, a, b",
        ),
        (
            "ld.u32",
            vec![reg(B32), reg(B64)],
            Place::Operand(1),
            "operand `a` of `ld.u32` must be an address in brackets; put `[` and `]` around it",
        ),
        (
            "ld.v4.u32",
            vec![vector(B32, 2), at(B64)],
            Place::Operand(0),
            "operand `d` of `ld.v4.u32` must be a vector of 4 elements",
        ),
        (
            "not.b32",
            vec![reg(B32), tid],
            Place::Leaf(1),
            "`not.b32` cannot read the special register `%laneid`; copy it to a register first with `mov.u32`",
        ),
        ("bar.sync", vec![int(16)], Place::Leaf(0), "`bar.sync` needs `a` to be a number from 0 to 15"),
    ] {
        let mismatch = resolve(spelling).usage(&operands).expect_err(spelling);
        assert_eq!((text(&mismatch).as_str(), &mismatch.place), (expected, &place));
    }
}

#[test]
fn roles_follow_the_leaves() {
    let offset = Shape::Address(vec![Shape::Term(Term {
        offset: Some(Arg::Int(4)),
        ..Term::new(Arg::Reg(B64.into()))
    })]);
    assert_eq!(accesses(&usage("ld.v2.u32", &[vector(B32, 2), offset.clone()])), "wwrr");
    assert_eq!(accesses(&usage("st.v2.u32", &[offset, vector(B32, 2)])), "rrrr");
    assert_eq!(accesses(&usage("mov.b64", &[vector(B32, 2), reg(B64)])), "wwr");
    assert_eq!(accesses(&usage("setp.lt.u32", &[Shape::Pair(vec![reg(Pred); 2]), reg(B32), int(1)])), "wwrr");
    assert_eq!(accesses(&usage("red.add.u32", &[at(B64), reg(B32)])), "rr");
    let lane = Term { selector: Selector::from_name(".y"), ..Term::new(Arg::Reg(RegType::vector(B32, 2))) };
    assert_eq!(accesses(&usage("mov.b32", &[Shape::Term(lane), int(0)])), "xr");
}

#[test]
fn a_constant_can_give_way_to_a_register_of_its_role() {
    let mixed = Shape::Vector(vec![reg(B16), int(5)]);
    assert_eq!(usage("st.v2.u8", &[at(B64), mixed]).roles[2].ty, B16);
    assert_eq!(usage("shl.b64", &[reg(B64), reg(B64), int(3)]).roles[2].ty, U32);
    assert!(usage("bar.sync", &[int(1)]).roles[0].checks_value);
    assert!(resolve("cp.async.wait_group").usage(&[reg(U32)]).is_err());
    assert!(resolve("add.f16").usage(&[reg(B16), reg(B16), int(0)]).is_err());
    assert!(resolve("ld.global.u32").usage(&[reg(B32), Shape::Address(vec![int(0)])]).is_err());
}

#[test]
fn accumulators_stay_in_use_until_their_wait() {
    let operands = [vector(F32, 4), vector(B32, 4), reg(U64), reg(Pred), int(1), int(1), int(0)];
    let multiply = usage("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16", &operands);
    assert_eq!(accesses(&multiply), "xxxxrrrrrrrrr");
    let in_use = multiply.roles.iter().take_while(|role| role.in_use_until == Some(AsyncGroup::Wgmma));
    assert_eq!(in_use.count(), 8);
    assert_eq!(usage("wgmma.wait_group.sync.aligned", &[int(0)]).waits_for, Some(AsyncGroup::Wgmma));
    let load = usage("tcgen05.ld.sync.aligned.32x32b.x1.b32", &[vector(B32, 1), at(B32)]);
    assert_eq!(load.roles[0].in_use_until, usage("tcgen05.wait::ld.sync.aligned", &[]).waits_for);
}

#[test]
fn effects_come_from_the_row_its_modifiers_and_its_operands() {
    let load = |spelling| usage(spelling, &[reg(B32), at(B64)]).effects;
    assert_eq!(load("ld.global.u32"), Effects::READS_MEMORY);
    assert_eq!(load("ld.volatile.u32"), Effects::READS_MEMORY | Effects::VOLATILE);
    assert!(load("ld.acquire.gpu.u32").contains(Effects::WRITES_MEMORY | Effects::VOLATILE));
    let read = |special| usage("mov.u32", &[reg(B32), leaf(Arg::Special(special))]).effects;
    assert_eq!((read(SpecialReg::LaneId), read(SpecialReg::Clock)), (Effects::empty(), Effects::VOLATILE));
    let carry = |spelling| {
        let usage = usage(spelling, &[reg(B32), reg(B32), reg(B32)]);
        (usage.reads_carry, usage.writes_carry)
    };
    assert_eq!(
        ["add.u32", "add.cc.u32", "addc.u32", "subc.cc.u32"].map(carry),
        [(false, false), (false, true), (true, false), (true, true)]
    );
}

#[test]
fn effects_that_the_operands_do_not_show() {
    let (one, two) = (vector(B32, 1), vector(B32, 2));
    for (spelling, operands, expected) in [
        ("ldu.global.u32", vec![reg(B32), at(B64)], Effects::READS_MEMORY | Effects::CONVERGENT),
        ("vote.ballot.b32", vec![reg(B32), reg(Pred)], Effects::CONVERGENT | Effects::VOLATILE),
        ("trace.mark", vec![int(5)], Effects::CONVERGENT | Effects::VOLATILE),
        ("spcompress.b8.b2.sp::2:4.x1", vec![one.clone(), one, two, reg(B32)], Effects::CONTROL),
        ("tensormap.query.alloc_class_large.b1024", vec![reg(Pred), at(B64)], Effects::READS_MEMORY),
    ] {
        assert_eq!(usage(spelling, &operands).effects, expected, "{spelling}");
    }
}

#[test]
fn a_wait_replaces_its_reports() {
    let operands = [Shape::Pair(vec![reg(Pred); 2]), reg(ScalarType::B8), at(B64), reg(B64)];
    assert_eq!(accesses(&usage("mbarrier.try_wait.phase_type::primary.b64", &operands)), "wwwrr");
}

#[test]
fn unified_goes_with_whatever_loads_from_global_memory() {
    assert_eq!(accesses(&usage("atom.global.add.u32.unified", &[reg(B32), at(B64), int(1)])), "wrr");
    for (spelling, is_known) in [
        ("atom.cas.b64.unified", true),
        ("ldu.global.u32.unified", true),
        ("multimem.ld_reduce.add.u32.unified", true),
        ("wmma.load.c.sync.aligned.row.m8n8k32.s32.unified", true),
        ("atom.shared.add.u32.unified", false),
        ("red.global.add.u32.unified", false),
    ] {
        assert_eq!(!resolve(spelling).is_opaque(), is_known, "{spelling}");
    }
}

#[test]
fn packed_operands_take_numbers_only_where_ptxas_does() {
    let zeros = |lanes| Shape::Vector(vec![int(0); lanes]);
    for (spelling, stored, is_taken) in [
        ("wmma.store.d.sync.aligned.row.m8n8k32.s32", zeros(2), true),
        ("wmma.store.d.sync.aligned.row.m16n16k16.f16", zeros(4), false),
        ("multimem.st.e4m3x4", int(0), true),
        ("multimem.st.v2.e4m3x4", vector(U32, 2), true),
        ("multimem.st.v2.e4m3x4", zeros(2), false),
    ] {
        assert_eq!(resolve(spelling).usage(&[at(B64), stored]).is_ok(), is_taken, "{spelling}");
    }
    let (one, sums) = (Shape::Vector(vec![leaf(Arg::F64(1f64.to_bits()))]), vector(B64, 2));
    let operands = [sums.clone(), one.clone(), one, sums];
    assert_eq!(accesses(&usage("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", &operands)), "wwrrrr");
}

#[test]
fn every_row_with_sync_or_aligned_is_convergent() {
    for form in table::forms()
        .filter(|form| form.slots().flat_map(choices).any(|word| matches!(word, ".sync" | ".aligned")))
    {
        assert!(form.effects.contains(Effects::CONVERGENT), "{}", form.opcodes);
    }
}

/// A misspelt word in a rule would otherwise switch the rule off unnoticed.
#[test]
fn rules_name_only_words_that_some_row_has() {
    let mut known = rustc_hash::FxHashSet::default();
    for form in table::forms() {
        known.extend(choices(form.opcodes).flat_map(|opcode| Spelling::new(opcode).words));
        known.extend(form.slots().flat_map(choices));
    }
    let check = |condition: &str| {
        for word in condition.split(' ').flat_map(|clause| choices(clause.trim_start_matches('!'))) {
            assert!(known.contains(word), "`{word}` in `{condition}`");
        }
    };
    for form in table::forms() {
        form.for_each_rule(&mut |rule| match rule {
            form::Rule::Needs(condition, list) | form::Rule::Excludes(condition, list) => {
                [condition, list].into_iter().for_each(check)
            }
            form::Rule::Since(condition, _) | form::Rule::Leads(condition) => check(condition),
            _ => {}
        });
        for operand in form.operands {
            if let operand::Presence::With(condition) | operand::Presence::OptionalWith(condition) =
                operand.presence
            {
                check(condition);
            }
        }
    }
}

#[test]
fn availability_knows_versions_families_and_withdrawals() {
    let redux = [reg(B32), reg(B32), int(-1)];
    assert_eq!(unavailable("redux.sync.add.u32", &redux, (7, 0), "sm_80"), None);
    assert_eq!(
        unavailable("redux.sync.add.u32", &redux, (7, 0), "sm_75").unwrap(),
        "`redux.sync.add.u32` needs `.target sm_80` or later; this module has `.target sm_75`"
    );
    let has_tensor_memory =
        |arch| unavailable("tcgen05.fence::after_thread_sync", &[], (9, 5), arch).is_none();
    assert_eq!(
        ["sm_100", "sm_100a", "sm_103f", "sm_101a", "sm_120a"].map(has_tensor_memory),
        [false, true, true, true, false]
    );
    let vote = [reg(Pred), reg(Pred)];
    assert_eq!(unavailable("vote.all.pred", &vote, (6, 4), "sm_60"), None);
    assert!(unavailable("vote.all.pred", &vote, (6, 4), "sm_70").unwrap().contains("use `vote.sync`"));
    let rank = [reg(B32), leaf(Arg::Special(SpecialReg::ClusterCtaRank))];
    assert!(unavailable("mov.u32", &rank, (8, 0), "sm_80").unwrap().starts_with("`%cluster_ctarank` needs"));
}

#[test]
fn a_custom_form_is_checked_like_any_other() {
    const TYPE: OperandType = OperandType::suffix(0);
    const SWIRL: Form = Form::new("swirl", Effects::CONVERGENT)
        .modifiers(&["{.masked}", ".b32|.b64"])
        .operands(&[OperandForm::read_write("d", TYPE), OperandForm::constant("mask").with(".masked")])
        .since(Version::new(9, 0), 100);
    let def = OpcodeDef::resolve("swirl.b64.masked", &[SWIRL]);
    let usage = def.usage(&[reg(B64), int(3)]).unwrap();
    assert_eq!((accesses(&usage).as_str(), usage.effects), ("xr", Effects::CONVERGENT));
    assert!(def.usage(&[reg(B64)]).is_err());
    assert!(
        def.availability(&[reg(B64), int(3)], Version::NEWEST, Arch::from_name("sm_90").unwrap()).is_err()
    );
    assert!(resolve("swirl.b64").is_opaque());
}

#[test]
fn special_registers_are_found_by_name() {
    assert!(SpecialReg::all().all(|reg| SpecialReg::from_name(reg.name()) == Some(reg)));
    assert_eq!(SpecialReg::from_name("%envreg32"), None);
    assert_eq!(
        SpecialReg::from_name("%pm7_64").map(|reg| (reg.ty(), reg.is_volatile())),
        Some((U64.into(), true))
    );
}

#[test]
fn versions_and_targets_exist_or_not() {
    let exists = |(major, minor)| Version::new(major, minor).exists();
    assert_eq!(
        [(0, 9), (1, 0), (2, 4), (8, 8), (8, 9), (9, 5), (10, 0)].map(exists),
        [false, true, false, true, false, true, false]
    );
    let since = |name| Arch::from_name(name).unwrap().since();
    assert_eq!(["sm_90a", "sm_90f", "sm_91"].map(since), [Some(Version::new(8, 0)), None, None]);
}

#[test]
fn directives_know_their_place_and_their_version() {
    let objection = |directive: FuncDirective, is_kernel| {
        let error = directive.availability(is_kernel, Version::new(7, 8), Arch::from_name("sm_80").unwrap());
        error.map(|error| error.message().to_owned())
    };
    assert_eq!(objection(FuncDirective::MaxNReg(32), true), None);
    assert_eq!(objection(FuncDirective::NoReturn, true).unwrap(), "`.noreturn` is allowed only on a `.func`");
    assert_eq!(
        objection(FuncDirective::ExplicitCluster, true).unwrap(),
        "`.explicitcluster` needs `.target sm_90` or later"
    );
}

#[test]
fn known_pragmas_are_typed() {
    assert_eq!(
        ["nounroll", "used_bytes_mask 0xf0", "frequency 32", "frequency", "nounroll 2", "unroll"]
            .map(Pragma::from_text),
        [
            Pragma::NoUnroll,
            Pragma::UsedBytesMask(0xf0),
            Pragma::Frequency(32),
            Pragma::Unknown,
            Pragma::Unknown,
            Pragma::Unknown
        ]
    );
}
