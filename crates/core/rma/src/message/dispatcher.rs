//! One dispatcher receives the commands for all windows in a shard, so that idle windows cost its waits nothing.
//! A command's source is a rank in its window, and its tag is that window's id.

use std::any::Any;
use std::collections::VecDeque;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;
use tutti_engine::{Context, Pattern};
use tutti_error::Result;
use tutti_objects::{Engines, ServiceSlot, ServiceTransfer, ShardService, buffer_of};

use super::command::{self, Kind, LONGEST};
use super::target::{Suspended, is_end_of_origin};
use super::{Messenger, WindowState};
use crate::Targets;

/// The commands taken in one go, so that a busy origin does not keep a call from returning.
const BATCH: usize = 64;

pub struct Dispatcher {
    commands: Pattern,
    windows: Windows,
    inbox: Box<[u8]>,
    /// The receive that fills the inbox.
    receive: ServiceTransfer,
    queues: Vec<Queue>,
    /// The ids of the windows that may have grants to tell of.
    granting: Vec<u32>,
}

// SAFETY: it has no `Rc`, its targets are `Sync`, and the addresses in its buffers are its own or the program's, for any thread.
unsafe impl Send for Dispatcher {}

/// By their ids.
#[derive(Default)]
struct Windows(FxHashMap<u32, (NonNull<Targets>, WindowState)>);

impl Windows {
    #[inline]
    fn get<'a, 'e>(&'a mut self, id: u32, engines: &'a mut Engines<'e>) -> Option<Messenger<'a, 'e>> {
        let (targets, state) = self.0.get_mut(&id)?;
        // SAFETY: whoever has added the window vouches for it.
        Some(Messenger { targets: unsafe { targets.as_ref() }, state, engines })
    }
}

/// The commands from one origin to one window that are suspended, and those that must wait: behind them, or for engines that reach the origin.
struct Queue {
    window: u32,
    origin: u32,
    suspended: VecDeque<Suspended>,
    /// The kind of all that are suspended, if more of that kind need not wait for them.
    concurrent: Option<Kind>,
    later: VecDeque<Box<[u8]>>,
}

/// No call can be told of a failure in another process's command.
fn or_abort(rest: Result<Option<Suspended>>) -> Option<Suspended> {
    rest.unwrap_or_else(|error| if is_end_of_origin(&error) { None } else { panic!("{error}") })
}

impl Queue {
    fn advance(&mut self, window: &mut Messenger) -> bool {
        if !window.reaches(self.origin) {
            return false;
        }
        let mut moved = false;
        while let Some(outcome) =
            self.suspended.front().and_then(|first| window.engines.finish(first.transfer))
        {
            let first = self.suspended.pop_front().expect("it has just ended");
            if let Some(rest) = or_abort(window.resume(outcome, first.then)) {
                self.suspended.push_front(rest);
            }
            moved = true;
        }
        while let Some(command) = self.later.pop_front_if(|next| {
            self.suspended.is_empty()
                || self.concurrent.is_some() && self.concurrent == command::concurrent_kind(next)
        }) {
            self.concurrent = command::concurrent_kind(&command);
            self.suspended.extend(or_abort(window.execute(self.origin, &command)));
            moved = true;
        }
        moved
    }
}

fn post_receive(engines: &mut Engines, commands: Pattern, inbox: &mut [u8]) -> ServiceTransfer {
    // SAFETY: the inbox is not read or freed until the receive has ended.
    engines.receive(None, commands, unsafe { buffer_of(inbox) })
}

/// Notes a window that has just executed commands, if it has grants to tell of.
fn note_grants(granting: &mut Vec<u32>, window: &Messenger) {
    if !window.state.granted.is_empty() && !granting.contains(&window.targets.id()) {
        granting.push(window.targets.id());
    }
}

impl Dispatcher {
    pub fn new(shard: u8, engines: &mut Engines) -> Self {
        let (commands, mut inbox) =
            (Pattern::new(Context::RMA.in_shard(shard), None, None), vec![0; LONGEST].into_boxed_slice());
        let (receive, (windows, queues, granting)) =
            (post_receive(engines, commands, &mut inbox), Default::default());
        Self { commands, windows, inbox, receive, queues, granting }
    }

    #[inline]
    pub fn of(service: &mut ServiceSlot) -> Option<&mut Self> {
        (service.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// # Safety
    /// The window stays where it is until it has been removed.
    pub unsafe fn add(&mut self, targets: &Targets) {
        self.windows.0.insert(targets.id(), (targets.into(), WindowState::default()));
    }

    /// Removes a window, unless it still has commands. Tells whether it has.
    pub fn try_remove(&mut self, id: u32) -> bool {
        let is_idle = self.queues.iter().all(|queue| queue.window != id);
        is_idle.then(|| self.windows.0.remove(&id)).is_some()
    }

    /// Its receive, if it has no window left. That must end before it is dropped.
    pub fn receive_if_idle(&self) -> Option<ServiceTransfer> {
        self.windows.0.is_empty().then_some(self.receive)
    }

    #[inline]
    pub(super) fn messenger<'a, 'e>(
        &'a mut self,
        id: u32,
        engines: &'a mut Engines<'e>,
    ) -> Option<Messenger<'a, 'e>> {
        self.windows.get(id, engines)
    }

    /// Executes the command of so many bytes in the inbox, or queues it.
    fn dispatch(&mut self, engines: &mut Engines, (id, origin): (u32, u32), len: usize) {
        let (Some(mut window), command) = (self.windows.get(id, engines), &self.inbox[..len]) else { return };
        if let Some(queue) = self.queues.iter_mut().find(|it| (it.window, it.origin) == (id, origin)) {
            return queue.later.push_back(command.into());
        }
        let (suspended, later) = if window.reaches(origin) {
            let rest = or_abort(window.execute(origin, command));
            note_grants(&mut self.granting, &window);
            let Some(first) = rest else { return };
            ([first].into(), VecDeque::new())
        } else {
            (VecDeque::new(), [command.into()].into())
        };
        self.queues.push(Queue {
            window: id,
            origin,
            suspended,
            concurrent: command::concurrent_kind(command),
            later,
        });
    }
}

impl ShardService for Dispatcher {
    fn serve(&mut self, engines: &mut Engines) -> bool {
        let mut moved = false;
        self.queues.retain_mut(|queue| {
            let mut window = self.windows.get(queue.window, engines).expect("it stays while it has commands");
            moved |= queue.advance(&mut window);
            note_grants(&mut self.granting, &window);
            !(queue.suspended.is_empty() && queue.later.is_empty())
        });
        for _ in 0..if engines.can_receive() { BATCH } else { 0 } {
            let Some(outcome) = engines.finish(self.receive) else { break };
            if outcome.error.is_none() {
                self.dispatch(engines, (outcome.tag, outcome.source), outcome.len);
            }
            self.receive = post_receive(engines, self.commands, &mut self.inbox);
            moved = true;
        }
        self.granting.retain(|&id| self.windows.get(id, engines).is_some_and(|mut it| !it.send_grants()));
        moved
    }
}
