//! Moves the nodes of each block to its place in the tree, and keeps the function in SSA form.
//!
//! The block arguments of a jump wait in slots (table entries, not stack slots) until their block is reached; a
//! `Select` gets an output for each slot that its arms disagree on. A value that is read outside the region that it
//! ended up in is passed out when that read is met.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::plan::{Part, Planner};
use super::tree::{Item, LoopInfo, Tree};
use crate::Context;
use crate::context::EntityMap;
use crate::ir::hints::{BranchHint, Reg};
use crate::ir::{At, FuncBody, List, Node, Op, Origin, Region, Step, Test, Type, Value};

/// Where an argument waits. A thread heads for one block at a time, so inputs that were one register share a slot.
#[derive(Copy, Clone, PartialEq, Eq, Hash)]
enum Slot {
    Selector,
    Register(Reg),
    Input(Value),
}

impl Slot {
    fn register(self) -> Option<Reg> {
        if let Self::Register(reg) = self { Some(reg) } else { None }
    }
}

#[derive(Copy, Clone)]
struct Waiting {
    value: Value,
    /// The greatest number of a block that may want it.
    until: u32,
}

/// A region that is being filled.
struct Frame {
    region: Region,
    /// The slots that were set in this region. The selector is by far the commonest, and needs no table.
    selector: Option<Waiting>,
    slots: IndexMap<Slot, Waiting, FxBuildHasher>,
    /// Whether no block has run here yet, so that the slots of the frame around it still count.
    inherits: bool,
}

enum Task {
    Part(Part),
    /// The arm with this index of the `Select` that ends a block.
    Arm(Item, Node, usize),
    EndArm,
    EndSelect(Node),
    EndLoop(Item, Node),
}

struct Emitter<'a> {
    cx: &'a Context,
    body: &'a mut FuncBody,
    tree: &'a Tree,
    planner: Planner,
    tasks: Vec<Task>,
    frames: Vec<Frame>,
    /// The arms that are done, of the `Select`s that are not.
    arms: Vec<Frame>,
    /// The number of the last item that was placed.
    cursor: u32,
    /// What stands for a value from now on.
    replacements: EntityMap<Value, Option<Value>>,
    is_closed: EntityMap<Region, bool>,
    undefs: FxHashMap<Type, Value>,
    /// The constant that stands for each block.
    selectors: EntityMap<Region, Option<Value>>,
    /// For each loop that is being filled, the latch whose branch becomes its test.
    latches: Vec<Option<Item>>,
    /// The selectors that are outputs, oldest first, and which selectors something needs.
    selector_outputs: Vec<Value>,
    is_needed: EntityMap<Value, bool>,
}

pub(super) fn emit(cx: &Context, body: &mut FuncBody, tree: &Tree) {
    let root = body.root();
    let mut emitter = Emitter {
        cx,
        replacements: EntityMap::with_len(body.values.len()),
        is_closed: EntityMap::with_len(body.regions.len()),
        body,
        tree,
        planner: Planner::default(),
        tasks: Vec::new(),
        frames: vec![Frame::new(root)],
        arms: Vec::new(),
        cursor: 0,
        undefs: FxHashMap::default(),
        selectors: EntityMap::new(),
        latches: Vec::new(),
        selector_outputs: Vec::new(),
        is_needed: EntityMap::new(),
    };
    emitter.schedule([0].into_iter(), 0);
    while let Some(task) = emitter.tasks.pop() {
        emitter.run(task);
    }
    emitter.remove_unneeded_selectors();
    body.blocks.truncate(1);
}

impl Frame {
    fn new(region: Region) -> Self {
        Self { region, selector: None, slots: IndexMap::default(), inherits: true }
    }

    fn get(&self, slot: Slot) -> Option<Waiting> {
        if slot == Slot::Selector { self.selector } else { self.slots.get(&slot).copied() }
    }

    fn set(&mut self, slot: Slot, waiting: Waiting) {
        match slot {
            Slot::Selector => self.selector = Some(waiting),
            _ => _ = self.slots.insert(slot, waiting),
        }
    }

    fn iter(&self) -> impl Iterator<Item = (Slot, Waiting)> {
        let selector = self.selector.map(|waiting| (Slot::Selector, waiting));
        selector.into_iter().chain(self.slots.iter().map(|(&slot, &waiting)| (slot, waiting)))
    }

    /// All threads here were heading for the same place, and have arrived.
    fn clear(&mut self) {
        *self = Self { inherits: false, ..Self::new(self.region) };
    }
}

impl Emitter<'_> {
    fn schedule(&mut self, roots: impl DoubleEndedIterator<Item = Item>, reach: u32) {
        self.tasks.extend(self.planner.plan(self.tree, roots, reach).iter().rev().cloned().map(Task::Part));
    }

    fn run(&mut self, task: Task) {
        match task {
            Task::Part(Part::Item(item)) if self.tree.loop_info(item).is_some() => self.begin_loop(item),
            Task::Part(Part::Item(block)) => self.place_block(block),
            Task::Part(Part::Test(range)) => {
                let selector = self.needed_selector();
                let node = self.body.new_select(Test::InRange(range), selector);
                self.append(node);
                self.frames.push(Frame::new(self.body.at(node).region(0)));
            }
            Task::Part(Part::EndTest) => self.end_test(),
            Task::Arm(block, node, index) => {
                let arm = self.body.at(node).region(index);
                self.frames.push(Frame::new(arm));
                self.rewrite_uses(arm);
                let target = self.jump(block, arm);
                self.tasks.push(Task::EndArm);
                if let Some(item) = self.tree.arm_item(block, target) {
                    self.schedule([item].into_iter(), 0);
                }
            }
            Task::EndArm => {
                let arm = self.close_frame();
                self.arms.push(arm);
            }
            Task::EndSelect(node) => self.end_select(node),
            Task::EndLoop(item, node) => self.end_loop(item, node),
        }
    }

    fn place_block(&mut self, block: Item) {
        let region = self.tree.blocks[block as usize];
        self.cursor = self.tree.info(block).number;
        if block != 0 {
            for (input, slot) in self.slots_of(region) {
                self.replacements[input] = Some(self.take(slot, self.body.at(input).ty()));
            }
        }
        self.frame().clear();
        let has_gotos = !self.tree.graph.successors(block).is_empty();
        let select =
            self.body.at(region).last().filter(|it| has_gotos && it.as_select().is_some()).map(At::handle);
        // The arms are rewritten when their turn comes.
        select.into_iter().for_each(|select| self.body.unlink(select));
        self.rewrite_uses(region);
        if has_gotos && select.is_none() {
            self.jump(block, region);
        }
        let destination = self.frame().region;
        if destination != region {
            self.body.splice(region, destination);
        }
        let Some(select) = select else { return };
        self.rewrite_list(self.body.nodes[select].inputs);
        self.append(select);
        if self.latches.last() != Some(&Some(block)) {
            self.tasks.push(Task::EndSelect(select));
            self.tasks.extend(
                (0..self.body.at(select).regions().len()).rev().map(|index| Task::Arm(block, select, index)),
            );
        }
    }

    /// Removes the `Goto` that ends `region`, and leaves its target and arguments in the current frame.
    fn jump(&mut self, from: Item, region: Region) -> Item {
        let goto = self.body.at(region).last().expect("a jump ends the region");
        let (goto, Op::Goto(target)) = (goto.handle(), goto.op()) else {
            unreachable!("the arms of a block's branch end in jumps")
        };
        let to = self.tree.block_items[target];
        let until = self.tree.destination(from, to);
        for (index, (_, slot)) in self.slots_of(target).into_iter().enumerate() {
            let value = self.body.at(goto).inputs()[index];
            self.frame().set(slot, Waiting { value, until });
        }
        let number = self.tree.info(to).number.into();
        let value =
            *self.selectors[target].get_or_insert_with(|| self.body.int(self.cx, Type::Selector, number));
        self.frame().set(Slot::Selector, Waiting { value, until });
        self.body.unlink(goto);
        to
    }

    fn end_select(&mut self, node: Node) {
        let arms: SmallVec<[Frame; 2]> =
            self.arms.drain(self.arms.len() - self.body.at(node).regions().len()..).collect();
        let mut merged = Frame { inherits: false, ..Frame::new(self.frame().region) };
        for (slot, _) in arms.iter().flat_map(Frame::iter) {
            if merged.get(slot).is_none() {
                merged.set(slot, self.merge(node, slot, arms.iter().map(|arm| arm.get(slot))));
            }
        }
        *self.frame() = merged;
    }

    fn end_test(&mut self) {
        let arm = self.close_frame();
        let node = self.body.regions[arm.region].parent.expect("a test has a node");
        self.is_closed[self.body.at(node).region(1)] = true;
        for (slot, waiting) in arm.iter() {
            let skipped = self.find(slot).filter(|before| before.until > self.cursor);
            let skipped = skipped.map(|before| Waiting { value: self.resolve(before.value), ..before });
            let merged = self.merge(node, slot, [Some(waiting), skipped].into_iter());
            self.frame().set(slot, merged);
        }
    }

    /// What is in a slot after a `Select`, given what each arm left there.
    fn merge(
        &mut self,
        node: Node,
        slot: Slot,
        arms: impl Iterator<Item = Option<Waiting>> + Clone,
    ) -> Waiting {
        let first = arms.clone().flatten().next().expect("some arm set the slot").value;
        let until = arms.clone().flatten().fold(0, |until, arm| until.max(arm.until));
        if self.closed_defining_region(first).is_none()
            && arms.clone().flatten().all(|arm| arm.value == first)
        {
            return Waiting { value: first, until };
        }
        let (ty, reg) = (self.body.at(first).ty(), slot.register());
        for (region, arm) in self.body.at(node).region_handles().zip(arms) {
            let value = arm.map_or_else(|| self.undef(ty), |arm| arm.value);
            self.body.push_region_output(region, value);
        }
        Waiting { value: self.add_output(node, ty, reg), until }
    }

    fn begin_loop(&mut self, item: Item) {
        let (tree, info) = (self.tree, self.tree.loop_info(item).expect("the item is a loop"));
        let carried = self.carried_slots(info);
        let initial: Vec<_> = carried.iter().map(|&(slot, ty)| self.take(slot, ty)).collect();
        let node = self.body.new_loop(Test::InRange(tree.info(item).number..=tree.info(item).end), &initial);
        self.append(node);
        let mut frame = Frame::new(self.body.at(node).region(0));
        for (slot, ty) in carried {
            let value = self.body.push_region_input(frame.region, ty, slot.register());
            frame.set(slot, Waiting { value, until: tree.info(item).end });
        }
        self.frames.push(frame);
        self.tasks.push(Task::EndLoop(item, node));
        let first_task = self.tasks.len();
        self.schedule(tree.nested(item), tree.last_entry(info));
        let is_last =
            |latch: &Item| matches!(self.tasks[first_task], Task::Part(Part::Item(last)) if last == *latch);
        let latch = tree.only_latch(info).filter(|latch| is_last(latch) && self.is_plain_branch(*latch));
        self.latches.push(latch);
    }

    /// What a loop passes from one iteration to the next: the inputs of its header, and the selector if it has side entries.
    fn carried_slots(&self, info: &LoopInfo) -> SmallVec<[(Slot, Type); 4]> {
        let slots = self.slots_of(self.tree.blocks[info.header as usize]).into_iter();
        let selector = info.is_irreducible.then_some((Slot::Selector, Type::Selector));
        slots.map(|(input, slot)| (slot, self.body.at(input).ty())).chain(selector).collect()
    }

    /// Whether a block ends in a two-way branch on a predicate, with nothing on its edges.
    fn is_plain_branch(&self, block: Item) -> bool {
        let tree = self.tree;
        self.body.at(tree.blocks[block as usize]).last().is_some_and(|last| {
            matches!(last.test(), Some(Test::If | Test::IfNot))
                && last.regions().all(|arm| arm.nodes_and_marks().count() == 1)
                && tree.graph.successors(block).iter().all(|&target| tree.arm_item(block, target).is_none())
        })
    }

    fn end_loop(&mut self, item: Item, node: Node) {
        let info = self.tree.loop_info(item).expect("the item is a loop");
        let latch = self.latches.pop().expect("the loop was begun");
        let region = self.frame().region;
        let (condition, exit_arm) =
            latch.map(|latch| self.take_over_branch(node, latch, info.header)).unzip();
        let condition = condition.unwrap_or_else(|| self.needed_selector());
        self.body.push_region_output(region, condition);
        for (index, (slot, ty)) in self.carried_slots(info).into_iter().enumerate() {
            self.is_needed[self.body.at(node).inputs()[index]] |= slot == Slot::Selector;
            let next = self.take(slot, ty);
            self.body.push_region_output(region, next);
        }
        if let Some((latch, arm)) = latch.zip(exit_arm) {
            self.frame().clear();
            self.jump(latch, arm);
        }
        self.cursor = self.tree.info(item).end;
        let inner = self.close_frame();
        *self.frame() = Frame { region: self.frame().region, inherits: false, ..inner };
    }

    /// Makes the latch's branch the loop's own test, and takes its back edge. Gives the condition, and the other arm.
    fn take_over_branch(&mut self, node: Node, latch: Item, header: Item) -> (Value, Region) {
        let region = self.frame().region;
        let select = self.body.at(region).last().expect("the latch's branch ends the loop");
        let back = usize::from(self.tree.graph.successors(latch)[0] != header);
        let (condition, arms) = (select.condition(), [select.region(back), select.region(1 - back)]);
        let (old, select) = (select.branch().expect("a branch").clone(), select.handle());
        let new = self.body.branch_mut(node).expect("a loop is a branch");
        new.test = if (old.test == Test::If) == (back == 0) { Test::If } else { Test::IfNot };
        new.is_uniform = old.is_uniform;
        if let BranchHint::JumpsTo(arm) = old.hint {
            new.hint = BranchHint::JumpsTo(arm ^ back as u8);
        }
        let (loc, text_offset) = (self.body.nodes[select].loc, self.body.nodes[select].text_offset);
        (self.body.nodes[node].loc, self.body.nodes[node].text_offset) = (loc, text_offset);
        self.body.set_attr_set(node.into(), self.body.attr_set(select.into()));
        self.body.unlink(select);
        self.jump(latch, arms[0]);
        (condition, arms[1])
    }

    /// Ends the innermost region, keeping the slots that a later block wants, with values that are visible in it.
    fn close_frame(&mut self) -> Frame {
        let mut frame = self.frames.pop().expect("a region is open");
        frame.selector = frame.selector.filter(|waiting| waiting.until > self.cursor);
        frame.slots.retain(|_, waiting| waiting.until > self.cursor);
        for waiting in frame.selector.iter_mut().chain(frame.slots.values_mut()) {
            waiting.value = self.resolve(waiting.value);
        }
        self.is_closed[frame.region] = true;
        frame
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the root stays open")
    }

    fn append(&mut self, node: Node) {
        let region = self.frame().region;
        self.body.link(node, region, None);
    }

    fn slots_of(&self, block: Region) -> SmallVec<[(Value, Slot); 4]> {
        let slot = |input: Value| self.body.values[input].reg.map_or(Slot::Input(input), Slot::Register);
        self.body.at(block).inputs().iter().map(|&input| (input, slot(input))).collect()
    }

    fn find(&self, slot: Slot) -> Option<Waiting> {
        let deciding = self.frames.iter().rev().find(|frame| !frame.inherits || frame.get(slot).is_some());
        deciding?.get(slot)
    }

    /// The value in a slot, visible here.
    fn take(&mut self, slot: Slot, ty: Type) -> Value {
        match self.find(slot) {
            Some(waiting) => self.resolve(waiting.value),
            None => self.undef(ty),
        }
    }

    fn needed_selector(&mut self) -> Value {
        let selector = self.take(Slot::Selector, Type::Selector);
        self.is_needed[selector] = true;
        selector
    }

    fn undef(&mut self, ty: Type) -> Value {
        *self.undefs.entry(ty).or_insert_with(|| self.body.undef(ty))
    }

    fn add_output(&mut self, node: Node, ty: Type, reg: Option<Reg>) -> Value {
        let output = self.body.push_node_output(node, ty, reg);
        self.selector_outputs.extend((ty == Type::Selector).then_some(output));
        output
    }

    fn rewrite_uses(&mut self, region: Region) {
        let mut next = self.body.regions[region].first;
        while let Some(node) = next {
            next = self.body.nodes[node].next;
            self.rewrite_list(self.body.nodes[node].inputs);
            for nested in self.body.at(node).region_handles() {
                let mut step = Some(Step::EnterRegion(nested));
                while let Some(current) = step {
                    match current {
                        Step::EnterNode(inner) => self.rewrite_list(self.body.nodes[inner].inputs),
                        Step::LeaveRegion(left) => self.rewrite_list(self.body.regions[left].outputs),
                        _ => {}
                    }
                    step = self.body.step_after(current, nested);
                }
            }
        }
    }

    #[inline(always)]
    fn rewrite_list(&mut self, list: List) {
        for place in list.range() {
            let value = self.body.pool[place];
            // An output is replaced only once its region has ended.
            let may_change = match self.body.at(value).origin() {
                Origin::Output(_) => self.closed_defining_region(value).is_some(),
                origin => matches!(origin, Origin::Input(_)),
            };
            if may_change {
                self.body.pool[place] = self.resolve(value);
            }
        }
    }

    #[inline]
    fn closed_defining_region(&self, value: Value) -> Option<Region> {
        self.body.at(value).home().filter(|&home| self.is_closed[home])
    }

    /// What stands for `value` here, after passing it out of each region that has ended.
    #[inline]
    fn resolve(&mut self, value: Value) -> Value {
        let mut current = value;
        loop {
            current = match (self.replacements[current], self.closed_defining_region(current)) {
                (Some(replacement), _) => replacement,
                (None, Some(home)) => self.pass_out(current, home),
                (None, None) => break,
            };
        }
        if current != value {
            self.replacements[value] = Some(current);
        }
        current
    }

    fn pass_out(&mut self, value: Value, home: Region) -> Value {
        let node = self.body.regions[home].parent.expect("only nested regions end");
        let (ty, reg) = (self.body.at(value).ty(), self.body.values[value].reg);
        for region in self.body.at(node).region_handles() {
            let given = if region == home { value } else { self.undef(ty) };
            self.body.push_region_output(region, given);
        }
        let output = self.add_output(node, ty, reg);
        self.replacements[value] = Some(output);
        output
    }

    /// Every jump sets the selector, but where all threads turn out to go the same way, nothing tests it.
    fn remove_unneeded_selectors(&mut self) {
        for &selector in self.selector_outputs.iter().rev() {
            let at = self.body.at(selector).maker().expect("it was made as an output");
            let index = at.outputs().iter().position(|&it| it == selector).expect("its maker has it");
            if self.is_needed[selector] {
                at.regions().for_each(|region| self.is_needed[region.yield_for(index).value] = true);
            } else {
                self.body.erase_output(at.handle(), index);
            }
        }
    }
}
