//! The constants against the MPI Forum's values, and the code against the constants.

use tutti_abi::code::{CODES, Code, Family, Reserved, decode, named};
use tutti_abi::*;

#[test]
fn constants_are_the_forums() {
    let standard = constants().filter(|c| !c.name.starts_with("MPIX_"));
    let mut ours: Vec<_> = standard.map(|c| format!("{}\t{}\t{}", c.name, c.c_type, c.value)).collect();
    let mut theirs: Vec<_> = include_str!("constants.tsv").lines().skip(1).collect();
    ours.sort();
    theirs.sort();
    assert_eq!(ours, theirs);
}

#[test]
fn every_handle_decodes_to_its_type() {
    for handle in constants().filter(|constant| constant.is_handle()) {
        let value = handle.value as u32;
        assert_eq!(decode(value).map(|code| code.kind().c_type()), Ok(handle.c_type), "{}", handle.name);
        assert!(named(value).any(|other| other == handle));
    }
}

#[test]
fn fixed_sizes_are_those_in_the_names() {
    for handle in (0..CODES).flat_map(named) {
        if let Ok(Code::FixedDatatype { bytes, fortran }) = decode(handle.value as u32) {
            let digits: String = handle.name.chars().filter(char::is_ascii_digit).collect();
            assert_eq!(
                if fortran { bytes } else { 8 * bytes },
                digits.parse().unwrap_or(8),
                "{}",
                handle.name
            );
            assert_eq!(fortran, handle.name.ends_with(char::is_numeric), "{}", handle.name);
        }
    }
}

#[test]
fn operations_have_families() {
    use Family::*;
    for (op, family) in [(MPI_PROD, Arithmetic), (MPI_BXOR, Bitwise), (MPI_LAND, Logical), (MPI_NO_OP, Other)]
    {
        assert_eq!(decode(op), Ok(Code::Op(family)));
    }
}

#[test]
fn the_rest_is_reserved() {
    use Reserved::*;
    for (value, why) in [
        (0, Zero),
        (0x01f, BesideOperations),
        (0x040, BesideOperations),
        (0x138, ObjectGroup),
        (0x188, ObjectGroup),
        (0x280, FortranWithoutSize),
        (0x300, Prefix),
        (0x609, LongerCode),
        (0xfff, LongerCode),
        (0x1000, UserHandle),
        (u32::MAX, UserHandle),
    ] {
        assert_eq!(decode(value), Err(why), "{value:#x}");
    }
}

#[test]
fn a_status_is_eight_ints() {
    assert_eq!(size_of::<Status>(), 4 * MPI_F_STATUS_SIZE as usize);
    assert_eq!(std::mem::offset_of!(Status, error), 4 * MPI_F_ERROR as usize);
}
