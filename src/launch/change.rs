//! How a pass has changed the way in which a kernel is launched. The steps stand in the comment above the kernel.

use std::fmt;

use super::{Arg, Buffer, Launch, Scalar, mistake};
use crate::ir::{Func, FuncDef};
use crate::isa::FuncDirective;
use crate::{Diagnostic, Module};

const PREFIX: &str = "the original launch is changed: ";
const AXES: [&str; 3] = ["x", "y", "z"];

/// One step from a launch of a kernel to that of what a pass made of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum LaunchChange {
    /// The block's x is divided by this number, of which it must be a multiple.
    DivideBlock(u32),
    /// The grid's x is divided by this number, and rounded up.
    DivideGrid(u32),
    /// The grid is a row of this many blocks.
    SetGrid(u32),
    /// The extent of the grid along this axis, 0 for x, is added as a `u32` argument.
    PassGrid(u8),
    /// An argument is added that the user chooses. With this value the kernel does what it did.
    Pass(Scalar),
    /// Any other, in words. [`Launch::adapted`] cannot follow it.
    Other(String),
}

impl fmt::Display for LaunchChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DivideBlock(divisor) => write!(f, "divide the block's x by {divisor} exactly"),
            Self::DivideGrid(divisor) => write!(f, "divide the grid's x by {divisor} and round up"),
            Self::SetGrid(blocks) => write!(f, "make the grid {blocks} x 1 x 1"),
            Self::PassGrid(axis) => {
                write!(f, "add the grid's {} as a u32 argument", AXES[usize::from(*axis).min(2)])
            }
            Self::Pass(value) => write!(f, "add a {} argument such as {:#x}", value.ty(), value.bits()),
            Self::Other(text) => f.write_str(&text.replace(char::is_control, " ")),
        }
    }
}

impl LaunchChange {
    /// The step on a line of a kernel's record, if it holds one.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let text = line.strip_prefix(PREFIX)?;
        let number = |word: &str| word.parse().ok().filter(|&number: &u32| number > 0);
        let known = || match text.split(' ').collect::<Vec<_>>()[..] {
            ["divide", "the", "block's", "x", "by", by, "exactly"] => number(by).map(Self::DivideBlock),
            ["divide", "the", "grid's", "x", "by", by, "and", "round", "up"] => {
                number(by).map(Self::DivideGrid)
            }
            ["make", "the", "grid", blocks, "x", "1", "x", "1"] => number(blocks).map(Self::SetGrid),
            ["add", "the", "grid's", axis, "as", "a", "u32", "argument"] => {
                Some(Self::PassGrid(AXES.iter().position(|&known| known == axis)? as u8))
            }
            ["add", "a", ty, "argument", "such", "as", value] => {
                Scalar::parse(ty.parse().ok()?, value).ok().map(Self::Pass)
            }
            _ => None,
        };
        Some(known().unwrap_or_else(|| Self::Other(text.to_owned())))
    }
}

impl FuncDef {
    /// The steps that lead from a launch of the original kernel to one of this.
    pub fn launch_changes(&self) -> Vec<LaunchChange> {
        self.assumptions.iter().filter_map(|line| LaunchChange::parse(line)).collect()
    }

    /// Whether it is right only for launches with certain sizes or arguments.
    pub fn is_specialized(&self) -> bool {
        self.launch_changes().len() < self.assumptions.len()
    }

    /// Records one more step, and makes `.reqntid` and `.maxntid` follow it.
    ///
    /// # Errors
    /// If the kernel is specialised for a launch, a number is out of range, or `.reqntid` cannot be divided.
    pub fn change_launch(&mut self, change: LaunchChange) -> Result<(), Diagnostic> {
        use LaunchChange::{DivideBlock, DivideGrid, SetGrid};
        if self.is_specialized() {
            return Err(mistake("it is specialised for one launch").with_help("specialise it afterwards"));
        }
        if let DivideBlock(0 | 1025..) | DivideGrid(0) | SetGrid(0 | 0x8000_0000..) = change {
            return Err(mistake(format!("no launch can {change}")));
        }
        if let DivideBlock(divisor) = change {
            let mut directives = self.directives().to_vec();
            for directive in &mut directives {
                match directive {
                    FuncDirective::ReqNTid(extents) => extents[0] = divided(extents[0], divisor)?,
                    // It limits only the product of the extents.
                    FuncDirective::MaxNTid(extents) => extents[0] = extents[0].div_ceil(divisor),
                    _ => {}
                }
            }
            self.set_directives(directives);
        }
        self.assumptions.push(format!("{PREFIX}{change}"));
        Ok(())
    }
}

fn divided(threads: u32, divisor: u32) -> Result<u32, Diagnostic> {
    let refusal = || mistake(format!("the block's x is {threads}, which is no multiple of {divisor}"));
    threads.is_multiple_of(divisor).then(|| threads / divisor).ok_or_else(refusal)
}

impl Launch {
    /// The launch that does in `after` what this one does in `before`, by the [changes](FuncDef::launch_changes) that
    /// passes have made to its kernel in between.
    ///
    /// # Errors
    /// If a module lacks the kernel, `after` lacks a change that `before` has, the block cannot be divided, or a change is one in words.
    pub fn adapted(&self, before: &Module, after: &Module) -> Result<Self, Diagnostic> {
        let changes =
            |module: &Module| Ok::<_, Diagnostic>(module.func(self.kernel_in(module)?).launch_changes());
        let mut launch = self.clone();
        let (earlier, all) = (changes(before)?, changes(after)?);
        let unrelated = || mistake("the launch of the second kernel was not made from that of the first");
        for change in all.strip_prefix(&earlier[..]).ok_or_else(unrelated)?.iter().cloned() {
            match change {
                LaunchChange::DivideBlock(divisor) => launch.block[0] = divided(launch.block[0], divisor)?,
                LaunchChange::DivideGrid(divisor) => launch.grid[0] = launch.grid[0].div_ceil(divisor),
                LaunchChange::SetGrid(blocks) => launch.grid = [blocks, 1, 1],
                LaunchChange::PassGrid(axis) => launch.args.push(launch.grid[usize::from(axis)].into()),
                LaunchChange::Pass(value) => launch.args.push(value.into()),
                LaunchChange::Other(text) => return Err(mistake(format!("ptxt cannot {text}"))),
            }
        }
        Ok(launch)
    }

    /// The launch of the kernel that `fuse-kernels` made of this one's and of `second`'s. Buffers of one name are one.
    ///
    /// # Errors
    /// If the first block is no whole number of warps, or no GPU takes the two together.
    pub fn fused_with(&self, second: &Self, module: &Module, fused: Func) -> Result<Self, Diagnostic> {
        let count = |extents: [u32; 3]| extents.into_iter().fold(1, u32::saturating_mul);
        divided(count(self.block), 32)
            .map_err(|_| mistake("the first block must be a whole number of warps"))?;
        let grid = [count(self.grid).max(count(second.grid)), 1, 1];
        let block = [count(self.block).saturating_add(count(second.block)), 1, 1];
        let args =
            |it: &Self| [it.args.clone(), it.grid.iter().chain(&it.block).map(|&n| Arg::from(n)).collect()];
        let is_new = |buffer: &&Buffer| self.buffers.iter().all(|own| own.name() != buffer.name());
        let launch = Self {
            buffers: self.buffers.iter().chain(second.buffers.iter().filter(is_new)).cloned().collect(),
            args: [args(self), args(second)].concat().concat(),
            shared_bytes: self.shared_bytes.max(second.shared_bytes),
            data_dirs: [&self.data_dirs, &second.data_dirs]
                .into_iter()
                .flatten()
                .cloned()
                .reduce(|a, b| [a, b].concat()),
            ..Self::of_kernel(module, fused, grid, Some(block))
        };
        launch.check().map_err(|error| error.diagnostics()[0].clone())?;
        Ok(launch)
    }
}
