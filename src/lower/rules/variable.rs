//! What a variable or a parameter may be, given where it is declared.

use super::{Verdict, check_features, forbid, is_unsized};
use crate::ir::{InitialAddress, Initializer, Symbol, VarDef};
use crate::isa::{ElementType, Feature, Linkage, ScalarType, StateSpace, SymbolAttribute, Version};
use crate::syntax::ast::{Declaration, Declarator};
use crate::{Diagnostic, DiagnosticKind, Module};

const MAX_PARAM_ALIGN_BYTES: u32 = 128;
const FIELDS: [&str; 14] = [
    "width",
    "height",
    "depth",
    "channel_data_type",
    "channel_order",
    "normalized_coords",
    "force_unnormalized_coords",
    "filter_mode",
    "addr_mode_0",
    "addr_mode_1",
    "addr_mode_2",
    "array_size",
    "num_mipmap_levels",
    "num_samples",
];

/// Where a declaration stands.
#[derive(Copy, Clone, PartialEq, Eq)]
pub(in crate::lower) enum Place {
    Module,
    Body,
    /// A parameter or a result. ptxas asks less of those that it need not find room for.
    Formal {
        of_kernel: bool,
        has_body: bool,
    },
}

impl Place {
    fn is_of_kernel(self) -> bool {
        matches!(self, Self::Formal { of_kernel: true, .. })
    }
}

pub(in crate::lower) fn check_variable(
    module: &Module,
    place: Place,
    declaration: &Declaration<'_>,
    declarator: &Declarator<'_>,
) -> Verdict {
    let name = declarator.name;
    check_storage(module, place, declaration, declarator)
        .and_then(|()| check_qualifiers(module, place, declaration, name.text))
        .map_err(|error| error.at(name.span, ""))
}

fn check_storage(
    module: &Module,
    place: Place,
    declaration: &Declaration<'_>,
    declarator: &Declarator<'_>,
) -> Verdict {
    let (name, space, element) = (declarator.name.text, declaration.space, declaration.element);
    let removed = |is_used: bool, feature: &str, since: Version, help: &str| {
        if !is_used || module.version < since {
            return Ok(());
        }
        let message = format!("`{feature}` is not allowed from PTX {since} on");
        Err(Diagnostic::error(DiagnosticKind::Version, message).with_help(help))
    };
    removed(declaration.bank.is_some(), ".const[n]", Version::new(2, 2), "drop the bank: write `.const`")?;
    removed(space == StateSpace::Tex, ".tex", Version::new(1, 5), "declare a `.global .texref`")?;

    let is_prototype = matches!(place, Place::Formal { has_body: false, .. });
    let Some(ty) = element.data() else {
        let is_allowed =
            is_prototype || place.is_of_kernel() || (place == Place::Module && space == StateSpace::Global);
        forbid(!is_allowed, || {
            format!(
                "`{name}` is a `{element}`, and so must be a `.global` of the module or a kernel's parameter"
            )
        })?;
        let is_independent = module.has_target_option("texmode_independent");
        return forbid(element == ElementType::SamplerRef && !is_independent && !is_prototype, || {
            "a `.samplerref` needs `texmode_independent` in `.target`".into()
        });
    };
    forbid(ty.bits() > 128, || format!("`{name}` is a vector of {} bits, and at most 128 fit", ty.bits()))?;
    check_features(module, Feature::of_type(element))?;
    if space != StateSpace::Param {
        return Ok(());
    }
    forbid(
        !is_prototype && !place.is_of_kernel() && declaration.align_bytes > Some(MAX_PARAM_ALIGN_BYTES),
        || format!("`{name}` can be aligned to at most {MAX_PARAM_ALIGN_BYTES} bytes in `.param`"),
    )?;
    forbid(!is_prototype && ty.lanes() > 1 && declarator.dimensions.is_empty(), || {
        format!("`{name}` cannot be a vector in `.param`; an aligned array of `.b8` can hold one")
    })?;
    forbid((place == Place::Body || place.is_of_kernel()) && is_unsized(&declarator.dimensions), || {
        format!("the array `{name}` has no size, which only the last parameter of a `.func` may lack")
    })
}

fn check_qualifiers(module: &Module, place: Place, declaration: &Declaration<'_>, name: &str) -> Verdict {
    let only_global = |is_used: bool, word: &str| {
        forbid(is_used && declaration.space != StateSpace::Global, || {
            format!("`{name}` cannot be `{word}`: only a `.global` variable can")
        })
    };
    check_features(module, Feature::of_qualifiers(declaration.linkage, &declaration.attributes))?;
    only_global(declaration.linkage == Linkage::Common, ".common")?;
    forbid(declaration.linkage == Linkage::Common && declaration.element.data().is_none(), || {
        format!("`{name}` is a `{}`, and so cannot be `.common`", declaration.element)
    })?;
    for attribute in &declaration.attributes {
        only_global(true, if *attribute == SymbolAttribute::Managed { ".managed" } else { ".unified" })?;
    }
    let Some(pointer) = declaration.pointer else { return Ok(()) };
    forbid(!place.is_of_kernel(), || {
        format!("`{name}` cannot have `.ptr`, or `.align` after its type: only a kernel's parameter can")
    })?;
    forbid(pointer.align_bytes.is_some_and(|bytes| !bytes.is_power_of_two()), || {
        format!("the alignment of what `{name}` points at is not a power of two")
    })
}

/// Lowering has seen to it that no list is too long or too deep, and that no number is of the wrong kind.
pub(in crate::lower) fn check_initializer(module: &Module, def: &VarDef) -> Verdict {
    let Some(whole) = &def.initializer else { return Ok(()) };
    let (name, ty) = (&module.cx[def.name], &def.ty);
    let error = |problem: &str| {
        Diagnostic::error(DiagnosticKind::Type, format!("the initialiser of `{name}` {problem}"))
    };
    let (scalar, lanes) = ty.element.data().map_or((None, 1), |data| (Some(data.scalar()), data.lanes()));
    let leaf_depth = ty.dimensions.len() + usize::from(lanes > 1);
    let mut lists = vec![(std::slice::from_ref(whole), 0)];
    while let Some((elements, depth)) = lists.pop() {
        for element in elements {
            let is_vector = lanes > 1 && depth + 1 == leaf_depth;
            let problem = match element {
                Initializer::List(inner) if is_vector && inner.len() != usize::from(lanes) => {
                    "must give every lane of a vector"
                }
                Initializer::List(inner) if depth == 0 && is_unsized(&ty.dimensions) && inner.is_empty() => {
                    "is empty, which leaves the array without a size"
                }
                Initializer::List(inner) => {
                    lists.push((inner, depth + 1));
                    continue;
                }
                _ if depth < leaf_depth && scalar.is_some() => "needs a level of braces for each dimension",
                Initializer::Number(_) if matches!(scalar, Some(ScalarType::F16 | ScalarType::F16x2)) => {
                    "is not allowed for half precision; declare it `.b16` or `.b32` and give its bits"
                }
                Initializer::Address(address) if let Some(why) = address_problem(module, address, scalar) => {
                    why
                }
                Initializer::Fields(_) if scalar.is_some() => {
                    "names fields, which only textures, samplers and surfaces have"
                }
                Initializer::Fields(fields) => {
                    let mut names = fields.iter().map(|&(field, _)| &module.cx[field]);
                    let Some(field) = names.find(|name| !FIELDS.contains(name)) else { continue };
                    return Err(error(&format!("names the unknown field `{field}`")).suggest(field, FIELDS));
                }
                _ => continue,
            };
            return Err(error(problem));
        }
    }
    check_features(module, whole.features(&module.cx))
}

fn address_problem(
    module: &Module,
    address: &InitialAddress,
    holder: Option<ScalarType>,
) -> Option<&'static str> {
    let is_byte = address.mask.is_some() && holder == Some(ScalarType::U8);
    if !is_byte && !matches!(holder, Some(ScalarType::U32 | ScalarType::U64)) {
        return Some("has an address, which needs `.u32` or `.u64`, or `.u8` with a mask");
    }
    match address.symbol {
        Symbol::Func(_) if address.is_generic || address.offset.is_some() => {
            Some("has the address of a function, which takes neither `generic()` nor an offset")
        }
        Symbol::Var(var)
            if !matches!(module.cx.var_facts(var).space, StateSpace::Global | StateSpace::Const) =>
        {
            Some("has the address of a variable that is neither `.global` nor `.const`")
        }
        _ => None,
    }
}
