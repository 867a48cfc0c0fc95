//! Facts that the reader of a page can lay over the code.

use rustc_hash::FxHashMap;

use crate::ir::{Func, Node};

/// One kind of fact about the nodes of a module, for [`Plan::with_overlay`](super::Plan::with_overlay).
///
/// ```
/// use ptxt::print::{Fact, Overlay, Plan};
///
/// let module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
/// let mut overlay = Overlay::new("Inputs", "How many values each node reads");
/// for (func, def) in module.funcs() {
///     for node in def.body().into_iter().flat_map(|body| body.nodes()) {
///         let count = node.inputs().len();
///         overlay.add(func, node.handle(), Fact::new(format!("reads {count}"), count as f32 / 4.0));
///     }
/// }
/// let page = Plan::for_module(&module).with_overlay(overlay).pretty_print().render_to_html().page();
/// assert!(page.contains("reads 3"));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Overlay {
    pub(super) name: String,
    pub(super) legend: String,
    pub(super) is_shown: bool,
    pub(super) is_heat_map: bool,
    pub(super) facts: FxHashMap<Func, Vec<(Node, Fact)>>,
    pub(super) summaries: FxHashMap<Func, Fact>,
}

impl Overlay {
    /// An overlay without facts. `name` labels its switch, and `legend` says in a line how to read it.
    pub fn new(name: impl Into<String>, legend: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            legend: legend.into(),
            is_shown: false,
            is_heat_map: false,
            facts: FxHashMap::default(),
            summaries: FxHashMap::default(),
        }
    }

    /// Switches it on when the page opens, and puts its labels into the text too, as comments.
    #[must_use]
    pub fn shown(self) -> Self {
        Self { is_shown: true, ..self }
    }

    /// Has the page colour each whole line by its heat.
    #[must_use]
    pub fn heat_map(self) -> Self {
        Self { is_heat_map: true, ..self }
    }

    /// Adds a fact. Of several on one row, the hottest shows.
    pub fn add(&mut self, func: Func, node: Node, fact: Fact) {
        self.facts.entry(func).or_default().push((node, fact));
    }

    /// Sets what it says of a function as a whole, which shows in the function's heading.
    pub fn summarize(&mut self, func: Func, fact: Fact) {
        self.summaries.insert(func, fact);
    }
}

/// What an [`Overlay`] says of one node or function: a short label at the end of its row or heading.
#[derive(Clone, Debug)]
pub struct Fact {
    pub(super) label: String,
    pub(super) detail: String,
    pub(super) heat: f32,
}

impl Fact {
    /// `heat` colours the label, from 0 for all is well to 1 for look here.
    pub fn new(label: impl Into<String>, heat: f32) -> Self {
        Self { label: label.into(), detail: String::new(), heat: heat.clamp(0.0, 1.0) }
    }

    /// Adds what hovering the label says, such as the reason. With a heat of 0.5 or more, that makes it a *finding*, at
    /// which a key of the page stops.
    #[must_use]
    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub(super) fn is_finding(&self) -> bool {
        self.heat >= 0.5 && !self.detail.is_empty()
    }
}
