//! Datatypes over array sections, which have gaps that the user's own datatype knows nothing of.

use rustc_hash::FxHashMap;
use tutti_error::{Result, ensure};

use crate::{Constructor, Predefined, TypeMap};

/// Where the elements of an array section lie: in runs of equal length, along one or more dimensions.
#[derive(Debug)]
pub struct Section {
    /// The bytes in each run, at least one.
    pub run: usize,
    /// The number of steps, at least one, and the bytes of each. The first dimension varies fastest.
    pub dimensions: Vec<(usize, isize)>,
}

/// Makes datatypes.
pub trait Builder {
    /// A datatype.
    type Type: Clone;

    /// The one that has this name.
    fn named(&self, predefined: Predefined) -> Result<Self::Type>;

    /// A derived one.
    fn build(&self, constructor: Constructor<Self::Type>) -> Result<Self::Type>;
}

impl Section {
    /// Its bytes, without the gaps.
    pub fn size(&self) -> usize {
        self.dimensions.iter().fold(self.run, |size, &(steps, _)| size * steps)
    }

    /// The datatype of which one element at the section's first address holds what `count` of `old` would hold in
    /// a contiguous copy of the section. `map` is that of `old`.
    pub fn datatype<B: Builder>(
        &self,
        builder: &B,
        count: usize,
        old: &B::Type,
        map: &TypeMap,
    ) -> Result<B::Type> {
        let ((start, len), size) = (map.span(count)?, self.size());
        ensure!(
            start >= 0 && start as usize + len <= size,
            Buffer,
            "the array section has {size} bytes, but the call would use {len} from byte {start} on"
        );
        let mut blocks = Blocks { section: self, builder, list: Vec::new() };
        let extent = map.extent().max(0) as usize;
        let has_no_overhang = map.true_lb() >= 0 && map.true_lb() + map.true_extent() <= map.extent();
        if len > 0 && has_no_overhang && self.run.is_multiple_of(extent) {
            blocks.add(0, count, old, extent)?;
        } else {
            let mut named = FxHashMap::default();
            for Array { start, count, basic } in flatten(map, count) {
                let unit = named.entry(basic).or_insert_with(|| builder.named(basic)).clone()?;
                blocks.add(start, count, &unit, basic.size())?;
            }
        }
        let (blocklengths, displacements, types) = blocks.list.into_iter().collect();
        builder.build(Constructor::Struct { blocklengths, displacements, types })
    }

    /// From an offset in the contiguous copy to one in memory.
    fn displacement(&self, offset: usize) -> isize {
        let (mut displacement, mut runs) = ((offset % self.run) as isize, offset / self.run);
        for &(steps, stride) in &self.dimensions {
            displacement += (runs % steps) as isize * stride;
            runs /= steps;
        }
        displacement
    }
}

/// Basic elements that follow each other in the contiguous copy.
struct Array {
    start: usize,
    count: usize,
    basic: Predefined,
}

fn flatten(map: &TypeMap, count: usize) -> Vec<Array> {
    let mut arrays = Vec::<Array>::new();
    map.for_each_array(0, count, &mut |start, count, basic| match arrays.last_mut() {
        Some(last) if last.basic == basic && last.start + last.count * basic.size() == start as usize => {
            last.count += count
        }
        _ => arrays.push(Array { start: start as usize, count, basic }),
    });
    arrays
}

/// The arguments of a struct, as they are gathered.
struct Blocks<'a, B: Builder> {
    section: &'a Section,
    builder: &'a B,
    /// Length, displacement and type.
    list: Vec<(i64, i64, B::Type)>,
}

impl<B: Builder> Blocks<'_, B> {
    /// Adds `count` units of `extent` bytes each, from `offset` on in the contiguous copy.
    fn add(&mut self, mut offset: usize, count: usize, unit: &B::Type, extent: usize) -> Result {
        let (run, end) = (self.section.run, offset + count * extent);
        while offset < end {
            let displacement = self.section.displacement(offset) as i64;
            let in_run = (run - offset % run).min(end - offset) / extent;
            if offset.is_multiple_of(run) && run.is_multiple_of(extent) && end - offset >= 2 * run {
                let (slab, len) = self.slab(offset, end, unit, extent)?;
                self.list.push((1, displacement, slab));
                offset += len;
            } else if in_run > 0 {
                self.list.push((in_run as i64, displacement, unit.clone()));
                offset += in_run * extent;
            } else {
                // A gap cuts through it, as through an MPI_COMPLEX in a row of reals.
                self.add(offset, extent, &self.builder.named(Predefined::Byte)?, 1)?;
                offset += extent;
            }
        }
        Ok(())
    }

    /// The largest regular array of whole runs that starts at `offset`, with the bytes that it covers.
    fn slab(&self, offset: usize, end: usize, unit: &B::Type, extent: usize) -> Result<(B::Type, usize)> {
        let (mut slab, mut len) = (unit.clone(), self.section.run);
        let mut blocklength = (len / extent) as i64;
        for &(steps, stride) in &self.section.dimensions {
            let count = (steps - offset / len % steps).min((end - offset) / len);
            let vector =
                Constructor::Hvector { count: count as i64, blocklength, stride: stride as i64, old: slab };
            (slab, len, blocklength) = (self.builder.build(vector)?, len * count, 1);
            if count < steps {
                break;
            }
        }
        Ok((slab, len))
    }
}
