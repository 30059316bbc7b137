//! Packs and unpacks any range of the packed stream. Only the range's two ends descend through the layout;
//! all between goes to the loops for whole items.
//!
//! Every function here copies on the terms of [`Cursor`]. Its cursor is at the node's origin in memory, and
//! at the first byte to copy in the packed stream.

use super::copy::Cursor;
use super::{Form, Layout, Node, items_from, nth};

impl Layout {
    /// Copies `len` bytes, from `from` on in the packed stream, between the elements at `memory` and `packed`.
    #[inline(always)]
    pub unsafe fn transfer<const PACK: bool>(
        &self,
        memory: *mut u8,
        from: usize,
        len: usize,
        packed: *mut u8,
    ) {
        let at = Cursor::<PACK> { memory, packed };
        // SAFETY: the caller vouches for the range.
        unsafe {
            match len {
                0 => {}
                _ if from == 0 && len == self.element.size => self.element.copy_all(at),
                _ => self.element.copy_repeated(at, self.extent, from, len),
            }
        }
    }
}

/// A range of bytes over items of one size: a head inside one item, whole items, and a tail.
struct Split {
    /// The item that the range starts in, and where in it.
    item: usize,
    within: usize,
    head: usize,
    first_whole: usize,
    whole: usize,
    tail: usize,
}

impl Split {
    #[inline(always)]
    fn new(size: usize, from: usize, len: usize) -> Self {
        let (item, within) = (from / size, from % size);
        let head = if within == 0 { 0 } else { len.min(size - within) };
        let first_whole = item + usize::from(within > 0);
        Self { item, within, head, first_whole, whole: (len - head) / size, tail: (len - head) % size }
    }
}

impl Node {
    /// Copies a range, not empty, of this node.
    unsafe fn copy<const PACK: bool>(&self, at: Cursor<PACK>, from: usize, len: usize) {
        let at = at.moved((self.offset, 0));
        // SAFETY: each arm divides the caller's range among the node's runs.
        unsafe {
            match self.form() {
                None => at.moved((from as isize, 0)).run(len),
                Some(Form::Repeat { stride, item, .. }) => item.copy_repeated(at, *stride, from, len),
                Some(Form::Gather { unit, offsets }) => copy_gather(at, *unit, offsets, from, len),
                Some(Form::List(items)) => copy_list(at, items, from, len),
            }
        }
    }

    /// Copies all of this node, which takes no division.
    #[inline]
    unsafe fn copy_all<const PACK: bool>(&self, at: Cursor<PACK>) {
        let inside = at.moved((self.offset, 0));
        // SAFETY: each arm copies the node's runs.
        unsafe {
            match self.form() {
                Some(Form::Repeat { count, stride, item }) => item.copy_whole(inside, *stride, *count),
                Some(Form::Gather { unit, offsets }) => inside.gathered(*unit, offsets),
                None | Some(Form::List(_)) => self.copy(at, 0, self.size),
            }
        }
    }

    /// Copies a range of this node repeated `stride` apart.
    unsafe fn copy_repeated<const PACK: bool>(
        &self,
        at: Cursor<PACK>,
        stride: isize,
        from: usize,
        len: usize,
    ) {
        let Split { item, within, head, first_whole, whole, tail } = Split::new(self.size, from, len);
        // SAFETY: the three pieces make up the caller's range.
        unsafe {
            if head > 0 {
                self.copy(at.moved((nth(item, stride), 0)), within, head);
            }
            if whole > 0 {
                self.copy_whole(at.moved((nth(first_whole, stride), head)), stride, whole);
            }
            if tail > 0 {
                self.copy(at.moved((nth(first_whole + whole, stride), len - tail)), 0, tail);
            }
        }
    }

    /// Copies `count` repetitions of this node.
    unsafe fn copy_whole<const PACK: bool>(&self, at: Cursor<PACK>, stride: isize, count: usize) {
        let (inside, step) = (at.moved((self.offset, 0)), (stride, self.size));
        // SAFETY: each arm copies the runs of those repetitions.
        unsafe {
            match self.pattern.as_deref().map(|pattern| &pattern.record) {
                None => inside.column(self.size, count, stride),
                Some(Some(record)) if count > 1 => record.copy(inside, count, step),
                _ => (0..count).for_each(|index| self.copy_all(at.stepped(index, step))),
            }
        }
    }
}

#[inline(never)]
unsafe fn copy_gather<const PACK: bool>(
    at: Cursor<PACK>,
    unit: usize,
    offsets: &[i32],
    from: usize,
    len: usize,
) {
    let Split { item, within, head, first_whole, whole, tail } = Split::new(unit, from, len);
    // SAFETY: the three pieces make up the caller's range.
    unsafe {
        if head > 0 {
            at.moved((offsets[item] as isize + within as isize, 0)).copy(head);
        }
        at.moved((0, head)).gathered(unit, &offsets[first_whole..][..whole]);
        if tail > 0 {
            at.moved((offsets[first_whole + whole] as isize, len - tail)).copy(tail);
        }
    }
}

unsafe fn copy_list<const PACK: bool>(
    mut at: Cursor<PACK>,
    items: &[(usize, Node)],
    from: usize,
    mut len: usize,
) {
    let items = items_from(items, from);
    let mut within = from - items[0].0;
    for (_, item) in items {
        let piece = len.min(item.size - within);
        // SAFETY: this is the item's share of the caller's range.
        unsafe {
            match item.pattern {
                None => at.moved((item.offset.wrapping_add_unsigned(within), 0)).run(piece),
                Some(_) => item.copy(at, within, piece),
            }
        }
        (at, within, len) = (at.moved((0, piece)), 0, len - piece);
        if len == 0 {
            break;
        }
    }
}
