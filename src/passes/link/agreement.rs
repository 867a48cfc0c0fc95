//! Whether code that was written against one declaration of a name can use another.

use std::cell::OnceCell;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::Module;
use crate::diagnostic::counted;
use crate::ir::{FuncDef, Slot, Symbol, Var, VarDef, VarType, describe_type, mixes_with};
use crate::isa::{FuncDirective, Linkage, Shape, SymbolAttribute};

pub(super) struct Agreement<'a> {
    module: &'a Module,
    uses: OnceCell<Uses>,
}

/// The variables that code names in a way that depends on their declarations.
#[derive(Default)]
struct Uses {
    /// As `a[i]`, which counts in elements.
    indexed: FxHashSet<Var>,
    /// As `[a].unified`, which needs the attribute.
    unified: FxHashSet<Var>,
}

impl<'a> Agreement<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, uses: OnceCell::new() }
    }

    /// Why `chosen` cannot stand for `other`: what each of the two is or has, in that order.
    ///
    /// An import may be smaller than `chosen` if it has one of the `common_sizes`.
    pub fn difference(
        &self,
        chosen: Symbol,
        other: Symbol,
        common_sizes: &FxHashSet<u64>,
    ) -> Option<[String; 2]> {
        let module = self.module;
        let kind = |symbol| match symbol {
            Symbol::Func(func) if module.func(func).is_kernel() => "is a kernel",
            Symbol::Func(_) => "is a function",
            Symbol::Var(_) => "is a variable",
        };
        match (chosen, other) {
            (Symbol::Func(a), Symbol::Func(b)) if kind(chosen) == kind(other) => {
                let (a, b) = (module.func(a), module.func(b));
                of_funcs(a, b).or_else(|| of_attributes(&a.attributes, &b.attributes, || false))
            }
            (Symbol::Var(a), Symbol::Var(b)) if self.can_stand_for(a, b, common_sizes) => {
                let needs_unified = || self.uses().unified.contains(&b);
                of_attributes(&module.var(a).attributes, &module.var(b).attributes, needs_unified)
            }
            (Symbol::Var(a), Symbol::Var(b)) => Some([a, b].map(|var| {
                let def = module.var(var);
                let initialised = if def.initializer.is_some() { " with an initialiser" } else { "" };
                format!("is {}{initialised}", declared(&def.ty))
            })),
            _ => Some([chosen, other].map(|symbol| kind(symbol).into())),
        }
    }

    fn uses(&self) -> &Uses {
        self.uses.get_or_init(|| uses_of_vars(self.module))
    }

    fn can_stand_for(&self, chosen: Var, other: Var, common_sizes: &FxHashSet<u64>) -> bool {
        let [chosen_def, other_def] = [chosen, other].map(|var| self.module.var(var));
        let (a, b) = (&chosen_def.ty, &other_def.ty);
        let (Some(element), Some(other_element)) = (a.element.data(), b.element.data()) else {
            return (a.space, a.element, &a.dimensions) == (b.space, b.element, &b.dimensions);
        };
        let has_room = match (other_def.linkage, size_bytes(chosen_def), size_bytes(other_def)) {
            (Linkage::Common, Some(size), Some(needed)) => size >= needed,
            (Linkage::Extern, Some(size), Some(needed)) if common_sizes.contains(&needed) => size >= needed,
            (_, Some(size), Some(expected)) => size == expected,
            _ => true,
        };
        let is_indexed_alike =
            (element.bits(), a.dimensions.is_empty()) == (other_element.bits(), b.dimensions.is_empty());
        a.space == b.space && has_room && (is_indexed_alike || !self.uses().indexed.contains(&other))
    }
}

/// `None` for an array that leaves its size to another declaration, or to the launch.
pub(super) fn size_bytes(def: &VarDef) -> Option<u64> {
    def.size_bytes().filter(|&size| size > 0)
}

fn declared(ty: &VarType) -> String {
    let align = ty.align_bytes.map_or(String::new(), |bytes| format!(" .align {bytes}"));
    format!("`{}{align} {}`", ty.space, describe_type(ty))
}

/// `.managed` has to be on both or neither. `.unified` may be left out, unless code needs it of the chosen one.
fn of_attributes(
    chosen: &[SymbolAttribute],
    other: &[SymbolAttribute],
    needs_unified: impl FnOnce() -> bool,
) -> Option<[String; 2]> {
    let managed = [chosen, other].map(|list| list.contains(&SymbolAttribute::Managed));
    if managed[0] != managed[1] {
        return Some(managed.map(|is| if is { "is `.managed`" } else { "is not `.managed`" }.into()));
    }
    let uuids = [chosen, other].map(|list| {
        list.iter().find_map(|attribute| match *attribute {
            SymbolAttribute::Unified(upper, lower) => Some(format!("is `.unified({upper}, {lower})`")),
            SymbolAttribute::Managed => None,
        })
    });
    let differ = match &uuids {
        [Some(a), Some(b)] => a != b,
        [None, Some(_)] => needs_unified(),
        [_, None] => false,
    };
    differ.then(|| uuids.map(|uuid| uuid.unwrap_or_else(|| "is not `.unified`".into())))
}

/// ptxas holds each argument against its parameter in these respects, and nvlink the registers that a call preserves.
fn of_funcs(a: &FuncDef, b: &FuncDef) -> Option<[String; 2]> {
    let conventions = [a, b].map(|def| {
        let is_abi = |it: &&FuncDirective| {
            matches!(it, FuncDirective::AbiPreserve(_) | FuncDirective::AbiPreserveControl(_))
        };
        let listed = def.directives.iter().filter(is_abi).map(|it| format!("`{it}`")).sorted().join(" and ");
        format!("has {}", if listed.is_empty() { "no `.abi_preserve`" } else { &listed })
    });
    if conventions[0] != conventions[1] {
        return Some(conventions);
    }
    let fits = |a: &VarType, b: &VarType| {
        let layout =
            |ty: &VarType| (ty.space, ty.size_bytes(), ty.alignment_bytes(), ty.dimensions.is_empty());
        let elements_mix = match (a.element.data(), b.element.data()) {
            (Some(first), Some(second)) => !a.dimensions.is_empty() || mixes_with(first, second),
            _ => a.element == b.element,
        };
        layout(a) == layout(b) && elements_mix
    };
    let lists = [("result", &a.results, &b.results), ("parameter", &a.params, &b.params)];
    lists.into_iter().find_map(|(noun, a, b)| {
        if a.len() != b.len() {
            return Some([a, b].map(|list| format!("has {}", counted(list.len(), noun))));
        }
        let index = a.iter().zip(b).position(|((_, a), (_, b))| !fits(&a.ty, &b.ty))?;
        Some([a, b].map(|list| format!("has {} as {noun} {index}", declared(&list[index].1.ty))))
    })
}

fn uses_of_vars(module: &Module) -> Uses {
    let (cx, mut uses) = (&*module.cx, Uses::default());
    for body in module.funcs().filter_map(|(_, def)| def.body()) {
        for node in body.nodes() {
            if node.opcode(cx).is_some_and(|opcode| opcode.has_unified_address()) {
                uses.unified.extend(node.inputs().iter().filter_map(|&input| body.at(input).as_var(cx)));
            }
            let mut shapes: Vec<_> = node.inst(cx).into_iter().flat_map(|inst| inst.operands()).collect();
            while let Some(shape) = shapes.pop() {
                shapes.extend(shape.parts());
                if let Shape::Element(parts) = shape
                    && let Shape::Term(array) = &parts[0]
                    && let Slot::Input(input) = array.leaf
                {
                    uses.indexed.extend(body.at(node.inputs()[input]).as_var(cx));
                }
            }
        }
    }
    uses
}
