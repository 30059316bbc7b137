//! The channel of an agent that a scheduler starts. Its standard streams are shared or lead nowhere, so it *calls back*
//! by TCP.
//!
//! Each end first proves that it knows a secret. That travels in the command's variables, where other users cannot
//! read it. PBS passes no variables on, but gives all tasks of a job a secret of its own.

use std::ffi::OsString;
use std::hash::Hash;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use siphasher::sip128::{Hasher128, SipHasher24};
use tutti_error::{Result, error};
use tutti_sys::random;

use crate::scheduler::{Scheduler, variable};

const SECRET: &str = "PMI_TUTTI_SECRET";
const PBS_SECRET: &str = "PBS_JOBCOOKIE";

/// How long an agent tries one address of the host that it calls.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) type Proof = [u8; 16];

/// What both ends know.
pub(crate) struct Key {
    secret: String,
    /// Keeps a proof from being used twice. It is on the command line.
    nonce: u64,
}

impl Key {
    /// For one command of a scheduler, whose variables it completes.
    pub fn new(scheduler: Scheduler, env: &mut Vec<(OsString, OsString)>) -> Result<Self> {
        env.retain(|(name, _)| name != SECRET);
        let secret = if matches!(scheduler, Scheduler::Pbs | Scheduler::Torque) {
            let cookie = env.iter().find(|(name, value)| name == PBS_SECRET && !value.is_empty());
            let missing = || error!(Spawn, "{PBS_SECRET} is not set; --launcher ssh does without");
            cookie.ok_or_else(missing)?.1.to_string_lossy().into_owned()
        } else {
            let secret = format!("{:016x}{:016x}", random(), random());
            env.push((SECRET.into(), secret.clone().into()));
            secret
        };
        Ok(Self { secret, nonce: random() })
    }

    /// The arguments of an agent that is to call this host. Without a `node`, it has the name from Slurm.
    pub fn arguments(&self, port: u16, node: Option<&str>) -> Vec<OsString> {
        let words = [tutti_sys::host(), port.to_string(), self.nonce.to_string()];
        words.into_iter().chain(node.map(Into::into)).map(Into::into).collect()
    }

    /// What the agent of `node` sends first, and the answer.
    pub fn proofs(&self, node: &str) -> [Proof; 2] {
        let key = SipHasher24::new().hash(self.secret.as_bytes()).as_bytes();
        [0u8, 1].map(|role| {
            let mut hasher = SipHasher24::new_with_key(&key);
            (role, self.nonce, node.to_ascii_lowercase()).hash(&mut hasher);
            hasher.finish128().as_bytes()
        })
    }
}

/// Calls the agent that these [`Key::arguments`] name. There is no connection if it no longer awaits this one.
pub(crate) fn call(arguments: &[OsString]) -> Result<Option<TcpStream>> {
    let wrong = || error!(Arg, "{} is only for Tutti's own use", crate::AGENT_FLAG);
    let words: Vec<_> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let (host, port, nonce, node) = match &words[..] {
        [host, port, nonce, node] => (host.clone(), port, nonce, node.clone()),
        // This is the address from which `srun` has reached the node, so it needs no name service.
        [host, port, nonce] => {
            let host = variable("SLURM_LAUNCH_NODE_IPADDR").unwrap_or(host.clone());
            (host, port, nonce, variable("SLURMD_NODENAME").ok_or_else(wrong)?)
        }
        _ => return Err(wrong()),
    };
    let secret = variable(SECRET).or_else(|| variable(PBS_SECRET));
    let secret = secret.ok_or_else(|| error!(Other, "the scheduler has not passed {SECRET} on"))?;
    let key = Key { secret, nonce: nonce.parse().map_err(|_| wrong())? };
    let port = port.parse().map_err(|_| wrong())?;
    connect(&host, port).and_then(|stream| greet(stream, key.proofs(&node))).map_err(|cause| {
        error!(
            Other,
            "the agent on {node} cannot call {host} at port {port}: {cause}; --launcher ssh needs no port"
        )
    })
}

fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut outcome = Err(ErrorKind::NotFound.into());
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    outcome
}

fn greet(mut stream: TcpStream, [ours, expected]: [Proof; 2]) -> io::Result<Option<TcpStream>> {
    let mut theirs = Proof::default();
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(tutti_settings::Settings::default().link_timeout))?;
    match stream.write_all(&ours).and_then(|()| stream.read_exact(&mut theirs)) {
        Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => Ok(None),
        Ok(()) if theirs != expected => Err(io::Error::other("a stranger has answered")),
        outcome => outcome.map(|()| Some(stream)),
    }
}
