//! Whether memory that the program has given to `MPI_Win_create` is still the program's.

use std::hint::black_box;
use std::ops::{ControlFlow, Range};
use std::sync::LazyLock;

use tutti_journal::Loss;
use tutti_site::walk;
use tutti_sys::memory::heap::{Heap, read_words};

pub enum Lifetime {
    Stack(usize, Frame),
    /// The start of a block of `malloc`, and the window's last byte. That stays free longest, as new blocks are cut from the front.
    Block(usize, usize),
    /// Its first byte, in other memory.
    Mapped(usize),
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
                Some(block) => Self::Block(block.span.start, memory.end - 1),
                None => Self::Mapped(address),
            },
        }
    }

    /// Nothing, unless it is certain.
    pub fn loss(&self, heap: &mut Heap) -> Option<Loss> {
        match *self {
            Self::Stack(address, then) => frame_with(address)
                .filter(|now| now.stack == then.stack && *now != then)
                .map(|_| Loss::Returned),
            Self::Block(start, last) => {
                let is_free = is_cached(start) || !is_mapped(last) || heap.block(last..last + 1)?.is_free;
                is_free.then_some(Loss::Freed)
            }
            Self::Mapped(address) => (is_cached(address) || !is_mapped(address)).then_some(Loss::Freed),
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

fn word_at(address: usize) -> Option<usize> {
    let mut word = [0];
    read_words(address, &mut word).then_some(word[0])
}

fn is_mapped(address: usize) -> bool {
    word_at(address - address % size_of::<usize>()).is_some()
}

fn is_cached(block: usize) -> bool {
    CACHE_KEY.is_some_and(|key| word_at(block + KEY_OFFSET) == Some(key))
}

/// glibc keeps short blocks that are freed in a cache, and marks them with a random key in their second word.
const KEY_OFFSET: usize = size_of::<usize>();

static CACHE_KEY: LazyLock<Option<usize>> = LazyLock::new(|| {
    let after_free = |words| {
        let block = black_box(vec![0_usize; words]);
        let address = block.as_ptr().addr();
        drop(block);
        word_at(address + KEY_OFFSET)
    };
    // Other allocators leave the word alone, fill it with one byte, or link blocks of one size with it.
    let is_random = |key: &usize| *key != key.rotate_left(8) && key.leading_zeros() < 16;
    after_free(5).filter(|key| is_random(key) && after_free(41) == Some(*key))
});
