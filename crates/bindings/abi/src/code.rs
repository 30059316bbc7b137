//! The 10-bit prefix code of the predefined handles.
//!
//! ```text
//! 00 001 ff iii   an operation of family f
//! 01 ggggg iii    an object of the kind that group g is given to
//! 10 00 ccc iii   a datatype of category c, whose size depends on the platform
//! 10 F1 sss iii   a datatype of 2^s bytes, Fortran's if F is set
//! ```
//!
//! The last three bits pick one instance. [`decode`] reads the rest, and [`named`] says whether the standard
//! has assigned the instance.

use core::fmt;

use crate::Constant;

/// The number of codes.
pub const CODES: u32 = 1 << 10;

/// The least value that a handle made at run time may have. The ABI keeps two more bits for the code.
pub const FIRST_USER_HANDLE: u32 = 1 << 12;

/// What the prefix of a code says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// A reduction operation.
    Op(Family),
    /// Neither an operation nor a datatype.
    Object(Kind),
    /// A datatype whose size depends on the platform.
    Datatype(Category),
    /// A datatype whose size is the same everywhere.
    FixedDatatype {
        /// Its size.
        bytes: u32,
        /// Whether it is Fortran's, not C's.
        fortran: bool,
    },
}

/// The type of a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "these are the standard's names")]
pub enum Kind {
    Op,
    Comm,
    Group,
    Win,
    File,
    Session,
    Message,
    Info,
    Errhandler,
    Request,
    Datatype,
}

/// A family of operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Sum, product and extremes.
    Arithmetic,
    /// On each bit.
    Bitwise,
    /// On truth values.
    Logical,
    /// Extremes with their location, and the operations of one-sided communication.
    Other,
}

/// A category of the datatypes whose size depends on the platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// MPI's own integers, and packed data.
    Independent,
    /// C's integers.
    Integer,
    /// `float`, `double` and their complex forms.
    Floating,
    /// Fortran's types of default kind.
    Fortran,
    /// `long double` and its complex forms.
    LongDouble,
    /// A C value and its index.
    Pair,
    /// A Fortran value and its index.
    FortranPair,
    /// Booleans and wide characters.
    Other,
}

/// Why a value has no meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reserved {
    /// Zero is never a handle, so that one left uninitialized is caught.
    Zero,
    /// `00`, other than `00 001`.
    BesideOperations,
    /// `01`, in a group of 8 that no kind has.
    ObjectGroup,
    /// `10 10`: the Fortran bit without the fixed-size bit.
    FortranWithoutSize,
    /// `11`.
    Prefix,
    /// It needs bit 10 or 11.
    LongerCode,
    /// From [`FIRST_USER_HANDLE`] up.
    UserHandle,
}

/// Reads the prefix of `value`.
pub const fn decode(value: u32) -> Result<Code, Reserved> {
    let group = (value >> 3) & 0b11111;
    match value >> 8 {
        _ if value == 0 => Err(Reserved::Zero),
        0b00 if group >> 2 == 0b001 => Ok(Code::Op(Family::ALL[group as usize & 0b11])),
        0b00 => Err(Reserved::BesideOperations),
        0b01 => decode_object(group),
        0b10 => decode_datatype(group),
        0b11 => Err(Reserved::Prefix),
        _ if value < FIRST_USER_HANDLE => Err(Reserved::LongerCode),
        _ => Err(Reserved::UserHandle),
    }
}

const fn decode_object(group: u32) -> Result<Code, Reserved> {
    Ok(Code::Object(match group {
        0b00000 => Kind::Comm,
        0b00001 => Kind::Group,
        0b00010 => Kind::Win,
        0b00011 => Kind::File,
        0b00100 => Kind::Session,
        0b00101 => Kind::Message,
        0b00110 => Kind::Info,
        0b01000 => Kind::Errhandler,
        0b10000 => Kind::Request,
        _ => return Err(Reserved::ObjectGroup),
    }))
}

const fn decode_datatype(group: u32) -> Result<Code, Reserved> {
    let (fortran, fixed, low) = (group & 0b10000 != 0, group & 0b01000 != 0, group & 0b111);
    match (fixed, fortran) {
        (true, _) => Ok(Code::FixedDatatype { bytes: 1 << low, fortran }),
        (false, false) => Ok(Code::Datatype(Category::ALL[low as usize])),
        (false, true) => Err(Reserved::FortranWithoutSize),
    }
}

/// The handles that have this value: none if it is unassigned, two if one is a synonym.
pub fn named(value: u32) -> impl Iterator<Item = &'static Constant> {
    let handles = crate::table::handles::SECTIONS.iter().flat_map(|section| section.constants);
    handles.filter(move |handle| handle.value == i64::from(value))
}

impl Code {
    /// The type of the handles with this prefix.
    pub const fn kind(self) -> Kind {
        match self {
            Self::Op(_) => Kind::Op,
            Self::Object(kind) => kind,
            Self::Datatype(_) | Self::FixedDatatype { .. } => Kind::Datatype,
        }
    }
}

impl Kind {
    /// Every kind, in the order of the code.
    pub const ALL: [Self; 11] = {
        use Kind::*;
        [Op, Comm, Group, Win, File, Session, Message, Info, Errhandler, Request, Datatype]
    };

    /// Its type in C.
    pub const fn c_type(self) -> &'static str {
        self.names().0
    }

    /// Its name in prose.
    pub const fn noun(self) -> &'static str {
        self.names().1
    }

    const fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Op => ("MPI_Op", "operation"),
            Self::Comm => ("MPI_Comm", "communicator"),
            Self::Group => ("MPI_Group", "group"),
            Self::Win => ("MPI_Win", "window"),
            Self::File => ("MPI_File", "file"),
            Self::Session => ("MPI_Session", "session"),
            Self::Message => ("MPI_Message", "message"),
            Self::Info => ("MPI_Info", "info object"),
            Self::Errhandler => ("MPI_Errhandler", "error handler"),
            Self::Request => ("MPI_Request", "request"),
            Self::Datatype => ("MPI_Datatype", "datatype"),
        }
    }
}

impl Family {
    const ALL: [Self; 4] = [Self::Arithmetic, Self::Bitwise, Self::Logical, Self::Other];
}

impl Category {
    const ALL: [Self; 8] = {
        use Category::*;
        [Independent, Integer, Floating, Fortran, LongDouble, Pair, FortranPair, Other]
    };
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Op(Family::Arithmetic) => "arithmetic operation",
            Self::Op(Family::Bitwise) => "bitwise operation",
            Self::Op(Family::Logical) => "logical operation",
            Self::Op(Family::Other) => "other operation",
            Self::Object(kind) => kind.noun(),
            Self::Datatype(Category::Independent) => "language-independent datatype",
            Self::Datatype(Category::Integer) => "C integer datatype",
            Self::Datatype(Category::Floating) => "C or C++ floating-point datatype",
            Self::Datatype(Category::Fortran) => "Fortran datatype of default kind",
            Self::Datatype(Category::LongDouble) => "long double datatype",
            Self::Datatype(Category::Pair) => "C pair datatype",
            Self::Datatype(Category::FortranPair) => "Fortran pair datatype",
            Self::Datatype(Category::Other) => "other C or C++ datatype",
            Self::FixedDatatype { bytes, fortran } => {
                return write!(f, "{bytes}-byte {} datatype", if fortran { "Fortran" } else { "C" });
            }
        })
    }
}

impl fmt::Display for Reserved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Zero => "invalid: zero is never a handle",
            Self::BesideOperations => "reserved: of the prefix 00, only 00_001 (operations) is in use",
            Self::ObjectGroup => "reserved: no kind of object has this group of 8",
            Self::FortranWithoutSize => "reserved: a datatype's bit 7 (Fortran) needs bit 6 (fixed size)",
            Self::Prefix => "reserved: the prefix 11 is not in use",
            Self::LongerCode => "reserved: values from 1024 to 4095 are kept for a longer code",
            Self::UserHandle => "not predefined: values from 4096 up are for handles made at run time",
        })
    }
}
