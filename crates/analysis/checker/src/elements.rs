//! Elements of a datatype: whether they match others, and which bytes they lie in.

use std::cell::RefCell;
use std::ops::{ControlFlow, Range};
use std::rc::Rc;
use std::{fmt, slice};

use tutti_datatype::{Arrangement, Predefined, TypeMap};
use tutti_journal::Data;

use crate::signature::Signature;

/// How many of a buffer's contiguous runs are looked at.
const MAX_RUNS: usize = 1 << 16;

/// Addresses, or displacements from one.
pub type Span = Range<i64>;

pub struct Type {
    map: TypeMap,
    signature: Rc<Signature>,
    /// The runs for the count that was last asked for.
    runs: RefCell<Option<Rc<Runs>>>,
}

/// Where `count` elements lie.
struct Runs {
    count: u64,
    /// Ascending and disjoint.
    spans: Vec<Span>,
    has_repeats: bool,
}

impl Type {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        TypeMap::from_bytes(bytes).ok().map(Self::new)
    }

    fn new(map: TypeMap) -> Self {
        Self { signature: Signature::of(&map), map, runs: RefCell::default() }
    }

    fn runs(&self, count: u64) -> Rc<Runs> {
        let mut last = self.runs.borrow_mut();
        last.take_if(|runs| runs.count != count);
        let find = || {
            let runs = self.map.runs(0, self.map.size().saturating_mul(count as usize)).take(MAX_RUNS);
            let mut spans = Vec::from_iter(runs.map(|(start, len)| span(start as i64, len)));
            let mut has_repeats = false;
            spans.sort_by_key(|span| span.start);
            spans.dedup_by(|next, span| {
                has_repeats |= next.start < span.end;
                let touches = next.start <= span.end;
                span.end = if touches { span.end.max(next.end) } else { span.end };
                touches
            });
            Rc::new(Runs { count, spans, has_repeats })
        };
        last.get_or_insert_with(find).clone()
    }
}

fn span(start: i64, len: usize) -> Span {
    start..start.saturating_add_unsigned(len as u64)
}

/// They display as `4 MPI_INT`.
#[derive(Clone, Default)]
pub struct Elements {
    address: i64,
    count: u64,
    pub bytes: u64,
    /// Absent if there is no data.
    datatype: Option<Rc<Type>>,
}

impl Elements {
    pub fn new(&Data { address, count, bytes, .. }: &Data, datatype: Option<Rc<Type>>) -> Self {
        Self { address: address as i64, count, bytes, datatype: datatype.filter(|_| bytes > 0) }
    }

    /// Those of `MPI_BYTE` at some addresses.
    pub fn of_bytes(Range { start, end }: Range<u64>) -> Self {
        thread_local!(static BYTE: Rc<Type> = Rc::new(Type::new(Predefined::Byte.into())));
        let data = Data { address: start, count: end - start, bytes: end - start, ..Data::default() };
        Self::new(&data, Some(BYTE.with(Rc::clone)))
    }

    /// The same, with displacements from `base` in place of addresses.
    pub fn relative_to(&self, base: u64) -> Self {
        Self { address: self.address.wrapping_sub_unsigned(base), ..self.clone() }
    }

    /// Those that a message of so many bytes fills completely.
    pub fn filled_by(self, bytes: u64) -> Self {
        let size = self.bytes.checked_div(self.count).unwrap_or(0);
        let count = bytes.checked_div(size).unwrap_or(0).min(self.count);
        Self { count, bytes: count * size, datatype: self.datatype.filter(|_| count > 0), ..self }
    }

    /// The type of all their basic elements, if that is one.
    pub fn basic_type(&self) -> Option<Predefined> {
        self.datatype.as_ref()?.signature.uniform
    }

    /// The first basic element that both have but with different types, and those types.
    pub fn difference(&self, other: &Self) -> Option<(u64, [Predefined; 2])> {
        let (own, others) = (&self.datatype.as_ref()?.signature, &other.datatype.as_ref()?.signature);
        own.difference(others, (self.count * own.len).min(other.count * others.len))
    }

    /// From their lowest byte to their highest.
    pub fn span(&self) -> Option<Span> {
        let (start, len) = self.datatype.as_ref()?.map.span(self.count as usize).ok()?;
        Some(span(self.address.wrapping_add(start as i64), len))
    }

    /// The first of them alone.
    pub fn first(&self) -> Self {
        Self { count: 1, bytes: self.bytes / self.count.max(1), ..self.clone() }
    }

    /// Their first arrays of a basic type, each with its address and its bytes.
    pub fn arrays(&self, limit: usize) -> Vec<(i64, u64, Predefined)> {
        let mut arrays = Vec::new();
        let mut add = |start: isize, len: usize, basic: Predefined| {
            arrays.push((start as i64, (len * basic.size()) as u64, basic));
            if arrays.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        if let Some(datatype) = &self.datatype {
            _ = datatype.map.try_for_each_array(self.address as isize, self.count as usize, &mut add);
        }
        arrays
    }

    /// Whether they are the very same.
    pub fn is(&self, other: &Self) -> bool {
        let identity = |it: &Self| (it.address, it.count, it.datatype.as_ref().map(Rc::as_ptr));
        identity(self) == identity(other)
    }

    /// The first bytes that both lie in.
    pub fn overlap(&self, other: &Self) -> Option<Span> {
        self.find_overlap(other, |_, _| true)
    }

    /// Whether their basic elements, where these are of one type and share bytes, share all.
    pub fn lines_up_with(&self, other: &Self) -> bool {
        let basic = self.basic_type().filter(|&it| other.basic_type() == Some(it)).map(TypeMap::from);
        // A run starts with an element, unless the type is a pair with a gap.
        let size = basic.filter(|it| it.is_contiguous(2)).map(|it| it.size() as u64);
        size.is_none_or(|size| {
            self.find_overlap(other, |a, b| a.start.abs_diff(b.start) % size != 0).is_none()
        })
    }

    /// The common bytes of the first two runs that have some and pass a test.
    fn find_overlap(&self, other: &Self, test: impl Fn(&Span, &Span) -> bool) -> Option<Span> {
        self.with_runs(|mut own| {
            other.with_runs(|mut others| {
                let (mut a, mut b) = (own.next()?, others.next()?);
                while a.end <= b.start || b.end <= a.start || !test(&a, &b) {
                    if a.end <= b.end { a = own.next()? } else { b = others.next()? }
                }
                Some(a.start.max(b.start)..a.end.min(b.end))
            })
        })
    }

    /// Whether two of their basic elements share a byte.
    pub fn has_repeats(&self) -> bool {
        self.datatype.as_ref().is_some_and(|datatype| {
            let map = &datatype.map;
            let interleaves = self.count > 1 && map.extent().saturating_abs() < map.true_extent();
            (interleaves || map.arrangement() != Arrangement::Ascending)
                && datatype.runs(self.count).has_repeats
        })
    }

    fn with_runs<R>(&self, work: impl FnOnce(Shifted) -> Option<R>) -> Option<R> {
        let datatype = self.datatype.as_ref()?;
        if datatype.map.is_contiguous(self.count as usize) {
            work(Shifted([self.span()?].iter(), 0))
        } else {
            work(Shifted(datatype.runs(self.count).spans.iter(), self.address))
        }
    }
}

/// Runs, moved to an address.
struct Shifted<'a>(slice::Iter<'a, Span>, i64);

impl Iterator for Shifted<'_> {
    type Item = Span;

    fn next(&mut self) -> Option<Span> {
        self.0.next().map(|span| span.start.wrapping_add(self.1)..span.end.wrapping_add(self.1))
    }
}

impl fmt::Display for Elements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Type { map, signature, .. }) = self.datatype.as_deref() else {
            return f.write_str("no data");
        };
        match (map.as_predefined(), signature.uniform) {
            (Some(named), _) => write!(f, "{} {}", self.count, named.name()),
            (_, Some(basic)) => {
                write!(f, "{} {} in a derived type", self.count * signature.len, basic.name())
            }
            _ => write!(f, "{} of a derived type of {} bytes", self.count, map.size()),
        }
    }
}
