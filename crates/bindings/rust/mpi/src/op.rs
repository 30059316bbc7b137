//! Operations for reductions: MPI's own, and closures.
//!
//! A function or closure `Fn(T, T) -> T` is an operation. It must be associative, and gets the value of the
//! lower ranks first. It may borrow, and is called on whichever thread is in MPI. A panic in it ends the job.
//!
//! ```
//! use tutti_mpi::op::{Commutative, Located, MaxLoc};
//!
//! # fn main() -> tutti_mpi::Result { tutti_mpi::run(|mpi| {
//! let world = mpi.world();
//! let modulus = 1_000_003;
//! let product = world.allreduce(1_u64, |a: u64, b: u64| a * b % modulus)?;
//! let norm = world.allreduce(3.0, Commutative(f64::hypot))?;
//! let worst = world.allreduce(Located { value: 0.5, index: world.rank() as i32 }, MaxLoc)?;
//! assert!(product == 1 && norm >= 3.0 && worst.index == 0);
//! # Ok(()) }) }
//! ```

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::{Arc, Mutex};

use tutti_error::Result;

use crate::buffer::{Element, Integer, Layout, Number, Real, datatype_of};
use crate::ffi::{Owner, lock, output};
use crate::sys::*;

/// An operation that reduces elements of the type `T`.
///
/// # Safety
///
/// The handles must be live while the `Kept` exists, and the datatype must describe `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot reduce elements of the type `{T}`",
    note = "any element can be reduced by a closure `|a: T, b: T| -> T`"
)]
pub unsafe trait Op<T: Element>: Send {
    #[doc(hidden)]
    type Kept: Send;

    /// # Safety
    ///
    /// This thread may call MPI, and so may the one that drops the `Kept`.
    #[doc(hidden)]
    unsafe fn prepare(self) -> Result<(MPI_Op, MPI_Datatype, Self::Kept)>;
}

/// An operation that a window's target can apply to elements of the type `T`. Closures cannot go there.
///
/// # Safety
///
/// `RAW` must be predefined, and so must the datatype of `T`.
#[diagnostic::on_unimplemented(message = "a window cannot accumulate `{T}` with `{Self}`")]
pub unsafe trait Accumulate<T: Element> {
    /// Its handle.
    const RAW: MPI_Op;
}

macro_rules! predefined {
    ($($(#[$doc:meta])* $name:ident = $raw:ident for $bound:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        // SAFETY: both are predefined.
        unsafe impl<T: $bound> Accumulate<T> for $name {
            const RAW: MPI_Op = $raw;
        }

        // SAFETY: the operation is predefined, and the datatype is the element's.
        unsafe impl<T: $bound> Op<T> for $name {
            type Kept = ();

            #[inline(always)]
            unsafe fn prepare(self) -> Result<(MPI_Op, MPI_Datatype, ())> {
                // SAFETY: the caller's promise.
                Ok(($raw, unsafe { datatype_of::<T>() }?, ()))
            }
        }
    )*};
}

predefined! {
    /// The sum. Integers wrap.
    Sum = MPI_SUM for Number,
    /// The product. Integers wrap.
    Product = MPI_PROD for Number,
    /// The least value.
    Min = MPI_MIN for Real,
    /// The greatest value.
    Max = MPI_MAX for Real,
    /// Bitwise and.
    BitAnd = MPI_BAND for Integer,
    /// Bitwise or.
    BitOr = MPI_BOR for Integer,
    /// Bitwise exclusive or.
    BitXor = MPI_BXOR for Integer,
    /// Zero if any value is.
    And = MPI_LAND for Integer,
    /// Zero if all values are.
    Or = MPI_LOR for Integer,
    /// Zero if an even number of values are not.
    Xor = MPI_LXOR for Integer,
    /// The least value, with the least index that it has.
    MinLoc = MPI_MINLOC for Pair,
    /// The greatest value, with the least index that it has.
    MaxLoc = MPI_MAXLOC for Pair,
}

/// In a window: an atomic store.
#[derive(Clone, Copy, Debug)]
pub struct Replace;

// SAFETY: both are predefined.
unsafe impl<T: Number> Accumulate<T> for Replace {
    const RAW: MPI_Op = MPI_REPLACE;
}

/// In a window: no change, which makes a fetch an atomic load.
#[derive(Clone, Copy, Debug)]
pub struct NoOp;

// SAFETY: both are predefined.
unsafe impl<T: Number> Accumulate<T> for NoOp {
    const RAW: MPI_Op = MPI_NO_OP;
}

/// A value and where it is from, for [`MinLoc`] and [`MaxLoc`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Located<T> {
    /// What is compared.
    pub value: T,
    /// What comes along, such as a rank.
    pub index: i32,
}

/// A [`Located`] `f32`, `f64`, `i16`, `i32` or `i64`.
///
/// # Safety
///
/// It must have a predefined datatype.
pub unsafe trait Pair: Element {}

macro_rules! pairs {
    ($($value:ty = $datatype:ident),*) => {$(
        // SAFETY: any bytes are two numbers, and this is their datatype.
        unsafe impl Element for Located<$value> {
            const LAYOUT: Layout = Layout::predefined($datatype);
        }
        // SAFETY: as above.
        unsafe impl Pair for Located<$value> {}
    )*};
}

pairs!(f32 = MPI_FLOAT_INT, f64 = MPI_DOUBLE_INT, i16 = MPI_SHORT_INT, i32 = MPI_2INT, i64 = MPI_LONG_INT);
crate::buffer::buffer_of_one!([<T>] Located<T> [where Self: Element]);

/// A closure whose operands may be swapped, which leaves MPI more ways to reduce.
#[derive(Clone, Copy, Debug)]
pub struct Commutative<F>(pub F);

// SAFETY: see `register`.
unsafe impl<T: Element, F: Fn(T, T) -> T + Send + Sync> Op<T> for F {
    type Kept = closure::Registered<F>;

    unsafe fn prepare(self) -> Result<(MPI_Op, MPI_Datatype, Self::Kept)> {
        // SAFETY: the caller's promise.
        unsafe { closure::register(self, false) }
    }
}

// SAFETY: see `register`.
unsafe impl<T: Element, F: Fn(T, T) -> T + Send + Sync> Op<T> for Commutative<F> {
    type Kept = closure::Registered<F>;

    unsafe fn prepare(self) -> Result<(MPI_Op, MPI_Datatype, Self::Kept)> {
        // SAFETY: the caller's promise.
        unsafe { closure::register(self.0, true) }
    }
}

/// MPI gives a user's function no pointer to a context, but it does give it the reduction's datatype. So each
/// reduction gets a datatype of its own, by which the function finds the closure.
mod closure {
    use super::*;

    /// Each closure's address, and where the last field of its element ends.
    static ADDRESSES: Mutex<BTreeMap<MPI_Datatype, (usize, usize)>> = Mutex::new(BTreeMap::new());

    pub struct Registered<F> {
        _op: Owner<MPI_Op>,
        datatype: Owner<MPI_Datatype>,
        closure: Arc<F>,
    }

    /// # Safety
    ///
    /// As for [`Op::prepare`].
    pub unsafe fn register<T: Element, F: Fn(T, T) -> T + Sync>(
        closure: F,
        commutative: bool,
    ) -> Result<(MPI_Op, MPI_Datatype, Registered<F>)> {
        // SAFETY: the caller's promise, and `apply` is an `MPI_User_function_c`.
        let registered = unsafe {
            let (element, apply) = (datatype_of::<T>()?, apply::<T, F> as Callback);
            Registered {
                _op: Owner(output(|op| MPI_Op_create_c(apply, commutative.into(), op))?),
                datatype: Owner(output(|new| MPI_Type_dup(element, new))?),
                closure: Arc::new(closure),
            }
        };
        let (datatype, mut start) = (registered.datatype.0, 0);
        // SAFETY: the handle is live.
        let extent = output(|extent| unsafe { MPI_Type_get_true_extent_c(datatype, &mut start, extent) })?;
        let end = size_of::<T>().min((start + extent) as usize);
        lock(&ADDRESSES).insert(datatype, (Arc::as_ptr(&registered.closure).expose_provenance(), end));
        Ok((registered._op.0, registered.datatype.0, registered))
    }

    impl<F> Drop for Registered<F> {
        fn drop(&mut self) {
            lock(&ADDRESSES).remove(&self.datatype.0);
        }
    }

    /// A panic cannot unwind out of it.
    unsafe extern "C" fn apply<T: Element, F: Fn(T, T) -> T + Sync>(
        lower: *const T,
        upper: *mut T,
        len: *const MPI_Count,
        datatype: *const MPI_Datatype,
    ) {
        // SAFETY: MPI passes `len` elements on each side, perhaps unaligned, and the datatype that was
        // registered with this function. The closure is kept until its reduction is complete.
        unsafe {
            let Some(last) = (*len as usize).checked_sub(1) else { return };
            let (address, end) = lock(&ADDRESSES)[&*datatype];
            let closure = &*ptr::with_exposed_provenance::<F>(address);
            for (lower, upper) in (0..last).map(|index| (lower.add(index), upper.add(index))) {
                upper.write_unaligned(closure(lower.read_unaligned(), upper.read_unaligned()));
            }
            // MPI's memory may stop short of the last element's trailing padding.
            let read = |side: *const T| {
                let mut element = MaybeUninit::<T>::zeroed();
                element.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(side.add(last).cast(), end);
                element.assume_init()
            };
            let result = closure(read(lower), read(upper));
            upper.add(last).cast::<u8>().copy_from_nonoverlapping((&raw const result).cast(), end);
        }
    }
}
