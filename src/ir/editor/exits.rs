//! Makes a function leave only through the end of its root, so that its code can stand inside another.
//!
//! A region in which a thread may return gives a flag and the results besides its outputs, and the code after it is put
//! under a test of that flag. Linear, apart from the outputs that each new test hands on.

use rustc_hash::FxHashMap;

use crate::ir::{At, Editor, Exit, Node, Position, Region, Test, Type, Use, Value};

impl Editor<'_> {
    /// Removes every exit of these kinds from a structured function, so that a thread gets to the end of the root instead.
    ///
    /// In a kernel, [`Exit::Thread`] means the same as [`Exit::Return`]. A barrier or a shuffle does not wait for a thread
    /// that has left, but does for one that only skips it, so none may be skipped by just some threads.
    pub fn merge_exits(&mut self, kinds: &[Exit]) {
        let (cx, root) = (self.cx(), self.root());
        let results = self.at(root).outputs().to_vec();
        let [mut going_on, has_returned] = [0, 1].map(|flag| vec![self.int(cx, Type::PRED, flag)]);
        going_on.extend(results.iter().map(|&result| self.undef_like(result)));

        // The flag and the results at the end of each region. A thread that gets to the end of the root returns.
        let mut states = FxHashMap::<Region, Vec<Value>>::default();
        states.insert(root, [&has_returned[..], &results].concat());
        let nodes: Vec<_> = self.nodes().map(At::handle).collect();
        // Inner nodes before their owners, and later nodes before earlier ones.
        for node in nodes.into_iter().rev() {
            let at = self.at(node);
            let region = at.parent().expect("the node is in a region").handle();
            if at.exit().is_some_and(|exit| kinds.contains(&exit)) {
                states.insert(
                    region,
                    [&has_returned, at.inputs(), &going_on[1 + at.inputs().len()..]].concat(),
                );
                self.remove(node);
                self.map_outputs(region, |e, place, value| after_return(e, region, place, value));
            } else if at.region_handles().any(|inner| states.contains_key(&inner)) {
                let inner: Vec<_> =
                    at.region_handles().map(|inner| states.get(&inner).unwrap_or(&going_on)).collect();
                let add = |index: usize| {
                    let sources: Vec<_> = inner.iter().map(|state| state[index]).collect();
                    self.add_output(node, self.at(going_on[index]).ty(), &sources)
                };
                let returned: Vec<_> = (0..going_on.len()).map(add).collect();
                let state = skip_rest(self, node, &returned, states.get(&region).unwrap_or(&going_on));
                states.insert(region, state);
            }
        }
        let mut results = states[&root][1..].iter();
        self.map_outputs(root, |_, _, _| *results.next().expect("a state has each result"));
    }
}

/// Puts the nodes after `node` under a test of the flag in `returned`, and gives the state at the end of their region.
fn skip_rest(e: &mut Editor<'_>, node: Node, returned: &[Value], later: &[Value]) -> Vec<Value> {
    let region = e.at(node).parent().expect("the node is in a region").handle();
    let rest = e.at(node).following().map(At::handle).collect();
    let select = e.builder(Position::After(node)).select(Test::If, returned[0], |_, _| Ok(Vec::new()));
    let select = select.expect("no arm fails");
    e.move_all(rest, Position::End(e.at(select).region(1)));
    let merge =
        |e: &mut Editor<'_>, sources: [Value; 2]| e.add_output(select, e.at(sources[0]).ty(), &sources);
    e.map_outputs(region, |e, place, value| {
        let skipped = after_return(e, region, place, value);
        merge(e, [skipped, value])
    });
    returned.iter().zip(later).map(|(&returned, &later)| merge(e, [returned, later])).collect()
}

/// Nothing that a region gives matters to a thread that has returned, except that a loop has to end.
fn after_return(e: &mut Editor<'_>, region: Region, place: Use, value: Value) -> Value {
    let tested_by = e.at(region).parent().filter(|owner| owner.tested_use() == Some(place));
    match tested_by.and_then(At::test).cloned() {
        Some(test) => e.failing(&test),
        None => e.undef_like(value),
    }
}
