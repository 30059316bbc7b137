//! The types that external32 does more to than reversing their bytes.

use tutti_datatype::{Predefined, TypeMap, external_size, pack_external, unpack_external};

fn check(predefined: Predefined, native: &[u8], external: &[u8]) {
    let map = TypeMap::predefined(predefined);
    assert_eq!((map.size(), external_size(&map)), (native.len(), external.len()));
    assert_eq!(map.image(&|basic| Ok(basic.external_size())).unwrap().extent() as usize, external.len());
    let (mut packed, mut unpacked) = (vec![7; external.len()], vec![7; native.len()]);
    // SAFETY: each side has one element's size.
    unsafe {
        pack_external(native.as_ptr(), 1, &map, packed.as_mut_ptr());
        unpack_external(unpacked.as_mut_ptr(), 1, &map, external.as_ptr());
    }
    assert_eq!((&packed[..], &unpacked[..]), (external, native), "{map:?}");
}

#[test]
fn narrowed_types() {
    check(Predefined::Long, &(-2_i64).to_ne_bytes(), &[255, 255, 255, 254]);
    check(Predefined::UnsignedLong, &0xffff_fffe_u64.to_ne_bytes(), &[255, 255, 255, 254]);
    check(Predefined::Wchar, &0xfb01_u32.to_ne_bytes(), &[0xfb, 0x01]);
}

#[test]
fn any_byte_makes_a_logical_true() {
    let mut logicals = [7_u32; 2];
    let external = [0, 128, 0, 0, 0, 0, 0, 0];
    // SAFETY: each side has two elements.
    unsafe {
        unpack_external(logicals.as_mut_ptr().cast(), 2, &Predefined::Logical.into(), external.as_ptr())
    };
    assert_eq!(logicals, [1, 0]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn long_double_becomes_binary128() {
    // -(1.5 + 2^-63), whose last bit a double would lose.
    let native = 0xbfff_c000_0000_0000_0001_u128.to_ne_bytes();
    let external = (0xbfff_8000_0000_0000_0002_u128 << 48).to_be_bytes();
    check(Predefined::LongDouble, &native, &external);
    check(Predefined::CLongDoubleComplex, &native.repeat(2), &external.repeat(2));
}
