//! Reads of special registers, which PTX allows in `cvt`, vectors and addresses as well as in a plain `mov`.

use smallvec::SmallVec;

use super::operand::Given;
use super::{At, Builder, Editor, FuncBody, Node, Op, Operand, Position, Slot, Value};
use crate::isa::{BasicOp, Selector, Shape, SpecialReg, Term};
use crate::{Context, Diagnostic};

const LANES: [&str; 4] = [".x", ".y", ".z", ".w"];

impl At<'_, Node> {
    /// The first of its [`special_reads`](Self::special_reads).
    pub fn special_read(self, cx: &Context) -> Option<(SpecialReg, Option<u8>)> {
        self.special_reads(cx).next()
    }

    /// The special registers that it reads, each with the lane if it has some: 0 for `.x`.
    ///
    /// Its result need not be the register's value. To replace one, use [`Editor::replace_special`].
    pub fn special_reads(self, cx: &Context) -> impl Iterator<Item = (SpecialReg, Option<u8>)> + use<> {
        let mut reads = SmallVec::<[_; 2]>::new();
        for operand in self.inst(cx).into_iter().flat_map(|def| def.operands()) {
            operand.for_each_leaf(&mut |slot, selector| match (*slot, selector) {
                (Slot::Special(reg), None) if reg.ty().lanes() > 1 => {
                    reads.extend((0..LANES.len() as u8).map(|lane| (reg, Some(lane))));
                }
                (Slot::Special(reg), _) => reads.push((reg, selector.and_then(Selector::lane))),
                _ => {}
            });
        }
        reads.into_iter()
    }

    /// Whether it reads a special register otherwise than by copying one lane to one value.
    pub(crate) fn has_embedded_special_read(self, cx: &Context) -> bool {
        let Op::Inst(inst) = self.op() else { return false };
        let def = &cx[inst];
        if def.is_plain || def.is_opaque() {
            return false;
        }
        let is_copy = matches!(cx[def.opcode()].basic_op(), Some((BasicOp::Copy, _)))
            && matches!(
                def.operands(),
                [Shape::Term(Term { leaf: Slot::Output(_), .. }), Shape::Term(Term { offset: None, .. })]
            );
        self.special_reads(cx).count() > usize::from(is_copy)
    }
}

impl Builder<'_> {
    /// Reads a special register, or the lane of one that has some: 0 for `.x`.
    ///
    /// # Panics
    /// If `lane` is above 3.
    pub fn special(&mut self, reg: SpecialReg, lane: u8) -> Value {
        let (ty, whole) = (reg.ty().untyped().scalar(), Operand::from(reg));
        let source = if reg.ty().lanes() > 1 { whole.select(LANES[usize::from(lane)]) } else { whole };
        self.expr(BasicOp::Copy, ty, [source])
    }
}

impl Editor<'_> {
    /// Makes `nodes`, and all in them, read values in the place of a special register: `lanes[0]` for its `.x`, or for
    /// all of it if it has no lanes. The lanes beyond those given stay. The functions that they call are not changed.
    ///
    /// # Errors
    /// If an instruction that reads the register cannot read a value there.
    pub fn replace_special(
        &mut self,
        nodes: &[Node],
        reg: SpecialReg,
        lanes: &[Value],
    ) -> Result<(), Diagnostic> {
        let (cx, value_of) =
            (self.cx(), |lane: Option<u8>| lanes.get(usize::from(lane.unwrap_or(0))).copied());
        let reads =
            |node: &At<'_, Node>| node.special_reads(cx).any(|it| it.0 == reg && value_of(it.1).is_some());
        let readers = nodes.iter().flat_map(|&node| self.at(node).subtree()).filter(reads);
        for node in readers.map(At::handle).collect::<Vec<_>>() {
            // Old code reads `%tid.x` in 16 bits.
            let moved =
                self.at(node).opcode(cx).and_then(|it| it.basic_op()).filter(|it| it.0 == BasicOp::Copy);
            let narrow = moved.map(|(_, ty)| ty).filter(|ty| ty.bits() < reg.ty().scalar().bits());
            let operands = map_specials(self.at(node).operands(cx), |read, lane| {
                let value = value_of(lane).filter(|_| read == reg)?;
                Some(narrow.map_or(value, |ty| self.before(node).resize(value, ty)))
            });
            self.set_operands(node, operands)?;
        }
        Ok(())
    }
}

impl FuncBody {
    /// Puts before `node` a `mov` for each special register that it reads, and a twin of it that reads those. Gives the
    /// `mov`s, and the twin unless the instruction has no form that reads whole registers there.
    pub(super) fn split_special_reads(&mut self, cx: &Context, node: Node) -> (Vec<Node>, Option<Node>) {
        let (opcode, operands) = (self.at(node).opcode(cx), self.at(node).operands(cx));
        let (mut b, mut reads) = (self.builder(cx, Position::Before(node)), Vec::new());
        let operands = map_specials(operands, |reg, lane| {
            let value = b.special(reg, lane.unwrap_or(0));
            reads.extend(b.at(value).maker().map(At::handle));
            Some(value)
        });
        (reads, opcode.and_then(|opcode| b.inst(opcode, operands).ok()))
    }
}

/// The operands with the values that `replacement` gives for special registers. A whole vector is read lane by lane.
fn map_specials(
    mut operands: Vec<Operand>,
    mut replacement: impl FnMut(SpecialReg, Option<u8>) -> Option<Value>,
) -> Vec<Operand> {
    for operand in &mut operands {
        operand.replace_terms(&mut |term| match term.leaf {
            Given::Special(reg) if term.selector.is_none() && reg.ty().lanes() > 1 => {
                Operand::vector(LANES.map(|lane| Operand::from(reg).select(lane)))
            }
            _ => Operand(Shape::Term(term)),
        });
        operand.replace_terms(&mut |mut term| {
            if let Given::Special(reg) = term.leaf
                && let Some(value) = replacement(reg, term.selector.and_then(Selector::lane))
            {
                (term.leaf, term.selector) = (Given::Value(value), None);
            }
            Operand(Shape::Term(term))
        });
    }
    operands
}
