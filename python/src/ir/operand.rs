//! `ptxt.ir.Operand`, and the Python values that stand for one.

use ptxt::ir;
use ptxt::isa::{Sign, SpecialReg};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyString};

use super::{Owner, State, Value, Variable, invalid, stale, types};
use crate::boundary::Fallible;

const LANES: [&str; 4] = [".x", ".y", ".z", ".w"];

/// One operand of an instruction, as PTX writes it.
///
/// Wherever one is taken, a value, a variable, a number or the name of a special register such as `"%tid.x"` will do.
#[pyclass(frozen, module = "ptxt.ir")]
pub struct Operand {
    /// `None` if it holds no handle.
    owner: Option<Owner>,
    operand: ir::Operand,
}

impl<'py> FromPyObject<'_, 'py> for Operand {
    type Error = PyErr;

    fn extract(given: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if let Ok(value) = given.cast::<Value>() {
            Self::new(Some(&value.get().owner), value.get().handle.into())
        } else if let Ok(it) = given.cast::<Self>() {
            Self::new(it.get().owner.as_ref(), it.get().operand.clone())
        } else if let Ok(variable) = given.cast::<Variable>() {
            Self::new(Some(&variable.get().owner), variable.get().handle.into())
        } else if let Ok(name) = given.cast::<PyString>() {
            let (reg, lane) = special(name.to_str()?)?;
            Self::new(
                None,
                lane.map_or(reg.into(), |lane| ir::Operand::from(reg).select(LANES[usize::from(lane)])),
            )
        } else if let Ok(number) = given.cast::<PyFloat>() {
            Self::new(None, number.value().into())
        } else if given.hasattr("__index__")? {
            Self::new(None, bits(given.extract()?)?.into())
        } else {
            return Err(PyTypeError::new_err(format!("a `{}` is no operand", given.get_type().name()?)));
        })
    }
}

/// The 64 bits of a signed or an unsigned number.
pub fn bits(number: i128) -> Fallible<u64> {
    let fits = (i64::MIN.into()..=u64::MAX.into()).contains(&number);
    fits.then_some(number as u64).ok_or_else(|| invalid(format!("{number} does not fit 64 bits")))
}

/// The register and the lane in a name such as `%tid.x`.
pub fn special(name: &str) -> Fallible<(SpecialReg, Option<u8>)> {
    let (whole, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
    let lane = LANES.iter().position(|&known| known == suffix).map(|lane| lane as u8);
    let fits = |reg: &SpecialReg| suffix.is_empty() || (lane.is_some() && reg.ty().lanes() > 1);
    let reg = SpecialReg::from_name(whole).filter(fits);
    Ok((reg.ok_or_else(|| invalid(format!("`{name}` is not a special register, such as `%tid.x`")))?, lane))
}

pub fn special_name((reg, lane): (SpecialReg, Option<u8>)) -> String {
    reg.name().to_owned() + lane.map_or("", |lane| LANES[usize::from(lane)])
}

impl Operand {
    pub fn new(owner: Option<&Owner>, operand: ir::Operand) -> Self {
        Self { owner: owner.cloned(), operand }
    }

    /// Puts brackets of some kind around `parts`, which have none but the braces of a vector in an address.
    fn around(parts: Vec<Self>, brackets: impl FnOnce(Vec<ir::Operand>) -> ir::Operand) -> Fallible<Self> {
        let owner = parts.iter().find_map(|part| part.owner.clone());
        if parts.iter().any(|part| part.owner.is_some() && part.owner != owner) {
            return Err(stale("the parts of the operand belong to different functions"));
        }
        let is_too_deep = |part: &Self| part.operand.parts().any(|inner| inner.parts().len() > 0);
        if parts.is_empty() || parts.iter().any(is_too_deep) {
            return Err(invalid("PTX has no operand with empty brackets, or with three levels of them"));
        }
        Ok(Self { owner, operand: brackets(parts.into_iter().map(|part| part.operand).collect()) })
    }

    fn without_brackets(self) -> Fallible<Self> {
        let is_plain = self.operand.parts().len() == 0;
        is_plain.then_some(self).ok_or_else(|| invalid("expected an operand without brackets"))
    }
}

#[pymethods]
impl Operand {
    /// A new value of this type, which the instruction writes. For one that it also reads, pass the old value.
    #[staticmethod]
    #[pyo3(signature = (ty, /))]
    fn result(ty: &str) -> Fallible<Self> {
        Ok(Self::new(None, ir::Operand::result(types::parse(ty)?)))
    }

    /// `_`
    #[staticmethod]
    fn sink() -> Self {
        Self::new(None, ir::Operand::sink())
    }

    /// `[base+offset]`
    #[staticmethod]
    #[pyo3(signature = (base, offset = 0, /))]
    fn address(base: Self, offset: i64) -> Fallible<Self> {
        let Self { owner, operand } = base.without_brackets()?;
        Ok(Self { owner, operand: ir::Operand::address(operand, offset) })
    }

    /// `[a, b, ..]`, as textures and tensors take.
    #[staticmethod]
    #[pyo3(signature = (*parts))]
    fn bracketed(parts: Vec<Self>) -> Fallible<Self> {
        Self::around(parts, ir::Operand::bracketed)
    }

    /// `{a, b, ..}`
    #[staticmethod]
    #[pyo3(signature = (*parts))]
    fn vector(parts: Vec<Self>) -> Fallible<Self> {
        Self::around(parts, ir::Operand::vector)
    }

    /// `first|second`
    #[staticmethod]
    #[pyo3(signature = (first, second, /))]
    fn pair(first: Self, second: Self) -> Fallible<Self> {
        Self::around(vec![first, second], |parts| ir::Operand::pair(parts[0].clone(), parts[1].clone()))
    }

    /// `!predicate`
    #[staticmethod]
    #[pyo3(signature = (predicate, /))]
    fn negated(predicate: Self) -> Fallible<Self> {
        let Self { owner, operand } = predicate.without_brackets()?;
        Ok(Self { owner, operand: operand.signed(Sign::Not) })
    }

    /// The value that it reads, without any sign, selector or offset.
    #[getter]
    fn value(&self) -> Option<Value> {
        Some(self.owner.as_ref()?.value(self.operand.value()?))
    }

    /// The special register that it reads.
    #[getter]
    fn special(&self) -> Option<String> {
        self.operand.special().map(special_name)
    }

    /// The `k` of `x+k`, or else 0.
    #[getter]
    fn offset(&self) -> i64 {
        self.operand.offset()
    }

    /// What stands in its brackets or on both sides of its `|`. Of `array[index]`, the array and the index.
    #[getter]
    fn parts(&self) -> Vec<Self> {
        self.operand.parts().map(|part| Self::new(self.owner.as_ref(), part)).collect()
    }

    /// Whether it names memory.
    #[getter]
    fn is_address(&self) -> bool {
        self.operand.is_address()
    }
}

impl State {
    pub(super) fn check_operands(&mut self, operands: Vec<Operand>) -> Fallible<Vec<ir::Operand>> {
        operands.iter().flat_map(|it| &it.owner).try_for_each(|owner| self.check_owner(owner, "operand"))?;
        let operands: Vec<_> = operands.into_iter().map(|it| it.operand).collect();
        let mut waiting = operands.clone();
        while let Some(operand) = waiting.pop() {
            if let Some(value) = operand.value() {
                self.finish_replacing(self.check_is_made(value)?);
            }
            waiting.extend(operand.parts());
        }
        Ok(operands)
    }
}
