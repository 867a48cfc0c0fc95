//! A launch: which kernel runs, on how many threads, with which arguments and buffers.
//!
//! A [`Launch`] only describes its buffers. No file that it names is read until it is run.
//!
//! ```
//! use ptxt::launch::{Arg, Buffer, DataType, Launch};
//!
//! let launch = Launch::new("saxpy", [2, 1, 1], [32, 1, 1])
//!     .with_buffer(Buffer::of("x", [1.5f32; 64]))
//!     .with_buffer(Buffer::zeroed("y", DataType::F32, 64))
//!     .with_args([64.into(), 2f32.into(), Arg::pointer("x"), Arg::pointer("y")]);
//! assert_eq!(launch.args()[1].size_bytes(), 4);
//! ```

mod arg;
mod assumption;
mod budget;
mod buffer;
mod change;
mod check;
mod file;
mod npy;
mod param_type;
mod random;
mod scalar;
mod shorthand;
mod tensor_map;
mod texture;
mod write;

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

pub use arg::Arg;
pub use buffer::{Buffer, Compare, Contents};
pub use change::LaunchChange;
pub use scalar::{DataType, Scalar};
pub use tensor_map::{Im2col, TensorMap};
pub use texture::{AddressMode, Texture};

pub(crate) use self::assumption::{Assumption, KnownScalar};
pub(crate) use self::param_type::KernelParam;
pub(crate) use {
    budget::{Budget, Exhausted},
    buffer::StoredPointer,
    check::{check_arg, check_block, required_block, required_cluster},
    random::Random,
    shorthand::parse_scalar,
    tensor_map::{EncodedMap, MAP_BYTES, MapElement},
};

use crate::ir::Func;
use crate::source::{io_error, place_under};
use crate::{Diagnostic, DiagnosticKind, Error, Module};

pub(crate) const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
/// With the attribute that allows sizes that are not portable.
const MOST_BLOCKS_IN_CLUSTER: u32 = 16;
pub(crate) const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// One launch of a kernel: built in code, as [the module](self) shows, or read from a launch file.
///
/// ```
/// let launch = ptxt::launch::Launch::read("examples/kernels/saxpy.json")?;
/// assert_eq!((launch.entry(), launch.block()), ("saxpy", [256, 1, 1]));
/// # Ok::<(), ptxt::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    entry: String,
    grid: [u32; 3],
    block: [u32; 3],
    cluster: Option<[u32; 3]>,
    shared_bytes: u32,
    buffers: Vec<Buffer>,
    pub(crate) textures: Vec<Texture>,
    /// What the host has copied to the start of the module's variables of these names.
    pub(crate) variables: Vec<Buffer>,
    args: Vec<Arg>,
    bench: Option<Box<Launch>>,
    /// The only folders that its files may be in; `None` unless a launch file named them.
    data_dirs: Option<Vec<PathBuf>>,
}

impl Launch {
    /// A launch of the kernel that PTX calls `entry`, on `grid` blocks of `block` threads, with no arguments yet.
    pub fn new(entry: impl Into<String>, grid: [u32; 3], block: [u32; 3]) -> Self {
        let (cluster, shared_bytes, buffers, textures, variables, args, bench, data_dirs) =
            Default::default();
        Self {
            entry: entry.into(),
            grid,
            block,
            cluster,
            shared_bytes,
            buffers,
            textures,
            variables,
            args,
            bench,
            data_dirs,
        }
    }

    /// A launch of a kernel of `module`. Without a `block` it takes the kernel's `.reqntid`, or else one thread.
    pub fn of_kernel(module: &Module, kernel: Func, grid: [u32; 3], block: Option<[u32; 3]>) -> Self {
        let block = block.or_else(|| required_block(module.func(kernel))).unwrap_or([1; 3]);
        Self::new(&module.cx()[module.name(kernel)], grid, block)
    }

    /// Sets the size of each block's dynamic shared memory.
    #[must_use]
    pub fn with_shared_bytes(mut self, shared_bytes: u32) -> Self {
        self.shared_bytes = shared_bytes;
        self
    }

    /// Groups the blocks into clusters of these extents. The grid still counts blocks.
    ///
    /// Without it, the clusters are those of the kernel's `.reqnctapercluster`, or else single blocks.
    #[must_use]
    pub fn with_cluster(mut self, cluster: [u32; 3]) -> Self {
        self.cluster = Some(cluster);
        self
    }

    /// Adds a view of a buffer as a texture and a surface.
    #[must_use]
    pub fn with_texture(mut self, texture: Texture) -> Self {
        self.textures.push(texture);
        self
    }

    /// Adds an allocation in global memory.
    #[must_use]
    pub fn with_buffer(mut self, buffer: Buffer) -> Self {
        self.buffers.push(buffer);
        self
    }

    /// Adds the values of the next parameters.
    #[must_use]
    pub fn with_args(mut self, args: impl IntoIterator<Item = Arg>) -> Self {
        self.args.extend(args);
        self
    }

    /// Lets a launch that came from a launch file also read the files under `folder`.
    #[must_use]
    pub fn with_data_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.data_dirs.iter_mut().for_each(|folders| folders.push(folder.as_ref().into()));
        self.bench = self.bench.map(|bench| Box::new(bench.with_data_dir(folder.as_ref())));
        self
    }

    /// The kernel's name.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// How many blocks there are along x, y and z.
    pub fn grid(&self) -> [u32; 3] {
        self.grid
    }

    /// How many threads a block has along x, y and z.
    pub fn block(&self) -> [u32; 3] {
        self.block
    }

    /// The size of each block's dynamic shared memory.
    pub fn shared_bytes(&self) -> u32 {
        self.shared_bytes
    }

    /// The allocations in global memory.
    pub fn buffers(&self) -> &[Buffer] {
        &self.buffers
    }

    /// One for each parameter of the kernel.
    pub fn args(&self) -> &[Arg] {
        &self.args
    }

    /// The large launch that a launch file may hold for timing.
    pub fn bench(&self) -> Option<&Launch> {
        self.bench.as_deref()
    }

    /// Whether any buffer says what it should hold after the run.
    pub fn has_expectations(&self) -> bool {
        self.buffers.iter().any(|buffer| buffer.expected().is_some())
    }

    /// The files that its buffers start as, or should end as.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.buffers.iter().chain(&self.variables).flat_map(Buffer::contents).filter_map(|contents| {
            match contents {
                Contents::File(path) => Some(path.as_path()),
                _ => None,
            }
        })
    }

    /// A launch file may come from anyone, and a run shows what it reads.
    pub(crate) fn check_files(&self) -> Result<(), Error> {
        let Some(folders) = &self.data_dirs else { return Ok(()) };
        let resolve = |path: &Path| {
            path.canonicalize().map_err(|error| io_error("read", &path.display().to_string(), &error))
        };
        let roots: Vec<_> = folders.iter().map(|folder| resolve(folder)).collect::<Result<_, _>>()?;
        for path in self.files() {
            let file = resolve(path)?;
            if roots.iter().all(|root| place_under(root, &file).is_none()) {
                let message = format!("the launch file may not read `{}`", file.display());
                let help =
                    "it reads only plain files that are not hidden, under its own folder or a `--data-dir`";
                return Err(mistake(message).with_help(help).into());
            }
        }
        Ok(())
    }

    /// Checks what can be checked without the kernel and without reading a file.
    pub(crate) fn check(&self) -> Result<(), Error> {
        check_extents("grid", self.grid, LARGEST_GRID)?;
        check_extents("block", self.block, LARGEST_BLOCK)?;
        let threads: u32 = self.block.iter().product();
        if threads > 1024 {
            return Err(mistake(format!("the block has {threads} threads, and at most 1024 fit")).into());
        }
        self.cluster.map_or(Ok(()), |cluster| self.check_cluster(cluster))?;
        let mut names = FxHashMap::default();
        for buffer in &self.buffers {
            buffer.check_name()?;
            if names.insert(buffer.name(), buffer).is_some() {
                return Err(mistake(format!("two buffers are named `{}`", buffer.name())).into());
            }
        }
        let find = |who: &str, name: &str| {
            let message = || format!("{who} points at `{name}`, but no buffer has that name");
            names
                .get(name)
                .copied()
                .ok_or_else(|| mistake(message()).suggest(name, self.buffers.iter().map(Buffer::name)))
        };
        for buffer in self.buffers.iter().chain(&self.variables) {
            buffer.check()?;
            for pointer in &buffer.pointers {
                find(&format!("`{}`", buffer.name()), &pointer.buffer)?;
            }
        }
        for texture in &self.textures {
            texture.check(find(&format!("the texture `{}`", texture.name), &texture.buffer)?)?;
        }
        for (index, arg) in self.args.iter().enumerate() {
            for (_, leaf) in arg.leaves() {
                let buffer = leaf.buffer().map(|name| find("an argument", name)).transpose()?;
                let checked = match (leaf, buffer) {
                    (Arg::TensorMap(map), Some(buffer)) => map.encode(buffer.ty(), 0).map(|_| ()),
                    (Arg::Texture(name), _) if self.texture_handle(name).is_none() => {
                        Err(mistake(format!("no texture is named `{name}`")))
                    }
                    _ => Ok(()),
                };
                checked.map_err(|error| error.prefixed(&format!("argument {index}")))?;
            }
        }
        Ok(())
    }

    fn check_cluster(&self, cluster: [u32; 3]) -> Result<(), Diagnostic> {
        check_extents("`cluster`", cluster, [MOST_BLOCKS_IN_CLUSTER; 3])?;
        let (grid, blocks) = (self.grid, cluster.iter().product::<u32>());
        if blocks > MOST_BLOCKS_IN_CLUSTER {
            return Err(mistake(format!(
                "the `cluster` has {blocks} blocks, and at most {MOST_BLOCKS_IN_CLUSTER} fit"
            )));
        }
        if grid.iter().zip(cluster).any(|(blocks, size)| blocks % size != 0) {
            return Err(mistake(format!(
                "the `cluster` of {cluster:?} does not divide the grid of {grid:?}"
            )));
        }
        Ok(())
    }

    /// What a kernel knows a texture by. It is never 0.
    pub(crate) fn texture_handle(&self, name: &str) -> Option<u64> {
        self.textures.iter().position(|texture| texture.name == name).map(|index| index as u64 + 1)
    }
}

fn check_extents(what: &str, extents: [u32; 3], limits: [u32; 3]) -> Result<(), Diagnostic> {
    for ((axis, extent), limit) in ['x', 'y', 'z'].into_iter().zip(extents).zip(limits) {
        if !(1..=limit).contains(&extent) {
            return Err(mistake(format!(
                "the {what} is {extent} along {axis}, but must be from 1 to {limit}"
            )));
        }
    }
    Ok(())
}

pub(crate) fn mistake(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(DiagnosticKind::Launch, message)
}
