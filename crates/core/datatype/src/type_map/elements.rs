//! Converts between bytes of the packed stream and basic elements.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::{Part, Shape, TypeMap};
use crate::Predefined;
use crate::predefined::Kind;

impl TypeMap {
    /// How many basic elements the first `bytes` of the packed stream hold, unless they end inside one.
    pub fn elements(&self, bytes: usize) -> Option<u64> {
        self.convert(bytes, |shape| shape.size, |shape| shape.elements).map(|elements| elements as u64)
    }

    /// The packed size of the first `elements` basic elements, unless it overflows or the type has none.
    pub fn bytes_of_elements(&self, elements: u64) -> Option<usize> {
        self.convert(elements.try_into().ok()?, |shape| shape.elements, |shape| shape.size)
    }

    /// As [`Self::try_for_each_array`], for all of them.
    pub(crate) fn for_each_array(
        &self,
        origin: isize,
        count: usize,
        visit: &mut impl FnMut(isize, usize, Predefined),
    ) {
        _ = self.try_for_each_array(origin, count, &mut |start, len, basic| {
            visit(start, len, basic);
            ControlFlow::Continue(())
        });
    }

    /// Visits the arrays in the data of `count` elements at `origin`, until `visit` has had enough: each with its
    /// displacement, its length and its basic type.
    pub fn try_for_each_array(
        &self,
        origin: isize,
        count: usize,
        visit: &mut impl FnMut(isize, usize, Predefined) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if count == 0 || self.size() == 0 {
            return ControlFlow::Continue(());
        }
        let basic = self.uniform().filter(|uniform| !matches!(uniform.kind(), Kind::Pair(..)));
        if let Some(basic) = basic.filter(|_| self.is_contiguous(count)) {
            return visit(origin.wrapping_add(self.true_lb()), count * self.shape().elements, basic);
        }
        self.with_parts(|parts| {
            for index in 0..count as isize {
                let element = origin.wrapping_add(index.wrapping_mul(self.extent()));
                for part in parts {
                    for block in 0..part.count as isize {
                        let at = element.wrapping_add(part.offset).wrapping_add(block * part.stride);
                        part.old.try_for_each_array(at, part.length, visit)?;
                    }
                }
            }
            ControlFlow::Continue(())
        })
    }

    /// Folds its signature: each type is basic, or is `joined` from so many copies each of others. One that occurs
    /// many times is folded once.
    pub fn fold<T: Clone>(
        &self,
        basic: &impl Fn(Predefined) -> T,
        joined: &impl Fn(Vec<(u64, T)>) -> T,
    ) -> T {
        self.fold_into(&mut FxHashMap::default(), basic, joined)
    }

    fn fold_into<T: Clone>(
        &self,
        folded: &mut FxHashMap<*const Shape, T>,
        basic: &impl Fn(Predefined) -> T,
        joined: &impl Fn(Vec<(u64, T)>) -> T,
    ) -> T {
        let shape = self.shape();
        if let Some(known) = folded.get(&std::ptr::from_ref(shape)) {
            return known.clone();
        }
        let result = match shape.itself {
            Some(predefined) if shape.elements == 1 => basic(predefined),
            _ => self.with_parts(|parts| {
                let member = |part: &Part| {
                    ((part.count * part.length) as u64, part.old.fold_into(folded, basic, joined))
                };
                joined(parts.iter().map(member).collect())
            }),
        };
        folded.insert(shape, result.clone());
        result
    }

    /// Takes the start of the packed stream that has this `amount` by one measure, and gives it by another.
    fn convert(
        &self,
        mut amount: usize,
        from: fn(&Shape) -> usize,
        to: fn(&Shape) -> usize,
    ) -> Option<usize> {
        let mut map = self.clone();
        let mut total = 0_usize;
        while amount > 0 {
            let whole = amount.checked_div(from(map.shape()))?;
            total = total.checked_add(whole.checked_mul(to(map.shape()))?)?;
            amount %= from(map.shape());
            if amount == 0 {
                break;
            }
            map = map.with_parts(|parts| {
                for part in parts {
                    let (copies, old) = (part.count * part.length, part.old.shape());
                    if amount < copies * from(old) {
                        return Some(part.old.clone());
                    }
                    amount -= copies * from(old);
                    total = total.checked_add(copies * to(old))?;
                }
                None
            })?;
        }
        Some(total)
    }
}
