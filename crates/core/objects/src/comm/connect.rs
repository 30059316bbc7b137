//! Connecting to processes of other jobs.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use bstr::BStr;
use tutti_error::{Error, Result, error};
use tutti_router::port::{Port, PortConnection, PortName};

use crate::process::ports::{explain, parse_port};
use crate::{Comm, Info, Process};

/// How long a client waits to be accepted, with no hint.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

/// The `timeout` hint, in seconds. One too long to count, such as `inf`, is as good as for ever.
fn timeout(hints: &Info) -> Option<Duration> {
    let seconds = hints.hint("timeout").filter(|&seconds: &f64| seconds >= 0.0)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

impl Process {
    pub(crate) fn accept(
        &'static self,
        port: Arc<Port>,
        timeout: Option<Duration>,
    ) -> Result<PortConnection> {
        let name = port.name().clone();
        self.wait_in_thread(move || port.accept(timeout))
            .map_err(|cause| error!(Port, "no client has come to \"{name}\": {cause}"))
    }

    pub(crate) fn connect(
        &'static self,
        name: PortName,
        timeout: Option<Duration>,
    ) -> Result<PortConnection> {
        let (text, settings) = (name.to_string(), self.settings.clone());
        self.wait_in_thread(move || name.connect(&settings, timeout)).map_err(|cause| {
            let cause = explain(&cause, "it is closed");
            error!(Port, "cannot connect to \"{text}\": {cause}")
        })
    }
}

impl Comm {
    /// Makes an intercommunicator with the group at the other end of the connection that the root gets.
    pub(crate) fn intercomm_over(
        &self,
        root: u32,
        get_connection: impl FnOnce() -> Result<PortConnection>,
    ) -> Result<Self> {
        self.require_root(root)?;
        self.process.require_real()?;
        let connection = (self.rank == root).then(|| get_connection().map(Arc::new));
        self.make_intercomm(root, |ours| {
            let (connection, ours) = (connection.clone().expect("only the root exchanges")?, ours.to_vec());
            self.process.wait_in_thread(move || connection.exchange(&ours)).map_err(|cause| {
                Error::new(
                    self.process.class_of_deaths(),
                    format_args!("the other group's root is gone: {cause}"),
                )
            })
        })
    }

    pub(crate) fn require_root(&self, root: u32) -> Result {
        self.require_intra()?;
        self.peer("root", root).map(drop).map_err(|cause| error!(Root, "{cause}"))
    }

    /// `MPI_Comm_accept`. On the root, `port` gives a port's name and hints.
    pub fn accept<'a>(&self, root: u32, port: impl FnOnce() -> Result<(&'a BStr, Info)>) -> Result<Self> {
        self.intercomm_over(root, || {
            let (name, hints) = port()?;
            self.process.accept(self.process.port(name)?, timeout(&hints))
        })
    }

    /// `MPI_Comm_connect`. On the root, `port` gives a port's name and hints.
    pub fn connect<'a>(&self, root: u32, port: impl FnOnce() -> Result<(&'a BStr, Info)>) -> Result<Self> {
        self.intercomm_over(root, || {
            let (name, hints) = port()?;
            self.process.connect(parse_port(name)?, timeout(&hints).or(Some(CONNECT_TIMEOUT)))
        })
    }

    /// `MPI_Comm_join`, on a communicator of one. There is none for a process that is out of reach.
    pub fn join(&self, socket: OwnedFd) -> Result<Option<Self>> {
        self.process.require_real()?;
        let settings = self.process.settings.clone();
        let connection =
            self.process.wait_in_thread(move || tutti_router::port::join(socket.as_fd(), &settings));
        let connection = connection.map_err(|cause| error!(Other, "cannot join through fd: {cause}"))?;
        connection.map(|connection| self.intercomm_over(0, || Ok(connection))).transpose()
    }
}
