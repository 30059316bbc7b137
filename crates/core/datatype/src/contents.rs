//! A constructor's arguments as `MPI_Type_get_contents` returns them.

use crate::{Constructor, Distribution, Order};

/// An entry of `array_of_integers`. Each ABI has its own numbers for the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Integer {
    /// A plain number.
    Value(i64),
    /// An `MPI_ORDER_` constant.
    Order(Order),
    /// An `MPI_DISTRIBUTE_` constant.
    Distribution(Distribution),
    /// `MPI_DISTRIBUTE_DFLT_DARG`
    DefaultDarg,
    /// `MPI_UNDEFINED`
    Undefined,
}

/// The arrays of `MPI_Type_get_contents`, whose lengths are what `MPI_Type_get_envelope` returns.
#[derive(Debug, PartialEq, Eq)]
pub struct Contents<'a, T> {
    /// `array_of_integers`
    pub integers: Vec<Integer>,
    /// `array_of_addresses`
    pub addresses: Vec<i64>,
    /// `array_of_large_counts`
    pub large_counts: Vec<i64>,
    /// `array_of_datatypes`
    pub datatypes: Vec<&'a T>,
}

/// Sorts arguments into the arrays by their C types.
struct Sorter<'a, T> {
    large: bool,
    contents: Contents<'a, T>,
}

impl<'a, T> Sorter<'a, T> {
    fn constants(&mut self, constants: impl IntoIterator<Item = Integer>) -> &mut Self {
        self.contents.integers.extend(constants);
        self
    }

    fn integers(&mut self, values: &[i64]) -> &mut Self {
        self.constants(values.iter().copied().map(Integer::Value))
    }

    fn optional(&mut self, values: &[Option<i64>], absent: Integer) -> &mut Self {
        self.constants(values.iter().map(|value| value.map_or(absent, Integer::Value)))
    }

    fn counts(&mut self, values: &[i64]) -> &mut Self {
        if self.large { self.addresses(values) } else { self.integers(values) }
    }

    fn addresses(&mut self, values: &[i64]) -> &mut Self {
        let array = if self.large { &mut self.contents.large_counts } else { &mut self.contents.addresses };
        array.extend(values);
        self
    }

    fn types(&mut self, types: impl IntoIterator<Item = &'a T>) -> &mut Self {
        self.contents.datatypes.extend(types);
        self
    }
}

impl<T> Constructor<T> {
    /// Its arguments in the standard's order. `large` tells that the user called the large-count form.
    pub fn contents(&self, large: bool) -> Contents<'_, T> {
        let contents =
            Contents { integers: vec![], addresses: vec![], large_counts: vec![], datatypes: vec![] };
        let mut out = Sorter { large, contents };
        let len = |array: &[i64]| array.len() as i64;
        match self {
            Self::Dup { old } => out.types([old]),
            Self::Contiguous { count, old } => out.counts(&[*count]).types([old]),
            Self::Vector { count, blocklength, stride, old } => {
                out.counts(&[*count, *blocklength, *stride]).types([old])
            }
            Self::Hvector { count, blocklength, stride, old } => {
                out.counts(&[*count, *blocklength]).addresses(&[*stride]).types([old])
            }
            Self::Indexed { blocklengths, displacements, old } => {
                out.counts(&[len(blocklengths)]).counts(blocklengths).counts(displacements).types([old])
            }
            Self::Hindexed { blocklengths, displacements, old } => {
                out.counts(&[len(blocklengths)]).counts(blocklengths).addresses(displacements).types([old])
            }
            Self::IndexedBlock { blocklength, displacements, old } => {
                out.counts(&[len(displacements), *blocklength]).counts(displacements).types([old])
            }
            Self::HindexedBlock { blocklength, displacements, old } => {
                out.counts(&[len(displacements), *blocklength]).addresses(displacements).types([old])
            }
            Self::Struct { blocklengths, displacements, types } => {
                out.counts(&[len(blocklengths)]).counts(blocklengths).addresses(displacements).types(types)
            }
            Self::Subarray { sizes, subsizes, starts, order, old } => {
                out.integers(&[len(sizes)]).counts(sizes).counts(subsizes).counts(starts);
                out.constants([Integer::Order(*order)]).types([old])
            }
            Self::Darray { size, rank, gsizes, distribs, dargs, psizes, order, old } => {
                out.integers(&[*size, *rank, len(gsizes)]).counts(gsizes);
                out.constants(distribs.iter().copied().map(Integer::Distribution));
                out.optional(dargs, Integer::DefaultDarg).integers(psizes);
                out.constants([Integer::Order(*order)]).types([old])
            }
            Self::Resized { lb, extent, old } => out.addresses(&[*lb, *extent]).types([old]),
            Self::F90Real { p, r } | Self::F90Complex { p, r } => out.optional(&[*p, *r], Integer::Undefined),
            Self::F90Integer { r } => out.integers(&[*r]),
        };
        out.contents
    }
}
