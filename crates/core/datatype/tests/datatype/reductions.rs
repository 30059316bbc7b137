//! Kernels against scalar models.

use half::f16;
use tutti_datatype::Operation::{self, *};
use tutti_datatype::{Constructor, Predefined, TypeMap};
use tutti_error::Class;

use crate::noise;

fn reduce<T: Copy>(operation: Operation, map: impl Into<TypeMap>, left: T, mut right: T) -> T {
    let map = map.into();
    assert_eq!(map.extent() as usize, size_of::<T>());
    let into = (&raw mut right).cast::<u8>();
    // SAFETY: each operand is one element.
    unsafe { operation.kernel(&map).unwrap().apply((&raw const left).cast(), into, into, 1) };
    right
}

/// Noise in which zeros, ties and NaNs of every width are common.
fn operands(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = noise(seed, len);
    for (chunk, choice) in bytes.chunks_mut(16).zip(noise(!seed, len)) {
        match choice % 4 {
            0 => chunk.fill(0),
            1 => chunk.iter_mut().skip(2).filter(|byte| **byte > 20).for_each(|byte| *byte = 255),
            _ => {}
        }
    }
    bytes
}

#[test]
fn bits_depend_on_neither_count_nor_place() {
    const COUNT: usize = 301;
    for map in Predefined::ALL.iter().copied().map(TypeMap::predefined) {
        let (extent, len) = (map.extent() as usize, map.span(COUNT).unwrap().1);
        for (operation, kernel) in Operation::ALL.iter().filter_map(|it| Some((it, it.kernel(&map).ok()?))) {
            for target in 0..3 {
                // The arrays start one byte in, so that nothing is aligned.
                let mut whole = [1, 2, 3].map(|seed| [&[0], &operands(seed, len + 32)[..]].concat());
                let mut single = whole.clone();
                let [many, one] =
                    [&mut whole, &mut single].map(|it| it.each_mut().map(|it| it[1..].as_mut_ptr()));
                // SAFETY: each array spans `COUNT` elements.
                unsafe {
                    kernel.apply(many[0], many[1], many[target], COUNT);
                    for at in (0..COUNT).map(|index| index * extent) {
                        kernel.apply(one[0].add(at), one[1].add(at), one[target].add(at), 1);
                    }
                }
                assert!(whole == single, "{operation:?} on {map:?}");
                assert_eq!(whole[target][1 + len..], operands(1 + target as u64, len + 32)[len..]);
            }
        }
    }
}

#[test]
fn integers_wrap() {
    macro_rules! check {
        ($($type:ty: $($named:ident)*;)*) => {$(
            let bytes = operands(4, 2048);
            let numbers = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(<$type>::from_ne_bytes));
            for (&a, &b) in numbers.iter().zip(numbers.iter().rev()) {
                let (p, q) = (a != 0, b != 0);
                let cases = [
                    (Sum, a.wrapping_add(b)), (Prod, a.wrapping_mul(b)), (Min, a.min(b)), (Max, a.max(b)),
                    (Band, a & b), (Bor, a | b), (Bxor, a ^ b), (Replace, b), (NoOp, a),
                    (Land, (p && q).into()), (Lor, (p || q).into()), (Lxor, (p != q).into()),
                ];
                for (operation, expected) in cases {
                    $(assert_eq!(reduce(operation, Predefined::$named, a, b), expected, "{operation:?}");)*
                }
            }
        )*};
    }
    check! {
        std::ffi::c_char: Char Character;
        i8: SignedChar Int8T Integer1;
        u8: UnsignedChar Uint8T;
        i16: Short Int16T Integer2;
        u16: UnsignedShort Uint16T;
        i32: Int Int32T Integer Integer4;
        u32: Unsigned Uint32T;
        i64: Long LongLong Int64T Integer8 Aint Count Offset;
        u64: UnsignedLong UnsignedLongLong Uint64T;
        i128: Integer16;
    }
}

/// Checks a real type and its complex one on values that every format holds exactly.
fn check_reals<T: Copy + PartialEq + std::fmt::Debug>(
    real: Predefined,
    complex: Predefined,
    bits: fn(f64) -> T,
) {
    let values = [-3.0, -0.0, 0.0, 0.5, 2.0, 7.0];
    for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
        let (least, greatest) = if f64::total_cmp(&a, &b).is_le() { (a, b) } else { (b, a) };
        for (operation, expected) in [(Sum, a + b), (Prod, a * b), (Min, least), (Max, greatest)] {
            assert_eq!(
                reduce(operation, real, bits(a), bits(b)),
                bits(expected),
                "{real:?} {operation:?} {a} {b}"
            );
            assert_eq!(reduce(operation, real, bits(f64::NAN), bits(b)), bits(f64::NAN));
            assert_eq!(reduce(operation, real, bits(a), bits(f64::NAN)), bits(f64::NAN));
        }
        for (operation, expected) in [(Sum, [a + b, 5.0]), (Prod, [a * b - 6.0, a * 3.0 + 2.0 * b])] {
            assert_eq!(
                reduce(operation, complex, [a, 2.0].map(bits), [b, 3.0].map(bits)),
                expected.map(bits)
            );
        }
    }
    assert!(!Sum.kernel(&real.into()).unwrap().exact());
}

/// Sign and 15-bit exponent, and the fraction, of a double that is not subnormal.
fn widened(value: f64) -> (u128, u128) {
    let bits = u128::from(value.to_bits());
    let exponent = match bits >> 52 & 0x7ff {
        0 => 0,
        0x7ff => 0x7fff,
        biased => biased + 16383 - 1023,
    };
    (bits >> 63 << 15 | exponent, bits & ((1 << 52) - 1))
}

#[test]
fn reals() {
    check_reals(Predefined::Real2, Predefined::Complex4, |it| f16::from_f64(it).to_bits());
    check_reals(Predefined::Float, Predefined::CFloatComplex, |it| (it as f32).to_bits());
    check_reals(Predefined::Double, Predefined::DoubleComplex, f64::to_bits);
    check_reals(Predefined::Real16, Predefined::Complex32, |it| widened(it).0 << 112 | widened(it).1 << 60);
    let one = 0x3fff_u128 << 112;
    assert_eq!(reduce(Sum, Predefined::Real16, one, (0x3fff - 112) << 112), one + 1);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn long_double_keeps_all_its_bits() {
    let bits = |it| widened(it).0 << 64 | u128::from(it != 0.0) << 63 | widened(it).1 << 11;
    check_reals(Predefined::LongDouble, Predefined::CLongDoubleComplex, bits);
    let padding = u128::MAX << 80;
    assert_eq!(
        reduce(Sum, Predefined::LongDouble, bits(1.0) | padding, bits(0.5_f64.powi(63))),
        bits(1.0) + 1
    );
}

#[test]
fn locations() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Pair<V, I>(V, I);
    assert_eq!(reduce(Minloc, Predefined::DoubleInt, Pair(1.0, 9), Pair(2.0, 3)), Pair(1.0, 9));
    assert_eq!(reduce(Maxloc, Predefined::ShortInt, Pair(-1_i16, 9), Pair(2, 3)), Pair(2, 3));
    assert_eq!(reduce(Maxloc, Predefined::TwoInt, Pair(2, 3), Pair(2, 9)), Pair(2, 3));
    assert_eq!(reduce(Minloc, Predefined::TwoReal, [2_f32, 9.0], [2.0, 3.0]), [2.0, 3.0]);
    assert_eq!(reduce(Maxloc, Predefined::FloatInt, Pair(1_f32, 0), Pair(f32::NAN, 4)).1, 4);
}

#[test]
fn other_combinations_are_refused() {
    let derived =
        TypeMap::new(&Constructor::Contiguous { count: 2, old: TypeMap::from(Predefined::Int) }).unwrap();
    let cases = [
        (Sum, Predefined::Byte),
        (Sum, Predefined::CBool),
        (Sum, Predefined::TwoInt),
        (Max, Predefined::Complex),
        (Max, Predefined::Wchar),
        (Band, Predefined::Float),
        (Band, Predefined::Logical),
        (Bor, Predefined::Packed),
        (Land, Predefined::Double),
        (Minloc, Predefined::Int),
    ];
    for (operation, map) in
        cases.map(|(operation, it)| (operation, it.into())).into_iter().chain([(Sum, derived)])
    {
        assert_eq!(operation.kernel(&map).unwrap_err().class(), Class::Op);
    }
    assert!(Predefined::ALL.iter().all(|&each| Replace.kernel(&each.into()).is_ok()));
    assert!(Lxor.kernel(&Predefined::Logical.into()).unwrap().exact());
}
