//! Whether code that was written against one declaration of a name can use another.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use crate::Module;
use crate::ir::{FuncDef, Initializer, Slot, Symbol, Var, VarDef, VarType, describe_type, mixes_with};
use crate::isa::{Linkage, Shape};

pub(super) struct Agreement<'a> {
    module: &'a Module,
    /// The variables that code indexes as `a[i]`, which counts in elements.
    indexed: OnceCell<FxHashSet<Var>>,
}

impl<'a> Agreement<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, indexed: OnceCell::new() }
    }

    /// Why `chosen` cannot stand for `other`: what each of the two is or has, in that order.
    pub fn difference(&self, chosen: Symbol, other: Symbol) -> Option<[String; 2]> {
        let module = self.module;
        let kind = |symbol| match symbol {
            Symbol::Func(func) if module.func(func).is_kernel() => "is a kernel",
            Symbol::Func(_) => "is a function",
            Symbol::Var(_) => "is a variable",
        };
        match (chosen, other) {
            (Symbol::Func(a), Symbol::Func(b)) if kind(chosen) == kind(other) => {
                of_funcs(module.func(a), module.func(b))
            }
            (Symbol::Var(a), Symbol::Var(b)) => (!self.can_stand_for(a, b))
                .then(|| [a, b].map(|var| format!("is {}", declared(&module.var(var).ty)))),
            _ => Some([chosen, other].map(|symbol| kind(symbol).into())),
        }
    }

    fn can_stand_for(&self, chosen: Var, other: Var) -> bool {
        let (a, b) = (&self.module.var(chosen).ty, &self.module.var(other).ty);
        let (Some(element), Some(other_element)) = (a.element.data(), b.element.data()) else {
            return (a.space, a.element, &a.dimensions) == (b.space, b.element, &b.dimensions);
        };
        let has_room = match (
            self.module.var(other).linkage,
            size_bytes(self.module.var(chosen)),
            size_bytes(self.module.var(other)),
        ) {
            (Linkage::Common, Some(size), Some(needed)) => size >= needed,
            (_, Some(size), Some(expected)) => size == expected,
            _ => true,
        };
        let is_indexed_alike =
            (element.bits(), a.dimensions.is_empty()) == (other_element.bits(), b.dimensions.is_empty());
        a.space == b.space
            && has_room
            && (is_indexed_alike || !self.indexed.get_or_init(|| indexed_vars(self.module)).contains(&other))
    }
}

/// `None` for an array that leaves its size to another declaration, or to the launch.
pub(super) fn size_bytes(def: &VarDef) -> Option<u64> {
    let mut ty = def.ty.clone();
    if let (Some(extent @ None), Some(Initializer::List(items))) =
        (ty.dimensions.first_mut(), &def.initializer)
    {
        *extent = Some(items.len() as u64);
    }
    ty.size_bytes().filter(|&size| size > 0)
}

fn declared(ty: &VarType) -> String {
    let align = ty.align_bytes.map_or(String::new(), |bytes| format!(" .align {bytes}"));
    format!("`{}{align} {}`", ty.space, describe_type(ty))
}

/// ptxas holds each argument against its parameter in these respects.
fn of_funcs(a: &FuncDef, b: &FuncDef) -> Option<[String; 2]> {
    let fits = |a: &VarType, b: &VarType| {
        let layout =
            |ty: &VarType| (ty.space, ty.size_bytes(), ty.alignment_bytes(), ty.dimensions.is_empty());
        let elements_mix = match (a.element.data(), b.element.data()) {
            (Some(first), Some(second)) => !a.dimensions.is_empty() || mixes_with(first, second),
            _ => a.element == b.element,
        };
        layout(a) == layout(b) && elements_mix
    };
    [("result", &a.results, &b.results), ("parameter", &a.params, &b.params)].into_iter().find_map(
        |(noun, a, b)| {
            if a.len() != b.len() {
                return Some([a, b].map(|list| {
                    format!("has {} {noun}{}", list.len(), if list.len() == 1 { "" } else { "s" })
                }));
            }
            let index = a.iter().zip(b).position(|((_, a), (_, b))| !fits(&a.ty, &b.ty))?;
            Some([a, b].map(|list| format!("has {} as {noun} {index}", declared(&list[index].1.ty))))
        },
    )
}

fn indexed_vars(module: &Module) -> FxHashSet<Var> {
    let mut vars = FxHashSet::default();
    for body in module.funcs().filter_map(|(_, def)| def.body()) {
        for node in body.nodes() {
            let mut shapes: Vec<_> =
                node.inst(&module.cx).into_iter().flat_map(|inst| inst.operands()).collect();
            while let Some(shape) = shapes.pop() {
                shapes.extend(shape.parts());
                if let Shape::Element(parts) = shape
                    && let Shape::Term(array) = &parts[0]
                    && let Slot::Input(input) = array.leaf
                    && let Some(var) = body.at(node.inputs()[input]).as_var(&module.cx)
                {
                    vars.insert(var);
                }
            }
        }
    }
    vars
}
