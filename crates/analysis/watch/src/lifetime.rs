//! Whether memory that the program has given to `MPI_Win_create` is still the program's.

use std::array;
use std::hint::black_box;
use std::ops::{ControlFlow, Range};

use tutti_journal::Loss;
use tutti_site::walk;
use tutti_sys::memory::heap::{Heap, read_words};

pub enum Lifetime {
    Stack(usize, Frame),
    /// A block of `malloc`, and the window's last byte. That stays free longest, as new blocks are cut from the front.
    Block(Range<usize>, usize),
    /// Its addresses, in other memory.
    Mapped(Range<usize>),
    /// It lies where this process cannot look, such as on a GPU.
    Unknown,
    Ended(Loss),
}

/// One call of a function, among those of all threads and coroutines.
#[derive(Clone, Copy, PartialEq)]
pub struct Frame {
    /// The stack pointer of the outermost function, which tells the stacks apart.
    stack: usize,
    /// The stack pointer of its caller, and the place of the call. Below the innermost function there is none.
    caller: Option<(usize, usize)>,
}

impl Lifetime {
    pub fn of(memory: Range<usize>, heap: &mut Heap) -> Self {
        let address = memory.start;
        match frame_with(address) {
            Some(frame) if frame.caller.is_some() => Self::Stack(address, frame),
            _ if !is_mapped(address) => Self::Unknown,
            _ => match heap.block(memory.clone()).filter(|it| !it.is_free && memory.end <= it.span.end) {
                Some(block) => Self::Block(block.span, memory.end - 1),
                None => Self::Mapped(memory),
            },
        }
    }

    /// Nothing, unless it is certain.
    pub fn loss(&self, heap: &mut Heap) -> Option<Loss> {
        match *self {
            Self::Stack(address, then) => frame_with(address)
                .filter(|now| now.stack == then.stack && *now != then)
                .map(|_| Loss::Returned),
            Self::Block(ref block, last) => {
                let is_free = is_given_out(block) || !is_mapped(last) || heap.block(last..last + 1)?.is_free;
                is_free.then_some(Loss::Freed)
            }
            Self::Mapped(ref memory) => {
                (is_given_out(memory) || !is_mapped(memory.start)).then_some(Loss::Freed)
            }
            Self::Unknown => None,
            Self::Ended(loss) => Some(loss),
        }
    }
}

/// The frame of this thread that has an address, unless that lies above all.
fn frame_with(address: usize) -> Option<Frame> {
    let (mut found, mut stack) = (None, 0);
    walk(|frame| {
        if frame.sp > address {
            found.get_or_insert((stack > 0).then_some((frame.sp, frame.address)));
        }
        stack = frame.sp;
        ControlFlow::Continue(())
    });
    Some(Frame { stack, caller: found? })
}

fn is_mapped(address: usize) -> bool {
    read_words(address - address % size_of::<usize>(), &mut [0])
}

/// Allocators keep short blocks that are freed in caches, where they look as if in use. But they soon give them out again.
fn is_given_out(block: &Range<usize>) -> bool {
    const MAX_CACHED: usize = 1024;
    const TRIES: usize = 32;
    block.len() <= MAX_CACHED && {
        let blocks: [Vec<u8>; TRIES] = black_box(array::from_fn(|_| Vec::with_capacity(block.len())));
        // Freed in reverse, they leave the caches as they were.
        blocks.into_iter().rev().filter(|it| it.as_ptr().addr() == block.start).count() > 0
    }
}
