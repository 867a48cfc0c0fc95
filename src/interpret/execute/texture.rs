//! Textures and surfaces, over the dense images of a launch. The CUDA Programming Guide, "Texture Fetching".

use itertools::Itertools;

use super::Executor;
use super::command::Words;
use crate::eval::FloatFormat;
use crate::interpret::calculation::Combiner;
use crate::interpret::fault::{Attempt, FaultKind, not_modelled, require};
use crate::interpret::memory::Spot;
use crate::interpret::sanitize::{Stream, Touch};
use crate::interpret::word::Word;
use crate::isa::{
    Boundary, Geometry, Mipmap, Rounding, Scope, TextureKind, TextureOp, TextureQuery, mask, sign_extend,
};
use crate::launch::{AddressMode, DataType, Scalar, Texture};

/// A texture with its memory.
#[derive(Copy, Clone)]
struct Image<'p> {
    texture: &'p Texture,
    ty: DataType,
    area: usize,
}

impl Image<'_> {
    fn size(self, axis: usize) -> i64 {
        self.texture.dims.get(axis).map_or(1, |&size| size.into())
    }

    fn texel_bytes(self) -> i64 {
        i64::from(self.texture.channels) * self.ty.size_bytes() as i64
    }

    /// `x` counts bytes.
    fn spot(self, [x, y, z]: [i64; 3]) -> Spot {
        Spot {
            area: self.area,
            offset: (x + (y + z * self.size(1)) * self.size(0) * self.texel_bytes()) as usize,
        }
    }

    /// The texel that stands for one outside; `None` for the border.
    fn folded(self, mode: AddressMode, axis: usize, index: i64) -> Option<i64> {
        let size = self.size(axis);
        match mode {
            AddressMode::Border => Some(index).filter(|index| (0..size).contains(index)),
            AddressMode::Wrap if self.texture.normalized_coords => Some(index.rem_euclid(size)),
            AddressMode::Mirror if self.texture.normalized_coords => {
                Some(index.rem_euclid(2 * size)).map(|index| index.min(2 * size - 1 - index))
            }
            _ => Some(index.clamp(0, size - 1)),
        }
    }
}

/// How many coordinates an image of this geometry takes, and whether the number of a layer stands before them.
fn axes_of(geometry: Option<Geometry>) -> (usize, bool) {
    match geometry {
        Some(Geometry::Line) => (1, false),
        Some(Geometry::Lines) => (1, true),
        Some(Geometry::Plane) => (2, false),
        Some(Geometry::Planes) => (2, true),
        other => (3, other == Some(Geometry::Cubes)),
    }
}

/// The face of a cube that a direction points at, and where on it, from 0 to 1.
fn on_cube([x, y, z]: [f64; 3]) -> (i64, [f64; 2]) {
    let (face, major, s, t) = match () {
        () if x.abs() > y.abs() && x.abs() > z.abs() => (0, x, -z * x.signum(), -y),
        () if y.abs() > z.abs() => (2, y, x, z * y.signum()),
        () => (4, z, x * z.signum(), -y),
    };
    (face + i64::from(major < 0.0), [s, t].map(|at| (at / major.abs() + 1.0) / 2.0))
}

impl<'p> Executor<'_, 'p> {
    /// The first operand is the handle with the coordinates.
    pub(super) fn texture(&mut self, op: TextureOp, operands: &[Words], lane: usize) -> Attempt<Words> {
        let (launch, handle) =
            (self.device.program.launch, self.known(operands[0][0], lane, "has an undefined handle")?);
        let texture = launch.textures.get((handle as usize).wrapping_sub(1));
        let texture = texture.ok_or_else(|| {
            FaultKind::BadOperand.in_lane(lane, "has a handle that none of the launch's `textures` has")
        })?;
        let buffer = launch
            .buffers()
            .iter()
            .position(|buffer| buffer.name() == texture.buffer)
            .expect("the launch has been checked");
        let image =
            Image { texture, ty: launch.buffers()[buffer].ty(), area: self.device.memory.globals[buffer].1 };
        if let Some(query) = op.query {
            let size = |axis: usize| texture.dims.get(axis).map_or(0, |&size| size.into());
            let answer = match query {
                TextureQuery::Width => size(0),
                TextureQuery::Height => size(1),
                TextureQuery::Depth => size(2),
                TextureQuery::Normalized => texture.normalized_coords.into(),
                TextureQuery::Levels => 1,
            };
            return Ok([Word::from(answer)].into_iter().collect());
        }
        let (axis_count, is_layered) = axes_of(op.geometry);
        let used = operands[0][1..].iter().take(axis_count + usize::from(is_layered));
        let mut numbers = used
            .map(|&word| self.known(word, lane, "has an undefined coordinate"))
            .collect::<Attempt<Vec<_>>>()?;
        let layer = is_layered.then(|| (numbers.remove(0) & mask(32)).cast_signed());
        if op.samples() {
            // With one level, neither a level of detail nor gradients decide anything.
            let skipped = match op.mipmap {
                Some(Mipmap::Level) => 1,
                Some(Mipmap::Gradient) => 2,
                _ => 0,
            };
            if operands.len() > 1 + skipped {
                return Err(not_modelled(lane, "an offset or a depth to compare with"));
            }
            return self.sample(op, image, &numbers, layer, lane);
        }
        let mut place = numbers.iter().map(|&bits| sign_extend(bits, 32)).chain(layer).chain([0; 2]);
        self.access_surface(op, image, place.next_array().unwrap_or_default(), operands.get(1), lane)
    }

    fn sample(
        &mut self,
        op: TextureOp,
        image: Image<'p>,
        numbers: &[u64],
        mut layer: Option<i64>,
        lane: usize,
    ) -> Attempt<Words> {
        let is_by_index = op.coordinate_ty.is_some_and(|ty| !ty.is_float());
        let decode = |&bits: &u64| {
            if is_by_index { sign_extend(bits, 32) as f64 } else { FloatFormat::F32.decode(bits) }
        };
        let (mut point, texture): (Vec<f64>, _) = (numbers.iter().map(decode).collect(), image.texture);
        let (mut is_normalized, mut mode) = (texture.normalized_coords && !is_by_index, texture.address_mode);
        if let (Some(Geometry::Cube | Geometry::Cubes), &[x, y, z]) = (op.geometry, &point[..]) {
            let (face, at) = on_cube([x, y, z]);
            (layer, point, is_normalized, mode) =
                (Some(6 * layer.unwrap_or(0) + face), at.into(), true, AddressMode::Clamp);
        }
        // Along each axis, the first texel and the weight of the next, which has 8 bits.
        let blends = (texture.linear || op.kind == TextureKind::Gather) && !is_by_index;
        let along = |(axis, &at): (usize, &f64)| {
            let at = (at * if is_normalized { image.size(axis) as f64 } else { 1.0 }).clamp(-1e15, 1e15)
                - if blends { 0.5 } else { 0.0 };
            (at.floor() as i64, if blends { ((at - at.floor()) * 256.0).round() / 256.0 } else { 0.0 })
        };
        let starts: Vec<_> = point.iter().enumerate().map(along).collect();
        let mut texel = |corner: usize| {
            let mut place = [0; 3];
            for (axis, &(first, _)) in starts.iter().enumerate() {
                let Some(index) = image.folded(mode, axis, first + (corner >> axis & 1) as i64) else {
                    return Ok([0.0; 4]);
                };
                place[axis] = index;
            }
            layer.into_iter().for_each(|layer| place[starts.len()] = layer.min(image.size(starts.len()) - 1));
            let (spot, size_bytes) =
                (image.spot([place[0] * image.texel_bytes(), place[1], place[2]]), image.ty.size_bytes());
            self.watch(
                Touch::read(Stream::GENERIC).non_coherent(),
                lane,
                spot,
                image.texel_bytes() as usize,
            )?;
            let channel = |index: usize| match index < texture.channels as usize {
                true => Scalar::from_bits(image.ty, self.device.memory.read(spot, index, size_bytes).bits)
                    .to_f64(),
                false => f64::from(index == 3),
            };
            Attempt::Ok(std::array::from_fn(channel))
        };
        let mut values = [0.0; 4];
        if let Some(component) = op.component {
            // Anticlockwise from the lower left.
            for (value, corner) in values.iter_mut().zip([0b10, 0b11, 0b01, 0b00]) {
                *value = texel(corner)?[component as usize];
            }
        } else {
            for corner in 0..1 << starts.len() {
                let weight: f64 = (0..)
                    .zip(&starts)
                    .map(|(axis, &(_, next))| if corner >> axis & 1 != 0 { next } else { 1.0 - next })
                    .product();
                if weight != 0.0 {
                    values.iter_mut().zip(texel(corner)?).for_each(|(sum, value)| *sum += weight * value);
                }
            }
        }
        // Integers that are read as floats run up to 1.
        let largest = if image.ty.is_float() {
            1.0
        } else {
            mask(8 * image.ty.size_bytes() as u32 - u32::from(image.ty.is_signed())) as f64
        };
        let bits = values.map(|value| match FloatFormat::of(op.ty) {
            Some(format) if image.ty.is_float() => format.encode(value, Rounding::Nearest),
            Some(format) => format.encode((value / largest).max(-1.0), Rounding::Nearest),
            None if image.ty.is_float() => FloatFormat::F32.encode(value, Rounding::Nearest),
            None => (value as i64).cast_unsigned() & mask(32),
        });
        let packed = bits
            .chunks(op.ty.count.into())
            .map(|parts| parts.iter().rfold(0, |high, part| high << 16 | part));
        // The last result says that the texel is resident.
        Ok(packed.chain([1]).map(Word::from).collect())
    }

    /// The first coordinate counts bytes.
    fn access_surface(
        &mut self,
        op: TextureOp,
        image: Image<'p>,
        place: [i64; 3],
        stored: Option<&Words>,
        lane: usize,
    ) -> Attempt<Words> {
        let (element_bytes, count) = (op.ty.bits() as usize / 8, usize::from(op.lanes));
        let size_bytes = (element_bytes * count) as i64;
        require(place[0] % size_bytes == 0, lane, || {
            format!("has the x of {} bytes, which is no multiple of {size_bytes}", place[0])
        })?;
        let last = [
            (image.size(0) * image.texel_bytes() / size_bytes - 1) * size_bytes,
            image.size(1) - 1,
            image.size(2) - 1,
        ];
        let clamped: [i64; 3] = std::array::from_fn(|axis| place[axis].min(last[axis]).max(0));
        match op.boundary {
            _ if last[0] >= 0 && (clamped == place || op.boundary == Some(Boundary::Clamp)) => {}
            Some(Boundary::Zero) => return Ok((0..count).map(|_| Word::default()).collect()),
            _ => {
                return Err(FaultKind::OutOfBounds.in_lane(
                    lane,
                    format!("is at {place:?}, outside the surface `{}`", image.texture.name),
                ));
            }
        }
        let spot = image.spot(clamped);
        let old: Words =
            (0..count).map(|index| self.device.memory.read(spot, index, element_bytes)).collect();
        let Some(stored) = stored else {
            return self.watch(Touch::read(Stream::GENERIC), lane, spot, size_bytes as usize).map(|()| old);
        };
        let combiner = op.update.and_then(|update| Combiner::new(update, op.ty, true));
        for (index, (&old, given)) in old.iter().zip(stored).enumerate() {
            let given = given.field(0, op.ty.bits());
            self.require_storable(spot, lane, given)?;
            self.device.memory.write(
                spot,
                index,
                element_bytes,
                combiner.as_ref().map_or(given, |it| it.apply(old, given, true)),
            );
        }
        self.watch(
            Touch::write(Stream::GENERIC).reducing(op.update.map(|_| Scope::Gpu)),
            lane,
            spot,
            size_bytes as usize,
        )?;
        Ok(Words::new())
    }
}
