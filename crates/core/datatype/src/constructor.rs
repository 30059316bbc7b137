//! The arguments of the standard's datatype constructors.

/// The storage order of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The last dimension varies fastest.
    C,
    /// The first dimension varies fastest.
    Fortran,
}

/// How one dimension of an array is dealt out to processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    /// `MPI_DISTRIBUTE_NONE`
    None,
    /// `MPI_DISTRIBUTE_BLOCK`
    Block,
    /// `MPI_DISTRIBUTE_CYCLIC`
    Cyclic,
}

/// A call that builds a datatype from others of type `T`, exactly as the user made it.
///
/// A count of blocks or dimensions is the length of each array. `None` stands for
/// `MPI_DISTRIBUTE_DFLT_DARG` in `dargs`, and for `MPI_UNDEFINED` in `p` and `r`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields are the standard's arguments")]
pub enum Constructor<T> {
    /// `MPI_Type_dup`
    Dup { old: T },
    /// `MPI_Type_contiguous`
    Contiguous { count: i64, old: T },
    /// `MPI_Type_vector`
    Vector { count: i64, blocklength: i64, stride: i64, old: T },
    /// `MPI_Type_create_hvector`
    Hvector { count: i64, blocklength: i64, stride: i64, old: T },
    /// `MPI_Type_indexed`
    Indexed { blocklengths: Vec<i64>, displacements: Vec<i64>, old: T },
    /// `MPI_Type_create_hindexed`
    Hindexed { blocklengths: Vec<i64>, displacements: Vec<i64>, old: T },
    /// `MPI_Type_create_indexed_block`
    IndexedBlock { blocklength: i64, displacements: Vec<i64>, old: T },
    /// `MPI_Type_create_hindexed_block`
    HindexedBlock { blocklength: i64, displacements: Vec<i64>, old: T },
    /// `MPI_Type_create_struct`
    Struct { blocklengths: Vec<i64>, displacements: Vec<i64>, types: Vec<T> },
    /// `MPI_Type_create_subarray`
    Subarray { sizes: Vec<i64>, subsizes: Vec<i64>, starts: Vec<i64>, order: Order, old: T },
    /// `MPI_Type_create_darray`
    Darray {
        size: i64,
        rank: i64,
        gsizes: Vec<i64>,
        distribs: Vec<Distribution>,
        dargs: Vec<Option<i64>>,
        psizes: Vec<i64>,
        order: Order,
        old: T,
    },
    /// `MPI_Type_create_resized`
    Resized { lb: i64, extent: i64, old: T },
    /// `MPI_Type_create_f90_real`
    F90Real { p: Option<i64>, r: Option<i64> },
    /// `MPI_Type_create_f90_complex`
    F90Complex { p: Option<i64>, r: Option<i64> },
    /// `MPI_Type_create_f90_integer`
    F90Integer { r: i64 },
}

impl<T> Constructor<T> {
    /// How many blocks it lists one by one.
    pub fn listed_blocks(&self) -> usize {
        match self {
            Self::Indexed { displacements, .. }
            | Self::Hindexed { displacements, .. }
            | Self::IndexedBlock { displacements, .. }
            | Self::HindexedBlock { displacements, .. }
            | Self::Struct { displacements, .. } => displacements.len(),
            _ => 0,
        }
    }

    /// The same call on other component types.
    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Constructor<U> {
        match self {
            Self::Dup { old } => Constructor::Dup { old: change(old) },
            Self::Contiguous { count, old } => Constructor::Contiguous { count, old: change(old) },
            Self::Vector { count, blocklength, stride, old } => {
                Constructor::Vector { count, blocklength, stride, old: change(old) }
            }
            Self::Hvector { count, blocklength, stride, old } => {
                Constructor::Hvector { count, blocklength, stride, old: change(old) }
            }
            Self::Indexed { blocklengths, displacements, old } => {
                Constructor::Indexed { blocklengths, displacements, old: change(old) }
            }
            Self::Hindexed { blocklengths, displacements, old } => {
                Constructor::Hindexed { blocklengths, displacements, old: change(old) }
            }
            Self::IndexedBlock { blocklength, displacements, old } => {
                Constructor::IndexedBlock { blocklength, displacements, old: change(old) }
            }
            Self::HindexedBlock { blocklength, displacements, old } => {
                Constructor::HindexedBlock { blocklength, displacements, old: change(old) }
            }
            Self::Struct { blocklengths, displacements, types } => Constructor::Struct {
                blocklengths,
                displacements,
                types: types.into_iter().map(change).collect(),
            },
            Self::Subarray { sizes, subsizes, starts, order, old } => {
                Constructor::Subarray { sizes, subsizes, starts, order, old: change(old) }
            }
            Self::Darray { size, rank, gsizes, distribs, dargs, psizes, order, old } => {
                Constructor::Darray { size, rank, gsizes, distribs, dargs, psizes, order, old: change(old) }
            }
            Self::Resized { lb, extent, old } => Constructor::Resized { lb, extent, old: change(old) },
            Self::F90Real { p, r } => Constructor::F90Real { p, r },
            Self::F90Complex { p, r } => Constructor::F90Complex { p, r },
            Self::F90Integer { r } => Constructor::F90Integer { r },
        }
    }
}
