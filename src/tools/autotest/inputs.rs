//! Makes up parameters and memory when a run first reads them, and gives the plain launch that starts with those bytes.

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::kernel::Kernel;
use super::recipe::{Cell, Recipe, Site, Style, sane_bits};
use super::roles::{Role, Roles, Vertex};
use crate::interpret::{Allocation, LaneAccess, Supplier, buffer_address, buffer_at};
use crate::ir::{Func, Node, Var, VarDef};
use crate::isa::{Access, Effects, StateSpace};
use crate::launch::{Arg, Assumption, Buffer, Contents, DataType, Launch, Random, StoredPointer};

/// Further pointers share these.
const MOST_BUFFERS: usize = 256;

/// What an allocation starts as.
#[derive(Default)]
struct Image {
    bytes: Vec<u8>,
    /// The bytes that have been drawn or written, and so are settled.
    touched: FixedBitSet,
    /// Where each pointer lies, its buffer, and its offset there.
    pointers: Vec<(u64, usize, i32)>,
    ty: Option<DataType>,
}

/// The last number that each site gave.
pub(super) type Draws = IndexMap<Site, (Cell, u64), FxBuildHasher>;

pub(super) struct Inputs<'a> {
    kernel: &'a Kernel<'a>,
    roles: &'a mut Roles,
    recipe: &'a Recipe,
    images: FxHashMap<Allocation, Image>,
    /// The name of each buffer that has been pointed at.
    names: Vec<String>,
    /// The load that was the first to read at each place.
    first_readers: FxHashMap<(Allocation, u64), usize>,
    pub draws: Draws,
}

impl<'a> Inputs<'a> {
    pub fn new(kernel: &'a Kernel<'a>, roles: &'a mut Roles, recipe: &'a Recipe) -> Self {
        let mut images = FxHashMap::default();
        for (index, (var, def)) in kernel.def.params().enumerate() {
            let mut image = Image::default();
            image.grow(def.size_bytes().unwrap_or(0).min(1 << 20) as usize);
            for assumption in kernel.assumptions {
                let Assumption::Scalar(known) = assumption else { continue };
                for at in (0..image.bytes.len()).filter(|_| known.index == index) {
                    known.byte(at as u64).into_iter().for_each(|byte| image.settle(at, byte));
                }
            }
            images.insert(Allocation::Var(var), image);
        }
        let (names, first_readers, draws) = Default::default();
        Self { kernel, roles, recipe, images, names, first_readers, draws }
    }

    /// The launch to run with this as its supplier.
    pub fn empty_launch(&self) -> Launch {
        let buffers =
            (0..MOST_BUFFERS).map(|index| Buffer::zeroed(format!("buffer{index}"), DataType::U8, 0));
        buffers.fold(self.launch(), Launch::with_buffer)
    }

    /// The launch that starts with all that has been read so far. Its other bytes are noise, so that wrong accesses show.
    pub fn launch(&self) -> Launch {
        let (Recipe { grid, block, shared_bytes, seed, .. }, cx) = (self.recipe, self.kernel.cx);
        let mut noise = Random::new(!*seed);
        let args = self
            .kernel
            .def
            .params()
            .map(|(var, def)| self.arg(&self.images[&Allocation::Var(var)], def, &mut noise));
        let mut launch = Launch::new(&cx[self.kernel.def.name()], *grid, *block)
            .with_shared_bytes(*shared_bytes)
            .with_args(args);
        let (mut random, untouched) = (Random::new(*seed), Image::default());
        for (index, name) in self.names.iter().enumerate() {
            let image = self.images.get(&Allocation::Buffer(index)).unwrap_or(&untouched);
            let bytes = image.over_noise((image.bytes.len() + 1).next_multiple_of(256), &mut random);
            launch = launch.with_buffer(self.buffer(name, image, image.ty.unwrap_or(DataType::U8), bytes));
        }
        for (var, def) in self.kernel.module.vars() {
            if let Some(image) =
                self.images.get(&Allocation::Var(var)).filter(|it| it.bytes.iter().any(|&byte| byte != 0))
            {
                launch.variables.push(self.buffer(&cx[def.name()], image, DataType::U8, image.bytes.clone()));
            }
        }
        launch
    }

    fn buffer(&self, name: &str, image: &Image, ty: DataType, bytes: Vec<u8>) -> Buffer {
        let mut buffer =
            Buffer::new(name, ty, (bytes.len() / ty.size_bytes()) as u64, Contents::Bytes(bytes));
        let stored = |&(at, target, offset): &(u64, usize, i32)| StoredPointer {
            at,
            buffer: self.names[target].clone(),
            offset: offset.into(),
        };
        buffer.pointers = image.pointers.iter().map(stored).collect();
        buffer
    }

    fn arg(&self, image: &Image, def: &VarDef, noise: &mut Random) -> Arg {
        let bytes = image.over_noise(image.bytes.len(), noise);
        let declared = DataType::holding(def.ty().element.data().map(|ty| ty.scalar()));
        let (mut fields, mut at) = (Vec::new(), 0);
        while let rest @ [_, ..] = &bytes[at..] {
            let field = match image.pointers.iter().find(|pointer| pointer.0 == at as u64) {
                Some(&(_, target, offset)) => {
                    Arg::Pointer { buffer: self.names[target].clone(), offset_bytes: offset.into() }
                }
                None => {
                    let fits = |ty: &DataType| ty.size_bytes() <= rest.len();
                    let is_whole = declared.size_bytes() == image.bytes.len();
                    let ty = Some(if is_whole { declared } else { DataType::U32 })
                        .filter(fits)
                        .unwrap_or(DataType::U8);
                    Arg::Scalar(ty.elements(rest).next().expect("the type fits"))
                }
            };
            at += field.size_bytes() as usize;
            fields.push(field);
        }
        if fields.len() == 1 && !declared.is_float() { fields.remove(0) } else { Arg::Struct(fields) }
    }

    /// Whether the host may have filled a variable.
    fn is_left_to_host(&self, var: Var) -> bool {
        self.kernel.module.contains(var) && self.kernel.module.var(var).initializer().is_none()
    }

    /// The address of a new buffer, or null.
    fn pointer(
        &mut self,
        style: Style,
        LaneAccess { allocation, .. }: &LaneAccess,
        at: u64,
        random: &mut Random,
    ) -> u64 {
        match style {
            Style::Exactly(bits) => return bits,
            Style::Often(bits) if random.one_in(2) => return bits,
            _ if self.names.len() == MOST_BUFFERS => {
                return buffer_address(random.bits() as usize % MOST_BUFFERS) + self.recipe.lead_bytes;
            }
            _ => {}
        }
        let param = self.kernel.def.params().position(|(var, _)| *allocation == Allocation::Var(var));
        self.names.push(match param {
            Some(index) if at == 0 => format!("arg{index}"),
            Some(index) => format!("arg{index}_at{at}"),
            None => format!("buffer{}", self.names.len()),
        });
        // Some code has a path for pointers that are poorly aligned.
        let skew = if style == Style::Signed { random.pick(&[4, 8]) } else { 0 };
        buffer_address(self.names.len() - 1) + self.recipe.lead_bytes + skew
    }

    /// Draws the cells that a load is the first to read.
    fn fill(&mut self, number: usize, access: &LaneAccess, image: &mut Image, bytes: &mut [u8]) {
        let (node, cx, recipe) = (self.kernel.instructions[number].node, self.kernel.cx, self.recipe);
        let element_bytes = node.access(cx).map_or(4, |op| op.ty.bits().min(64) as usize / 8);
        let (start, is_param) = (access.offset_bytes as usize, access.space == StateSpace::Param);
        let is_tame = matches!(recipe.data, Style::Plain | Style::Small | Style::Binary);
        // Locks, counters and flags start as 0, and so do most variables.
        let starts_as_zero = node.effects(cx).contains(Effects::VOLATILE) && !is_param
            || access.kind == Access::ReadWrite
            || access.space == StateSpace::Global && matches!(access.allocation, Allocation::Var(_));
        for at in start..start + access.size_bytes as usize {
            if image.touched[at] {
                continue;
            }
            let (vertex, byte) = match is_param {
                true => (Vertex::Memory(access.allocation, at as u64 / 8), at % 8),
                false => (Vertex::Moved(number, (at - start) as u64 / 8), (at - start) % 8),
            };
            let site = Site { vertex: self.roles.id(vertex), byte };
            let roles = &self.roles.get(site.vertex)[byte..];
            let run_of = |role| 1 + roles[1..].iter().take_while(|&&next| next == role).count();
            let (role, size_bytes) = match roles[0] {
                Role::Pointer if at % 8 == 0 && at + 8 <= bytes.len() => (Role::Pointer, 8),
                role if let Some(ty) = role.float_type() => (role, ty.size_bytes()),
                Role::Data => (Role::Data, run_of(Role::Data).min(element_bytes)),
                role => (role.min(Role::Index), run_of(Role::Upper)),
            };
            let cell = Cell { role, size_bytes, is_param };
            let style = recipe.styles.get(&site).copied().unwrap_or(match role {
                Role::Upper => Style::Exactly(0),
                Role::Pointer => Style::Plain,
                Role::Number | Role::Index if is_param => recipe.params,
                Role::Data | Role::Number | Role::Index if starts_as_zero && is_tame => Style::Exactly(0),
                Role::Index => recipe.indices,
                _ => recipe.data,
            });
            // Each cell has numbers of its own, so that changing one site leaves the others as they were.
            let place = if let Allocation::Buffer(index) = access.allocation {
                index
            } else {
                MOST_BUFFERS + site.vertex
            };
            let random = &mut Random::new(Random::new(recipe.seed ^ (place << 32 | at) as u64).bits());
            let bits = match role {
                Role::Pointer => self.pointer(style, access, at as u64, random),
                _ => recipe.draw(style, cell, (at / size_bytes) as i64, random),
            };
            let end = (at + size_bytes).min(bytes.len());
            image.grow(end);
            let is_whole = end == at + 8 && at % 8 == 0 && !image.touched.contains_any_in_range(at..end);
            let target = buffer_at(bits).filter(|&(index, _)| is_whole && index < self.names.len());
            image.pointers.extend(target.map(|(index, offset)| (at as u64, index, offset)));
            for (at, byte) in (at..end).zip(bits.to_le_bytes()) {
                if !image.touched[at] {
                    image.settle(at, byte);
                    bytes[at] = byte;
                }
            }
            self.draws.insert(site, (cell, bits));
        }
    }
}

impl Image {
    fn grow(&mut self, size_bytes: usize) {
        self.bytes.resize(size_bytes.max(self.bytes.len()), 0);
        self.touched.grow(size_bytes);
    }

    /// So many bytes: its own where they are settled, and else noise.
    fn over_noise(&self, size_bytes: usize, noise: &mut Random) -> Vec<u8> {
        let mut bytes: Vec<_> = std::iter::repeat_with(|| sane_bits(noise).to_le_bytes())
            .take(size_bytes.div_ceil(8))
            .flatten()
            .collect();
        bytes.truncate(size_bytes);
        self.touched.ones().for_each(|at| bytes[at] = self.bytes[at]);
        bytes
    }

    fn settle(&mut self, at: usize, byte: u8) {
        self.bytes[at] = byte;
        self.touched.insert(at);
    }
}

impl Supplier for Inputs<'_> {
    fn supply(&mut self, func: Func, node: Node, access: &LaneAccess, bytes: &mut [u8]) {
        let Some(number) = self.kernel.number(func, node) else { return };
        let is_input = match (access.allocation, access.space) {
            (Allocation::Buffer(_), _) => true,
            (Allocation::Var(var), StateSpace::Global | StateSpace::Const) if self.is_left_to_host(var) => {
                true
            }
            (_, StateSpace::Global | StateSpace::Const) => return,
            (allocation, space) => {
                self.roles.add_access(number, access);
                space == StateSpace::Param && self.images.contains_key(&allocation)
            }
        };
        if !is_input {
            return;
        }
        let range = access.offset_bytes as usize..(access.offset_bytes + access.size_bytes) as usize;
        let image = self.images.entry(access.allocation).or_default();
        image.grow(range.end);
        if access.size_bytes <= 8 && access.kind != Access::Write && access.space != StateSpace::Param {
            let first = *self.first_readers.entry((access.allocation, access.offset_bytes)).or_insert(number);
            if first != number {
                self.roles.add_reload(first, number);
            }
        }
        if image.touched.contains_all_in_range(range.clone()) {
            return;
        }
        let mut image = std::mem::take(image);
        let op = self.kernel.instructions[number].node.access(self.kernel.cx);
        image.ty.get_or_insert_with(|| DataType::holding(op.and_then(|op| op.ty.scalar())));
        if access.kind != Access::Write {
            self.fill(number, access, &mut image, bytes);
        } else if access.space != StateSpace::Param {
            // So that a lost store of 0 shows.
            let noise = sane_bits(&mut Random::new(self.recipe.seed ^ access.address)).to_le_bytes();
            range.filter(|&at| !image.touched.put(at)).for_each(|at| image.bytes[at] = noise[at % 8]);
        } else {
            image.touched.insert_range(range);
        }
        self.images.insert(access.allocation, image);
    }
}
