//! What a [`Specialization`] says of one kernel, held against its parameters and directives.

use super::{Kernels, Param, Specialization, mistake};
use crate::Diagnostic;
use crate::ir::{FuncDef, Var};
use crate::isa::FuncDirective;
use crate::launch::{Arg, Launch, Scalar, check_arg, check_block, parse_scalar};

pub(super) struct Assumptions {
    pub block: Option<[u32; 3]>,
    pub grid: Option<[u32; 3]>,
    pub scalars: Vec<KnownScalar>,
    no_alias: bool,
    is_checked: bool,
}

/// A number among the parameters.
pub(super) struct KnownScalar {
    pub param: Var,
    index: usize,
    pub offset_bytes: u64,
    pub value: Scalar,
}

impl Assumptions {
    pub fn of(known: &Specialization, name: &str, def: &FuncDef) -> Result<Self, Diagnostic> {
        check_sizes(known, name, def)?;
        let params: Vec<_> = def.params().collect();
        let mut args = vec![None; params.len()];
        if let Kernels::Launched { args: given, .. } = &known.kernels {
            if given.len() != params.len() {
                return Err(mistake(format!(
                    "it has {} parameters, and the launch {} arguments",
                    params.len(),
                    given.len()
                )));
            }
            args = given.iter().cloned().map(Some).collect();
        }
        for (place, (index, given)) in known.params.iter().enumerate() {
            if known.params[..place].iter().any(|(earlier, _)| earlier == index) {
                return Err(mistake(format!("parameter {index} is given twice")));
            }
            let &(_, param) = params.get(*index).ok_or_else(|| {
                mistake(format!("it has no parameter {index}: there are {}, counted from 0", params.len()))
            })?;
            args[*index] = Some(Arg::Scalar(match given {
                Param::Typed(value) => *value,
                Param::Written(text) => parse_scalar(text, Some(param))
                    .map_err(|error| error.prefixed(&format!("parameter {index}")))?,
            }));
        }

        let mut scalars = Vec::new();
        for (index, (arg, &(param, def))) in args.iter().zip(&params).enumerate() {
            let Some(arg) = arg else { continue };
            check_arg(name, index, def, arg)?;
            scalars.extend(arg.leaves().filter_map(|(offset_bytes, leaf)| match *leaf {
                Arg::Scalar(value) => Some(KnownScalar { param, index, offset_bytes, value }),
                _ => None,
            }));
        }
        let &Specialization { block, grid, no_alias, is_checked, .. } = known;
        Ok(Self { block, grid, scalars, no_alias, is_checked })
    }

    /// The number in these bytes of a parameter, if all are known.
    pub fn read(&self, param: Var, offset_bytes: u64, size_bytes: u32) -> Option<u64> {
        let byte = |at: u64| {
            self.scalars.iter().filter(|scalar| scalar.param == param).find_map(|scalar| {
                scalar.value.bytes().nth(usize::try_from(at.checked_sub(scalar.offset_bytes)?).ok()?)
            })
        };
        (0..size_bytes)
            .rev()
            .try_fold(0, |bits, index| Some(bits << 8 | u64::from(byte(offset_bytes + u64::from(index))?)))
    }

    /// The lines of a comment.
    pub fn describe(&self) -> Vec<String> {
        let size = |name: &str, size: Option<[u32; 3]>| {
            size.map(|[x, y, z]| format!("  the {name} is {x} x {y} x {z}"))
        };
        let scalar = |scalar: &KnownScalar| match scalar.offset_bytes {
            0 => format!("  parameter {} holds the {} {}", scalar.index, scalar.value.ty(), scalar.value),
            at => format!(
                "  parameter {} holds the {} {} at byte {at}",
                scalar.index,
                scalar.value.ty(),
                scalar.value
            ),
        };
        let disjoint = "  nothing written through one pointer parameter is reached through another";
        let checked = "It traps if a parameter or the grid differs.";
        (["Specialised. This kernel is right only for launches in which".to_owned()].into_iter())
            .chain(size("block", self.block))
            .chain(size("grid", self.grid))
            .chain(self.scalars.iter().map(scalar))
            .chain(self.no_alias.then(|| disjoint.to_owned()))
            .chain(self.is_checked.then(|| checked.to_owned()))
            .collect()
    }
}

fn check_sizes(known: &Specialization, name: &str, def: &FuncDef) -> Result<(), Diagnostic> {
    let launch = Launch::new("", known.grid.unwrap_or([1; 3]), known.block.unwrap_or([1; 3]));
    launch.check().map_err(|error| error.diagnostics()[0].clone())?;
    if known.grid.is_some() && def.directives().contains(&FuncDirective::BlocksAreClusters) {
        return Err(mistake(
            "with `.blocksareclusters`, the grid of a launch is not its `%nctaid`".to_owned(),
        ));
    }
    known.block.map_or(Ok(()), |block| check_block(name, def, block))
}
