//! Converts between bytes of the packed stream and basic elements.

use super::{Shape, TypeMap};

impl TypeMap {
    /// How many basic elements the first `bytes` of the packed stream hold, unless they end inside one.
    pub fn elements(&self, bytes: usize) -> Option<u64> {
        self.convert(bytes, |shape| shape.size, |shape| shape.elements).map(|elements| elements as u64)
    }

    /// The packed size of the first `elements` basic elements, unless it overflows or the type has none.
    pub fn bytes_of_elements(&self, elements: u64) -> Option<usize> {
        self.convert(elements.try_into().ok()?, |shape| shape.elements, |shape| shape.size)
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
