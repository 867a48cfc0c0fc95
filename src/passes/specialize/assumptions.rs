//! What a [`Specialization`] says of one kernel, held against its parameters and directives.

use super::{Kernels, Param, Specialization, mistake};
use crate::Diagnostic;
use crate::ir::{FuncDef, Var, VarDef};
use crate::isa::FuncDirective;
use crate::launch::{Arg, DataType, Launch, Scalar};

pub(super) struct Assumptions {
    pub block: Option<[u32; 3]>,
    pub grid: Option<[u32; 3]>,
    pub scalars: Vec<KnownScalar>,
    has_disjoint_pointers: bool,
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
    pub fn of(known: &Specialization, def: &FuncDef) -> Result<Self, Diagnostic> {
        check_sizes(known, def)?;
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
        for (index, given) in &known.params {
            let &(_, param) = params.get(*index).ok_or_else(|| {
                mistake(format!("it has no parameter {index}: there are {}, counted from 0", params.len()))
            })?;
            args[*index] = Some(Arg::Scalar(match given {
                Param::Typed(value) => *value,
                Param::Written(text) => {
                    parse(param, text).map_err(|error| error.prefixed(&format!("parameter {index}")))?
                }
            }));
        }

        let mut scalars = Vec::new();
        for (index, (arg, &(param, def))) in args.iter().zip(&params).enumerate() {
            let Some(arg) = arg else { continue };
            if def.ty().size_bytes() != Some(arg.size_bytes()) {
                let wanted = def.ty().size_bytes().unwrap_or(0);
                return Err(mistake(format!(
                    "parameter {index} has {wanted} bytes, and its argument {}",
                    arg.size_bytes()
                )));
            }
            scalars.extend(arg.leaves().filter_map(|(offset_bytes, leaf)| match *leaf {
                Arg::Scalar(value) => Some(KnownScalar { param, index, offset_bytes, value }),
                _ => None,
            }));
        }
        let &Specialization { block, grid, has_disjoint_pointers, is_checked, .. } = known;
        Ok(Self { block, grid, scalars, has_disjoint_pointers, is_checked })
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
            .chain(self.has_disjoint_pointers.then(|| disjoint.to_owned()))
            .chain(self.is_checked.then(|| checked.to_owned()))
            .collect()
    }
}

fn check_sizes(known: &Specialization, def: &FuncDef) -> Result<(), Diagnostic> {
    let launch = Launch::new("", known.grid.unwrap_or([1; 3]), known.block.unwrap_or([1; 3]));
    launch.check().map_err(|error| error.diagnostics()[0].clone())?;
    let threads =
        |extents: &[u32]| extents.iter().fold(1, |all: u64, &extent| all.saturating_mul(extent.into()));
    for directive in def.directives() {
        let problem = match (directive, known.block) {
            (FuncDirective::ReqNTid(wanted), Some(block))
                if !wanted.iter().chain(&[1; 2]).take(3).eq(&block) =>
            {
                format!("its `.reqntid` asks for blocks of {wanted:?}, not {block:?}")
            }
            (FuncDirective::MaxNTid(most), Some(block)) if threads(&block) > threads(most) => {
                format!("its `.maxntid` allows {} threads in a block, not {}", threads(most), threads(&block))
            }
            (FuncDirective::BlocksAreClusters, _) if known.grid.is_some() => {
                "with `.blocksareclusters`, the grid of a launch is not its `%nctaid`".to_owned()
            }
            _ => continue,
        };
        return Err(mistake(problem));
    }
    Ok(())
}

/// Reads a number as the first type of the parameter's size that it can be.
fn parse(param: &VarDef, text: &str) -> Result<Scalar, Diagnostic> {
    use DataType::*;
    let is_float = param.ty().element.data().is_some_and(|ty| ty.scalar().is_float());
    let is_integer = !is_float && (text.starts_with("0x") || text.parse::<i128>().is_ok());
    let [unsigned, signed, float] = match param.ty().size_bytes() {
        Some(1) => [U8, S8, U8],
        Some(2) => [U16, S16, F16],
        Some(4) => [U32, S32, F32],
        Some(8) => [U64, S64, F64],
        _ => {
            return Err(
                mistake("it is not one number".to_owned()).with_help("give its fields in a launch file")
            );
        }
    };
    Scalar::parse(
        if !is_integer {
            float
        } else if text.starts_with('-') {
            signed
        } else {
            unsigned
        },
        text,
    )
}
