//! Buffers of assumed rank, as gfortran 8 and later describe them.

use std::slice;

use crate::reference::Ref;

/// As many [`Dimension`]s follow it as its rank says.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Descriptor {
    pub first: *mut u8,
    offset: isize,
    pub element_size: usize,
    version: i32,
    rank: u8,
    element_type: u8,
    attribute: i16,
    span: isize,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Dimension {
    /// In spans.
    stride: isize,
    lower_bound: isize,
    upper_bound: isize,
}

impl Dimension {
    /// Not positive if the array is empty, or if its size is assumed.
    fn extent(&self) -> isize {
        self.upper_bound - self.lower_bound + 1
    }
}

impl Ref<Descriptor> {
    fn dimensions<'a>(self) -> &'a [Dimension] {
        // SAFETY: gfortran lays a descriptor out so.
        unsafe { slice::from_raw_parts(self.cast::<Descriptor>().add(1).cast(), self.get().rank.into()) }
    }

    /// A dimension's stride in bytes. A pointer to a component has the whole structure as its span.
    fn stride(self, dimension: &Dimension) -> isize {
        let Descriptor { span, element_size, .. } = self.get();
        dimension.stride * span.max(element_size as isize)
    }

    /// How many of the first dimensions have no gaps, and how many bytes they cover.
    fn dense_part(self) -> (usize, isize) {
        let mut bytes = self.get().element_size as isize;
        for (index, dimension) in self.dimensions().iter().enumerate() {
            if self.stride(dimension) != bytes && dimension.extent() != 1 {
                return (index, bytes);
            }
            bytes *= dimension.extent();
        }
        (self.dimensions().len(), bytes)
    }

    pub fn has_gaps(self) -> bool {
        let dimensions = self.dimensions();
        // An array that is not allocated may still have bounds.
        !self.get().first.is_null()
            && self.dense_part().0 < dimensions.len()
            && dimensions.iter().all(|dimension| dimension.extent() > 0)
            && self.get().element_size > 0
    }

    /// Where the elements of an array that [has gaps](Self::has_gaps) lie.
    pub fn section(self) -> Section {
        let (dense, run) = self.dense_part();
        let step = |dimension: &Dimension| (dimension.extent(), self.stride(dimension));
        let steps = self.dimensions()[dense..].iter().map(step).collect();
        Section { first: self.get().first, run: run as usize, steps }
    }
}

/// Runs of equal length, in the order of an array's elements.
pub struct Section {
    first: *mut u8,
    /// In bytes.
    pub run: usize,
    /// The extent and the stride in bytes of each dimension that is not inside a run.
    steps: Vec<(isize, isize)>,
}

impl Section {
    /// In bytes, without the gaps.
    pub fn size(&self) -> usize {
        self.steps.iter().map(|&(extent, _)| extent as usize).product::<usize>() * self.run
    }

    /// Visits each run, with its address and its offset among the others.
    pub fn for_each_run(&self, mut visit: impl FnMut(*mut u8, usize)) {
        let ((extent, stride), outer) = (self.steps[0], &self.steps[1..]);
        let mut offset = 0;
        for row in 0..outer.iter().map(|&(extent, _)| extent).product() {
            let (mut first, mut rest) = (self.first, row);
            for &(extent, stride) in outer {
                first = first.wrapping_offset(rest % extent * stride);
                rest /= extent;
            }
            for index in 0..extent {
                visit(first.wrapping_offset(index * stride), offset);
                offset += self.run;
            }
        }
    }
}
