//! Carries [`Semantics`] to the classes of `ptxt.isa`, and back.
//!
//! `python/generate_isa.py` writes those classes, and the list of them in `families.rs`, from the library's declarations.

use std::sync::LazyLock;

use ptxt::Context;
use ptxt::isa::{InstType, MoveOp, OpcodeDef, OtherKind, Semantics};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyType};

use crate::boundary::class;

/// The type of a field of a family.
pub trait Mirror: Copy {
    fn to_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>>;
    fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Self>;
}

/// For a method to give one.
pub struct Mirrored<T>(pub T);

impl<'py, T: Mirror> IntoPyObject<'py> for Mirrored<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        self.0.to_python(py)
    }
}

macro_rules! plain {
    ($($ty:ty),*) => {$(
        impl Mirror for $ty {
            fn to_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
                self.into_bound_py_any(py)
            }

            fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Self> {
                object.extract()
            }
        }
    )*};
}

plain!(bool, u8, u16, u32);

impl<T: Mirror> Mirror for Option<T> {
    fn to_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        self.map_or_else(|| Ok(py.None().into_bound(py)), |field| field.to_python(py))
    }

    fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        (!object.is_none()).then(|| T::from_python(object)).transpose()
    }
}

impl Mirror for InstType {
    fn to_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let spelling = Semantics::Move(MoveOp::new(self)).encode().unwrap_or_default();
        spelling.trim_start_matches("mov.").into_bound_py_any(py)
    }

    fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let name: String = object.extract()?;
        Self::from_name(&format!(".{name}")).ok_or_else(|| {
            PyValueError::new_err(format!("`{name}` is not a type, such as `u32` or `bf16x2`"))
        })
    }
}

/// The name of a member of the enum `class`.
pub fn member_name(member: &Bound<'_, PyAny>, class: &Bound<'_, PyType>) -> PyResult<String> {
    if !member.is_instance(class)? {
        return Err(PyTypeError::new_err(format!("expected a `{}`, not {}", class.name()?, member.repr()?)));
    }
    member.getattr("name")?.extract()
}

fn outdated() -> PyErr {
    PyRuntimeError::new_err("a bug in ptxt: `ptxt.isa` is older than the library")
}

macro_rules! enums {
    ($($name:ident { $($variant:ident $member:literal,)* })*) => {$(
        impl Mirror for ptxt::isa::$name {
            fn to_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
                let member = match self {
                    $(Self::$variant => $member,)*
                    _ => return Err(outdated()),
                };
                class!(py, "ptxt.isa", stringify!($name))?.getattr(member)
            }

            fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Self> {
                match &*member_name(object, class!(object.py(), "ptxt.isa", stringify!($name))?)? {
                    $($member => Ok(Self::$variant),)*
                    _ => Err(outdated()),
                }
            }
        }
    )*};
}

macro_rules! families {
    ($($variant:ident($class:ident) { $($field:ident $attribute:literal,)* })*) => {
        /// Puts the public fields of an instruction into `fields`, and gives its class.
        #[allow(unused_variables, reason = "a family may have no public field")]
        fn take_apart<'py>(semantics: Semantics, fields: &Bound<'py, PyDict>) -> PyResult<&'static str> {
            Ok(match semantics {
                $(Semantics::$variant(op) => {
                    $(fields.set_item($attribute, Mirrored(op.$field))?;)*
                    stringify!($class)
                })*
                Semantics::Other(kind) => fields.set_item("kind", Mirrored(kind)).map(|()| "Other")?,
                Semantics::Opaque => "Opaque",
                _ => return Err(outdated()),
            })
        }

        /// Gives the public fields of an instruction the values that they have in `object`.
        #[allow(unused_variables, reason = "a family may have no public field")]
        fn assign(semantics: &mut Semantics, object: &Bound<'_, PyAny>) -> PyResult<()> {
            match semantics {
                $(Semantics::$variant(op) => { $(op.$field = Mirror::from_python(&object.getattr($attribute)?)?;)* })*
                Semantics::Other(kind) if *kind != OtherKind::from_python(&object.getattr("kind")?)? => {
                    return Err(PyValueError::new_err("the kind of an `Other` does not spell an instruction"));
                }
                _ => {}
            }
            Ok(())
        }
    };
}

include!("families.rs");

fn resolve(spelling: &str) -> &'static OpcodeDef {
    // Python registers no instructions, so a spelling means the same in every module.
    static CONTEXT: LazyLock<Context> = LazyLock::new(Context::new);
    &CONTEXT[CONTEXT.opcode(spelling)]
}

/// What an opcode with its modifiers means.
#[pyfunction]
#[pyo3(signature = (opcode, /))]
pub fn decode<'py>(py: Python<'py>, opcode: &str) -> PyResult<Bound<'py, PyAny>> {
    // A module has few spellings and many instructions, and the objects are immutable.
    static KNOWN: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let known = KNOWN.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
    if let Some(found) = known.get_item(opcode)? {
        return Ok(found);
    }
    let fields = PyDict::new(py);
    fields.set_item("_decoded_from", opcode)?;
    let class = take_apart(resolve(opcode).semantics(), &fields)?;
    let decoded = py.import("ptxt.isa")?.getattr(class)?.call((), Some(&fields))?;
    known.set_item(opcode, &decoded)?;
    Ok(decoded)
}

/// The text of an opcode that is given as text, or as what it means.
pub fn spelling(opcode: &Bound<'_, PyAny>) -> PyResult<String> {
    if opcode.is_instance_of::<PyString>() {
        return opcode.extract();
    }
    if !opcode.is_instance(class!(opcode.py(), "ptxt.isa", "Semantics")?)? {
        return Err(PyTypeError::new_err(format!("a `{}` is no opcode", opcode.get_type().name()?)));
    }
    // The fields that Python does not see stay as they were decoded.
    let original: String = opcode.getattr("_decoded_from")?.extract()?;
    let mut semantics = resolve(&original).semantics();
    assign(&mut semantics, opcode)?;
    Ok(semantics.encode().unwrap_or(original))
}

/// One spelling for all that mean the same.
#[pyfunction]
pub fn encode(semantics: &Bound<'_, PyAny>) -> PyResult<&'static str> {
    Ok(resolve(&spelling(semantics)?).meaning_key())
}
