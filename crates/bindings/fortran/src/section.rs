//! Where the elements of an array lie.

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dimension {
    /// Not positive if the array is empty, or if its size is assumed.
    pub extent: isize,
    /// In bytes.
    pub stride: isize,
}

/// A buffer of `mpi_f08`.
pub struct Array {
    pub first: *mut u8,
    /// None if it is contiguous.
    pub section: Option<Box<Section>>,
    /// The bytes in each of its real numbers. It is 0 for another type, and for an array of assumed size, which
    /// may stand for any.
    pub real_size: usize,
}

impl Array {
    #[inline]
    pub fn new(
        first: *mut u8,
        element_size: usize,
        real_size: usize,
        dimensions: impl Iterator<Item = Dimension>,
    ) -> Self {
        // An array that is not allocated has any bounds at all.
        let mut dimensions = dimensions.take_while(|_| !first.is_null());
        let mut run = element_size as isize;
        while let Some(dimension) = dimensions.next() {
            if dimension.stride != run && dimension.extent != 1 {
                let steps = [dimension].into_iter().chain(dimensions);
                return Self { first, section: Section::new(first, element_size, run, steps), real_size };
            }
            run *= dimension.extent;
        }
        Self { first, section: None, real_size: if run > 0 { real_size } else { 0 } }
    }

    /// A section of it that has no bytes, so that only a call which ignores the buffer [passes](crate::bounds).
    pub fn empty_section(&self) -> Section {
        Section { first: self.first, element_size: 0, run: 0, steps: Vec::new() }
    }
}

/// An array with gaps: runs of equal length, in the order of its elements.
#[derive(Clone)]
pub struct Section {
    pub first: *mut u8,
    pub element_size: usize,
    /// In bytes.
    pub run: usize,
    /// The dimensions that are not inside a run.
    pub steps: Vec<Dimension>,
}

impl Section {
    #[cold]
    #[inline(never)]
    fn new(
        first: *mut u8,
        element_size: usize,
        run: isize,
        steps: impl Iterator<Item = Dimension>,
    ) -> Option<Box<Self>> {
        let steps = Vec::from_iter(steps);
        let has_elements = run > 0 && steps.iter().all(|step| step.extent > 0);
        has_elements.then(|| Box::new(Self { first, element_size, run: run as usize, steps }))
    }

    pub fn first_run(&self) -> Self {
        Self { steps: vec![Dimension { extent: 1, stride: 0 }], ..*self }
    }

    /// In bytes, without the gaps.
    pub fn size(&self) -> usize {
        self.steps.iter().map(|step| step.extent as usize).product::<usize>() * self.run
    }

    /// Visits each run, with its address and its offset among the others.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(*mut u8, usize)) {
        let (inner, outer) = (self.steps[0], &self.steps[1..]);
        let mut offset = 0;
        for row in 0..outer.iter().map(|step| step.extent).product() {
            let (mut first, mut rest) = (self.first, row);
            for step in outer {
                first = first.wrapping_offset(rest % step.extent * step.stride);
                rest /= step.extent;
            }
            for index in 0..inner.extent {
                visit(first.wrapping_offset(index * inner.stride), offset);
                offset += self.run;
            }
        }
    }
}
