//! What each operation does to two elements.

use std::cmp::Ordering;
use std::ops::{BitAnd, BitOr, BitXor, Sub};

use half::{bf16, f16};

use crate::long_double::{LongDouble, Quad};

pub(super) trait Number: Copy {
    /// Whether vector instructions can do its arithmetic.
    const IN_VECTORS: bool;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

pub(super) trait Ordered: Number + PartialOrd {
    fn unordered(self) -> bool;
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
}

pub(super) trait Bits:
    Number + Default + Eq + From<bool> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    #[inline(always)]
    fn is_true(self) -> bool {
        self != Self::default()
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Number for $type {
            const IN_VECTORS: bool = Self::BITS <= 64;
            #[inline(always)]
            fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)]
            fn times(self, other: Self) -> Self { self.wrapping_mul(other) }
        }

        impl Ordered for $type {
            #[inline(always)]
            fn unordered(self) -> bool { false }
            #[inline(always)]
            fn least(self, other: Self) -> Self { self.min(other) }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self { self.max(other) }
        }

        impl Bits for $type {}
    )*};
}
integers!(i8 i16 i32 i64 i128 u8 u16 u32 u64);

/// Of two NaNs the hardware keeps the one in its first register, and the compiler swaps the operands as it
/// likes, differently in each loop. So the choice is made here.
#[inline(always)]
fn unless_nan<T: Ordered>(left: T, result: T) -> T {
    if left.unordered() { left } else { result }
}

macro_rules! reals {
    ($($type:ident $in_vectors:literal)*) => {$(
        impl Number for $type {
            const IN_VECTORS: bool = $in_vectors;
            #[inline(always)]
            fn plus(self, other: Self) -> Self { unless_nan(self, self + other) }
            #[inline(always)]
            fn times(self, other: Self) -> Self { unless_nan(self, self * other) }
        }

        impl Ordered for $type {
            #[inline(always)]
            fn unordered(self) -> bool { self.is_nan() }
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let wins = self.is_nan() | (self < other) | ((self == other) & self.is_sign_negative());
                if wins { self } else { other }
            }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                let wins = self.is_nan() | (self > other) | ((self == other) & other.is_sign_negative());
                if wins { self } else { other }
            }
        }
    )*};
}
reals!(f16 false bf16 false f32 true f64 true Quad false);
#[cfg(target_arch = "x86_64")]
reals!(LongDouble false);

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Complex<T>(T, T);

impl<T: Ordered + Sub<Output = T>> Number for Complex<T> {
    const IN_VECTORS: bool = T::IN_VECTORS;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0.plus(other.0), self.1.plus(other.1))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let (reals, imaginaries) = (self.0.times(other.0), self.1.times(other.1));
        // Nor may a NaN go through the subtraction, which the compiler is free to turn into a negation.
        let real = unless_nan(reals, unless_nan(imaginaries, reals - imaginaries));
        Self(real, self.0.times(other.1).plus(self.1.times(other.0)))
    }
}

/// An operation on elements of type `T`.
pub(super) trait Combine<T> {
    fn combine(left: T, right: T) -> T;
}

macro_rules! rules {
    ($($name:ident<$($parameter:ident: $bound:ident),*>($left:tt, $right:tt: $type:ty) $body:block)*) => {$(
        pub(super) struct $name;

        impl<$($parameter: $bound),*> Combine<$type> for $name {
            #[inline(always)]
            fn combine($left: $type, $right: $type) -> $type $body
        }
    )*};
}

rules! {
    Sum<T: Number>(a, b: T) { a.plus(b) }
    Prod<T: Number>(a, b: T) { a.times(b) }
    Min<T: Ordered>(a, b: T) { a.least(b) }
    Max<T: Ordered>(a, b: T) { a.greatest(b) }
    Band<T: Bits>(a, b: T) { a & b }
    Bor<T: Bits>(a, b: T) { a | b }
    Bxor<T: Bits>(a, b: T) { a ^ b }
    Land<T: Bits>(a, b: T) { T::from(a.is_true() & b.is_true()) }
    Lor<T: Bits>(a, b: T) { T::from(a.is_true() | b.is_true()) }
    Lxor<T: Bits>(a, b: T) { T::from(a.is_true() ^ b.is_true()) }
    Minloc<V: Ordered, I: Ordered>(a, b: (V, I)) { locate(a, b, Ordering::Less) }
    Maxloc<V: Ordered, I: Ordered>(a, b: (V, I)) { locate(a, b, Ordering::Greater) }
    Left<T: Copy>(a, _: T) { a }
    Right<T: Copy>(_, b: T) { b }
}

/// The pair whose value is a NaN or else compares as `wanted`; in a tie, that with the lower index.
#[inline(always)]
fn locate<V: Ordered, I: Ordered>(left: (V, I), right: (V, I), wanted: Ordering) -> (V, I) {
    let right_wins = match right.0.partial_cmp(&left.0) {
        None if left.0.unordered() != right.0.unordered() => right.0.unordered(),
        None | Some(Ordering::Equal) => right.1 < left.1,
        Some(order) => order == wanted,
    };
    if right_wins { right } else { left }
}
