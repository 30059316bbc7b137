//! The event loop on any other host, whose orders come on standard input and whose reports go to standard output.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use rustix::stdio::{stdin, stdout};
use tutti_error::{Error, Result, bail, ensure, error};

use crate::agent::Agent;
use crate::channel::Link;
use crate::channel::frames::frame;
use crate::channel::heartbeat;
use crate::poll::{new_poller, readable, ready_tokens};
use crate::protocol::{Order, Report};

/// Works until the job has ended here and below. After an error, the caller kills what is left.
pub(crate) fn serve(owner: &UnixStream, env: Vec<(OsString, OsString)>) -> Result {
    let mut above = Above::new().map_err(failed)?;
    while above.orders.is_empty() {
        readable([above.poller.as_fd()], Some(above.link.deadline())).map_err(failed)?;
        above.listen(true)?;
    }
    let Some(Order::Setup(setup)) = above.orders.pop_front() else {
        bail!(Other, "the first order is no setup")
    };
    above.link.set_timeout(setup.link_timeout);
    let mut agent = Agent::new(setup, env).map_err(failed)?;
    heartbeat::start();
    relay(&mut above, &mut agent, owner).map(|()| agent.leave()).inspect_err(|_| {
        above.link.send(&frame(&Report::Quit));
        // The signal that asks a job to end may also have killed `ssh`.
        _ = agent.await_handlers();
    })
}

/// Tells the agent above what an agent that has died cannot.
pub(crate) fn quit() {
    _ = rustix::io::write(stdout(), &frame(&Report::Quit));
}

fn relay(above: &mut Above, agent: &mut Agent, owner: &UnixStream) -> Result {
    let mut done = false;
    loop {
        above.orders.drain(..).for_each(|order| agent.obey(order));
        while let Some(report) = agent.next_report() {
            done |= matches!(report, Report::Done);
            above.link.send(&frame(&report));
        }
        if done && above.link.is_flushed() {
            return Ok(());
        }
        let fds = [Some(above.poller.as_fd()), Some(owner.as_fd()), None];
        let [is_ready, owner_gone, _] = agent.wait(fds, Some(above.link.deadline())).map_err(failed)?;
        ensure!(!owner_gone, Other, "the agent's mpiexec was killed");
        above.listen(is_ready)?;
    }
}

fn failed(cause: std::io::Error) -> Error {
    error!(Other, "the agent failed: {cause}")
}

struct Above {
    poller: OwnedFd,
    link: Link,
    orders: VecDeque<Order>,
}

impl Above {
    fn new() -> std::io::Result<Self> {
        let poller = new_poller()?;
        let streams = [stdin().try_clone_to_owned()?, stdout().try_clone_to_owned()?];
        let link = Link::new(streams, tutti_settings::Settings::default().link_timeout, &poller, 0)?;
        Ok(Self { poller, link, orders: VecDeque::new() })
    }

    fn listen(&mut self, is_ready: bool) -> Result {
        if is_ready {
            ready_tokens(&self.poller).map_err(failed)?;
            self.link.exchange(&self.poller);
        }
        while let Some(order) = self.link.receive()? {
            self.orders.push_back(order);
        }
        ensure!(
            !self.link.is_closed() && self.link.beat(Instant::now()),
            Other,
            "the agent has lost its link"
        );
        Ok(())
    }
}
