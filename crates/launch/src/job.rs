//! One job as PMI-1 sees it: how far each rank has come, the key-value store and the fence.
//!
//! It does no I/O and never knows where a rank runs.

use std::collections::HashMap;

use tutti_error::{Result, bail, ensure};
use tutti_pmi::{Launch, Message, exit_status, unescape};

use crate::signals;

const MAX_KEY: usize = 64;
const MAX_VALUE: usize = 1024;

/// Who asked for a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    CommandLine,
    Spawn,
}

/// How a rank's process ended.
#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Code(u8),
    Signal(i32),
}

/// What a rank did that ends every job.
pub(crate) struct Failure {
    pub rank: usize,
    pub status: u8,
    /// Follows "rank R on HOST".
    pub cause: String,
}

/// What to do about a request.
pub(crate) enum Action {
    Nothing,
    Reply(Message),
    /// Tell every rank that the fence is complete.
    Release(Message),
    Spawn(Launch),
    Fail(Failure),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// It has not spoken, and may not be an MPI program at all.
    Silent,
    Joined,
    InFence,
    Finished,
}

struct Rank {
    stage: Stage,
    appnum: usize,
}

pub(crate) struct Job {
    name: String,
    origin: Origin,
    universe_size: u32,
    ranks: Vec<Rank>,
    values: HashMap<String, String>,
    /// Held back until the fence, so that a script's next program cannot overwrite what a slower
    /// rank of this one has yet to get.
    unfenced: HashMap<String, String>,
    in_fence: usize,
    /// The first rank that exited without ending the job, and its exit code. No fence can complete now.
    departed: Option<(usize, u8)>,
}

impl Job {
    pub fn new(name: String, launch: &Launch, origin: Origin, universe_size: u32) -> Self {
        let programs = launch.programs.iter().enumerate();
        let appnums = programs.flat_map(|(appnum, program)| (0..program.ranks).map(move |_| appnum));
        let ranks: Vec<_> = appnums.map(|appnum| Rank { stage: Stage::Silent, appnum }).collect();
        let mut values: HashMap<_, _> = launch.preput.iter().cloned().collect();
        // How MPICH's programs learn that all ranks share one host.
        values.insert("PMI_process_mapping".into(), format!("(vector,(0,1,{}))", ranks.len()));
        Self {
            name,
            origin,
            universe_size,
            ranks,
            values,
            unfenced: HashMap::new(),
            in_fence: 0,
            departed: None,
        }
    }

    /// Whether a rank is between the start and the finish of MPI.
    pub fn is_active(&self, rank: usize) -> bool {
        matches!(self.ranks[rank].stage, Stage::Joined | Stage::InFence)
    }

    /// An error means that the rank broke the protocol.
    pub fn request(&mut self, rank: usize, request: &Message) -> Result<Action> {
        let success = |command| Message::new(command).with("rc", 0);
        let reply = match (request.command(), self.ranks[rank].stage) {
            ("abort", _) => return Ok(Action::Fail(aborted(rank, request))),
            // A job's only rank may start over, as it does when a debugger runs it again.
            ("init", _) if !self.is_active(rank) || self.ranks.len() == 1 => {
                let version: u32 = request.require("pmi_version")?;
                ensure!(version == 1, Other, "it asked for PMI-{version}, but only PMI-1 is served");
                self.ranks[rank].stage = Stage::Joined;
                success("response_to_init").with("pmi_version", 1).with("pmi_subversion", 1)
            }
            ("init", _) => {
                let cause = "started a second MPI program before the first had finalized".to_owned();
                return Ok(Action::Fail(Failure { rank, status: 1, cause }));
            }
            (command, Stage::Silent | Stage::Finished | Stage::InFence) => {
                bail!(Other, "it sent {command:.40} before init or during a barrier")
            }
            ("get_maxes", _) => success("maxes")
                .with("kvsname_max", 256)
                .with("keylen_max", MAX_KEY)
                .with("vallen_max", MAX_VALUE),
            ("get_my_kvsname", _) => success("my_kvsname").with("kvsname", &self.name),
            ("get_appnum", _) => success("appnum").with("appnum", self.ranks[rank].appnum),
            ("get_universe_size", _) => success("universe_size").with("size", self.universe_size),
            ("put", _) => {
                let (key, value): (String, String) = (request.require("key")?, request.require("value")?);
                let fits = key.len() <= MAX_KEY && value.len() <= MAX_VALUE;
                ensure!(fits, Other, "it put a key over {MAX_KEY} bytes or a value over {MAX_VALUE}");
                self.unfenced.insert(key, value);
                success("put_result")
            }
            ("get", _) => match self.values.get(&request.require::<String>("key")?) {
                Some(value) => success("get_result").with("value", value),
                None => Message::new("get_result").with("rc", -1).with("msg", "key_not_found"),
            },
            ("barrier_in", _) => return Ok(self.enter_fence(rank)),
            ("spawn", _) => return Launch::from_message(request).map(Action::Spawn),
            ("finalize", _) => {
                self.ranks[rank].stage = Stage::Finished;
                success("finalize_ack")
            }
            (command, _) => bail!(Other, "it sent the unsupported command {command:.40}"),
        };
        Ok(Action::Reply(reply))
    }

    /// Notes the end of a rank, which may be the end of the job.
    pub fn exited(&mut self, rank: usize, exit: Exit) -> Option<Failure> {
        let (status, cause) = match (exit, self.ranks[rank].stage) {
            (Exit::Signal(signal), _) => {
                (signals::exit_status(signal), format!("was killed by {}", signals::describe(signal)))
            }
            (Exit::Code(code), Stage::Joined | Stage::InFence) => {
                (code.max(1), format!("exited with code {code} without finalizing MPI"))
            }
            (Exit::Code(code @ 1..), Stage::Silent) => (code, format!("exited with code {code}")),
            (Exit::Code(_), Stage::Silent) if self.origin == Origin::Spawn => {
                (1, "exited without initializing MPI, while its parent waits for it".to_owned())
            }
            (Exit::Code(code), _) => {
                self.departed.get_or_insert((rank, code));
                return self.stranded();
            }
        };
        Some(Failure { rank, status, cause })
    }

    fn enter_fence(&mut self, rank: usize) -> Action {
        self.ranks[rank].stage = Stage::InFence;
        self.in_fence += 1;
        if self.in_fence < self.ranks.len() {
            return self.stranded().map_or(Action::Nothing, Action::Fail);
        }
        self.in_fence = 0;
        self.ranks.iter_mut().for_each(|rank| rank.stage = Stage::Joined);
        self.values.extend(self.unfenced.drain());
        Action::Release(Message::new("barrier_out").with("rc", 0))
    }

    fn stranded(&self) -> Option<Failure> {
        let (rank, code) = self.departed.filter(|_| self.in_fence > 0)?;
        let cause = format!("exited with code {code} while other ranks wait for it to initialize MPI");
        Some(Failure { rank, status: code.max(1), cause })
    }
}

fn aborted(rank: usize, request: &Message) -> Failure {
    let code = request.require("exitcode").unwrap_or(1);
    let mut cause = format!("aborted with code {code}");
    if let Some(message) = request.get("message").filter(|message| !message.is_empty()) {
        cause = format!("{cause}: {}", String::from_utf8_lossy(&unescape(message)));
    }
    Failure { rank, status: exit_status(code), cause }
}
