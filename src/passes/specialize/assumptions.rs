//! What one kernel assumes of its launch: what a [`Specialization`] says, added to what the kernel has on record.

use super::{Kernels, Param, Specialization, mistake};
use crate::ir::{Func, FuncDef, Var};
use crate::isa::FuncDirective;
use crate::launch::{
    Arg, Assumption, KernelParam, KnownScalar, Launch, LaunchChange, check_arg, check_block, parse_scalar,
};
use crate::{Diagnostic, Module};

pub(super) struct Assumptions {
    pub all: Vec<Assumption>,
    params: Vec<Var>,
}

impl Assumptions {
    /// Those that the kernel was specialised for so far.
    pub fn on_record(def: &FuncDef) -> Result<Self, Diagnostic> {
        let params: Vec<_> = def.params().collect();
        let fits = |assumption: &Assumption| match assumption {
            Assumption::Scalar(scalar) => params.get(scalar.index).is_some_and(|(_, param)| {
                param.size_bytes()
                    >= Some(scalar.offset_bytes.saturating_add(scalar.value.ty().size_bytes() as u64))
            }),
            _ => true,
        };
        let parse = |line: &String| {
            let unreadable =
                || mistake(format!("the comment above it assumes `{line}`, which makes no sense for it"));
            Assumption::parse(line).filter(fits).ok_or_else(unreadable)
        };
        let own = def.assumptions.iter().filter(|line| LaunchChange::parse(line).is_none());
        let all = own.map(parse).collect::<Result<_, _>>()?;
        Ok(Self { all, params: params.iter().map(|&(param, _)| param).collect() })
    }

    /// Adds what `known` says of the kernel, unless that contradicts the kernel or its record.
    pub fn of(known: &Specialization, module: &Module, kernel: Func) -> Result<Self, Diagnostic> {
        let def = module.func(kernel);
        check_sizes(known, &module.cx()[def.name()], def)?;
        let sizes = known.block.map(Assumption::Block).into_iter().chain(known.grid.map(Assumption::Grid));
        let scalars = known_scalars(known, module, kernel)?.into_iter().map(Assumption::Scalar);
        let mut merged = Self::on_record(def)?;
        merged.all.retain(|&assumption| assumption != Assumption::Checked);
        let recorded = merged.all.clone();
        for new in sizes.chain(scalars).chain(known.no_alias.then_some(Assumption::NoAlias)) {
            if let Some(old) = recorded.iter().find(|old| old.contradicts(new)) {
                return Err(mistake(format!("it is already specialised for launches in which {old}"))
                    .with_help("specialise the kernel that it was made from"));
            }
            merged.all.extend((!recorded.contains(&new)).then_some(new));
        }
        Ok(merged)
    }

    pub fn record_in(&self, def: &mut FuncDef) {
        def.assumptions.retain(|line| LaunchChange::parse(line).is_some());
        def.assumptions.extend(self.all.iter().map(Assumption::to_string));
    }

    pub fn block(&self) -> Option<[u32; 3]> {
        self.all.iter().find_map(|it| if let Assumption::Block(size) = *it { Some(size) } else { None })
    }

    pub fn grid(&self) -> Option<[u32; 3]> {
        self.all.iter().find_map(|it| if let Assumption::Grid(size) = *it { Some(size) } else { None })
    }

    /// Each with its parameter.
    pub fn scalars(&self) -> impl Iterator<Item = (Var, KnownScalar)> {
        self.all.iter().filter_map(|assumption| match *assumption {
            Assumption::Scalar(scalar) => Some((self.params[scalar.index], scalar)),
            _ => None,
        })
    }

    /// The number in these bytes of a parameter, if all are known.
    pub fn read(&self, param: Var, offset_bytes: u64, size_bytes: u32) -> Option<u64> {
        let byte =
            |at: u64| self.scalars().filter(|&(own, _)| own == param).find_map(|(_, scalar)| scalar.byte(at));
        (0..size_bytes)
            .rev()
            .try_fold(0, |bits, index| Some(bits << 8 | u64::from(byte(offset_bytes + u64::from(index))?)))
    }
}

fn known_scalars(
    known: &Specialization,
    module: &Module,
    kernel: Func,
) -> Result<Vec<KnownScalar>, Diagnostic> {
    let def = module.func(kernel);
    let params: Vec<_> = def.params().collect();
    let mut args = vec![None; params.len()];
    if let Kernels::Launched { args: given, .. } = &known.kernels {
        if given.len() != params.len() {
            let message =
                format!("it has {} parameters, and the launch {} arguments", params.len(), given.len());
            return Err(mistake(message));
        }
        args = given.iter().cloned().map(Some).collect();
    }
    for (place, (index, given)) in known.params.iter().enumerate() {
        if known.params[..place].iter().any(|(earlier, _)| earlier == index) {
            return Err(mistake(format!("parameter {index} is given twice")));
        }
        params.get(*index).ok_or_else(|| {
            mistake(format!("it has no parameter {index}: there are {}, counted from 0", params.len()))
        })?;
        args[*index] = Some(Arg::Scalar(match given {
            Param::Typed(value) => *value,
            Param::Written(text) => {
                parse_scalar(text, Some(KernelParam { module, kernel, index: *index, is_compared: true }))
                    .map_err(|error| error.prefixed(&format!("parameter {index}")))?
            }
        }));
    }

    let mut scalars = Vec::new();
    for (index, (arg, &(_, param))) in args.iter().zip(&params).enumerate() {
        let Some(arg) = arg else { continue };
        check_arg(&module.cx()[def.name()], index, param, arg, 8)?;
        scalars.extend(arg.leaves().filter_map(|(offset_bytes, leaf)| match *leaf {
            Arg::Scalar(value) => Some(KnownScalar { index, offset_bytes, value }),
            _ => None,
        }));
    }
    Ok(scalars)
}

fn check_sizes(known: &Specialization, name: &str, def: &FuncDef) -> Result<(), Diagnostic> {
    let launch = Launch::new("", known.grid.unwrap_or([1; 3]), known.block.unwrap_or([1; 3]));
    launch.check().map_err(|error| error.diagnostics()[0].clone())?;
    if known.grid.is_some() && def.directives().contains(&FuncDirective::BlocksAreClusters) {
        return Err(mistake("with `.blocksareclusters`, the grid of a launch is not its `%nctaid`"));
    }
    known.block.map_or(Ok(()), |block| check_block(name, def, block))
}
