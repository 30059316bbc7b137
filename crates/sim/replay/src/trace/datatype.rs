//! SimGrid's numbers for datatypes.

use tutti_error::{Result, ensure, error};

use super::words::{self, MAX_LEN, Operation};

/// The size of each, in the order of their numbers, as on 64-bit Linux.
#[rustfmt::skip]
const SIZES: [u8; 60] = [
    8, 4, 1, 2, 8, 4, 1, 8, 1, 1,
    2, 4, 8, 8, 16, 4, 1, 1, 2, 4,
    8, 1, 2, 4, 8, 8, 16, 32, 8, 8,
    8, 16, 16, 8, 8, 8, 16, 16, 4, 4,
    8, 16, 8, 16, 16, 4, 2, 4, 8, 16,
    32, 1, 8, 16, 32, 0, 0, 1, 8, 8,
];

/// It stands for every derived datatype, and for `MPI_DATATYPE_NULL`.
const DERIVED: &str = "-1";

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Datatype(pub usize);

impl Datatype {
    pub const DOUBLE: Self = Self(0);
    pub const BYTE: Self = Self(6);

    /// Gives `self` if there is no word, and `None` if the trace does not tell the size.
    pub fn or_named(self, word: Option<&str>) -> Result<Option<Self>> {
        let Some(word) = word else { return Ok(Some(self)) };
        let known = word.parse().ok().filter(|&number| number < SIZES.len()).map(Self);
        if known.is_some() || word == DERIVED {
            Ok(known)
        } else {
            Err(words::wrong(word, "a datatype from 0 to 59"))
        }
    }

    /// One that a reduction treats as it does elements of this size under this operation.
    pub fn like(size: usize, operation: Operation) -> Option<Self> {
        (0..SIZES.len()).map(Self).find(|it| (it.size(), it.operation()) == (size, operation))
    }

    pub fn size(self) -> usize {
        SIZES[self.0].into()
    }

    /// What a sum of such elements is like.
    pub fn operation(self) -> Operation {
        match self.0 {
            0 | 5 | 14 | 25..=27 | 38..=44 | 52..=54 => Operation::Rounding,
            _ => Operation::Exact,
        }
    }
}

/// The bytes of a count of elements, unless the trace does not tell.
pub fn bytes(count: &str, datatype: Option<Datatype>) -> Result<Option<usize>> {
    let count = words::count(count)?;
    let bytes = datatype.map(|datatype| count * datatype.size()).or((count == 0).then_some(0));
    ensure!(bytes <= Some(MAX_LEN), Arg, "a buffer can have {MAX_LEN} bytes at most");
    Ok(bytes)
}

/// The same, where they must be known.
pub fn known<T>(bytes: Option<T>) -> Result<T> {
    bytes.ok_or_else(|| {
        error!(
            Arg,
            "SimGrid has not recorded the size of this derived datatype; record with mpiexec -trace-ti"
        )
    })
}
