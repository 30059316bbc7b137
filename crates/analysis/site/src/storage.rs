//! Where an address of this process lies: in a stack frame, among a file's variables, or in a block from `malloc`.

use std::ffi::OsString;
use std::ops::{ControlFlow, Range};

use serde::{Deserialize, Serialize};
use tutti_sys::LoadWatch;
use tutti_sys::dynamic::modules;
use tutti_sys::memory::heap::{Heap, read_words};

use crate::{Frame, StackFrame, modules, walk};

/// How many stack frames are searched.
const MAX_DEPTH: usize = 128;

/// How many words of a frame are searched for pointers.
const MAX_WORDS: usize = 4096;

/// A stack frame, with the addresses that debug information counts from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveFrame {
    /// The call that its function is making.
    pub call: Frame,
    /// From its stack pointer to its canonical frame address.
    pub span: Range<u64>,
    /// The register that may be its frame pointer.
    pub frame_pointer: u64,
}

/// What holds some bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs)]
pub enum Storage {
    Stack(LiveFrame),
    /// A program or library, and what the loader has added to its addresses.
    Static {
        module: OsString,
        bias: u64,
    },
    /// With the frame that has called MPI, and the addresses of those words in it that point to the block.
    Heap {
        span: Range<u64>,
        /// Whether the allocator's header is known to be one.
        is_sure: bool,
        pointers: Option<(LiveFrame, Vec<u64>)>,
    },
    /// The allocator has it.
    Freed,
}

/// Finds the [`Storage`] of addresses.
#[derive(Default)]
pub struct StorageFinder {
    heap: Heap,
    /// The span, bias and path of each.
    modules: Vec<(Range<usize>, usize, OsString)>,
}

impl StorageFinder {
    /// That of the first of some bytes. One on a stack is found only if that is this thread's.
    pub fn find(&mut self, bytes: Range<usize>) -> Option<Storage> {
        static LOADS: LoadWatch = LoadWatch::new();
        LOADS.look(|| {
            let described = modules().into_iter().map(|it| (it.span.clone(), it.bias, modules::path(&it)));
            self.modules = described.collect();
            None::<()>
        });
        let address = bytes.start;
        if let Some((_, bias, path)) = self.module(address) {
            return Some(Storage::Static { module: path.clone(), bias: *bias as u64 });
        }
        let Some(block) = self.heap.block(bytes) else {
            let is_reached = |frame: &StackFrame, top| address < top || address < frame.sp;
            return self
                .frame(is_reached)
                .filter(|it| it.span.contains(&(address as u64)))
                .map(Storage::Stack);
        };
        let span = block.span.start as u64..block.span.end as u64;
        let pointers = (address == block.span.start).then(|| self.pointers_to(address)).flatten();
        Some(if block.is_free {
            Storage::Freed
        } else {
            Storage::Heap { span, is_sure: !block.is_mapped, pointers }
        })
    }

    fn module(&self, address: usize) -> Option<&(Range<usize>, usize, OsString)> {
        self.modules.iter().find(|(span, ..)| span.contains(&address))
    }

    /// The innermost frame that `is_wanted`, which also gets the frame's upper end.
    fn frame(&self, is_wanted: impl Fn(&StackFrame, usize) -> bool) -> Option<LiveFrame> {
        let (mut inner, mut found, mut depth) = (None::<StackFrame>, None, 0);
        walk(|outer| {
            found = inner.replace(outer).filter(|it| is_wanted(it, outer.sp)).zip(Some(outer.sp));
            depth += 1;
            if found.is_some() || depth == MAX_DEPTH {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        let (frame, top) = found?;
        let (_, bias, path) = self.module(frame.address)?;
        Some(LiveFrame {
            call: Frame { module: path.clone(), offset: frame.address.wrapping_sub(*bias) as u64 },
            span: frame.sp as u64..top as u64,
            frame_pointer: frame.fp as u64,
        })
    }

    fn pointers_to(&self, address: usize) -> Option<(LiveFrame, Vec<u64>)> {
        let own = Some(modules::own()).filter(|own| !own.is_built_in)?;
        let frame = self.frame(|frame, _| !own.contains(frame.address))?;
        let word = size_of::<usize>() as u64;
        let mut words =
            vec![0; MAX_WORDS.min((frame.span.end.checked_sub(frame.span.start)? / word) as usize)];
        let start = frame.span.end - word * words.len() as u64;
        read_words(start as usize, &mut words).then_some(())?;
        let pointers = (0..).zip(words).filter(|&(_, value)| value == address);
        let pointers = Vec::from_iter(pointers.map(|(index, _)| start + word * index));
        (!pointers.is_empty()).then_some((frame, pointers))
    }
}
