//! The agent takes the orders for all windows of a process, so that idle windows cost its waits nothing.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_datatype::Buffer;
use tutti_engine::{Context, OpId, Pattern};
use tutti_error::{Class, Result};
use tutti_objects::{Process, Service};

use super::order::{self, Kind, LONGEST};
use super::target::{Rest, Stalled};
use crate::Window;

/// An order's source is a rank in its window, and its tag is that window's id.
pub const ORDERS: Context = Context::ORDERS;

/// The orders taken in one go, so that a busy origin does not keep a call from returning.
const BATCH: usize = 64;

/// What a process has once for all its windows. It does nothing while none of them has a far rank.
#[derive(Default)]
pub struct Agent {
    windows: RefCell<FxHashMap<u32, Rc<Window>>>,
    last_id: Cell<u32>,
    desk: RefCell<Option<Desk>>,
}

/// The state of an agent at work.
struct Desk {
    process: &'static Process,
    service: Rc<dyn Service>,
    inbox: Box<[u8]>,
    /// The receive that fills the inbox.
    receive: OpId,
    queues: Vec<Queue>,
}

/// The orders from one origin to one window that have stalled, and those behind them.
struct Queue {
    window: Rc<Window>,
    origin: u32,
    stalled: VecDeque<Stalled>,
    /// The kind of all that have stalled, if more of that kind need not wait for them.
    convoy: Option<Kind>,
    later: VecDeque<Box<[u8]>>,
}

/// No call can be told of a failure in someone else's order. An origin that has ended needs nothing more.
fn or_abort(rest: Result<Rest>) -> Rest {
    rest.unwrap_or_else(|error| if error.class() == Class::ProcAborted { None } else { panic!("{error}") })
}

impl Queue {
    fn advance(&mut self) -> bool {
        let (process, mut moved) = (self.window.comm.process, false);
        while let Some(first) = self.stalled.pop_front_if(|first| first.activity.is_done(process)) {
            if let Some(rest) = or_abort(self.window.resume(first.activity, first.then)) {
                self.stalled.push_front(rest);
            }
            moved = true;
        }
        while self.later.front().is_some_and(|order| self.admits(order))
            && let Some(order) = self.later.pop_front()
        {
            self.convoy = order::convoy(&order);
            self.stalled.extend(or_abort(self.window.carry_out(self.origin, &order)));
            moved = true;
        }
        moved
    }

    fn admits(&self, order: &[u8]) -> bool {
        self.stalled.is_empty() || self.convoy.is_some() && self.convoy == order::convoy(order)
    }
}

fn listen(process: &Process, inbox: &mut [u8]) -> OpId {
    // SAFETY: the inbox is not read or freed until the receive has ended.
    let buffer = unsafe { Buffer::bytes(inbox.as_mut_ptr(), inbox.len()) };
    process.engine().receive(None, Pattern::new(ORDERS, None, None), buffer.into())
}

impl Agent {
    pub(crate) fn new_id(&self) -> u32 {
        loop {
            self.last_id.set((self.last_id.get() + 1) % u32::MAX);
            if !self.windows.borrow().contains_key(&self.last_id.get()) {
                return self.last_id.get();
            }
        }
    }

    pub(super) fn admit(&'static self, window: &Rc<Window>) {
        self.windows.borrow_mut().insert(window.id(), window.clone());
        self.desk.borrow_mut().get_or_insert_with(|| {
            let (process, service, mut inbox) =
                (window.comm.process, Rc::new(Visit(self)), vec![0; LONGEST].into_boxed_slice());
            process.add_service(service.clone());
            Desk { process, service, receive: listen(process, &mut inbox), inbox, queues: Vec::new() }
        });
    }

    /// Lets go of a window that no more orders will come for.
    pub(super) fn dismiss(&self, window: &Window) {
        let process = window.comm.process;
        let is_its = |queue: &Queue| std::ptr::eq(&*queue.window, window);
        process.wait_until(|| !self.desk.borrow().iter().flat_map(|desk| &desk.queues).any(is_its));
        self.windows.borrow_mut().remove(&window.id());
        if self.windows.borrow().is_empty()
            && let Some(desk) = self.desk.take()
        {
            process.remove_service(&*desk.service);
            process.engine().cancel_receive(desk.receive);
            process.complete(desk.receive);
        }
    }

    /// Does what it can without waiting. Returns whether there was anything.
    fn work(&self) -> bool {
        let Some(desk) = &mut *self.desk.borrow_mut() else { return false };
        let mut moved = false;
        desk.queues.retain_mut(|queue| {
            moved |= queue.advance();
            !queue.stalled.is_empty()
        });
        for _ in 0..BATCH {
            let Some(outcome) = desk.process.engine().finish(desk.receive) else { break };
            let (origin, order) = (outcome.source, &desk.inbox[..outcome.len]);
            if let (Some(window), None) = (self.windows.borrow().get(&outcome.tag), outcome.error) {
                match desk.queues.iter_mut().find(|it| it.origin == origin && Rc::ptr_eq(&it.window, window))
                {
                    Some(queue) => queue.later.push_back(order.into()),
                    None => {
                        if let Some(first) = or_abort(window.carry_out(origin, order)) {
                            desk.queues.push(Queue {
                                window: window.clone(),
                                origin,
                                stalled: [first].into(),
                                convoy: order::convoy(order),
                                later: VecDeque::new(),
                            });
                        }
                    }
                }
            }
            desk.receive = listen(desk.process, &mut desk.inbox);
            moved = true;
        }
        moved
    }
}

/// The agent, as the program's calls and the progress thread run it.
struct Visit(&'static Agent);

impl Service for Visit {
    fn serve(&self) -> bool {
        self.0.work()
    }

    fn serve_in_background(&self) -> bool {
        self.0.work()
    }
}
