//! Holds a launch against its kernel, as the driver does.

use itertools::Itertools;

use super::{Arg, Launch, mistake};
use crate::ir::{Func, FuncDef, VarDef};
use crate::isa::{FuncDirective, StateSpace};
use crate::{Diagnostic, Module};

impl Launch {
    /// The kernel of `module` that it names.
    pub(crate) fn kernel_in(&self, module: &Module) -> Result<Func, Diagnostic> {
        let kernels = || module.funcs().filter(|(_, def)| def.is_kernel() && def.body().is_some());
        let names = kernels().map(|(_, def)| &module.cx()[def.name()]);
        let found = kernels().find(|(_, def)| module.cx()[def.name()] == self.entry).map(|(func, _)| func);
        found.ok_or_else(|| {
            mistake(format!("the module has no kernel `{}`", self.entry)).suggest(&self.entry, names)
        })
    }

    /// Checks the block against the kernel's directives, and the arguments against its parameters.
    pub(crate) fn check_against(&self, kernel: &FuncDef, pointer_bytes: u64) -> Result<(), Diagnostic> {
        let name = self.entry();
        check_block(name, kernel, self.block)?;
        let (param_count, arg_count) = (kernel.params().len(), self.args.len());
        if param_count != arg_count {
            let types = kernel.params().map(|(_, param)| describe(param)).join(", ");
            let error =
                mistake(format!("the number of arguments is {arg_count}, but `{name}` takes {param_count}"));
            return Err(if types.is_empty() { error } else { error.with_help(format!("they are {types}")) });
        }
        let mut pairs = kernel.params().zip(&self.args).enumerate();
        pairs.try_for_each(|(index, ((_, param), arg))| check_arg(name, index, param, arg, pointer_bytes))
    }

    /// The extents of its clusters, if it or the kernel names any.
    pub(crate) fn cluster_for(&self, kernel: &FuncDef) -> Result<Option<[u32; 3]>, Diagnostic> {
        let required = required_cluster(kernel);
        let cluster = self.cluster.or(required);
        cluster.map_or(Ok(()), |cluster| self.check_cluster(cluster))?;
        let blocks: u32 = cluster.unwrap_or([1; 3]).iter().product();
        for directive in kernel.directives() {
            let complaint = match (directive, required.zip(cluster)) {
                (FuncDirective::ReqNCtaPerCluster(_), Some((needed, given))) if needed != given => {
                    format!("needs a `cluster` of {needed:?}, not {given:?}")
                }
                (&FuncDirective::MaxClusterRank(most), _) if blocks > most => {
                    format!("allows {most} blocks in a `cluster`, not {blocks}")
                }
                (FuncDirective::ExplicitCluster, _) if cluster.is_none() => {
                    "needs a `cluster` in its launch".into()
                }
                _ => continue,
            };
            return Err(mistake(format!("`{}` {complaint}", self.entry)));
        }
        Ok(cluster)
    }
}

/// The block that the `.reqntid` of a kernel asks for.
pub(crate) fn required_block(kernel: &FuncDef) -> Option<[u32; 3]> {
    kernel.directives().iter().rev().find_map(|directive| match directive {
        FuncDirective::ReqNTid(extents) => Some(padded(extents)),
        _ => None,
    })
}

/// The cluster that the `.reqnctapercluster` of a kernel asks for.
pub(crate) fn required_cluster(kernel: &FuncDef) -> Option<[u32; 3]> {
    kernel.directives().iter().rev().find_map(|directive| match directive {
        FuncDirective::ReqNCtaPerCluster(extents) => Some(padded(extents)),
        _ => None,
    })
}

fn padded(extents: &[u32]) -> [u32; 3] {
    [0, 1, 2].map(|axis| extents.get(axis).map_or(1, |&extent| extent.max(1)))
}

/// Checks a block against the `.maxntid` and the `.reqntid` of the kernel `name`.
pub(crate) fn check_block(name: &str, kernel: &FuncDef, block: [u32; 3]) -> Result<(), Diagnostic> {
    let product =
        |extents: &[u32]| extents.iter().fold(1u64, |all, &extent| all.saturating_mul(extent.into()));
    for directive in kernel.directives() {
        let complaint = match directive {
            FuncDirective::MaxNTid(most) if product(&block) > product(most) => {
                format!("allows {} threads in a block, not {}", product(most), product(&block))
            }
            FuncDirective::ReqNTid(needed)
                if !block.starts_with(needed) || product(&block) != product(needed) =>
            {
                format!("needs a block of {needed:?}, not {block:?}")
            }
            _ => continue,
        };
        return Err(mistake(format!("`{name}` {complaint}")));
    }
    Ok(())
}

/// Checks the argument at `index` of the kernel `name`. A struct is taken as its bytes, whatever its fields are.
pub(crate) fn check_arg(
    name: &str,
    index: usize,
    param: &VarDef,
    arg: &Arg,
    pointer_bytes: u64,
) -> Result<(), Diagnostic> {
    let ty = param.ty();
    let takes_float = ty.dimensions.is_empty() && ty.element.data().is_some_and(|ty| ty.scalar().is_float());
    let given = match arg {
        _ if ty.space != StateSpace::Param || ty.size_bytes() != Some(arg.size_with(pointer_bytes)) => {
            format!("has {} bytes", arg.size_with(pointer_bytes))
        }
        Arg::Scalar(scalar) if takes_float && !scalar.ty().is_float() => "is an integer".to_owned(),
        Arg::Pointer { .. } if takes_float => "is a pointer".to_owned(),
        _ => return Ok(()),
    };
    Err(mistake(format!("argument {index} {given}, but `{name}` takes {} there", describe(param))))
}

fn describe(param: &VarDef) -> String {
    match (param.ty(), param.size_bytes()) {
        (ty, _) if ty.space != StateSpace::Param => format!("a `{}` parameter", ty.space),
        (ty, _) if ty.dimensions.is_empty() => format!("`{}`", ty.element),
        (_, Some(size_bytes)) => format!("{size_bytes} bytes"),
        (_, None) => "an array without a size".to_owned(),
    }
}
