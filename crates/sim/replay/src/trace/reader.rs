//! From lines to actions.
//!
//! The number of ranks is known only at the end, and a collective's arguments depend on it. So those are kept as text
//! until then.

use std::mem;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use tutti_error::{Result, bail, ensure, error};

use super::collective::{Kind, Line};
use super::comm::Comm;
use super::datatype::{self, Datatype, known};
use super::words::{self, Words};
use super::{ANY_SOURCE, Action, Call, Mode, Name, PROC_NULL, Script, Source, Trace, UNDEFINED};
use super::{excerpt, files, place, printable};
use crate::Notes;
use crate::notes::{FILES, ONE_SIDED};

/// The id of the two requests of a `sendRecv`.
const SENDRECV: u32 = u32::MAX;

/// A collective's line, but for its rank.
#[derive(PartialEq, Eq, Hash)]
struct Unread {
    kind: Kind,
    comm: u32,
    arguments: String,
}

pub struct Reader {
    files: Vec<PathBuf>,
    scripts: Vec<Script>,
    /// Whether each rank has a line.
    has_lines: Vec<bool>,
    notes: Notes,
    default: Datatype,
    unread: IndexSet<Unread, FxBuildHasher>,
    /// By their numbers and members as they are written, with the places of those lines.
    comms: IndexMap<(u32, String), (Comm, String)>,
    /// For a rank and a communicator's number, its place in [`Trace::comms`].
    declared: FxHashMap<(u32, u32), u32>,
    /// Where the reader is.
    file: usize,
    line: u32,
    rank: u32,
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t']).map_or((text, ""), |(word, rest)| (word, rest.trim_ascii_start()))
}

fn source(word: &str) -> Result<Source> {
    Ok(match word.parse() {
        Ok(ANY_SOURCE) => Source::Any,
        Ok(PROC_NULL) => Source::ProcNull,
        Ok(UNDEFINED) => Source::Undefined,
        _ => Source::Rank(words::rank(word)?),
    })
}

/// A rank, or `None` for one of the special values.
fn peer(word: &str) -> Result<Option<u32>> {
    Ok(source(word)?.rank())
}

impl Reader {
    pub fn read(path: &Path, files: Vec<PathBuf>) -> Result<Trace> {
        let (scripts, has_lines, notes, unread, comms, declared, file, line, rank) = Default::default();
        let default = Datatype::BYTE;
        let mut reader =
            Self { files, scripts, has_lines, notes, default, unread, comms, declared, file, line, rank };
        for (file, path) in reader.files.clone().iter().enumerate() {
            files::for_lines(path, |text, line| {
                (reader.file, reader.line) = (file, line);
                reader.read_line(text).map(ControlFlow::Continue)
            })?;
        }
        ensure!(!reader.scripts.is_empty(), Arg, "{} has no actions", path.display());
        if let Some(rank) = reader.has_lines.iter().position(|&has| !has) {
            let last = reader.scripts.len() - 1;
            bail!(Arg, "{} has actions for rank {last}, but none for rank {rank}", path.display());
        }
        reader.finish()
    }

    fn add(&mut self, action: Action) {
        self.scripts[self.rank as usize].actions.push((action, self.line));
    }

    fn note(&mut self, text: &str) {
        self.notes.add(text, || place(&self.files[self.file], self.line));
    }

    fn enter_rank(&mut self, rank: u32) -> Result {
        let (place, len) = (rank as usize, self.scripts.len().max(rank as usize + 1));
        self.scripts.resize_with(len, Script::default);
        self.has_lines.resize(len, false);
        if !mem::replace(&mut self.has_lines[place], true) {
            self.scripts[place].file = self.file;
        }
        let first = self.scripts[place].file;
        ensure!(first == self.file, Arg, "rank {rank} has actions in {} too", self.files[first].display());
        self.rank = rank;
        Ok(())
    }

    fn read_line(&mut self, text: &str) -> Result {
        let (rank, rest) = first_word(text);
        self.enter_rank(words::rank(rank)?)?;
        let (name, rest) = first_word(rest);
        let lower = name.bytes().any(|letter| letter.is_ascii_uppercase()).then(|| name.to_ascii_lowercase());
        let action = lower.as_deref().unwrap_or(name);
        match action {
            "finalize" | "location" | "comm_size" | "comm_split" | "comm_dup" => {}
            "iteration_in" | "iteration_out" => {}
            "comm" => self.declare(rest)?,
            "note" => self.note(&printable(rest)),
            "invalid" => bail!(Arg, "the trace cannot be replayed: {}", printable(rest)),
            "start" | "startall" => {
                bail!(Arg, "SimGrid has not recorded what {name} starts; record with mpiexec -trace-ti")
            }
            "io" => self.note(FILES),
            "win_fence" => self.collective(Kind::Barrier, None, &Words::default(), "")?,
            "put" | "get" | "accumulate" | "get_accumulate" | "compare_and_swap" => self.note(ONE_SIDED),
            "rput" | "rget" | "raccumulate" | "rget_accumulate" => self.note(ONE_SIDED),
            _ if action.starts_with("win_") => self.note(ONE_SIDED),
            _ => {
                let words = Words::new(rest)?;
                if !words.is_for_simgrid {
                    self.read_action(action, &words, rest)?;
                }
            }
        }
        Ok(())
    }

    fn read_action(&mut self, action: &str, words: &Words, text: &str) -> Result {
        let amount = |usage| words.expect(1..=1, usage).and_then(|()| words::amount(words.arguments[0]));
        let (id, standard) =
            (Some(words.id), if words.is_synchronous { Mode::Synchronous } else { Mode::Standard });
        let action = match action {
            "compute" => Action::Compute(amount("flops")?),
            "sleep" => Action::Sleep(amount("seconds")?),
            "send" => self.send(words, standard, None)?,
            "isend" => self.send(words, standard, id)?,
            "ssend" => self.send(words, Mode::Synchronous, None)?,
            "issend" => self.send(words, Mode::Synchronous, id)?,
            "bsend" => self.send(words, Mode::Buffered, None)?,
            "ibsend" => self.send(words, Mode::Buffered, id)?,
            "recv" => self.receive(words, None)?,
            "irecv" => self.receive(words, id)?,
            "wait" => Action::Wait(self.name(words)?),
            "test" => Action::Test(self.name(words)?),
            "free" => Action::Free(self.name(words)?),
            "waitall" => {
                Action::WaitAll(words.get(0).map(words::count).transpose()?.and_then(|it| it.try_into().ok()))
            }
            "waitany" => {
                self.note("the trace does not name the requests of waitAny, so any open one ends it");
                Action::WaitAny
            }
            "testall" | "testany" | "testsome" => {
                self.note("the trace does not name the requests of testall, testany or testsome, so they complete none");
                Action::Poll
            }
            "sendrecv" => return self.sendrecv(words),
            "init" => {
                self.default = if words.arguments.is_empty() { Datatype::BYTE } else { Datatype::DOUBLE };
                return Ok(());
            }
            _ if let Some(kind) = Kind::named(action) => return self.collective(kind, None, words, text),
            _ if let Some(kind) = action.strip_prefix('i').and_then(Kind::named) => {
                return self.collective(kind, id, words, text);
            }
            "" => bail!(Arg, "the rank is not followed by an action"),
            _ => bail!(Arg, "the action \"{}\" is unknown", excerpt(action)),
        };
        self.add(action);
        Ok(())
    }

    fn sent_bytes(&self, count: &str, datatype: Option<&str>) -> Result<usize> {
        known(datatype::bytes(count, self.default.or_named(datatype)?)?)
    }

    fn send(&self, words: &Words, mode: Mode, id: Option<u32>) -> Result<Action> {
        words.expect(3..=4, "dest tag count [datatype]")?;
        let (to, tag) = (peer(words.arguments[0])?, words::integer(words.arguments[1], "a tag")?);
        Ok(Action::Send { to, tag, len: self.sent_bytes(words.arguments[2], words.get(3))?, mode, id })
    }

    /// A message has the length that its sender gives it. A receive's count may even be negative, for an unknown one.
    fn receive(&self, words: &Words, id: Option<u32>) -> Result<Action> {
        words.expect(3..=4, "source tag count [datatype]")?;
        words::count(words.arguments[2].trim_start_matches('-'))?;
        self.default.or_named(words.get(3))?;
        let (from, tag) = (source(words.arguments[0])?, words::integer(words.arguments[1], "a tag")?);
        // SimGrid records no blocking receive from `MPI_PROC_NULL`.
        Ok(Action::Receive {
            from: if from == Source::Undefined && id.is_none() { Source::Any } else { from },
            tag,
            id,
        })
    }

    fn sendrecv(&mut self, words: &Words) -> Result {
        words.expect(4..=6, "sendcount dest recvcount source [sendtype recvtype]")?;
        let (to, len) = (peer(words.arguments[1])?, self.sent_bytes(words.arguments[0], words.get(4))?);
        let (from, me, tag, id) = (source(words.arguments[3])?, Some(self.rank), 0, SENDRECV);
        words::count(words.arguments[2])?;
        // With itself, it is a copy.
        if (to, from.rank()) != (me, me) {
            self.add(Action::Send { to, tag, len, mode: Mode::Standard, id: Some(id) });
            let from = if from == Source::Undefined { Source::Any } else { from };
            self.add(Action::Receive { from, tag, id: Some(id) });
            self.add(Action::Wait(Name { from: from.rank(), to: me, tag, id }));
            self.add(Action::Wait(Name { from: me, to, tag, id }));
        }
        Ok(())
    }

    fn name(&self, words: &Words) -> Result<Name> {
        words.expect(3..=3, "source dest tag")?;
        let (tag, id) = (words::integer(words.arguments[2], "a tag")?, words.id);
        Ok(match Kind::tagged(tag) {
            Some(kind) => Name::of_collective(kind, id),
            None => Name { from: peer(words.arguments[0])?, to: peer(words.arguments[1])?, tag, id },
        })
    }

    fn declare(&mut self, text: &str) -> Result {
        let (number, members) = first_word(text);
        let number = words::integer::<std::num::NonZeroU32>(number, "a number from 1 on")?.get();
        let key = (number, members.to_owned());
        let index = match self.comms.get_index_of(&key) {
            Some(index) => index,
            None => {
                let declaration = (Comm::parse(number, members)?, place(&self.files[self.file], self.line));
                self.comms.insert_full(key, declaration).0
            }
        };
        self.comms[index].0.rank_of(self.rank)?;
        self.declared.insert((self.rank, number), index as u32 + 1);
        Ok(())
    }

    fn collective(&mut self, kind: Kind, id: Option<u32>, words: &Words, text: &str) -> Result {
        let find = |number| {
            let missing = || error!(Arg, "rank {} has not declared the communicator {number}", self.rank);
            self.declared.get(&(self.rank, number)).copied().ok_or_else(missing)
        };
        let comm = words.comm.map_or(Ok(0), find)?;
        let call = self.unread.insert_full(Unread { kind, comm, arguments: text.to_owned() }).0 as u32;
        self.add(Action::Collective { call, id });
        Ok(())
    }

    fn finish(self) -> Result<Trace> {
        let Self { files, mut scripts, notes, default, unread, comms, .. } = self;
        let size = scripts.len() as u32;
        let exists = |rank: u32| {
            ensure!(rank < size, Arg, "there is no rank {rank}, as the trace has actions for {size}");
            Ok(())
        };
        let mut all = vec![Comm::new(0, (0..size).collect(), None)];
        for (comm, place) in comms.into_values() {
            let mut members = comm.local.iter().chain(comm.peers()).copied();
            members.try_for_each(exists).map_err(|cause| error!(Arg, "{place}: {cause}"))?;
            all.push(comm);
        }
        let mut calls = IndexSet::<Call, FxBuildHasher>::default();
        for (rank, script) in (0..).zip(&mut scripts) {
            let mut actions = Vec::with_capacity(script.actions.len());
            for (action, line) in mem::take(&mut script.actions) {
                let located = |cause| error!(Arg, "{}: {cause}", place(&files[script.file], line));
                match action {
                    Action::Collective { call, id } => {
                        let (call, flops) =
                            unread[call as usize].read(&all, rank, default).map_err(located)?;
                        actions
                            .push((Action::Collective { call: calls.insert_full(call).0 as u32, id }, line));
                        actions.extend((flops > 0.0).then_some((Action::Reduce(flops), line)));
                        continue;
                    }
                    Action::Send { to: Some(peer), .. }
                    | Action::Receive { from: Source::Rank(peer), .. } => exists(peer).map_err(located)?,
                    _ => {}
                }
                actions.push((action, line));
            }
            script.actions = actions;
        }
        let mut trace = Trace { files, scripts, calls: calls.into_iter().collect(), comms: all, notes };
        trace.define_sources().map(|()| trace)
    }
}

impl Unread {
    fn read(&self, comms: &[Comm], rank: u32, default: Datatype) -> Result<(Call, f64)> {
        let comm = &comms[self.comm as usize];
        let mut line = Line { words: Words::new(&self.arguments)?, comm, rank: comm.rank_of(rank)?, default };
        let (collective, flops) = line.read(self.kind)?;
        Ok((
            Call { comm: self.comm, kind: self.kind, is_overlapped: line.words.is_blocking, collective },
            flops,
        ))
    }
}
