//! Which block of glibc's `malloc` an address lies in, read from the allocator's own headers.
//!
//! The main heap is a row of chunks that ends at the program break. The kernel does the reading, so neither another
//! allocator nor a thread that changes the heap meanwhile can make it crash. Those only leave a block unknown, as does
//! the separate heap of a thread.

use std::ffi::c_void;
use std::ops::Range;
use std::{fs, process};

use super::{page_size, remote};

const WORD: usize = size_of::<usize>();

/// A chunk's header is two words, of which the previous chunk may use the first. The second is its size, with flags.
const HEADER: usize = 2 * WORD;
const PREVIOUS_IN_USE: usize = 1;
const MAPPED: usize = 2;
const FLAGS: usize = 7;

/// How many bytes one read takes.
const PAGE: usize = 4096;

/// How many reads may be saved up for walks. Each question adds one, which bounds the cost of a huge heap.
const MAX_READS: usize = 1 << 16;

/// Memory from one allocation, with the few bytes by which that was rounded up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Its addresses.
    pub span: Range<usize>,
    /// Whether it has been freed. A small block that has been may not show that.
    pub is_free: bool,
    /// Whether it has a mapping of its own. Nothing can confirm that, so its header may be only data that looks like one.
    pub is_mapped: bool,
}

/// This process's heap.
pub struct Heap {
    start: usize,
    reads: usize,
}

/// Fills `words` from an address of this process, if that is readable.
pub fn read_words(address: usize, words: &mut [usize]) -> bool {
    // SAFETY: the slice has room for its own size.
    unsafe { remote::read(process::id(), address as u64, words.as_mut_ptr().cast(), size_of_val(words)) }
}

fn program_break() -> usize {
    // SAFETY: an increment of 0 only asks.
    <*mut c_void>::addr(unsafe { libc::sbrk(0) })
}

fn first_break() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/stat").ok()?;
    // `start_brk` is field 47, and the third follows the name.
    status.rsplit_once(')')?.1.split_whitespace().nth(47 - 3)?.parse().ok()
}

impl Default for Heap {
    fn default() -> Self {
        Self { start: first_break().map_or(usize::MAX, |it| it.next_multiple_of(HEADER)), reads: MAX_READS }
    }
}

impl Heap {
    /// The block in which some bytes begin. If it is free or too short for them, that has been confirmed, unless it
    /// [is mapped](Block::is_mapped). Otherwise it may be a guess.
    pub fn block(&mut self, bytes: Range<usize>) -> Option<Block> {
        self.reads = MAX_READS.min(self.reads + 1);
        let (mut header, end) = ([0; 2], program_break());
        let chunk = bytes.start.checked_sub(HEADER)?;
        let has_header = chunk.is_multiple_of(HEADER) && read_words(chunk, &mut header);
        let size = header[1] & !FLAGS;
        if !(self.start..end).contains(&bytes.start) {
            let is_mapped = has_header && header == [0, size | MAPPED] && size > 0;
            let span = bytes.start..chunk.checked_add(size)?;
            return (is_mapped && (chunk | size).is_multiple_of(page_size())).then_some(Block {
                span,
                is_free: false,
                is_mapped: true,
            });
        }
        let may_be_chunk =
            has_header && size.is_multiple_of(HEADER) && (2 * HEADER..end - chunk).contains(&size);
        let is_right = |block: &Block| !block.is_free && bytes.end <= block.span.end;
        if may_be_chunk && read_words(chunk + size, &mut header) {
            let guess = Block::of(chunk, size, header[1]);
            if is_right(&guess) {
                return Some(guess);
            }
        } else if self.reads < MAX_READS / 2 {
            // The rest is kept for what looks wrong.
            return None;
        }
        let block = self.walk(bytes.start, bytes.start + 1, end)?;
        (is_right(&block) || self.walk(bytes.start, end, end)? == block).then_some(block)
    }

    /// Goes from the first chunk to that which reaches `until`, and finds the one with an address.
    fn walk(&mut self, address: usize, until: usize, end: usize) -> Option<Block> {
        // An allocation would change the heap, so that two walks would not agree.
        let (mut words, mut page) = ([0; PAGE / WORD], 0);
        let mut size_word = |chunk: usize| {
            if page != chunk / PAGE {
                (page, self.reads) = (chunk / PAGE, self.reads.checked_sub(1)?);
                read_words(page * PAGE, &mut words).then_some(())?;
            }
            Some(words[chunk % PAGE / WORD + 1])
        };
        let (mut chunk, mut found) = (self.start, None);
        while chunk < until {
            let size = size_word(chunk)? & !FLAGS;
            (size >= 2 * HEADER && size.is_multiple_of(HEADER) && size <= end - chunk).then_some(())?;
            // The last chunk is what has not been given out.
            let block =
                Block::of(chunk, size, if chunk + size == end { 0 } else { size_word(chunk + size)? });
            found = found.or(block.span.contains(&address).then_some(block));
            chunk += size;
        }
        found
    }
}

impl Block {
    fn of(chunk: usize, size: usize, next_size: usize) -> Self {
        Self {
            span: chunk + HEADER..chunk + size + WORD,
            is_free: next_size & PREVIOUS_IN_USE == 0,
            is_mapped: false,
        }
    }
}
