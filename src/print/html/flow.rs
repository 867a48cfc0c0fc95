//! A picture of a function's control flow, drawn from its region tree in one walk.
//!
//! Each region is a column around its own axis. When it ends, its size is known, and its node places it: the arms of a
//! `Select` side by side, the body of a `Loop` inside a frame. A function that is still a graph is a stack of blocks.

use rustc_hash::FxHashMap;

use super::markup::{Text, counted, markup};
use super::rows::Table;
use crate::Context;
use crate::ir::{At, FuncBody, Node, NodeKind, Region, Step, Type, Value};
use crate::isa::{Effects, StateSpace};
use crate::print::layout::{Key, exit_word, tested};

// In pixels.
const GAP: i64 = 10;
const BOX_REACH: i64 = 25;
const BOX_HEIGHT: i64 = 18;
const DIAMOND_REACH: i64 = 7;
const LOOP_PADDING: i64 = 9;
const MARGIN: i64 = 10;

/// What stands out in a run of instructions. The greatest names and colours its box.
#[derive(Copy, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Work {
    #[default]
    Arithmetic,
    Memory,
    Sync,
    Call,
    Matrix,
}

impl Work {
    pub fn of(cx: &Context, node: At<'_, Node>) -> Self {
        let Some(opcode) = node.opcode(cx) else { return Self::Call };
        match node.effects(cx) {
            _ if opcode.semantics().multiplies_matrices() => Self::Matrix,
            effects if effects.contains(Effects::CONVERGENT) => Self::Sync,
            _ if opcode.state_space() == Some(StateSpace::Param) => Self::Arithmetic,
            effects if effects.intersects(Effects::READS_MEMORY | Effects::WRITES_MEMORY) => Self::Memory,
            _ => Self::Arithmetic,
        }
    }

    /// Its class, and its words in a tooltip.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Arithmetic => ("plain", ""),
            Self::Memory => ("memory", ", with memory accesses"),
            Self::Sync => ("sync", ", where threads work together"),
            Self::Call => ("call", ", with a call"),
            Self::Matrix => ("matrix", ", with matrix products"),
        }
    }
}

/// Instructions in a row, guarded ones among them.
#[derive(Copy, Clone)]
struct Run {
    line: usize,
    count: u64,
    work: Work,
}

impl Run {
    fn height(self) -> i64 {
        BOX_HEIGHT + 3 * i64::from((self.count / 4).checked_ilog2().unwrap_or(0))
    }
}

/// A part of the picture. Each starts on the axis of its column, at the height that it was put at.
enum Figure {
    Box(Run),
    /// A box with a word.
    Pill {
        line: usize,
        text: String,
    },
    Diamond {
        line: usize,
        is_selector: bool,
    },
    /// The rest of a path's data, in relative steps.
    Edge {
        steps: String,
        has_arrow: bool,
    },
    Frame {
        line: usize,
        left: i64,
        right: i64,
        height: i64,
    },
}

/// A region that is being drawn, or has been.
#[derive(Copy, Clone, Default)]
struct Column {
    number: usize,
    left: i64,
    right: i64,
    height: i64,
    has_exited: bool,
    run: Option<Run>,
}

struct Picture<'p> {
    cx: &'p Context,
    table: &'p Table<'p>,
    rows: FxHashMap<Key, usize>,
    /// With the number of its column, and its height there.
    figures: Vec<(usize, i64, Figure)>,
    /// For each column the one around it, which comes earlier, and its place in that.
    places: Vec<(usize, i64, i64)>,
    /// The columns that the walk is in, each with the finished regions of its current node.
    open: Vec<(Column, Vec<Column>)>,
}

pub(super) fn draw(out: &mut String, cx: &Context, body: &FuncBody, table: &Table<'_>) {
    let rows = table.sheet().rows_by_key();
    let mut picture = Picture {
        cx,
        table,
        rows,
        figures: Vec::new(),
        places: vec![(0, 0, 0)],
        open: vec![Default::default()],
    };
    if body.is_structured() {
        picture.regions(body);
    } else {
        picture.blocks(body);
    }
    picture.write(out);
}

fn pill_reach(text: &str) -> i64 {
    BOX_REACH.max(4 * text.len() as i64)
}

fn is_selector(body: &FuncBody, value: Value) -> bool {
    body.values.contains(value) && body.at(value).ty() == Type::Selector
}

impl Picture<'_> {
    fn regions(&mut self, body: &FuncBody) {
        let mut steps = body.walk();
        while let Some(step) = steps.next() {
            match step {
                Step::EnterRegion(region) if region == body.root() => {}
                Step::LeaveRegion(region) if region == body.root() => self.end_run(),
                Step::EnterRegion(_) => {
                    let around = self.column().number;
                    self.open.push((Column { number: self.places.len(), ..Column::default() }, Vec::new()));
                    self.places.push((around, 0, 0));
                }
                Step::LeaveRegion(_) => {
                    self.end_run();
                    let (column, _) = self.open.pop().expect("the walk entered this region");
                    self.finished().push(column);
                }
                Step::EnterNode(node) if self.is_guard(body.at(node)) => {
                    body.at(node).regions().flat_map(At::nodes).for_each(|inner| self.add_to_run(inner));
                    // A branch that only sets a selector has its arms further down.
                    let is_selector = |value: &Value| is_selector(body, *value);
                    if body.at(node).outputs().iter().any(is_selector)
                        && !body.at(node).inputs().iter().any(is_selector)
                    {
                        self.end_run();
                        self.diamond(Figure::Diamond { line: self.line(node), is_selector: false });
                    }
                    steps.find(|&step| step == Step::LeaveNode(node));
                }
                Step::EnterNode(node) => match body.at(node).kind() {
                    NodeKind::Select(_) | NodeKind::Loop(_) => self.end_run(),
                    NodeKind::Exit(exit) => self.exit(node, exit_word(exit)),
                    _ => self.add_to_run(body.at(node)),
                },
                Step::LeaveNode(node) => {
                    let (regions, line) = (std::mem::take(self.finished()), self.line(node));
                    let is_selector = tested(body.at(node)).is_some_and(|value| is_selector(body, value));
                    match body.at(node).kind() {
                        NodeKind::Loop(_) => {
                            let repeat = self.line_of(Key::Repeat(node)).unwrap_or(line);
                            self.close_loop(regions[0], line, Figure::Diamond { line: repeat, is_selector });
                        }
                        _ => self.close_select(regions, Figure::Diamond { line, is_selector }),
                    }
                }
            }
        }
    }

    /// Whether it is a `Select` on one row that no thread leaves through.
    fn is_guard(&self, node: At<'_, Node>) -> bool {
        let sheet = self.table.sheet();
        let is_one_row = sheet.node_rows[node.handle()]
            .is_some_and(|row| !sheet.code(&sheet.rows[row as usize]).ends_with('{'));
        node.regions().len() > 0
            && is_one_row
            && node.regions().flat_map(At::nodes).all(|inner| inner.exit().is_none())
    }

    fn add_to_run(&mut self, node: At<'_, Node>) {
        if matches!(node.kind(), NodeKind::Inst(_) | NodeKind::Call(_)) {
            let (line, work) = (self.line(node.handle()), Work::of(self.cx, node));
            let run = self.column().run.get_or_insert(Run { line, count: 0, work });
            (run.count, run.work) = (run.count + 1, run.work.max(work));
        }
    }

    fn end_run(&mut self) {
        if let Some(run) = self.column().run.take() {
            self.step_down();
            self.stack(Figure::Box(run), BOX_REACH, run.height());
        }
    }

    fn exit(&mut self, node: Node, word: &str) {
        self.end_run();
        self.step_down();
        self.stack(Figure::Pill { line: self.line(node), text: word.into() }, pill_reach(word), BOX_HEIGHT);
        self.column().has_exited = true;
    }

    /// Gives the height of its middle.
    fn diamond(&mut self, diamond: Figure) -> i64 {
        self.step_down();
        self.stack(diamond, DIAMOND_REACH, 2 * DIAMOND_REACH);
        self.column().height - DIAMOND_REACH
    }

    /// The first arm that goes on stays on the axis, and the others line up to its right.
    fn close_select(&mut self, mut arms: Vec<Column>, diamond: Figure) {
        let main = arms.iter().position(|arm| !arm.has_exited).unwrap_or(0);
        if let Some(first) = arms.get_mut(..=main) {
            first.rotate_right(1);
        }
        let fork = self.diamond(diamond);
        let top = self.column().height;
        let join = top + arms.iter().map(|arm| arm.height).max().unwrap_or(0) + GAP;
        let mut right = None;
        for arm in &arms {
            let x = right.map_or(0, |right: i64| right.max(DIAMOND_REACH) + GAP + arm.left);
            right = Some(x + arm.right);
            self.place(arm, x, top);
            self.edge(fork, format!("h{x}v{DIAMOND_REACH}"), false);
            if !arm.has_exited {
                self.edge(top + arm.height, format!("m{x} 0v{}h{}", join - top - arm.height, -x), false);
            }
        }
        let column = self.column();
        (column.height, column.has_exited) = (join, arms.iter().all(|arm| arm.has_exited));
    }

    fn close_loop(&mut self, body: Column, line: usize, diamond: Figure) {
        self.step_down();
        let top = self.column().height;
        let (start, back) = (top + LOOP_PADDING, body.left.max(BOX_REACH) + LOOP_PADDING);
        self.edge(top, format!("v{LOOP_PADDING}"), false);
        self.place(&body, 0, start);
        (self.column().height, self.column().has_exited) = (start + body.height, body.has_exited);
        let latch = self.diamond(diamond);
        self.edge(latch, format!("h{}v{}h{}", -back, start - latch, back - 1), true);
        self.step_down();
        let (left, right) = (back + LOOP_PADDING / 2, body.right.max(BOX_REACH) + LOOP_PADDING / 2);
        let column = self.column();
        (column.left, column.right) = (column.left.max(left), column.right.max(right));
        let (number, height) = (column.number, column.height - top - GAP / 2);
        self.figures.push((number, top, Figure::Frame { line, left, right, height }));
    }

    /// Jumps forward pass on the right, and jumps back on the left.
    fn blocks(&mut self, body: &FuncBody) {
        let step = BOX_HEIGHT + 2 * GAP;
        let numbers: FxHashMap<Region, i64> = body.blocks().iter().copied().zip(0..).collect();
        for (&block, number) in body.blocks().iter().zip(0..) {
            let (top, line) = (number * step, self.line_of(Key::Block(block)).unwrap_or(0));
            self.column().height = top;
            self.stack(Figure::Pill { line, text: format!("bb{number}") }, BOX_REACH, BOX_HEIGHT);
            for distance in
                body.at(block).gotos().iter().filter_map(|(_, target)| Some(numbers.get(target)? - number))
            {
                if distance == 1 {
                    self.edge(top + BOX_HEIGHT, format!("v{}", 2 * GAP), true);
                    continue;
                }
                let (side, bulge) =
                    (if distance > 0 { 1 } else { -1 }, (12 * (distance.abs() + 1).isqrt() + 12).min(80));
                let (x, bend, fall) = (side * BOX_REACH, side * bulge, distance * step - 8);
                self.edge(top + BOX_HEIGHT / 2 + 4, format!("m{x} 0c{bend} 0 {bend} {fall} 0 {fall}"), true);
                let column = self.column();
                let reach = if side > 0 { &mut column.right } else { &mut column.left };
                *reach = (BOX_REACH + bulge * 3 / 4).max(*reach);
            }
        }
    }

    fn line_of(&self, key: Key) -> Option<usize> {
        self.rows.get(&key).map(|&row| self.table.line_of_last(row))
    }

    fn line(&self, node: Node) -> usize {
        self.table.line_of_node(node).unwrap_or(0)
    }

    fn column(&mut self) -> &mut Column {
        &mut self.open.last_mut().expect("the root's column stays open").0
    }

    fn finished(&mut self) -> &mut Vec<Column> {
        &mut self.open.last_mut().expect("the root's column stays open").1
    }

    /// Leaves a gap, with an edge through it if threads come from above.
    fn step_down(&mut self) {
        let Column { number, height, has_exited, .. } = *self.column();
        if !has_exited && (number, height) != (0, 0) {
            self.edge(height, format!("v{GAP}"), false);
        }
        self.column().height += GAP;
    }

    fn stack(&mut self, figure: Figure, reach: i64, height: i64) {
        let column = self.column();
        let place = (column.number, column.height, figure);
        (column.left, column.right, column.height) =
            (column.left.max(reach), column.right.max(reach), column.height + height);
        self.figures.push(place);
    }

    fn edge(&mut self, top: i64, steps: String, has_arrow: bool) {
        let number = self.column().number;
        self.figures.push((number, top, Figure::Edge { steps, has_arrow }));
    }

    fn place(&mut self, inner: &Column, x: i64, y: i64) {
        (self.places[inner.number].1, self.places[inner.number].2) = (x, y);
        let column = self.column();
        (column.left, column.right) = (column.left.max(inner.left - x), column.right.max(x + inner.right));
    }

    /// Frames lie under the edges, and those under the rest.
    fn write(mut self, out: &mut String) {
        for number in 1..self.places.len() {
            let (around, x, y) = self.places[number];
            self.places[number] = (around, self.places[around].1 + x, self.places[around].2 + y);
        }
        let (mut frames, mut edges, mut arrows, mut shapes) =
            (Vec::new(), String::new(), String::new(), String::new());
        let id = &self.table.id;
        let link = |line: usize, class: &str, shape: String| {
            format!("<a href=\"#{id}-{line}\" class=\"{class}\" tabindex=\"-1\">{shape}</a>\n")
        };
        let rect = |x, y, width, height| {
            format!("<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\"/>")
        };
        for (column, top, figure) in &self.figures {
            let (x, y) = (self.places[*column].1, self.places[*column].2 + top);
            let labelled = |text: &str, reach: i64, height: i64| {
                let rect = rect(x - reach, y, 2 * reach, height);
                format!("{rect}<text x=\"{x}\" y=\"{}\">{}</text>", y + height / 2, Text(text))
            };
            match figure {
                Figure::Box(run) => {
                    let ((class, words), count) = (run.work.names(), counted(run.count, "instruction"));
                    let shape = labelled(&run.count.to_string(), BOX_REACH, run.height());
                    shapes += &link(run.line, class, format!("<title>{count}{words}</title>{shape}"));
                }
                Figure::Pill { line, text } => {
                    shapes += &link(*line, "pill", labelled(text, pill_reach(text), BOX_HEIGHT))
                }
                &Figure::Diamond { line, is_selector } => {
                    let shape = format!("<path d=\"M{x} {y}l{r} {r}-{r} {r}-{r}-{r}z\"/>", r = DIAMOND_REACH);
                    shapes += &link(line, if is_selector { "selector" } else { "test" }, shape);
                }
                Figure::Edge { steps, has_arrow: false } => markup!(&mut edges, "M{x} {y}{steps}"),
                Figure::Edge { steps, has_arrow: true } => {
                    markup!(&mut arrows, "<path d=\"M{x} {y}{steps}\" marker-end=\"url(#{id}~arrow)\"/>");
                }
                &Figure::Frame { line, left, right, height } => {
                    let shape = rect(x - left, y, left + right, height);
                    frames.push(link(line, "loop", format!("<title>a loop</title>{shape}")));
                }
            }
        }
        // An inner loop ends first, and has to lie on top.
        frames.reverse();
        let Column { left, right, height, .. } = self.open[0].0;
        let (width, height) = (left + right + 2 * MARGIN, height + 2 * MARGIN);
        markup!(
            out,
            "<div class=\"flow\" data-pane=\"flow\" style=\"--width:{width}px\"><svg aria-label=\"Control flow\" viewBox=\"{} -{MARGIN} {width} {height}\">\
             <marker id=\"{id}~arrow\" orient=\"auto\" refX=\"5\" refY=\"2.5\" markerWidth=\"5\" markerHeight=\"5\"><path d=\"M0 0l5 2.5L0 5z\"/></marker>\n\
             {}<g class=\"edges\"><path d=\"{edges}\"/>{arrows}</g>\n{shapes}</svg></div>\n",
            -left - MARGIN,
            frames.concat()
        );
    }
}
