//! A rank's side of a fault-tolerant launch: who has died, and ending some ranks while the others go on.

use std::fs::File;
use std::sync::OnceLock;

use tutti_error::{Result, error};
use tutti_launch::{DeathLog, Fate, RankId};
use tutti_pmi::{Message, escape, exit_status};

use crate::abort::begin_abort;
use crate::connection::Connection;
use crate::identity::{Identity, Launcher};

static DEATHS: OnceLock<Deaths> = OnceLock::new();

/// What the launcher tells of deaths, in all the jobs that it has started. Any thread may ask at any time.
pub struct Deaths {
    /// Who has ended. No rank is there that could still send, unless it is cut off with its host.
    pub log: DeathLog,
    /// A random number that tells this launch from others.
    pub launch: u64,
    /// This process.
    pub me: RankId,
}

/// Present once this process has joined a fault-tolerant job.
#[inline]
pub fn deaths() -> Option<&'static Deaths> {
    DEATHS.get()
}

pub(crate) fn subscribe(launcher: &mut Connection, rank: u32) -> Result {
    let reply = launcher.ask(&Message::new("deaths"), "deaths_result")?;
    let lacking = || error!(Other, "no descriptor is left for the log of deaths; see `ulimit -n`");
    let log = DeathLog::open(&File::from(launcher.attached.take().ok_or_else(lacking)?));
    let log = log.map_err(|cause| error!(Other, "cannot map the log of deaths: {cause}"))?;
    _ = DEATHS.set(Deaths {
        log,
        launch: reply.require("launch")?,
        me: RankId { job: reply.require("job")?, rank },
    });
    Ok(())
}

impl Deaths {
    /// The ranks that have died, in any job.
    pub fn dead(&self) -> impl Iterator<Item = RankId> {
        self.log.since(0).filter_map(|(id, fate)| (fate == Fate::Died).then_some(id))
    }

    /// Whether a rank of this process's own job has died.
    pub fn includes(&self, rank: u32) -> bool {
        self.dead().any(|id| id == RankId { rank, ..self.me })
    }

    /// Has the launcher end a rank that this one cannot reach. `cause` follows this rank's name in its report.
    pub fn expel(&self, rank: RankId, cause: &str) {
        // If the launcher is gone, so will this process be.
        _ = launcher().send(&request(&[rank], cause).to_string());
    }

    /// As [`abort`](crate::abort), but only this process and some `others` end.
    pub fn abort(&self, others: &[RankId], code: i32, message: &str) -> ! {
        begin_abort(code, message);
        let request = request(&[others, &[self.me]].concat(), message).with("exitcode", code);
        _ = launcher().send(&request.to_string());
        // The agent reads what a rank has sent before it reports its exit.
        tutti_sys::process::exit_at_once(exit_status(code))
    }
}

fn launcher() -> Connection {
    let Launcher::Pmi(Identity { socket, .. }) = Launcher::peek() else {
        unreachable!("it has sent the log")
    };
    Connection::new(socket)
}

fn request(ranks: &[RankId], message: &str) -> Message {
    let ranks = Vec::from_iter(ranks.iter().map(|RankId { job, rank }| format!("{job}.{rank}")));
    let message = escape(format!("{message:.2000}"));
    Message::new("expel").with("ranks", ranks.join(",")).with("message", message)
}
