//! The sizes and bounds of a type map, worked out once from those of its parts.

use super::Part;
use crate::Predefined;
use crate::predefined::Kind;

/// One end of a type's extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// Where it starts.
    Lower,
    /// Where it ends.
    Upper,
}

impl Bound {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Lower, Self::Upper];

    /// The name of the datatype that marked it until MPI 3.0.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Lower => "MPI_LB",
            Self::Upper => "MPI_UB",
        }
    }
}

/// How the blocks of a type map follow each other in memory, from the best case to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrangement {
    /// Every byte lies above the one before it.
    Ascending,
    /// Some block starts before the one before it has ended, but none before that has started.
    Overlapping,
    /// Some block starts before the one before it.
    Descending,
}

impl Arrangement {
    /// Of a block that starts `step` bytes after the start of one that spans `span`.
    fn of_step(step: isize, span: isize) -> Self {
        match step {
            ..0 => Self::Descending,
            _ if step < span => Self::Overlapping,
            _ => Self::Ascending,
        }
    }

    /// Within a part whose data has been found to fit an `isize`.
    fn of_part(part: &Part) -> Self {
        let old = part.old.shape();
        let block = old.true_extent.saturating_add((part.length as isize - 1) * old.extent);
        let repeats = [(part.length, old.extent, old.true_extent), (part.count, part.stride, block)];
        let steps = repeats.into_iter().filter(|&(count, ..)| count > 1);
        steps.map(|(_, step, span)| Self::of_step(step, span)).fold(old.arrangement, Self::max)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub size: usize,
    pub true_lb: isize,
    /// The greatest count whose data is one run: 0, 1 or any.
    pub contiguous_up_to: usize,
    pub extent: isize,
    pub lb: isize,
    pub true_extent: isize,
    pub external_size: usize,
    /// How many basic elements it has.
    pub elements: usize,
    pub alignment: usize,
    pub depth: usize,
    /// Whether each [`Bound`] is a marker, which outranks the data in every type built from this one.
    pub marked: [bool; 2],
    pub arrangement: Arrangement,
    /// The predefined type that it equals.
    pub itself: Option<Predefined>,
    /// The predefined type that all its data has.
    pub uniform: Option<Predefined>,
}

/// Where the index lies in a C struct of a value and an index.
pub(super) const fn index_offset(value: Predefined, index: Predefined) -> usize {
    value.size().next_multiple_of(index.size())
}

const fn contiguous_up_to(one_run: bool, size: usize, extent: isize) -> usize {
    if size == 0 || (one_run && size as isize == extent) { usize::MAX } else { one_run as usize }
}

/// The least interval, as lower and upper bound, around all that were added.
#[derive(Default)]
struct Interval(Option<(isize, isize)>);

impl Interval {
    /// Adds an interval at each displacement from `lowest` to `highest`.
    fn add(&mut self, start: isize, extent: isize, (lowest, highest): (isize, isize)) -> Option<()> {
        let (low, high) = (start.checked_add(lowest)?, start.checked_add(extent)?.checked_add(highest)?);
        self.0 = Some(self.0.map_or((low, high), |(lb, ub)| (lb.min(low), ub.max(high))));
        Some(())
    }

    fn start_and_extent(&self) -> Option<(isize, isize)> {
        let (lb, ub) = self.0.unwrap_or_default();
        Some((lb, ub.checked_sub(lb)?))
    }
}

/// Widens a range of displacements by `count` repetitions, at least one, `stride` apart.
#[inline]
fn repeat((lowest, highest): (isize, isize), count: usize, stride: isize) -> Option<(isize, isize)> {
    let last = isize::try_from(count - 1).ok()?.checked_mul(stride)?;
    Some((lowest.checked_add(last.min(0))?, highest.checked_add(last.max(0))?))
}

impl Shape {
    const EMPTY: Self = Self {
        size: 0,
        true_lb: 0,
        contiguous_up_to: usize::MAX,
        extent: 0,
        lb: 0,
        true_extent: 0,
        external_size: 0,
        elements: 0,
        alignment: 1,
        depth: 0,
        marked: [false; 2],
        arrangement: Arrangement::Ascending,
        itself: None,
        uniform: None,
    };

    #[inline]
    pub const fn of(predefined: Predefined) -> &'static Self {
        static SHAPES: [Shape; Predefined::ALL.len()] = {
            let mut shapes = [Shape::EMPTY; Predefined::ALL.len()];
            let mut at = 0;
            while at < shapes.len() {
                shapes[at] = Shape::named(Predefined::ALL[at]);
                at += 1;
            }
            shapes
        };
        &SHAPES[predefined as usize]
    }

    const fn named(predefined: Predefined) -> Self {
        let size = predefined.size();
        let (end, alignment, elements) = match predefined.kind() {
            Kind::Pair(value, index) => {
                let widest = if value.size() > index.size() { value } else { index };
                (index_offset(value, index) + index.size(), widest.size(), 2)
            }
            _ => (size, predefined.scalar().size(), 1),
        };
        let extent = end.next_multiple_of(alignment) as isize;
        Self {
            size,
            contiguous_up_to: contiguous_up_to(end == size, size, extent),
            extent,
            true_extent: end as isize,
            external_size: predefined.external_size(),
            elements,
            alignment,
            itself: Some(predefined),
            uniform: Some(predefined),
            ..Self::EMPTY
        }
    }

    pub fn marker(bound: Bound) -> Self {
        Self { marked: Bound::ALL.map(|each| each == bound), ..Self::EMPTY }
    }

    /// The shape of these parts together, or nothing if a size or a displacement overflows.
    pub fn join(parts: &[Part]) -> Option<Self> {
        let mut shape = Self { depth: 1, ..Self::EMPTY };
        let [mut data, mut bounds] = <[Interval; 2]>::default();
        let mut markers = <[Interval; 2]>::default();
        let mut one_run = true;
        let mut previous = None;
        for part in parts {
            let old = part.old.shape();
            shape.depth = shape.depth.max(old.depth + 1);
            if part.count == 0 || part.length == 0 {
                continue;
            }
            let origins = repeat((part.offset, part.offset), part.count, part.stride)?;
            let origins = repeat(origins, part.length, old.extent)?;
            for (markers, _) in markers.iter_mut().zip(old.marked).filter(|&(_, marked)| marked) {
                markers.add(old.lb, old.extent, origins)?;
            }
            if old.size == 0 {
                continue;
            }
            let copies = part.count.checked_mul(part.length)?;
            let size = copies.checked_mul(old.size)?;
            one_run &= part.length <= old.contiguous_up_to
                && (part.count == 1 || part.stride == (part.length * old.size) as isize)
                && data.0.is_none_or(|(_, end)| part.offset.checked_add(old.true_lb) == Some(end));
            data.add(old.true_lb, old.true_extent, origins)?;
            bounds.add(old.lb, old.extent, origins)?;
            let (start, end) = (origins.0 + old.true_lb, origins.1 + (old.true_lb + old.true_extent));
            let step = previous.replace((start, end)).map_or(Arrangement::Ascending, |(first, last)| {
                Arrangement::of_step(start.saturating_sub(first), last.saturating_sub(first))
            });
            shape.arrangement = shape.arrangement.max(step).max(Arrangement::of_part(part));
            shape.uniform = old.uniform.filter(|_| shape.size == 0 || shape.uniform == old.uniform);
            shape.size = shape.size.checked_add(size).filter(|&size| size <= isize::MAX as usize)?;
            // Neither of these exceeds the size.
            shape.external_size += copies * old.external_size;
            shape.elements += copies * old.elements;
            shape.alignment = shape.alignment.max(old.alignment);
        }
        shape.marked = markers.each_ref().map(|markers| markers.0.is_some());
        (shape.true_lb, shape.true_extent) = data.start_and_extent()?;
        let [(lb, _), (_, ub)] = markers.map(|markers| markers.0.or(bounds.0).unwrap_or_default());
        (shape.lb, shape.extent) = (lb, ub.checked_sub(lb)?);
        shape.contiguous_up_to = contiguous_up_to(one_run, shape.size, shape.extent);
        Some(shape)
    }

    /// The same data within other bounds.
    pub fn bounded(self, lb: isize, extent: isize, marked: [bool; 2]) -> Option<Self> {
        lb.checked_add(extent)?;
        let contiguous_up_to = contiguous_up_to(self.contiguous_up_to > 0, self.size, extent);
        Some(Self { lb, extent, marked, contiguous_up_to, ..self })
    }

    /// With the padding that C puts at the end of a struct, unless markers say where it ends.
    pub fn padded(self) -> Option<Self> {
        if self.marked[Bound::Upper as usize] || self.extent < 0 {
            return Some(self);
        }
        let extent = self.extent.unsigned_abs().next_multiple_of(self.alignment);
        self.bounded(self.lb, extent.try_into().ok()?, self.marked)
    }

    #[inline]
    pub fn span(&self, count: usize) -> Option<(isize, usize)> {
        if count == 0 || self.size == 0 {
            return Some((0, 0));
        }
        let (low, high) = repeat((self.true_lb, self.true_lb + self.true_extent), count, self.extent)?;
        Some((low, high.checked_sub(low)? as usize))
    }
}
