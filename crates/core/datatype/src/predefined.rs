//! The named datatypes, as gcc and gfortran lay them out on a 64-bit Linux.

use std::ffi::c_char;

use tutti_error::{Result, bail, ensure, error};

use crate::long_double;
use Scalar::*;

/// A number as the machine holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    F128,
    LongDouble,
}

const _: () = assert!(size_of::<std::ffi::c_long>() == 8 && size_of::<isize>() == 8);
const ADDRESS: Scalar = I64;
const LONG: Scalar = I64;
const UNSIGNED_LONG: Scalar = U64;
const CHAR: Scalar = if c_char::MIN == 0 { U8 } else { I8 };

impl Scalar {
    /// Its size, which is also its alignment.
    pub const fn size(self) -> usize {
        match self {
            I8 | U8 => 1,
            I16 | U16 | F16 | Bf16 => 2,
            I32 | U32 | F32 => 4,
            I64 | U64 | F64 => 8,
            I128 | F128 | LongDouble => 16,
        }
    }
}

/// What a predefined type holds. These are the groups by which the standard allows reductions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Integer(Scalar),
    Real(Scalar),
    Complex(Scalar),
    Logical(Scalar),
    Byte,
    /// Data that no arithmetic applies to.
    Opaque(Scalar),
    /// A C struct of a value and an index.
    Pair(Predefined, Predefined),
}

impl Kind {
    /// The number that it starts with.
    pub const fn scalar(self) -> Scalar {
        match self {
            Self::Integer(it) | Self::Real(it) | Self::Complex(it) | Self::Logical(it) | Self::Opaque(it) => {
                it
            }
            Self::Byte => U8,
            Self::Pair(value, _) => value.scalar(),
        }
    }
}

macro_rules! predefined {
    ($($variant:ident $name:literal $kind:expr,)*) => {
        /// A named datatype. Synonyms, such as `MPI_LONG_LONG`, share a variant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Predefined {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Predefined {
            /// Every one, in the order of the variants.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name of its C constant.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(crate) const fn kind(self) -> Kind {
                use Kind::*;
                match self { $(Self::$variant => $kind,)* }
            }
        }
    };
}

predefined! {
    Aint "MPI_AINT" Integer(ADDRESS),
    Count "MPI_COUNT" Integer(I64),
    Offset "MPI_OFFSET" Integer(I64),
    Packed "MPI_PACKED" Opaque(U8),
    Short "MPI_SHORT" Integer(I16),
    Int "MPI_INT" Integer(I32),
    Long "MPI_LONG" Integer(LONG),
    LongLong "MPI_LONG_LONG_INT" Integer(I64),
    UnsignedShort "MPI_UNSIGNED_SHORT" Integer(U16),
    Unsigned "MPI_UNSIGNED" Integer(U32),
    UnsignedLong "MPI_UNSIGNED_LONG" Integer(UNSIGNED_LONG),
    UnsignedLongLong "MPI_UNSIGNED_LONG_LONG" Integer(U64),
    Float "MPI_FLOAT" Real(F32),
    CFloatComplex "MPI_C_COMPLEX" Complex(F32),
    CxxFloatComplex "MPI_CXX_FLOAT_COMPLEX" Complex(F32),
    Double "MPI_DOUBLE" Real(F64),
    CDoubleComplex "MPI_C_DOUBLE_COMPLEX" Complex(F64),
    CxxDoubleComplex "MPI_CXX_DOUBLE_COMPLEX" Complex(F64),
    Logical "MPI_LOGICAL" Logical(U32),
    Integer "MPI_INTEGER" Integer(I32),
    Real "MPI_REAL" Real(F32),
    Complex "MPI_COMPLEX" Complex(F32),
    DoublePrecision "MPI_DOUBLE_PRECISION" Real(F64),
    DoubleComplex "MPI_DOUBLE_COMPLEX" Complex(F64),
    Character "MPI_CHARACTER" Integer(CHAR),
    LongDouble "MPI_LONG_DOUBLE" Real(LongDouble),
    CLongDoubleComplex "MPI_C_LONG_DOUBLE_COMPLEX" Complex(LongDouble),
    CxxLongDoubleComplex "MPI_CXX_LONG_DOUBLE_COMPLEX" Complex(LongDouble),
    FloatInt "MPI_FLOAT_INT" Pair(Self::Float, Self::Int),
    DoubleInt "MPI_DOUBLE_INT" Pair(Self::Double, Self::Int),
    LongInt "MPI_LONG_INT" Pair(Self::Long, Self::Int),
    TwoInt "MPI_2INT" Pair(Self::Int, Self::Int),
    ShortInt "MPI_SHORT_INT" Pair(Self::Short, Self::Int),
    LongDoubleInt "MPI_LONG_DOUBLE_INT" Pair(Self::LongDouble, Self::Int),
    TwoReal "MPI_2REAL" Pair(Self::Real, Self::Real),
    TwoDoublePrecision "MPI_2DOUBLE_PRECISION" Pair(Self::DoublePrecision, Self::DoublePrecision),
    TwoInteger "MPI_2INTEGER" Pair(Self::Integer, Self::Integer),
    CBool "MPI_C_BOOL" Logical(U8),
    CxxBool "MPI_CXX_BOOL" Logical(U8),
    Wchar "MPI_WCHAR" Opaque(U32),
    Int8T "MPI_INT8_T" Integer(I8),
    Uint8T "MPI_UINT8_T" Integer(U8),
    Char "MPI_CHAR" Integer(CHAR),
    SignedChar "MPI_SIGNED_CHAR" Integer(I8),
    UnsignedChar "MPI_UNSIGNED_CHAR" Integer(U8),
    Byte "MPI_BYTE" Byte,
    Int16T "MPI_INT16_T" Integer(I16),
    Uint16T "MPI_UINT16_T" Integer(U16),
    Int32T "MPI_INT32_T" Integer(I32),
    Uint32T "MPI_UINT32_T" Integer(U32),
    Int64T "MPI_INT64_T" Integer(I64),
    Uint64T "MPI_UINT64_T" Integer(U64),
    Logical1 "MPI_LOGICAL1" Logical(U8),
    Integer1 "MPI_INTEGER1" Integer(I8),
    Logical2 "MPI_LOGICAL2" Logical(U16),
    Integer2 "MPI_INTEGER2" Integer(I16),
    Real2 "MPI_REAL2" Real(F16),
    Logical4 "MPI_LOGICAL4" Logical(U32),
    Integer4 "MPI_INTEGER4" Integer(I32),
    Real4 "MPI_REAL4" Real(F32),
    Complex4 "MPI_COMPLEX4" Complex(F16),
    Logical8 "MPI_LOGICAL8" Logical(U64),
    Integer8 "MPI_INTEGER8" Integer(I64),
    Real8 "MPI_REAL8" Real(F64),
    Complex8 "MPI_COMPLEX8" Complex(F32),
    Logical16 "MPI_LOGICAL16" Logical(I128),
    Integer16 "MPI_INTEGER16" Integer(I128),
    Real16 "MPI_REAL16" Real(F128),
    Complex16 "MPI_COMPLEX16" Complex(F64),
    Complex32 "MPI_COMPLEX32" Complex(F128),
    Float16 "MPIX_C_FLOAT16" Real(F16),
    Bfloat16 "MPIX_BFLOAT16" Real(Bf16),
    TwoReal10 "MPIX_2REAL10" Pair(Self::LongDouble, Self::LongDouble),
    TwoReal16 "MPIX_2REAL16" Pair(Self::Real16, Self::Real16),
}

/// How the bits of a number are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    /// An integer with a sign.
    Signed,
    /// One without.
    Unsigned,
    /// A truth value, character or byte, for which a sign means nothing.
    Bits,
    /// A floating-point number, or a part of a complex one.
    Real,
}

/// The classes of `MPI_Type_match_size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeClass {
    /// `MPI_TYPECLASS_INTEGER`
    Integer,
    /// `MPI_TYPECLASS_REAL`
    Real,
    /// `MPI_TYPECLASS_COMPLEX`
    Complex,
}

impl Predefined {
    /// The kind and size of the number that it starts with.
    pub fn number(self) -> (NumberKind, usize) {
        let kind = match self.kind() {
            Kind::Integer(U8 | U16 | U32 | U64) => NumberKind::Unsigned,
            Kind::Integer(_) => NumberKind::Signed,
            Kind::Real(_) | Kind::Complex(_) => NumberKind::Real,
            Kind::Logical(_) | Kind::Byte | Kind::Opaque(_) => NumberKind::Bits,
            Kind::Pair(value, _) => return value.number(),
        };
        (kind, self.kind().scalar().size())
    }

    /// The type whose C constant, or a synonym of it, has this name.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "MPI_LONG_LONG" => Some(Self::LongLong),
            "MPI_C_FLOAT_COMPLEX" => Some(Self::CFloatComplex),
            _ => Self::ALL.iter().copied().find(|each| each.name() == name),
        }
    }

    /// `MPI_Type_match_size`.
    pub fn match_size(class: TypeClass, size: i64) -> Result<Self> {
        let choices: &[Self] = match class {
            TypeClass::Integer => {
                &[Self::Integer1, Self::Integer2, Self::Integer4, Self::Integer8, Self::Integer16]
            }
            TypeClass::Real => &[Self::Real2, Self::Real4, Self::Real8, Self::Real16],
            TypeClass::Complex => &[Self::Complex4, Self::Complex8, Self::Complex16, Self::Complex32],
        };
        choices.iter().copied().find(|each| each.size() as i64 == size).ok_or_else(|| {
            let sizes: Vec<_> = choices.iter().map(|each| each.size()).collect();
            error!(Arg, "size is {size}, but must be one of {sizes:?} for this typeclass")
        })
    }

    /// The named pair of this value and index, if there is one.
    pub fn value_index(value: Self, index: Self) -> Option<Self> {
        Self::ALL.iter().copied().find(|each| each.kind() == Kind::Pair(value, index))
    }

    /// The real and the complex type of `selected_real_kind(precision, range)`.
    pub(crate) fn selected_real(precision: Option<i64>, range: Option<i64>) -> Result<(Self, Self)> {
        ensure!(precision.or(range).is_some(), Arg, "p and r are both MPI_UNDEFINED, but one must be given");
        Ok(match (precision.unwrap_or(0), range.unwrap_or(0)) {
            (..=6, ..=37) => (Self::Real4, Self::Complex8),
            (..=15, ..=307) => (Self::Real8, Self::Complex16),
            (..=long_double::PRECISION, ..=4931) => (Self::LongDouble, Self::CLongDoubleComplex),
            (p, ..=4931) if p <= 33 => (Self::Real16, Self::Complex32),
            (p, r) => bail!(Arg, "p is {p} and r is {r}, but no real kind goes beyond p = 33 and r = 4931"),
        })
    }

    /// The type of `selected_int_kind(range)`.
    pub(crate) fn selected_integer(range: i64) -> Result<Self> {
        Ok(match range {
            ..=2 => Self::Integer1,
            3..=4 => Self::Integer2,
            5..=9 => Self::Integer4,
            10..=18 => Self::Integer8,
            19..=38 => Self::Integer16,
            _ => bail!(Arg, "r is {range}, but no integer kind goes beyond r = 38"),
        })
    }

    /// The bytes of data in one, without a pair's padding.
    pub const fn size(self) -> usize {
        match self.kind() {
            Kind::Complex(part) => 2 * part.size(),
            Kind::Pair(value, index) => value.size() + index.size(),
            _ => self.scalar().size(),
        }
    }

    /// The number that it starts with.
    pub(crate) const fn scalar(self) -> Scalar {
        self.kind().scalar()
    }

    /// Its size in external32.
    pub const fn external_size(self) -> usize {
        match (self, self.kind()) {
            (Self::Long | Self::UnsignedLong, _) => 4,
            (Self::Wchar, _) => 2,
            (_, Kind::Pair(value, index)) => value.external_size() + index.external_size(),
            _ => self.size(),
        }
    }
}
