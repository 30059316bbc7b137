//! Floating-point formats that Rust lacks: IEEE binary128, and C's `long double`, which is the x87's format
//! on x86-64 and binary128 elsewhere.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Sub};

use rustc_apfloat::{Float, ieee};

pub use native::{LongDouble, PRECISION};

/// The bits of an IEEE binary128 number.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Quad(pub u128);

impl Quad {
    fn soft(self) -> ieee::Quad {
        ieee::Quad::from_bits(self.0)
    }

    /// Whether it is not a number.
    #[inline]
    pub fn is_nan(self) -> bool {
        self.soft().is_nan()
    }

    /// Whether its sign bit is set.
    #[inline]
    pub fn is_sign_negative(self) -> bool {
        self.0 >> 127 == 1
    }
}

macro_rules! soft_operators {
    ($($operator:ident $method:ident)*) => {$(
        impl $operator for Quad {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self(self.soft().$method(other.soft()).value.to_bits())
            }
        }
    )*};
}
soft_operators!(Add add Sub sub Mul mul);

impl PartialEq for Quad {
    fn eq(&self, other: &Self) -> bool {
        self.soft() == other.soft()
    }
}

impl PartialOrd for Quad {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.soft().partial_cmp(&other.soft())
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod native {
    pub use super::Quad as LongDouble;

    /// Its decimal digits.
    pub const PRECISION: i64 = 33;

    impl LongDouble {
        /// The same number in binary128.
        pub fn to_quad(self) -> Self {
            self
        }

        /// The nearest number in this format.
        pub fn from_quad(quad: Self) -> Self {
            quad
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod native {
    use std::arch::asm;

    use rustc_apfloat::FloatConvert;

    use super::*;

    /// Its decimal digits.
    pub const PRECISION: i64 = 18;

    /// Ten bytes of number and six of padding, which is zero in the results of arithmetic.
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    pub struct LongDouble(u128);

    const NUMBER: u128 = (1 << 80) - 1;

    impl LongDouble {
        /// The same number in binary128.
        pub fn to_quad(self) -> Quad {
            let quad: ieee::Quad =
                ieee::X87DoubleExtended::from_bits(self.0 & NUMBER).convert(&mut false).value;
            Quad(quad.to_bits())
        }

        /// The nearest number in this format.
        pub fn from_quad(quad: Quad) -> Self {
            let extended: ieee::X87DoubleExtended = quad.soft().convert(&mut false).value;
            Self(extended.to_bits())
        }

        /// Whether it is not a number.
        #[inline]
        pub fn is_nan(self) -> bool {
            self.partial_cmp(&self).is_none()
        }

        /// Whether its sign bit is set.
        #[inline]
        pub fn is_sign_negative(self) -> bool {
            self.0 >> 79 & 1 == 1
        }
    }

    /// Runs instructions that find `$left` in `st(0)` and `$right` in `st(1)`, and must pop both.
    macro_rules! x87 {
        ($left:expr, $right:expr, [$($instruction:literal),*], $($operands:tt)*) => {
            asm!(
                "fld tbyte ptr [{right}]", "fld tbyte ptr [{left}]", $($instruction,)*
                left = in(reg) $left, right = in(reg) $right, $($operands)*,
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                options(nostack),
            )
        };
    }

    macro_rules! x87_operators {
        ($($operator:ident $method:ident $instruction:literal)*) => {$(
            impl $operator for LongDouble {
                type Output = Self;
                #[inline]
                fn $method(self, other: Self) -> Self {
                    let mut result = Self(0);
                    // SAFETY: it touches ten bytes of each of three locals, and leaves the x87's stack empty.
                    unsafe {
                        x87!(&self, &other, [$instruction, "fstp tbyte ptr [{to}]", "fstp st(0)"], to = in(reg) &mut result);
                    }
                    result
                }
            }
        )*};
    }
    x87_operators!(Add add "fadd st, st(1)" Sub sub "fsub st, st(1)" Mul mul "fmul st, st(1)");

    impl PartialEq for LongDouble {
        fn eq(&self, other: &Self) -> bool {
            self.partial_cmp(other) == Some(Ordering::Equal)
        }
    }

    impl PartialOrd for LongDouble {
        #[inline]
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            let (unordered, above, below): (u8, u8, u8);
            // SAFETY: it reads ten bytes of each operand, and leaves the x87's stack empty.
            unsafe {
                x87!(
                    self, other,
                    ["fucomip st, st(1)", "fstp st(0)", "setp {unordered}", "seta {above}", "setb {below}"],
                    unordered = out(reg_byte) unordered, above = out(reg_byte) above, below = out(reg_byte) below
                );
            }
            (unordered == 0).then(|| above.cmp(&below))
        }
    }
}
