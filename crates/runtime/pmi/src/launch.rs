//! The description of a job to start, and its form as a `spawn` message.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tutti_error::{Result, bail, ensure, error};

use crate::{MAX_FIELDS, MAX_LINE, Message, escape, unescape, unescape_text};

/// A host, and how many ranks it takes before the next one gets any.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host {
    /// Its name or address, as `ssh` takes it.
    pub name: String,
    /// At least 1.
    pub slots: u32,
}

/// One program of a job, and how many ranks run it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// A path, or a bare name to search for in `path`, `PATH` and the working directory.
    pub command: OsString,
    /// Its arguments, without the command.
    pub args: Vec<OsString>,
    /// How many ranks run it.
    pub ranks: u32,
    /// Where they run, if not on the launcher's hosts. Many programs may share one long list.
    pub hosts: Arc<[Host]>,
    /// Its working directory, if not the caller's.
    pub wdir: Option<PathBuf>,
    /// Directories to search first, separated by colons.
    pub path: Option<OsString>,
    /// Variables to set on top of the job's.
    pub env: Vec<(OsString, OsString)>,
    /// Whether it does without the job's variables.
    pub inherits_nothing: bool,
    /// Entries for its `MPI_INFO_ENV`, such as `mpi_initial_errhandler`.
    pub info: Vec<(String, String)>,
}

impl Program {
    /// A program without arguments.
    pub fn new(command: impl Into<OsString>, ranks: u32) -> Self {
        Self { command: command.into(), ranks, ..Self::default() }
    }

    /// The variables of its ranks, given those of the `job`. Of two with the same name the later counts.
    pub fn variables<'a>(
        &'a self,
        job: &'a [(OsString, OsString)],
    ) -> impl Iterator<Item = &'a (OsString, OsString)> {
        job.iter().filter(|_| !self.inherits_nothing).chain(&self.env)
    }

    /// The value of one of those.
    pub fn variable<'a>(&'a self, name: &str, job: &'a [(OsString, OsString)]) -> Option<&'a OsString> {
        self.variables(job).filter(|(other, _)| other == name).last().map(|(_, value)| value)
    }
}

/// All that a launcher needs to start a job; nothing comes from the launcher's own surroundings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The programs, in rank order.
    pub programs: Vec<Program>,
    /// The variables of every rank. Of two with the same name the later counts.
    pub env: Vec<(OsString, OsString)>,
    /// The caller's working directory, where relative paths start.
    pub directory: PathBuf,
    /// What the job's key-value store holds at the start.
    pub preput: Vec<(String, String)>,
}

impl Launch {
    /// The request to start this job. A field belongs to the `program` before it, if there is one.
    pub fn to_message(&self) -> Message {
        let mut message =
            Message::new("spawn").with("directory", escape(self.directory.as_os_str().as_encoded_bytes()));
        message = with_pairs(message, "preput", self.preput.iter().map(|(key, value)| (key, value)));
        message = with_variables(message, &self.env);
        for program in &self.programs {
            message = message.with("program", escape(program.command.as_encoded_bytes()));
            message = message.with("ranks", program.ranks);
            let hosts = program.hosts.iter().map(|host| (host.name.clone(), host.slots.to_string()));
            message = with_pairs(message, "host", hosts);
            let args = program.args.iter().map(|arg| ("arg", arg.as_os_str()));
            let wdir = program.wdir.iter().map(|wdir| ("wdir", wdir.as_os_str()));
            let path = program.path.iter().map(|path| ("path", path.as_os_str()));
            for (key, value) in args.chain(wdir).chain(path) {
                message = message.with(key, escape(value.as_encoded_bytes()));
            }
            message = with_variables(message, &program.env);
            if program.inherits_nothing {
                message = message.with("inherits", "nothing");
            }
            message = with_pairs(message, "info", program.info.iter().map(|(key, value)| (key, value)));
        }
        message
    }

    /// Refuses a launch whose message is too large for the other end.
    pub fn check_size(&self) -> Result {
        // A shared list of hosts is written out for each program, so those are counted first.
        let hosts: usize = self.programs.iter().map(|program| program.hosts.len()).sum();
        let fits = |message: Message| {
            message.fields().count() <= MAX_FIELDS && message.to_string().len() <= MAX_LINE
        };
        ensure!(
            hosts <= MAX_FIELDS && fits(self.to_message()),
            Spawn,
            "the hosts, arguments and variables exceed {MAX_FIELDS} in number or, once escaped, {MAX_LINE} bytes"
        );
        Ok(())
    }

    /// The inverse of [`Launch::to_message`].
    pub fn from_message(message: &Message) -> Result<Self> {
        let (mut launch, mut lists) = (Self::default(), Vec::new());
        for (key, value) in message.fields() {
            let bad = || error!(Spawn, "a spawn request has the bad {key} {value:.40}");
            let pair = || value.split_once(':').ok_or_else(bad);
            let variable = || pair().map(|(name, value)| (os_string(name), os_string(value)));
            let entry = || pair().map(|(key, value)| (unescape_text(key), unescape_text(value)));
            match (key, launch.programs.last_mut()) {
                ("directory", None) => launch.directory = os_string(value).into(),
                ("preput", None) => launch.preput.push(entry()?),
                ("env", None) => launch.env.push(variable()?),
                ("program", _) => {
                    launch.programs.push(Program::new(os_string(value), 0));
                    lists.push(Vec::new());
                }
                ("ranks", Some(program)) => program.ranks = value.parse().map_err(|_| bad())?,
                ("host", Some(_)) => {
                    let (name, slots) = entry()?;
                    let slots = slots.parse().ok().filter(|&slots| slots > 0).ok_or_else(bad)?;
                    lists[launch.programs.len() - 1].push(Host { name, slots });
                }
                ("arg", Some(program)) => program.args.push(os_string(value)),
                ("wdir", Some(program)) => program.wdir = Some(os_string(value).into()),
                ("path", Some(program)) => program.path = Some(os_string(value)),
                ("env", Some(program)) => program.env.push(variable()?),
                ("inherits", Some(program)) if value == "nothing" => program.inherits_nothing = true,
                ("info", Some(program)) => program.info.push(entry()?),
                _ => bail!(Spawn, "a spawn request has the unexpected field {key:.40}"),
            }
        }
        launch.programs.iter_mut().zip(lists).for_each(|(program, hosts)| program.hosts = hosts.into());
        Ok(launch)
    }
}

/// As its message, which unlike a derived form can hold a path of any bytes.
impl Serialize for Launch {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        self.to_message().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Launch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Self::from_message(&Message::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

fn with_pairs<T: AsRef<[u8]>>(message: Message, key: &str, pairs: impl Iterator<Item = (T, T)>) -> Message {
    pairs.fold(message, |message, (name, value)| message.with(key, [escape(name), escape(value)].join(":")))
}

fn with_variables(message: Message, variables: &[(OsString, OsString)]) -> Message {
    let bytes = variables.iter().map(|(name, value)| (name.as_encoded_bytes(), value.as_encoded_bytes()));
    with_pairs(message, "env", bytes)
}

fn os_string(word: &str) -> OsString {
    OsString::from_vec(unescape(word))
}
