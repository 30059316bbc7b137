//! The event loop on any other host, whose channel to the agent above is standard input and output, or a socket.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use tutti_error::{Error, Result, bail, ensure, error};
use tutti_sys::fd::{stdin, stdout, write};
use tutti_sys::poll::{Epoll, readable};

use crate::agent::Agent;
use crate::channel::Channel;
use crate::channel::frames::frame;
use crate::channel::heartbeat;
use crate::protocol::{Order, Report};

/// Works until the job has ended here and below. After an error, the caller kills what is left.
pub(crate) fn serve(
    frontend: &UnixStream,
    socket: Option<TcpStream>,
    env: Vec<(OsString, OsString)>,
) -> Result {
    let mut parent = Parent::new(socket).map_err(failed)?;
    while parent.orders.is_empty() {
        readable([parent.poller.as_fd()], Some(parent.channel.deadline())).map_err(failed)?;
        parent.receive(true)?;
    }
    let Some(Order::Setup(setup)) = parent.orders.pop_front() else {
        bail!(Other, "the first order is no setup")
    };
    parent.channel.set_timeout(setup.link_timeout);
    let mut agent = Agent::new(setup, env).map_err(failed)?;
    heartbeat::start();
    relay(&mut parent, &mut agent, frontend).map(|()| agent.leave()).inspect_err(|_| {
        parent.channel.send(&frame(&Report::Quit));
        // The signal that asks a job to end may also have killed `ssh`.
        _ = agent.await_handlers();
    })
}

/// Tells the agent above what an agent that has died cannot.
pub(crate) fn quit() {
    _ = write(stdout(), &frame(&Report::Quit));
}

fn relay(parent: &mut Parent, agent: &mut Agent, frontend: &UnixStream) -> Result {
    let mut done = false;
    loop {
        parent.orders.drain(..).for_each(|order| agent.execute(order));
        while let Some(report) = agent.next_report() {
            done |= matches!(report, Report::Done);
            parent.channel.send(&frame(&report));
        }
        if done && parent.channel.is_flushed() {
            parent.await_hang_up();
            return Ok(());
        }
        let fds = [Some(parent.poller.as_fd()), Some(frontend.as_fd()), None];
        let [is_ready, frontend_gone, _] =
            agent.wait(fds, Some(parent.channel.deadline())).map_err(failed)?;
        ensure!(!frontend_gone, Other, "the agent's mpiexec was killed");
        parent.receive(is_ready)?;
    }
}

fn failed(cause: std::io::Error) -> Error {
    error!(Other, "the agent failed: {cause}")
}

/// The agent above this one.
struct Parent {
    poller: Epoll,
    channel: Channel,
    is_socket: bool,
    orders: VecDeque<Order>,
}

impl Parent {
    fn new(socket: Option<TcpStream>) -> std::io::Result<Self> {
        let [input, output] = socket.as_ref().map_or([stdin(), stdout()], |socket| [socket.as_fd(); 2]);
        let (poller, mut channel) =
            (Epoll::new()?, Channel::new(tutti_settings::Settings::default().link_timeout));
        channel.attach([input.try_clone_to_owned()?, output.try_clone_to_owned()?], &poller, 0)?;
        Ok(Self { poller, channel, is_socket: socket.is_some(), orders: VecDeque::new() })
    }

    /// Closing a socket that has unread bytes would lose the reports that are still on their way.
    fn await_hang_up(&mut self) {
        while self.is_socket
            && readable([self.poller.as_fd()], Some(self.channel.deadline())).is_ok()
            && self.receive(true).is_ok()
        {}
    }

    fn receive(&mut self, is_ready: bool) -> Result {
        if is_ready {
            self.poller.tokens();
            self.channel.exchange(&self.poller);
        }
        while let Some(order) = self.channel.receive()? {
            self.orders.push_back(order);
        }
        ensure!(
            !self.channel.is_closed() && self.channel.beat(Instant::now()),
            Other,
            "the agent has lost its connection"
        );
        Ok(())
    }
}
