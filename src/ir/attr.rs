//! The attributes of a function, its nodes and its values.
//!
//! Few have any, so the sets are in a sparse table, and code without attributes pays nothing for them.

use super::{At, Attr, FuncBody, FuncDef, Node, Value};
use crate::context::AttrSet;

/// The part of a function that an [`Attr`] is about. Nodes and values convert with `into()`.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// The function as a whole.
    Whole,
    /// A node.
    Node(Node),
    /// A value, where it is made.
    Value(Value),
}

impl From<Node> for Subject {
    fn from(node: Node) -> Self {
        Self::Node(node)
    }
}

impl From<Value> for Subject {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl FuncBody {
    /// The attributes of `subject`, in the order in which they were added.
    pub fn attrs(&self, subject: impl Into<Subject>) -> &[Attr] {
        self.attr_sets.get(self.attr_set(subject.into()))
    }

    /// Adds attributes that `subject` does not have yet. A mark replaces the one of its name.
    ///
    /// This is no change to the function, and lifting ignores it. A copy of a node has the same attributes; a node that
    /// is built to replace it has none. Each call interns a whole set, so add many in one call.
    ///
    /// ```
    /// use ptxt::ir::Attr;
    ///
    /// let mut module = ptxt::Module::lower_from_ptx_file(Default::default(), "examples/kernels/saxpy.ptx")?;
    /// let (saxpy, _) = module.funcs().next().unwrap();
    /// let body = module.func_mut(saxpy).body_mut().unwrap();
    /// let first = body.nodes().next().unwrap().handle();
    /// body.add_attrs(first, [Attr::mark("cycles", Some("4"))]);
    /// assert_eq!(body.at(first).attrs(), [Attr::mark("cycles", Some("4"))]);
    /// assert!(ptxt::print::Plan::for_module(&module).pretty_print().to_string().contains("// mark: cycles = 4"));
    /// # Ok::<(), ptxt::Error>(())
    /// ```
    pub fn add_attrs(
        &mut self,
        subject: impl Into<Subject>,
        added: impl IntoIterator<Item = impl Into<Attr>>,
    ) {
        let subject = subject.into();
        let all = self.attrs(subject).iter().cloned().chain(added.into_iter().map(Into::into));
        self.set_attr_set(subject, self.attr_sets.intern(all));
    }

    /// [`FuncBody::add_attrs`] for one, such as a string.
    pub fn note(&mut self, subject: impl Into<Subject>, note: impl Into<Attr>) {
        self.add_attrs(subject, [note]);
    }

    /// Removes the attributes of `subject` that `is_removed` picks.
    pub fn remove_attrs(&mut self, subject: impl Into<Subject>, mut is_removed: impl FnMut(&Attr) -> bool) {
        let subject = subject.into();
        let kept = self.attrs(subject).iter().filter(|attr| !is_removed(attr)).cloned();
        self.set_attr_set(subject, self.attr_sets.intern(kept));
    }

    pub(crate) fn attr_set(&self, subject: Subject) -> Option<AttrSet> {
        // Indexing refuses a handle of another function.
        match subject {
            Subject::Whole => {}
            Subject::Node(node) => _ = &self.nodes[node],
            Subject::Value(value) => _ = &self.values[value],
        }
        *self.attrs.get(&subject)?
    }

    pub(crate) fn set_attr_set(&mut self, subject: Subject, set: Option<AttrSet>) {
        if set != self.attr_set(subject) {
            self.attrs.insert(subject, set);
        }
    }
}

impl<'a, T: Into<Subject>> At<'a, T> {
    /// The attributes of this node or value.
    pub fn attrs(self) -> &'a [Attr] {
        self.body.attrs(self.handle)
    }
}

impl FuncDef {
    /// The attributes of [`Subject::Whole`] in its body; none without a body. PTX's `.attribute` is another thing.
    pub fn attrs(&self) -> &[Attr] {
        self.body().map_or(&[], |body| body.attrs(Subject::Whole))
    }
}
