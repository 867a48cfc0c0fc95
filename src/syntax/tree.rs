//! Draws a syntax tree for people, a node on each line.

use super::ast::{
    Declaration, Declarator, Function, Ident, Initializer, Instruction, ItemKind, Module, Operand,
    OperandKind, SectionEntry, Signature, StatementKind,
};
use crate::isa::{FuncKind, Linkage, Number, SourcePosition};

/// Deeper nodes are indented no further, so that the drawing stays linear in the input.
const MAX_DRAWN_DEPTH: usize = 32;

/// The tree of `module` as text.
///
/// ```
/// let module = ptxt::syntax::parse_ptx(".entry k() { bra done; }")?;
/// assert!(ptxt::syntax::tree_view(&module).ends_with("└─ Instruction bra\n         └─ Name done\n"));
/// # Ok::<(), ptxt::Error>(())
/// ```
pub fn tree_view(module: &Module) -> String {
    let mut out = String::from("Module\n");
    let mut open = vec![nodes(&module.items, |item| Node::Item(&item.kind)).into_iter()];
    while let Some(siblings) = open.last_mut() {
        let Some(node) = siblings.next() else {
            open.pop();
            continue;
        };
        let branch = if siblings.len() == 0 { "└─ " } else { "├─ " };
        for ancestors in open[..open.len() - 1].iter().take(MAX_DRAWN_DEPTH) {
            out.push_str(if ancestors.len() == 0 { "   " } else { "│  " });
        }
        let (title, children) = node.describe();
        out.extend([branch, &title, "\n"]);
        open.push(children.into_iter());
    }
    out
}

/// A node that is yet to be drawn. Its children are found only then, so nothing recurses.
enum Node<'t> {
    Item(&'t ItemKind<'t>),
    Statement(&'t StatementKind<'t>),
    Operand(&'t Operand<'t>),
    Declaration(&'static str, &'t Declaration<'t>),
    Declarator(&'t Declarator<'t>),
    Initializer(&'t Initializer<'t>),
    Entry(&'t SectionEntry<'t>),
    Described(Box<Description<'t>>),
}

type Description<'t> = (String, Vec<Node<'t>>);

impl<'t> Node<'t> {
    fn text(title: String) -> Self {
        Self::Described(Box::new(leaf(title)))
    }

    fn describe(self) -> Description<'t> {
        match self {
            Self::Item(kind) => item(kind),
            Self::Statement(kind) => statement(kind),
            Self::Operand(node) => operand(node),
            Self::Declaration(role, node) => declaration(role, node),
            Self::Declarator(node) => declarator(node),
            Self::Initializer(node) => initializer(node),
            Self::Entry(entry) => leaf(section_entry(entry)),
            Self::Described(description) => *description,
        }
    }
}

fn leaf<'t>(title: String) -> Description<'t> {
    (title, Vec::new())
}

fn nodes<'t, T>(list: &'t [T], node: impl Fn(&'t T) -> Node<'t>) -> Vec<Node<'t>> {
    list.iter().map(node).collect()
}

fn names<'t>(list: &'t [Ident]) -> Vec<Node<'t>> {
    nodes(list, |name| Node::text(format!("Name {}", name.text.escape_debug())))
}

fn pragma<'t>(strings: &'t [&str]) -> Description<'t> {
    ("Pragma".into(), nodes(strings, |text| Node::text(format!("{text:?}"))))
}

fn plus(offset: Option<i64>) -> String {
    offset.map(|offset| format!("+{offset}")).unwrap_or_default()
}

fn linkage(linkage: Linkage) -> Option<Node<'static>> {
    (linkage != Linkage::Internal).then(|| Node::text(format!("Linkage {}", linkage.name())))
}

fn item<'t>(kind: &'t ItemKind) -> Description<'t> {
    match kind {
        ItemKind::Version(version) => leaf(format!("Version {version}")),
        ItemKind::Target(targets) => ("Target".into(), names(targets)),
        ItemKind::AddressSize(bits) => leaf(format!("AddressSize {bits}")),
        ItemKind::File(file) => {
            let timestamp = file.timestamp.map(|timestamp| Node::text(format!("Timestamp {timestamp}")));
            let size = file.size_bytes.map(|size| Node::text(format!("Size {size}")));
            (format!("File {} {:?}", file.index, file.path), timestamp.into_iter().chain(size).collect())
        }
        ItemKind::Pragma(strings) => pragma(strings),
        ItemKind::Variables(variables) => declaration("Variables", variables),
        ItemKind::Function(node) => function(node),
        ItemKind::Alias(alias, aliasee) => leaf(format!("Alias {} of {}", alias.text, aliasee.text)),
        ItemKind::Section(section) => {
            (format!("Section {}", section.name.text), nodes(&section.entries, Node::Entry))
        }
        ItemKind::Dwarf(line) => leaf(format!("Dwarf {line:?}")),
        ItemKind::Metadata(metadata) => (
            "Metadata".into(),
            nodes(&metadata.labels, |label| Node::text(format!("Label {:?}", label.text))),
        ),
        ItemKind::IntermediateSource(text) => {
            leaf(format!("IntermediateSource of {} lines", text.lines().count()))
        }
    }
}

fn function<'t>(function: &'t Function) -> Description<'t> {
    let mut children = Vec::from_iter(linkage(function.linkage));
    children.extend(nodes(&function.attributes, |attribute| Node::text(format!("Attribute {attribute:?}"))));
    children.extend(signature(&function.signature));
    children.extend(function.body.iter().map(|body| {
        let statements = nodes(&body.statements, |statement| Node::Statement(&statement.kind));
        Node::Described(Box::new(("Body".into(), statements)))
    }));
    let kind = if function.kind == FuncKind::Kernel { "Kernel" } else { "Function" };
    (format!("{kind} {}", function.name.text), children)
}

fn signature<'t>(signature: &'t Signature) -> Vec<Node<'t>> {
    let mut children = nodes(&signature.results, |result| Node::Declaration("Result", result));
    children.extend(nodes(&signature.params, |param| Node::Declaration("Parameter", param)));
    children.extend(nodes(&signature.directives, |(directive, _)| {
        Node::text(format!("Directive {}", directive.to_string().replace(char::is_control, " ")))
    }));
    children
}

fn declaration<'t>(role: &str, declaration: &'t Declaration) -> Description<'t> {
    let Declaration { space, element, bank, align_bytes, pointer, attributes, names, .. } = declaration;
    let mut children = Vec::from_iter(linkage(declaration.linkage));
    children.extend(bank.map(|bank| Node::text(format!("Bank {bank}"))));
    children.extend(nodes(attributes, |attribute| Node::text(format!("Attribute {attribute:?}"))));
    children.extend(align_bytes.map(|bytes| Node::text(format!("Align {bytes}"))));
    children.extend(pointer.map(|pointer| {
        let space = pointer.space.map(|space| format!(" {space}"));
        let target = space.or(pointer.opaque.map(|opaque| format!(" {opaque}"))).unwrap_or_default();
        let align = pointer.align_bytes.map(|bytes| format!(" .align {bytes}")).unwrap_or_default();
        Node::text(format!("Pointer{target}{align}"))
    }));
    children.extend(nodes(names, Node::Declarator));
    (format!("{role} {space} {element}"), children)
}

fn declarator<'t>(declarator: &'t Declarator) -> Description<'t> {
    let mut title = format!("Name {}", declarator.name.text);
    title.extend(declarator.range.map(|count| format!("<{count}>")));
    title.extend(
        declarator.dimensions.iter().map(|extent| extent.map_or("[]".into(), |extent| format!("[{extent}]"))),
    );
    (title, declarator.initializer.iter().map(Node::Initializer).collect())
}

fn initializer<'t>(initializer: &'t Initializer) -> Description<'t> {
    match initializer {
        Initializer::Number(value) => leaf(number(*value)),
        Initializer::Address(_) => leaf(format!("Address {initializer}")),
        Initializer::List(elements) => ("List".into(), nodes(elements, Node::Initializer)),
        Initializer::Fields(fields) => {
            let field =
                |(name, value): &(Ident, Ident)| format!("{} = {}", name.text, value.text.escape_debug());
            ("Fields".into(), nodes(fields, |pair| Node::text(field(pair))))
        }
    }
}

fn number(value: Number) -> String {
    match value {
        Number::F32(bits) => format!("Number {value} ({:?})", f32::from_bits(bits)),
        Number::F64(bits) => format!("Number {value} ({:?})", f64::from_bits(bits)),
        Number::Signed(_) | Number::Unsigned(_) => format!("Number {value}"),
    }
}

fn section_entry(entry: &SectionEntry) -> String {
    match entry {
        SectionEntry::Label(label) => format!("Label {}", label.text),
        SectionEntry::Number(ty, value) => format!("Number {ty} {value}"),
        SectionEntry::Address(ty, address) => {
            let minus = address.minus.map(|label| format!("-{}", label.text)).unwrap_or_default();
            format!("Address {ty} {}{minus}{}", address.name.text, plus(address.offset))
        }
    }
}

fn position(at: SourcePosition) -> String {
    format!("file {}, line {}, column {}", at.file, at.line, at.column)
}

fn statement<'t>(kind: &'t StatementKind) -> Description<'t> {
    match kind {
        StatementKind::Instruction(node) => instruction(node),
        StatementKind::Label(label) => leaf(format!("Label {}", label.text)),
        StatementKind::Variables(variables) => declaration("Variables", variables),
        StatementKind::Block(block) => {
            ("Block".into(), nodes(&block.statements, |inner| Node::Statement(&inner.kind)))
        }
        StatementKind::Loc(loc) => {
            let inlined = loc.inlined.map(|inlined| {
                let (name, offset) = (inlined.function_name.text, plus(inlined.offset));
                Node::text(format!("Inlined {name}{offset} at {}", position(inlined.at)))
            });
            (format!("Loc {}", position(loc.position)), Vec::from_iter(inlined))
        }
        StatementKind::LocIntermediate(at) => leaf(format!("LocIntermediate {}", position(*at))),
        StatementKind::Pragma(strings) => pragma(strings),
        StatementKind::BranchTargets(label, targets) => {
            (format!("BranchTargets {}", label.text), names(targets))
        }
        StatementKind::CallTargets(label, targets) => (format!("CallTargets {}", label.text), names(targets)),
        StatementKind::CallPrototype(label, node) => {
            (format!("CallPrototype {}", label.text), signature(node))
        }
        StatementKind::Item(inner) => item(&inner.kind),
    }
}

fn instruction<'t>(instruction: &'t Instruction) -> Description<'t> {
    let guard = instruction.guard.map(|guard| {
        Node::text(format!("Guard {}{}", if guard.is_negated { "!" } else { "" }, guard.predicate.text))
    });
    let children = guard.into_iter().chain(instruction.operands.iter().map(Node::Operand));
    (format!("Instruction {}", instruction.opcode), children.collect())
}

fn operand<'t>(operand: &'t Operand) -> Description<'t> {
    let (title, parts) = match &operand.kind {
        OperandKind::Name(_) => return leaf(format!("Name {operand}")),
        OperandKind::Number(value, _) => return leaf(number(*value)),
        OperandKind::Sink => return leaf("Sink".into()),
        OperandKind::Vector(parts) => ("Vector", parts),
        OperandKind::Pair(parts) => ("Pair", parts),
        OperandKind::Address(parts) => ("Address", parts),
        OperandKind::Element(parts) => ("Element", parts),
        OperandKind::List(parts) => ("List", parts),
    };
    (title.into(), nodes(parts, Node::Operand))
}
