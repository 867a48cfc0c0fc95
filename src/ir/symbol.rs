//! Functions and variables: their names, linkage, signatures and first contents.

use super::hints::RangeMember;
use super::{Func, FuncBody, Operand, Position, Prototype, Str, Value, Var, VarType};
use crate::context::Sealed;
use crate::isa::{
    AccessKind, AccessOp, AddressSpace, FuncDirective, FuncKind, Linkage, Number, ScalarType, Semantics,
    StateSpace, SymbolArg, SymbolAttribute,
};
use crate::{Context, Diagnostic, DiagnosticKind, Span};

/// A function or a variable. Either converts with `into()`.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Symbol {
    /// A function or a kernel.
    Func(Func),
    /// A variable.
    Var(Var),
}

impl From<Func> for Symbol {
    fn from(func: Func) -> Self {
        Self::Func(func)
    }
}

impl From<Var> for Symbol {
    fn from(var: Var) -> Self {
        Self::Var(var)
    }
}

impl Symbol {
    /// The function or kernel, if it is one.
    pub fn as_func(self) -> Option<Func> {
        if let Self::Func(func) = self { Some(func) } else { None }
    }

    /// The variable, if it is one.
    pub fn as_var(self) -> Option<Var> {
        if let Self::Var(var) = self { Some(var) } else { None }
    }
}

/// A variable or a parameter.
#[derive(Clone, Debug)]
pub struct VarDef {
    pub(crate) name: Str,
    pub(crate) ty: VarType,
    pub(crate) linkage: Linkage,
    pub(crate) attributes: Vec<SymbolAttribute>,
    pub(crate) initializer: Option<Initializer>,
    pub(crate) range: Option<RangeMember>,
    pub(crate) span: Option<Span>,
}

/// The first contents of a variable. What a list leaves out is zero.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Initializer {
    /// One number.
    Number(Number),
    /// An address, or one byte of it.
    Address(Box<InitialAddress>),
    /// The elements of an array or a vector.
    List(Box<[Initializer]>),
    /// The fields of a texture, sampler or surface, with their values as written.
    Fields(Box<[(Str, Str)]>),
}

/// The address of a symbol in an [`Initializer`].
#[derive(Copy, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InitialAddress {
    /// What it is the address of.
    pub symbol: Symbol,
    /// Whether it is a generic address, rather than one in the symbol's state space.
    pub is_generic: bool,
    /// Bytes added to it.
    pub offset: Option<i64>,
    /// The mask that picks one byte of it.
    pub mask: Option<u64>,
}

impl From<Symbol> for InitialAddress {
    fn from(symbol: Symbol) -> Self {
        Self { symbol, is_generic: false, offset: None, mask: None }
    }
}

impl Initializer {
    /// The symbols whose addresses it holds, in order.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.leaves()
            .filter_map(|leaf| if let Self::Address(address) = leaf { Some(address.symbol) } else { None })
    }

    /// All that it holds besides lists, in order. ptxas lays these end to end, even after a short inner list.
    pub(crate) fn leaves(&self) -> impl Iterator<Item = &Self> {
        let mut lists = vec![std::slice::from_ref(self).iter()];
        std::iter::from_fn(move || {
            loop {
                match lists.last_mut()?.next() {
                    Some(Self::List(items)) => lists.push(items.iter()),
                    Some(leaf) => return Some(leaf),
                    None => _ = lists.pop(),
                }
            }
        })
    }

    /// Makes each address that of `replacement(symbol)`.
    pub(crate) fn map_symbols(&mut self, replacement: impl Fn(Symbol) -> Symbol) {
        let mut open = vec![std::slice::from_mut(self)];
        while let Some(items) = open.pop() {
            for item in items {
                match item {
                    Self::Address(address) => address.symbol = replacement(address.symbol),
                    Self::List(inner) => open.push(inner),
                    _ => {}
                }
            }
        }
    }
}

impl VarDef {
    /// A private variable without an initialiser.
    pub fn new(cx: &Context, name: &str, ty: VarType) -> Self {
        Self {
            name: cx.intern(name),
            ty,
            linkage: Linkage::Internal,
            attributes: Vec::new(),
            initializer: None,
            range: None,
            span: None,
        }
    }

    /// Its name.
    pub fn name(&self) -> Str {
        self.name
    }

    /// Its space, type, extents and alignment.
    pub fn ty(&self) -> &VarType {
        &self.ty
    }

    /// Who else can see it.
    pub fn linkage(&self) -> Linkage {
        self.linkage
    }

    /// Exports it, imports it or makes it private.
    pub fn set_linkage(&mut self, linkage: Linkage) {
        self.linkage = linkage;
    }

    /// Its `.attribute`s.
    pub fn attributes(&self) -> &[SymbolAttribute] {
        &self.attributes
    }

    /// Its first contents.
    pub fn initializer(&self) -> Option<&Initializer> {
        self.initializer.as_ref()
    }

    /// Replaces its first contents.
    pub fn set_initializer(&mut self, initializer: Option<Initializer>) {
        self.initializer = initializer;
    }

    /// Its size, where a first extent that is left open is that of the initialiser. `None` as [`VarType::size_bytes`].
    pub fn size_bytes(&self) -> Option<u64> {
        let mut ty = self.ty.clone();
        if let (Some(extent @ (None | Some(0))), Some(Initializer::List(elements))) =
            (ty.dimensions.first_mut(), &self.initializer)
        {
            *extent = Some(elements.len() as u64);
        }
        ty.size_bytes()
    }

    pub(crate) fn facts(&self) -> SymbolArg {
        let VarType { space, element, .. } = self.ty;
        SymbolArg {
            space,
            element,
            is_array: !self.ty.dimensions.is_empty(),
            align_bits: self.ty.alignment_bytes().trailing_zeros() as u8,
            is_import: self.linkage == Linkage::Extern,
            is_input_param: false,
            is_kernel_param: false,
        }
    }
}

/// A function or a kernel.
#[derive(Clone, Debug)]
pub struct FuncDef {
    pub(crate) name: Str,
    pub(crate) kind: FuncKind,
    pub(crate) linkage: Linkage,
    pub(crate) attributes: Vec<SymbolAttribute>,
    pub(crate) results: Vec<(Var, VarDef)>,
    pub(crate) params: Vec<(Var, VarDef)>,
    pub(crate) directives: Vec<FuncDirective>,
    pub(crate) alias_of: Option<Func>,
    /// The grid that passes may assume, which PTX has no directive to state.
    pub(crate) assumed_grid: Option<[u32; 3]>,
    /// What a specialised or rescheduled kernel assumes of its launch. These lines stand in a comment above it, after
    /// [`FuncDef::ASSUMPTIONS_HEADING`], since ptxas warns of a pragma that it does not know.
    pub(crate) assumptions: Vec<String>,
    /// The optimiser leaves it as it is, from `freeze-crowded` until `thaw`.
    pub(crate) is_frozen: bool,
    pub(crate) body: Option<Box<FuncBody>>,
    /// The table for the attributes of a body that it is given.
    pub(crate) attr_sets: crate::context::AttrSets,
    pub(crate) span: Option<Span>,
}

impl FuncDef {
    pub(crate) const ASSUMPTIONS_HEADING: &str =
        "// Specialised. This kernel is right only for launches in which";

    /// A function without parameters or a body. A kernel is visible, and any other function private.
    pub fn new(cx: &Context, kind: FuncKind, name: &str) -> Self {
        Self {
            name: cx.intern(name),
            kind,
            linkage: if kind == FuncKind::Kernel { Linkage::Visible } else { Linkage::Internal },
            attributes: Vec::new(),
            results: Vec::new(),
            params: Vec::new(),
            directives: Vec::new(),
            alias_of: None,
            assumed_grid: None,
            assumptions: Vec::new(),
            is_frozen: false,
            body: None,
            attr_sets: cx.attr_sets.clone(),
            span: None,
        }
    }

    /// Its name.
    pub fn name(&self) -> Str {
        self.name
    }

    /// Kernel or device function.
    pub fn kind(&self) -> FuncKind {
        self.kind
    }

    /// Whether it is a kernel.
    pub fn is_kernel(&self) -> bool {
        self.kind == FuncKind::Kernel
    }

    /// Who else can see it.
    pub fn linkage(&self) -> Linkage {
        self.linkage
    }

    /// Exports it, imports it or makes it private.
    pub fn set_linkage(&mut self, linkage: Linkage) {
        self.linkage = linkage;
    }

    /// Its `.attribute`s.
    pub fn attributes(&self) -> &[SymbolAttribute] {
        &self.attributes
    }

    /// Its parameters. Those in `.reg` are the inputs of the body's root; the others are read from memory.
    pub fn params(&self) -> impl ExactSizeIterator<Item = (Var, &VarDef)> {
        self.params.iter().map(|(var, def)| (*var, def))
    }

    /// Its results. Those in `.reg` are what the body returns; the others are written to memory.
    pub fn results(&self) -> impl ExactSizeIterator<Item = (Var, &VarDef)> {
        self.results.iter().map(|(var, def)| (*var, def))
    }

    /// Adds a last parameter. One in `.reg` also becomes the last input of the body's root.
    pub fn add_param(&mut self, cx: &Context, name: &str, ty: VarType) -> Var {
        let def = VarDef::new(cx, name, ty);
        let var = cx.new_var(SymbolArg {
            is_input_param: true,
            is_kernel_param: self.kind == FuncKind::Kernel,
            ..def.facts()
        });
        if let Some(body) = &mut self.body {
            body.touch();
            if let Some(ty) = def.ty.as_register() {
                body.push_region_input(body.root(), ty, None);
            }
        }
        self.params.push((var, def));
        var
    }

    /// Adds a last parameter that holds one number, and gives its value, which is visible in all of the body.
    ///
    /// # Panics
    /// If it has no body.
    pub fn add_scalar_param(&mut self, cx: &Context, name: &str, ty: ScalarType) -> Value {
        let space = if self.is_kernel() { StateSpace::Param } else { StateSpace::Reg };
        let param = self.add_param(cx, name, VarType::new(space, ty));
        let body = self.body_mut().expect("the function has a body");
        if space == StateSpace::Reg {
            return *body.at(body.root()).inputs().last().expect("the parameter is an input");
        }
        let load = Semantics::Access(AccessOp::new(AccessKind::Load, Some(AddressSpace::Param), ty.into()));
        let mut b = body.builder(cx, Position::Start(body.root()));
        b.value(load, ty.into(), [Operand::address(param, 0)])
            .expect("a parameter of this type can be loaded")
    }

    /// Adds a last result. One in `.reg` is undefined wherever the body already returns.
    pub fn add_result(&mut self, cx: &Context, name: &str, ty: VarType) -> Var {
        let def = VarDef::new(cx, name, ty);
        let var = cx.new_var(def.facts());
        if let Some(body) = &mut self.body {
            body.touch();
            if let Some(ty) = def.ty.as_register() {
                let undef = body.undef(ty);
                body.push_region_output(body.root(), undef);
                let returns = body
                    .nodes()
                    .filter(|node| node.exit() == Some(super::Exit::Return))
                    .map(|node| node.handle());
                for node in returns.collect::<Vec<_>>() {
                    body.push_node_input(node, undef);
                }
            }
        }
        self.results.push((var, def));
        var
    }

    /// `.maxntid`, `.noreturn` and the like.
    pub fn directives(&self) -> &[FuncDirective] {
        &self.directives
    }

    /// Replaces the directives.
    pub fn set_directives(&mut self, directives: Vec<FuncDirective>) {
        self.directives = directives;
        // What is uniform depends on the size of a block.
        self.body.iter_mut().for_each(|body| body.has_stale_promises = true);
    }

    /// The function that `.alias` makes this another name of.
    pub fn alias_of(&self) -> Option<Func> {
        self.alias_of
    }

    /// Its code; `None` for an import or an alias.
    pub fn body(&self) -> Option<&FuncBody> {
        self.body.as_deref()
    }

    /// Its code, to be changed.
    pub fn body_mut(&mut self) -> Option<&mut FuncBody> {
        self.body.as_deref_mut()
    }

    /// Gives it an empty body in place of any that it had. Its `.reg` results are undefined until it returns some.
    pub fn define(&mut self) -> &mut FuncBody {
        let mut body = FuncBody::new(self.attr_sets.clone());
        body.touch();
        let root = body.root();
        for ty in registers(&self.params) {
            body.push_region_input(root, ty, None);
        }
        for ty in registers(&self.results) {
            let undef = body.undef(ty);
            body.push_region_output(root, undef);
        }
        self.body.insert(Box::new(body))
    }

    /// An error that points at its name.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        let error = Diagnostic::error(DiagnosticKind::Ir, message);
        if let Some(span) = self.span { error.at(span, "") } else { error }
    }

    /// Its signature without names, as an indirect call needs it.
    pub fn prototype(&self) -> Prototype {
        let types = |list: &[(Var, VarDef)]| list.iter().map(|(_, def)| def.ty.clone()).collect();
        let directives =
            self.directives.iter().filter(|directive| is_part_of_type(directive)).cloned().collect();
        Prototype { results: types(&self.results), params: types(&self.params), directives }
    }

    /// The size of its parameters in memory, each at its alignment.
    pub(crate) fn param_bytes(&self) -> u64 {
        let in_memory = self.params().map(|(_, def)| &def.ty).filter(|ty| ty.as_register().is_none());
        in_memory.fold(0, |end: u64, ty| {
            let start = end.checked_next_multiple_of(ty.alignment_bytes().into()).unwrap_or(u64::MAX);
            start.saturating_add(ty.size_bytes().unwrap_or(0))
        })
    }

    /// The parameter or result that `var` is, if it is one.
    pub(crate) fn header_var(&self, var: Var) -> Option<&VarDef> {
        // Each list only grows at its end, and the context numbers variables in the order in which they are made.
        [&self.results, &self.params].into_iter().find_map(|list| {
            let index = list.binary_search_by_key(&var.index(), |(known, _)| known.index()).ok()?;
            Some(&list[index].1)
        })
    }

    /// The names of its parameters, variables, registers and labels; with a count, the stem of a range.
    pub(crate) fn local_names(&self) -> impl Iterator<Item = (Str, Option<u32>)> {
        let in_body = self.body().into_iter().flat_map(|body| {
            let labels = body.hints.blocks.iter().filter_map(|block| block.label);
            let tables = body.hints.jump_tables.iter().map(|table| table.name);
            let singles = labels.chain(tables).chain(body.vars().map(|(_, def)| def.name));
            let registers = body.hints.decls.iter().map(|(_, decl)| (decl.name, decl.count));
            singles.map(|name| (name, None)).chain(registers)
        });
        self.results().chain(self.params()).map(|(_, def)| (def.name, None)).chain(in_body)
    }

    /// The types of the `.reg` parameters.
    pub(crate) fn reg_params(&self) -> impl Iterator<Item = super::Type> {
        registers(&self.params)
    }

    /// The types of the `.reg` results.
    pub(crate) fn reg_results(&self) -> impl Iterator<Item = super::Type> {
        registers(&self.results)
    }
}

fn registers(list: &[(Var, VarDef)]) -> impl Iterator<Item = super::Type> {
    list.iter().filter_map(|(_, def)| def.ty.as_register())
}

/// Whether callers have to know the directive, so that declarations repeat it.
pub(crate) fn is_part_of_type(directive: &FuncDirective) -> bool {
    matches!(
        directive,
        FuncDirective::NoReturn | FuncDirective::AbiPreserve(_) | FuncDirective::AbiPreserveControl(_)
    )
}
