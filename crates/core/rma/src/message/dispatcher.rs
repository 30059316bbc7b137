//! One dispatcher receives the commands for all windows of a process, so that idle windows cost its waits nothing.
//! A command's source is a rank in its window, and its tag is that window's id.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::iter;
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use tutti_engine::{Context, OpId, Pattern};
use tutti_error::Result;
use tutti_objects::{Process, Service, buffer_of};

use super::command::{self, Kind, LONGEST};
use super::target::{Suspended, is_end_of_origin};
use crate::Window;

/// The commands taken in one go, so that a busy origin does not keep a call from returning.
const BATCH: usize = 64;

/// A service of the process for as long as any of its windows is reached by messages.
struct Dispatcher(RefCell<State>);

struct State {
    process: &'static Process,
    windows: FxHashMap<u32, Rc<Window>>,
    inbox: Box<[u8]>,
    /// The receive that fills the inbox.
    receive: OpId,
    queues: Vec<Queue>,
    /// How many deaths the windows' locks have been told of.
    deaths: usize,
}

/// The commands from one origin to one window that are suspended, and those behind them.
struct Queue {
    window: Rc<Window>,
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
    fn advance(&mut self) -> bool {
        let (process, mut moved) = (self.window.comm.process, false);
        while let Some(first) = self.suspended.pop_front_if(|first| first.activity.is_done(process)) {
            if let Some(rest) = or_abort(self.window.resume(first.activity, first.then)) {
                self.suspended.push_front(rest);
            }
            moved = true;
        }
        while let Some(command) = self.later.pop_front_if(|next| {
            self.suspended.is_empty()
                || self.concurrent.is_some() && self.concurrent == command::concurrent_kind(next)
        }) {
            self.concurrent = command::concurrent_kind(&command);
            self.suspended.extend(or_abort(self.window.execute(self.origin, &command)));
            moved = true;
        }
        moved
    }
}

fn post_receive(process: &Process, inbox: &mut [u8]) -> OpId {
    // SAFETY: the inbox is not read or freed until the receive has ended.
    process.engine().receive(None, Pattern::new(Context::RMA, None, None), unsafe { buffer_of(inbox) }.into())
}

/// An id that none of this process's windows has.
pub fn new_window_id(process: &Process) -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let dispatcher = process.service::<Dispatcher>();
    let is_free = |id: &u32| dispatcher.as_ref().is_none_or(|it| !it.0.borrow().windows.contains_key(id));
    iter::repeat_with(|| NEXT.fetch_add(1, Relaxed) % u32::MAX).find(is_free).expect("the search has no end")
}

pub fn add(window: &Rc<Window>) {
    let process = window.comm.process;
    let dispatcher = process.service().unwrap_or_else(|| {
        let (mut inbox, (windows, queues)) = (vec![0; LONGEST].into_boxed_slice(), Default::default());
        let state =
            State { process, windows, receive: post_receive(process, &mut inbox), inbox, queues, deaths: 0 };
        let dispatcher = Rc::new(Dispatcher(RefCell::new(state)));
        process.add_service(dispatcher.clone());
        dispatcher
    });
    dispatcher.0.borrow_mut().windows.insert(window.id(), window.clone());
}

/// Removes a window that no more commands will come for.
pub fn remove(window: &Window) {
    let process = window.comm.process;
    let Some(dispatcher) = process.service::<Dispatcher>() else { return };
    let state = &dispatcher.0;
    process.wait_until(|| !state.borrow().queues.iter().any(|queue| std::ptr::eq(&*queue.window, window)));
    state.borrow_mut().windows.remove(&window.id());
    if state.borrow().windows.is_empty() {
        let receive = state.borrow().receive;
        process.remove_service(&*dispatcher);
        process.engine().cancel_receive(receive);
        process.complete(receive);
    }
}

impl Service for Dispatcher {
    fn serve_in_background(&self) -> bool {
        let State { process, windows, inbox, receive, queues, deaths } = &mut *self.0.borrow_mut();
        let mut moved = false;
        if process.is_fault_tolerant() {
            process.engine().notice_deaths();
            let known = *deaths;
            for window in windows.values() {
                *deaths = known;
                window.evict_dead(window.comm.rank, deaths);
            }
        }
        queues.retain_mut(|queue| {
            moved |= queue.advance();
            !queue.suspended.is_empty()
        });
        for _ in 0..BATCH {
            let Some(outcome) = process.engine().finish(*receive) else { break };
            let (origin, command) = (outcome.source, &inbox[..outcome.len]);
            if let (Some(window), None) = (windows.get(&outcome.tag), outcome.error) {
                match queues.iter_mut().find(|it| it.origin == origin && Rc::ptr_eq(&it.window, window)) {
                    Some(queue) => queue.later.push_back(command.into()),
                    None => queues.extend(or_abort(window.execute(origin, command)).map(|first| Queue {
                        window: window.clone(),
                        origin,
                        suspended: [first].into(),
                        concurrent: command::concurrent_kind(command),
                        later: VecDeque::new(),
                    })),
                }
            }
            *receive = post_receive(process, inbox);
            moved = true;
        }
        moved
    }
}
