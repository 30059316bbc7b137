//! Tells a C library that does not know them the properties of gfortran's types.

use std::ffi::CString;
use std::ptr;
use std::sync::Once;

use crate::c::{self, Handle, Info};

const SIZES: [(&str, &str); 4] =
    [("logical", "4"), ("integer", "4"), ("real", "4"), ("double_precision", "8")];
const SUPPORTED: &str = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 \
    integer16 real4 real8 real16 complex8 complex16 complex32 double_complex";
const UNSUPPORTED: &str = "real2 complex4";

/// Makes a call that initializes MPI, and after the first that succeeds tells the C library.
pub fn then_set_abi_info(call: impl FnOnce() -> i32) -> i32 {
    static ONCE: Once = Once::new();
    let code = call();
    if code == abi::MPI_SUCCESS {
        ONCE.call_once(|| {
            set_types();
            set_booleans();
        });
    }
    code
}

fn set_types() {
    let sizes = SIZES.map(|(name, size)| (format!("mpi_{name}_size"), size));
    let each = |names: &'static str, value| {
        names.split(' ').map(move |name| (format!("mpi_{name}_supported"), value))
    };
    let null = Info::from_fortran(abi::MPI_INFO_NULL as i32);
    let mut info = null;
    // SAFETY: each is given one handle, and terminated strings.
    unsafe {
        c::PMPI_Abi_get_fortran_info(&mut info);
        if info == null {
            c::PMPI_Info_create(&mut info);
            for (key, value) in
                sizes.into_iter().chain(each(SUPPORTED, "true")).chain(each(UNSUPPORTED, "false"))
            {
                let [key, value] = [&key, value].map(|text| CString::new(text).expect("it has no NUL"));
                c::PMPI_Info_set(info, key.as_ptr().cast_mut(), value.as_ptr().cast_mut());
            }
            c::PMPI_Abi_set_fortran_info(info);
        }
        c::PMPI_Info_free(&mut info);
    }
}

fn set_booleans() {
    let (mut truth, mut falsehood, mut is_set) = (0_i32, 0_i32, 0);
    let (truth, falsehood) = (ptr::from_mut(&mut truth), ptr::from_mut(&mut falsehood));
    // SAFETY: each logical has the four bytes that are named.
    unsafe {
        c::PMPI_Abi_get_fortran_booleans(4, truth.cast(), falsehood.cast(), &mut is_set);
        if is_set == 0 {
            (*truth, *falsehood) = (1, 0);
            c::PMPI_Abi_set_fortran_booleans(4, truth.cast(), falsehood.cast());
        }
    }
}
