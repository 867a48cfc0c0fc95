//! Lists each distinct construct that lifting a module would write, and that some version or target lacks.
//!
//! It knows no requirement itself: the verdicts are those that lowering gets from `isa`. Linear in the module.

use std::cell::Cell;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::hints::{DeclKind, Mark};
use crate::ir::{
    At, ConstKind, FuncBody, FuncDef, Inst, Item, Node, Op, Opcode, Step, Test, VarDef, arg_of,
    legal_operands,
};
use crate::isa::{Arch, Arg, ElementType, Feature, FuncDirective, Requirement, Shape, Version};
use crate::{Diagnostic, DiagnosticKind, Module, Span};

#[derive(PartialEq, Eq, Hash)]
enum Construct<'m> {
    Feature(Feature),
    Directive {
        directive: &'m FuncDirective,
        is_of_kernel: bool,
    },
    Instruction(Opcode, Vec<Shape<Arg>>),
    /// An instruction that the table lacks.
    Opaque(Opcode),
}

/// Where a construct is used.
#[derive(Copy, Clone, Default)]
struct Uses {
    first: Option<Span>,
    count: usize,
}

impl Uses {
    fn add(&mut self, other: Self) {
        self.first = self.first.into_iter().chain(other.first).min_by_key(|span| span.start());
        self.count += other.count;
    }
}

/// What a module asks of its header.
pub(in crate::passes) struct Needs<'m> {
    module: &'m Module,
    constructs: IndexMap<Construct<'m>, Uses, FxBuildHasher>,
    /// The construct that ruled out the last header, and so is likely to rule out the next.
    last_unmet: Cell<usize>,
}

/// The index of the construct for each instruction and its arguments.
type KnownInsts = FxHashMap<(Inst, Vec<Option<Arg>>), usize>;

impl<'m> Needs<'m> {
    /// Fails only for IR that is not valid.
    pub fn of(module: &'m Module) -> Result<Self, Diagnostic> {
        let mut needs = Self { module, constructs: IndexMap::default(), last_unmet: Cell::new(0) };
        let (has_debug_info, mut known) = (module.is_debug_info_true(), KnownInsts::default());
        for item in &module.items {
            match item {
                Item::File(file) => needs.add_features(file.feature(), None),
                Item::Section(section) if has_debug_info || !section.describes_code(&module.cx) => {
                    needs.add_features(section.features(), None);
                }
                Item::Declare(again) if module.contains(again.symbol) => {
                    let features = Feature::of_qualifiers(module.linkage(again.symbol), &again.attributes);
                    needs.add_features(features, module.span(again.symbol));
                }
                _ => {}
            }
        }
        module.vars().for_each(|(_, def)| needs.add_var(def, def.span));
        for (_, def) in module.funcs() {
            needs.add_signature(def);
            def.body().map_or(Ok(()), |body| needs.add_body(body, def.span, &mut known))?;
        }
        Ok(needs)
    }

    pub fn are_met(&self, version: Version, arch: Arch) -> bool {
        let (start, count) = (self.last_unmet.get(), self.constructs.len());
        let unmet = (start..count).chain(0..start).find(|&index| {
            let (construct, _) = self.constructs.get_index(index).expect("the index is below the count");
            self.check(construct, version, arch).is_err()
        });
        unmet.inspect(|&index| self.last_unmet.set(index)).is_none()
    }

    /// An error for each thing that this header lacks, at its first use.
    pub fn unmet(&self, version: Version, arch: Arch) -> Vec<Diagnostic> {
        let mut by_message = IndexMap::<_, _, FxBuildHasher>::default();
        for (construct, &uses) in &self.constructs {
            if let Err(error) = self.check(construct, version, arch) {
                by_message.entry(error.message().to_owned()).or_insert((error, Uses::default())).1.add(uses);
            }
        }
        let place = |(error, Uses { first, count }): (Diagnostic, Uses)| {
            let label = if count > 1 { format!("the first of {count} uses") } else { String::new() };
            first.into_iter().fold(Requirement::for_proposed_header(error), |error, it| error.at(it, &label))
        };
        by_message.into_values().map(place).collect()
    }

    fn check(&self, construct: &Construct<'_>, version: Version, arch: Arch) -> Result<(), Diagnostic> {
        let module = self.module;
        match *construct {
            Construct::Feature(feature) => feature.availability(version, arch),
            Construct::Directive { directive, is_of_kernel } => {
                directive.availability(is_of_kernel, version, arch).map_or(Ok(()), Err)
            }
            Construct::Instruction(opcode, ref operands) => {
                module.cx[opcode].availability(operands, version, arch).map_err(|it| it.diagnostic)
            }
            Construct::Opaque(_) if version >= module.version && arch.can_run(module.arch) => Ok(()),
            Construct::Opaque(opcode) => {
                let message = format!("ptxt does not know what `{}` needs", module.cx[opcode].spelling());
                let help = "with an unknown instruction, the version and the target can only be raised";
                Err(Diagnostic::error(DiagnosticKind::Version, message).with_help(help))
            }
        }
    }

    /// Gives the index of the construct.
    fn add(&mut self, construct: Construct<'m>, span: Option<Span>) -> usize {
        let entry = self.constructs.entry(construct);
        let index = entry.index();
        entry.or_default().add(Uses { first: span, count: 1 });
        index
    }

    fn add_features(&mut self, features: impl IntoIterator<Item = Feature>, span: Option<Span>) {
        features.into_iter().for_each(|feature| _ = self.add(Construct::Feature(feature), span));
    }

    fn add_directives(&mut self, directives: &'m [FuncDirective], is_of_kernel: bool, span: Option<Span>) {
        directives
            .iter()
            .for_each(|directive| _ = self.add(Construct::Directive { directive, is_of_kernel }, span));
    }

    fn add_var(&mut self, def: &VarDef, span: Option<Span>) {
        let cx = &*self.module.cx;
        self.add_features(Feature::of_type(def.ty.element), span);
        self.add_features(Feature::of_qualifiers(def.linkage, &def.attributes), span);
        self.add_features(def.initializer.iter().flat_map(|first| first.features(cx)), span);
    }

    fn add_signature(&mut self, def: &'m FuncDef) {
        self.add_features(def.features().chain(def.alias_of.map(|_| Feature::Alias)), def.span);
        self.add_directives(&def.directives, def.is_kernel(), def.span);
        def.results().chain(def.params()).for_each(|(_, formal)| self.add_var(formal, def.span));
    }

    /// `span` stands for the declarations in it, which have none of their own.
    fn add_body(
        &mut self,
        body: &'m FuncBody,
        span: Option<Span>,
        known: &mut KnownInsts,
    ) -> Result<(), Diagnostic> {
        body.vars().for_each(|(_, def)| self.add_var(def, span));
        for (_, decl) in body.hints.decls.iter() {
            if let DeclKind::Local { ty, .. } = decl.kind {
                self.add_features(Feature::of_type(ElementType::Data(ty)), span);
            }
        }
        let unreachable = body.hints.unreachable.iter().filter(|_| body.hints.is_exact);
        let mut steps =
            body.blocks.iter().chain(unreachable).flat_map(|&block| body.at(block).walk_with_marks());
        steps.try_for_each(|step| match step {
            Step::EnterNode(node) => self.add_node(body, body.at(node), known),
            _ => Ok(()),
        })
    }

    fn add_node(
        &mut self,
        body: &'m FuncBody,
        node: At<'m, Node>,
        known: &mut KnownInsts,
    ) -> Result<(), Diagnostic> {
        let (cx, span, is_exact) = (&*self.module.cx, node.span(), body.hints.is_exact);
        let loc = if let Op::Mark(Mark::Loc(loc)) = node.op() { Some(loc) } else { node.loc() };
        self.add_features(loc.and_then(|loc| cx[loc].inlined).map(|_| Feature::InlinedLoc), span);
        let mut callees = node.call(cx).and_then(|call| call.targets());
        match node.op() {
            Op::Inst(inst) if cx[inst].is_opaque() => {
                _ = self.add(Construct::Opaque(cx[inst].opcode()), span)
            }
            Op::Inst(inst) => {
                let values = node.inputs().iter().chain(node.outputs());
                let key = (inst, values.map(|&value| arg_of(cx, body.at(value))).collect::<Vec<_>>());
                if let Some(&index) = known.get(&key) {
                    self.constructs[index].add(Uses { first: span, count: 1 });
                } else {
                    let operands = legal_operands(cx, node, inst, key.1.clone())?;
                    known.insert(key, self.add(Construct::Instruction(cx[inst].opcode(), operands), span));
                }
            }
            Op::Select(_) if node.branch().is_some_and(|it| matches!(it.test, Test::Switch(_))) => {
                self.add_features([Feature::JumpTable], span);
            }
            Op::Pragma(text) => self.add_features(Feature::of_pragma(&cx[text]), span),
            Op::Mark(Mark::IntermediateLoc(_)) => self.add_features([Feature::IntermediateLoc], span),
            // Lifting leaves the other marks out of a changed function.
            Op::Mark(_) if !is_exact => {}
            Op::Mark(Mark::Promise(text)) => self.add_features(Feature::of_pragma(&cx[text]), span),
            Op::Mark(Mark::DeclareJumpTable(_)) => self.add_features([Feature::JumpTable], span),
            Op::Mark(Mark::DeclareCallees(value)) => callees = Some(value),
            _ => {}
        }
        if let Some(ConstKind::Prototype(prototype)) = callees.and_then(|value| body.at(value).as_const(cx)) {
            self.add_directives(&prototype.directives, false, span);
            self.add_features(prototype.params.last().and_then(|last| last.feature_as_last_param()), span);
        }
        Ok(())
    }
}
