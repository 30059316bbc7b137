//! From the agents' bytes to the tools.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Index;
use std::rc::Rc;
use std::{fmt, mem};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{CallSite, Comm, End, Handle, Matcher, Message, Paired, ProcessId, Record, Totals, Unpaired};

/// A consumer of the journals. A `process` is an index into [`Processes`].
#[expect(unused_variables)]
pub trait Tool {
    /// A process's next record. [`Processes`] already knows what it describes.
    fn record(&mut self, all: &Processes, process: usize, record: &Record) {}

    /// A send and its receive, some time after both are complete, or else at the end.
    fn message(&mut self, all: &Processes, message: &Message) {}

    /// A send or receive that is in no message.
    fn unpaired(&mut self, all: &Processes, end: &End, why: Unpaired) {}

    /// A process has ended, and has no more records.
    fn ended(&mut self, all: &Processes, process: usize, totals: &Totals) {}

    /// All that has come so far has been passed on, and the rest may take long.
    fn caught_up(&mut self) {}
}

/// A process that has a journal. It displays as `rank 3`, or as `rank 3 of spawned job 1`.
pub struct Process {
    /// As communicators name it. It holds its rank in its job.
    pub id: ProcessId,
    /// The job of the command line is 0, and spawned jobs count from 1.
    pub job: u32,
    /// The name of its host.
    pub host: String,
    sites: Vec<CallSite>,
    comms: FxHashMap<Handle, Rc<Comm>>,
}

impl Process {
    /// What reports name it and sort it by.
    pub fn job_and_rank(&self) -> (u32, u32) {
        (self.job, self.id.rank)
    }

    /// The communicator, window or file of the current record.
    pub fn comm(&self, handle: Handle) -> &Rc<Comm> {
        &self.comms[&handle]
    }

    /// The call site with a number.
    pub fn site(&self, number: u32) -> Option<&CallSite> {
        self.sites.get(number.checked_sub(1)? as usize)
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {}", self.id.rank)?;
        if self.job > 0 { write!(f, " of spawned job {}", self.job) } else { Ok(()) }
    }
}

/// The processes whose journals have begun, in that order.
#[derive(Default)]
pub struct Processes {
    list: Vec<Process>,
    by_id: FxHashMap<ProcessId, usize>,
    recorded_until: Option<u64>,
}

impl Processes {
    /// All of them.
    pub fn as_slice(&self) -> &[Process] {
        &self.list
    }

    /// The time of the first [`Record::CountsOnly`] so far.
    pub fn recorded_until(&self) -> Option<u64> {
        self.recorded_until
    }

    /// Whether all processes still record their operations at a time, as far as is known.
    pub fn are_recorded_at(&self, time: u64) -> bool {
        self.recorded_until.is_none_or(|end| time <= end)
    }

    /// A member of a communicator may have no journal yet. One of another `mpiexec` never has.
    pub fn find(&self, id: ProcessId) -> Option<usize> {
        self.by_id.get(&id).copied()
    }
}

impl Index<usize> for Processes {
    type Output = Process;

    fn index(&self, process: usize) -> &Process {
        &self.list[process]
    }
}

/// What an agent has taken from one journal.
#[derive(Serialize, Deserialize)]
pub struct Delivery {
    /// The launcher's number for the rank's job.
    pub job: u32,
    /// The rank in it.
    pub rank: u32,
    /// From [`Drain::take`](crate::Drain::take).
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Present if they are the last.
    pub totals: Option<Totals>,
}

impl Delivery {
    /// As [`read`] takes it.
    pub fn frame(&self) -> Vec<u8> {
        let mut frame = postcard::to_extend(self, vec![0; 4]).expect("a vector takes it");
        let len = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&len.to_le_bytes());
        frame
    }
}

/// Passes records, and the messages in them, to the tools.
pub struct Reader<'a, 'b> {
    tools: &'a mut [&'b mut dyn Tool],
    all: Processes,
    matcher: Matcher,
}

impl<'a, 'b> Reader<'a, 'b> {
    /// One that has read nothing.
    pub fn new(tools: &'a mut [&'b mut dyn Tool]) -> Self {
        Self { tools, all: Processes::default(), matcher: Matcher::default() }
    }

    /// Takes the next record of a rank in the launcher's `job`. `process` is absent until its first.
    pub fn record(&mut self, job: u32, process: &mut Option<usize>, record: Record) {
        if let Record::Hello { id, host, .. } = &record {
            self.all.by_id.insert(*id, *process.insert(self.all.list.len()));
            let (sites, comms) = Default::default();
            self.all.list.push(Process { id: *id, job, host: host.clone(), sites, comms });
        }
        let Some(index) = *process else { return };
        let known = &mut self.all.list[index];
        match &record {
            Record::Site(site) => known.sites.push(site.clone()),
            Record::Comm(handle, comm) => _ = known.comms.insert(*handle, Rc::new(comm.clone())),
            Record::Freed(handle) => _ = known.comms.remove(handle),
            &Record::CountsOnly { time } if self.all.recorded_until.is_none_or(|end| time < end) => {
                self.all.recorded_until = Some(time)
            }
            _ => {}
        }
        self.tools.iter_mut().for_each(|tool| tool.record(&self.all, index, &record));
        let known = &self.all[index];
        match record {
            // Its other end may never come.
            Record::Send(it) | Record::Receive(it) if !self.all.are_recorded_at(it.at.time) => {}
            Record::Send(send) => self.matcher.send(index, known.comm(send.comm).clone(), send),
            Record::Receive(receive) => {
                self.matcher.receive(index, known.comm(receive.comm).clone(), receive)
            }
            Record::Claim { op, at, data } => self.matcher.claim(index, op, at, data),
            Record::Completed(op, completion) => self.matcher.complete(index, op, completion),
            _ => {}
        }
        self.pass_on_pairs();
    }

    /// Passes on what was still in flight.
    pub fn finish(mut self) -> Processes {
        self.matcher.finish();
        self.pass_on_pairs();
        self.all
    }

    fn pass_on_pairs(&mut self) {
        for paired in self.matcher.results() {
            self.tools.iter_mut().for_each(|tool| match &paired {
                Paired::Both(message) => tool.message(&self.all, message),
                Paired::Alone(end, why) => tool.unpaired(&self.all, end, *why),
            });
        }
    }
}

/// One journal while it is read.
#[derive(Default)]
struct Stream {
    process: Option<usize>,
    /// The start of a record.
    rest: Vec<u8>,
}

/// Reads [`Delivery`] frames to their end. A last one that is cut short, as by a kill, is left out.
pub fn read(input: impl Read, tools: &mut [&mut dyn Tool]) -> io::Result<Processes> {
    let (mut input, mut reader) = (BufReader::with_capacity(1 << 16, input), Reader::new(tools));
    let mut streams = FxHashMap::<_, Stream>::default();
    while let Some(frame) = next_frame(&mut input)? {
        let Delivery { job, rank, bytes, totals } = postcard::from_bytes(&frame).map_err(garbled)?;
        let stream = streams.entry((job, rank)).or_default();
        let bytes = [mem::take(&mut stream.rest), bytes].concat();
        let mut rest = &bytes[..];
        loop {
            match postcard::take_from_bytes(rest) {
                Ok((record, after)) => {
                    reader.record(job, &mut stream.process, record);
                    rest = after;
                }
                Err(postcard::Error::DeserializeUnexpectedEnd) => break,
                Err(cause) => return Err(garbled(cause)),
            }
        }
        stream.rest = rest.to_vec();
        if let Some(totals) = totals
            && let Some(Stream { process: Some(process), .. }) = streams.remove(&(job, rank))
        {
            reader.tools.iter_mut().for_each(|tool| tool.ended(&reader.all, process, &totals));
        }
        if input.buffer().is_empty() {
            reader.tools.iter_mut().for_each(|tool| tool.caught_up());
        }
    }
    Ok(reader.finish())
}

fn next_frame(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut read = || {
        let mut len = [0; 4];
        input.read_exact(&mut len)?;
        let mut frame = vec![0; u32::from_le_bytes(len) as usize];
        input.read_exact(&mut frame).map(|()| Some(frame))
    };
    read().or_else(|cause| if cause.kind() == io::ErrorKind::UnexpectedEof { Ok(None) } else { Err(cause) })
}

fn garbled(cause: postcard::Error) -> io::Error {
    io::Error::other(format!("a journal is garbled, perhaps by a stray write of its rank: {cause}"))
}
