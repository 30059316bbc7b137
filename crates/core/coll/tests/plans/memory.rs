//! Symbolic memory. A byte is a position in a named vector, and memory holds runs of such bytes.

use tutti_coll::{Area, Span};

/// Names a vector: an area's first contents, or a reduction of such.
pub type Name = u64;

/// Scrambles two numbers in a way that neither commutes nor associates.
pub fn mix(left: u64, right: u64) -> u64 {
    let x = (left.rotate_left(23) ^ 0x9e37_79b9_7f4a_7c15)
        .wrapping_mul(0xbf58_476d_1ce4_e5b9)
        .wrapping_add(right);
    let x = (x ^ x >> 31).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 29
}

/// What `area` of `process` holds before the collective.
pub fn first_contents(process: usize, area: Area) -> Name {
    match area {
        Area::Send(index) => mix(process as u64, 2 * u64::from(index)),
        Area::Receive(index) => mix(process as u64, 2 * u64::from(index) + 1),
        Area::Scratch => panic!("scratch begins with no contents"),
    }
}

/// `len` bytes of the vector `name`, from its byte `origin` on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub name: Name,
    pub origin: usize,
    pub len: usize,
}

impl Run {
    fn part(self, start: usize, end: usize) -> Self {
        Self { name: self.name, origin: self.origin + start, len: end - start }
    }
}

/// Reduces two operands position by position.
pub fn reduce(left: &[Run], right: &[Run], op: fn(Name, Name) -> Name) -> Vec<Run> {
    let ([left], [right]) = (left, right) else { panic!("an operand is a patchwork: {left:?}, {right:?}") };
    assert_eq!((left.origin, left.len), (right.origin, right.len), "the operands are different elements");
    vec![Run { name: op(left.name, right.name), ..*left }]
}

#[derive(Default)]
struct Buffer {
    len: usize,
    /// What has been written, with its offset, in order.
    runs: Vec<(usize, Run)>,
}

impl Buffer {
    fn overlapping(&self, span: Span) -> std::ops::Range<usize> {
        assert!(span.offset + span.len <= self.len, "{span:?} is outside its area of {} bytes", self.len);
        let first = self.runs.partition_point(|(at, run)| at + run.len <= span.offset);
        first..self.runs.partition_point(|&(at, _)| at < span.offset + span.len)
    }
}

/// One process's areas. An area that does not exist has no bytes.
#[derive(Default)]
pub struct Memory {
    send: Vec<Buffer>,
    receive: Vec<Buffer>,
    scratch: Buffer,
}

impl Memory {
    pub fn new(process: usize, areas: &[Span], scratch: usize) -> Self {
        let mut memory = Self::default();
        memory.scratch.len = scratch;
        for &Span { area, len, .. } in areas {
            let runs = vec![(0, Run { name: first_contents(process, area), origin: 0, len })];
            *memory.buffer(area) = Buffer { len, runs };
        }
        memory
    }

    fn buffer(&mut self, area: Area) -> &mut Buffer {
        let (buffers, index) = match area {
            Area::Send(index) => (&mut self.send, index as usize),
            Area::Receive(index) => (&mut self.receive, index as usize),
            Area::Scratch => return &mut self.scratch,
        };
        buffers.resize_with(buffers.len().max(index + 1), Buffer::default);
        &mut buffers[index]
    }

    pub fn read(&mut self, span: Span) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        if span.len == 0 {
            return runs;
        }
        let buffer = self.buffer(span.area);
        for &(at, run) in &buffer.runs[buffer.overlapping(span)] {
            let run = run.part(span.offset.saturating_sub(at), run.len.min(span.offset + span.len - at));
            match runs.last_mut() {
                Some(last) if last.name == run.name && last.origin + last.len == run.origin => {
                    last.len += run.len
                }
                _ => runs.push(run),
            }
        }
        assert_eq!(
            runs.iter().map(|run| run.len).sum::<usize>(),
            span.len,
            "{span:?} is read before it is written"
        );
        runs
    }

    pub fn write(&mut self, span: Span, data: &[Run]) {
        assert_eq!(data.iter().map(|run| run.len).sum::<usize>(), span.len, "the data does not fit {span:?}");
        if span.len == 0 {
            return;
        }
        let buffer = self.buffer(span.area);
        let replaced = buffer.overlapping(span);
        let (old, end) = (&buffer.runs[replaced.clone()], span.offset + span.len);
        let head = old
            .first()
            .filter(|(at, _)| *at < span.offset)
            .map(|&(at, run)| (at, run.part(0, span.offset - at)));
        let tail = old
            .last()
            .filter(|(at, run)| at + run.len > end)
            .map(|&(at, run)| (end, run.part(end - at, run.len)));
        let mut next = span.offset;
        let new = data.iter().map(|&run| {
            next += run.len;
            (next - run.len, run)
        });
        buffer.runs.splice(replaced, head.into_iter().chain(new).chain(tail));
    }
}
