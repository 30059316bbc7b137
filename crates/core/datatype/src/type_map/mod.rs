//! Type maps. Every constructor comes down to a list of strided [`Part`]s and a pair of bounds.

mod arrays;
mod build;
mod elements;
mod shape;
mod wire;

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use tutti_error::{Result, ensure, error};

use crate::Predefined;
use crate::buffer::Access;
use crate::layout::{Layout, Runs};
use crate::predefined::Kind;
pub(crate) use shape::Shape;
pub use shape::{Arrangement, Bound};

/// How deep datatypes may nest. Each constructor is a level, and so is each dimension of an array.
/// The recursive walks of the deepest type need under 1 MiB of stack.
pub const MAX_DEPTH: usize = 1024;

/// A sequence of basic types at displacements, with a lower and an upper bound. It never changes, and its
/// clones share everything.
#[derive(Clone)]
pub struct TypeMap(Source);

#[derive(Clone)]
enum Source {
    Predefined(&'static Shape),
    Derived(Arc<Derived>),
}

struct Derived {
    shape: Shape,
    /// Only those that hold data.
    parts: Box<[Part]>,
    layout: OnceLock<Arc<Layout>>,
    host_access: OnceLock<Arc<Access>>,
}

/// `count` blocks `stride` bytes apart from `offset` on, each of `length` consecutive `old`.
#[derive(Clone)]
pub(crate) struct Part {
    pub offset: isize,
    pub count: usize,
    pub stride: isize,
    pub length: usize,
    pub old: TypeMap,
}

impl Part {
    fn block(offset: isize, length: usize, old: &TypeMap) -> Self {
        Self { offset, count: 1, stride: 0, length, old: old.clone() }
    }

    /// The members of a C struct of a value and an index.
    fn pair(value: Predefined, index: Predefined) -> [Self; 2] {
        [(0, value), (shape::index_offset(value, index), index)]
            .map(|(offset, member)| Self::block(offset as isize, 1, &TypeMap::predefined(member)))
    }
}

impl TypeMap {
    /// The type map of a named type.
    #[inline]
    pub const fn predefined(predefined: Predefined) -> Self {
        Self(Source::Predefined(Shape::of(predefined)))
    }

    /// The type map of `MPI_LB` or `MPI_UB`: no data, and one bound that is marked.
    pub fn marker(bound: Bound) -> Self {
        let shape = Shape::marker(bound);
        Self::of_parts(shape, [].into())
    }

    fn derived(shape: Shape, mut parts: Vec<Part>) -> Result<Self> {
        ensure!(
            shape.depth <= MAX_DEPTH,
            Type,
            "the datatype would nest deeper than the limit of {MAX_DEPTH} levels"
        );
        parts.retain(|part| part.count > 0 && part.length > 0 && part.old.size() > 0);
        Ok(Self::of_parts(shape, parts.into()))
    }

    fn of_parts(shape: Shape, parts: Box<[Part]>) -> Self {
        let (layout, host_access) = Default::default();
        Self(Source::Derived(Arc::new(Derived { shape, parts, layout, host_access })))
    }

    #[inline]
    pub(crate) fn shape(&self) -> &Shape {
        match &self.0 {
            Source::Predefined(shape) => shape,
            Source::Derived(derived) => &derived.shape,
        }
    }

    /// Shows `visit` its parts. A basic type has none.
    pub(crate) fn with_parts<R>(&self, visit: impl FnOnce(&[Part]) -> R) -> R {
        let pair;
        visit(match &self.0 {
            Source::Derived(derived) => &derived.parts,
            Source::Predefined(shape) => match shape.itself.map(Predefined::kind) {
                Some(Kind::Pair(value, index)) => {
                    pair = Part::pair(value, index);
                    &pair
                }
                _ => &[],
            },
        })
    }

    /// The bytes of data in one element.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape().size
    }

    /// The lower bound.
    #[inline]
    pub fn lb(&self) -> isize {
        self.shape().lb
    }

    /// The distance from one element to the next, which may be negative.
    #[inline]
    pub fn extent(&self) -> isize {
        self.shape().extent
    }

    /// The displacement of the lowest byte of data.
    #[inline]
    pub fn true_lb(&self) -> isize {
        self.shape().true_lb
    }

    /// The distance from the lowest byte of data to just past the highest.
    #[inline]
    pub fn true_extent(&self) -> isize {
        self.shape().true_extent
    }

    /// Whether the data of `count` elements lies in memory as it does in the packed stream.
    #[inline]
    pub fn is_contiguous(&self, count: usize) -> bool {
        count <= self.shape().contiguous_up_to
    }

    /// How the blocks of one element follow each other.
    pub fn arrangement(&self) -> Arrangement {
        self.shape().arrangement
    }

    /// The named type that this is, or that it equals as a duplicate or a parameterized Fortran type.
    #[inline]
    pub fn as_predefined(&self) -> Option<Predefined> {
        self.shape().itself
    }

    /// The one named type that all of its data has. A pair counts as one type.
    #[inline]
    pub fn uniform(&self) -> Option<Predefined> {
        self.shape().uniform
    }

    /// The displacement and the length of the memory that the data of `count` elements lies in.
    #[inline]
    pub fn span(&self, count: usize) -> Result<(isize, usize)> {
        self.shape().span(count).ok_or_else(|| {
            error!(
                Count,
                "count is {count}, but so many elements of extent {} overflow an address",
                self.extent()
            )
        })
    }

    /// Compiles the layout now, so that its first use does not have to.
    pub fn commit(&self) {
        if let Source::Derived(_) = self.0 {
            self.layout();
        }
    }

    /// The same type map with counts of its own, so that a thread which makes buffers of it writes nothing that others use.
    pub fn unshared(&self) -> Self {
        let Source::Derived(derived) = &self.0 else { return self.clone() };
        let parts = (self.size() > 0).then(|| Part::block(0, 1, self)).into_iter().collect();
        let (layout, host_access) = (self.layout().into(), OnceLock::new());
        Self(Source::Derived(Arc::new(Derived { shape: derived.shape, parts, layout, host_access })))
    }

    /// Borrowing it writes no count, which costs as much as packing a short message.
    #[inline(always)]
    pub(crate) fn borrow_layout(&self) -> Cow<'_, Arc<Layout>> {
        let compile = || Arc::new(Layout::compile(self));
        match &self.0 {
            Source::Predefined(_) => Cow::Owned(compile()),
            Source::Derived(derived) => Cow::Borrowed(derived.layout.get_or_init(compile)),
        }
    }

    pub(crate) fn layout(&self) -> Arc<Layout> {
        self.borrow_layout().into_owned()
    }

    /// What all its buffers on the host share.
    pub(crate) fn host_access(&self) -> Arc<Access> {
        let make = || Arc::new(Access::Host(self.layout()));
        match &self.0 {
            Source::Predefined(_) => make(),
            Source::Derived(derived) => derived.host_access.get_or_init(make).clone(),
        }
    }

    /// The contiguous runs, as displacement and length, that hold `len` bytes from `offset` on in the packed
    /// stream of as many elements as that takes. Runs that follow each other in memory are merged.
    pub fn runs(&self, offset: usize, len: usize) -> Runs {
        Runs::new(self.layout(), offset, len)
    }
}

impl From<Predefined> for TypeMap {
    fn from(predefined: Predefined) -> Self {
        Self::predefined(predefined)
    }
}

impl fmt::Debug for TypeMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape().itself {
            Some(predefined) => f.write_str(predefined.name()),
            None => write!(f, "a derived type of size {} and extent {}", self.size(), self.extent()),
        }
    }
}
