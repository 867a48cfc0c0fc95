//! What `Pointers` says of each access holds in every run, and explicit pointers compute what plain ones do.

use std::collections::{BTreeSet, HashMap, HashSet};

use ptxt::Module;
use ptxt::analysis::{Aliasing, Base, MemoryAccess, Pointers};
use ptxt::interpret::{Allocation, Interpreter, LaneAccess, Observer, Warp};
use ptxt::ir::{Func, Node};
use ptxt::isa::StateSpace;
use ptxt::launch::{Arg, Buffer, DataType, Launch};
use ptxt::passes::{Pipeline, structurize};

use crate::generate::Kernel;
use crate::judge::Judge;
use crate::{lower, seeds, shared_cases};

/// Holds each access against its prediction, and keeps who touched each byte.
struct Watcher<'a> {
    pointers: &'a HashMap<Func, Pointers>,
    /// The accesses that have run, numbered as they came.
    seen: Vec<(Func, &'a MemoryAccess)>,
    numbers: HashMap<(Func, Node), usize>,
    extents: HashSet<(usize, Allocation, u64, u64)>,
    /// Where each pointer parameter was seen to point, by the accesses at constant offsets.
    starts: HashMap<Base, (Allocation, u64)>,
    wrong: BTreeSet<String>,
}

impl Observer for Watcher<'_> {
    fn access(&mut self, warp: &Warp<'_>, node: Node, seen: &LaneAccess) {
        let [access] = self.pointers[&warp.func()].accesses_of(node) else { return };
        let number = *self.numbers.entry((warp.func(), node)).or_insert_with(|| {
            self.seen.push((warp.func(), access));
            self.seen.len() - 1
        });
        if !self.extents.insert((number, seen.allocation, seen.offset_bytes, seen.size_bytes)) {
            return;
        }
        let (pointer, offset) = (access.pointer(), access.pointer().offset());
        let is_in_base = match pointer.base() {
            Some(base @ Base::Param { .. }) => offset.as_constant().is_none_or(|bytes| {
                let start = (seen.allocation, seen.offset_bytes.wrapping_sub(bytes.cast_unsigned()));
                *self.starts.entry(base).or_insert(start) == start
            }),
            Some(base) => {
                let remainder =
                    offset.stride_bytes().map_or(seen.offset_bytes, |stride| seen.offset_bytes % stride);
                let is_inside = seen.space == StateSpace::Param
                    || [Allocation::Var(base.var()), Allocation::DynamicShared].contains(&seen.allocation);
                // A disguised offset may lead to another variable, and then says nothing of the place in that.
                (is_inside && remainder == offset.remainder_bytes())
                    || (seen.allocation != Allocation::Var(base.var()) && !pointer.stays_in_base())
            }
            None => true,
        };
        let is_in_space =
            pointer.space().is_none_or(|space| space == seen.space || seen.space == StateSpace::Param);
        if !(is_in_base
            && is_in_space
            && seen.address.is_multiple_of(pointer.align_bytes().into())
            && access.size_bytes().is_none_or(|size| seen.size_bytes <= size.into()))
        {
            self.wrong.insert(format!("{access:?} does not describe an access to {:?}", seen.allocation));
        }
    }
}

/// The first wrong claim; or else how many accesses ran, and how many of them have a base.
fn check(module: &Module, launch: &Launch, aliasing: Aliasing) -> Result<(usize, usize), String> {
    let pointers = module.funcs().map(|(func, def)| (func, Pointers::of(module.cx(), def))).collect();
    let (seen, numbers, extents, starts, wrong) = Default::default();
    let mut watcher = Watcher { pointers: &pointers, seen, numbers, extents, starts, wrong };
    Interpreter::new(module)
        .with_observer(&mut watcher)
        .run(launch)
        .map_err(|failure| failure.to_string())?;
    watcher.wrong.pop_first().map_or(Ok(()), Err)?;

    let mut visitors = HashMap::<_, BTreeSet<usize>>::new();
    for &(number, allocation, start, size) in &watcher.extents {
        (start..start + size)
            .for_each(|byte| _ = visitors.entry((allocation, byte)).or_default().insert(number));
    }
    for together in visitors.into_values().collect::<HashSet<_>>() {
        let together: Vec<_> = together.into_iter().map(|number| watcher.seen[number]).collect();
        for (index, &(func, a)) in together.iter().enumerate() {
            let is_called_disjoint =
                |&&(other, b): &&(Func, _)| other == func && !pointers[&func].may_overlap(a, b, aliasing);
            if let Some((_, b)) = together[index..].iter().find(is_called_disjoint) {
                return Err(format!("{a:?} overlaps {b:?}"));
            }
        }
    }
    Ok((
        watcher.seen.len(),
        watcher.seen.iter().filter(|(_, access)| access.pointer().base().is_some()).count(),
    ))
}

/// Checks each kernel as a graph, structured, and with explicit pointers. Gives the share of accesses with a base.
fn assert_sound(kernels: impl IntoIterator<Item = Kernel>) -> f64 {
    let lowering: Pipeline = "lower-pointers".parse().unwrap();
    let (mut all, mut based) = (0, 0);
    for kernel in kernels {
        let aliasing = if kernel.pointers_alias { Aliasing::MayAlias } else { Aliasing::NoAlias };
        let counts = |module: &Module| {
            check(module, &kernel.launch, aliasing).unwrap_or_else(|wrong| panic!("{}: {wrong}", kernel.name))
        };
        let mut module = lower(&kernel.text);
        counts(&module);
        module.for_each_body(structurize);
        let (ran, with_base) = counts(&module);
        (all, based) = (all + ran, based + with_base);
        lowering.run(&mut module).unwrap();
        counts(&module);
    }
    println!("{based} of the {all} accesses that ran have a base");
    based as f64 / all as f64
}

#[test]
fn pointers_describe_the_accesses_of_generated_kernels() {
    assert!(assert_sound(seeds(10).map(Kernel::new)) > 0.7);
}

#[test]
#[ignore = "needs PTXT_SHARED"]
fn pointers_describe_the_accesses_of_shared_cases() {
    assert!(assert_sound(shared_cases()) > 0.9);
}

#[test]
fn a_false_promise_is_caught() {
    let module = lower(
        ".version 8.0 .target sm_80 .address_size 64
        .entry copy(.param .u64 from, .param .u64 to) {
            .reg .b64 a, b; .reg .b32 x;
            ld.param.u64 a, [from]; ld.param.u64 b, [to];
            ld.global.u32 x, [a]; st.global.u32 [b], x;
        }",
    );
    let launch = Launch::new("copy", [1; 3], [1; 3])
        .with_buffer(Buffer::zeroed("both", DataType::U32, 1))
        .with_args([Arg::pointer("both"), Arg::pointer("both")]);
    assert_eq!(check(&module, &launch, Aliasing::MayAlias), Ok((4, 4)));
    assert!(check(&module, &launch, Aliasing::NoAlias).unwrap_err().contains("overlaps"));
}

#[test]
fn the_passes_on_memory_keep_results_one_after_the_other() {
    let pipeline = "inline-calls,promote-slots,infer-spaces,clean-up,forward-loads,remove-dead-stores,merge-accesses,\
        lower-pointers,analyze-uses,lift-pointers";
    for kernel in seeds(6).map(Kernel::new) {
        Judge::new(&kernel).check(&pipeline.parse().unwrap()).unwrap_or_else(|failure| panic!("{failure}"));
    }
}
