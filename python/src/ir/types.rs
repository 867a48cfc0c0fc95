//! Types as Python has them: PTX's names without the first dot, as in `b32` and `v2.f32`.

use ptxt::ir::Type;
use ptxt::isa::{RegType, ScalarType};

use super::invalid;
use crate::boundary::Fallible;

pub fn name(ty: Type) -> String {
    ty.to_string().trim_start_matches('.').replace(' ', "")
}

pub fn scalar(name: &str) -> Fallible<ScalarType> {
    ScalarType::from_name(&format!(".{name}")).ok_or_else(|| {
        invalid(format!("`{name}` is not the type of a register, such as `b32`, `f64` or `pred`"))
    })
}

pub fn parse(name: &str) -> Fallible<Type> {
    let (lanes, element) = match name.split_once('.') {
        Some(("v2", element)) => (2, element),
        Some(("v4", element)) => (4, element),
        _ => (1, name),
    };
    Ok(Type::Reg(RegType::vector(scalar(element)?, lanes)))
}
