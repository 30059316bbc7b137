//! Reaching a target by messages, which any transport can carry.
//!
//! An origin sends *orders* (`order`, `origin`). The target's `agent` receives them, and the `target` carries out
//! those of each origin in their order. A short operand travels in its order; a long one follows as a
//! message of its own, straight from the origin's buffer into the window. Only an order that fetches is
//! answered, and an answer vouches for all orders before it; so a flush sends an order that fetches nothing.

#[expect(unsafe_code)]
mod agent;
mod order;
#[expect(unsafe_code)]
mod origin;
#[expect(unsafe_code)]
mod target;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use agent::Agent;
use order::Refusal;
use origin::Link;
pub use origin::{Claim, Completion};
use rustc_hash::FxHashMap;
use tutti_datatype::TypeMap;
use tutti_error::Result;
use tutti_objects::Comm;

use crate::{Window, hints};

/// A window's state for messages. Answers travel on the window's own communicator.
pub(crate) struct Post {
    agent: &'static Agent,
    /// Carries whatever is too long for an order.
    freight: Comm,
    /// The targets that have been sent anything.
    links: RefCell<FxHashMap<u32, Link>>,
    /// For each origin, the first refusal of an order without an answer that it has not been told of.
    refused: RefCell<FxHashMap<u32, Refusal>>,
    /// The last derived type that came, with its description. Programs repeat one.
    last_type: RefCell<Option<(Box<[u8]>, TypeMap)>>,
    needs_thread: Cell<bool>,
}

impl Post {
    pub fn new(agent: &'static Agent, freight: Comm) -> Self {
        let (links, refused, last_type, needs_thread) = Default::default();
        Self { agent, freight, links, refused, last_type, needs_thread }
    }

    /// The targets that may have something outstanding.
    pub fn correspondents(&self) -> Vec<u32> {
        self.links.borrow().iter().filter(|(_, link)| !link.is_settled()).map(|(&rank, _)| rank).collect()
    }

    fn set_needs_thread(&self, needs: bool) -> Result {
        if self.needs_thread.get() != needs {
            if needs {
                self.freight.process.retain_progress_thread()?
            } else {
                self.freight.process.release_progress_thread()
            }
            self.needs_thread.set(needs);
        }
        Ok(())
    }
}

impl Window {
    fn far(&self) -> &Post {
        self.post.as_ref().expect("a window with far targets has a post")
    }

    fn id(&self) -> u32 {
        self.targets[self.comm.rank as usize].id
    }

    /// Starts to take orders.
    pub(crate) fn open_post(self: &Rc<Self>) -> Result {
        self.post.as_ref().inspect(|post| post.agent.admit(self));
        self.review_thread()
    }

    /// Only locks let an origin depend on a target that is not in an MPI call of its own. A simulated target
    /// needs no thread, as its engine lives through the time for which it has computed.
    pub(crate) fn review_thread(&self) -> Result {
        let locks = self.hints.borrow().hint(hints::NO_LOCKS) != Some(true);
        self.post
            .as_ref()
            .map_or(Ok(()), |post| post.set_needs_thread(locks && !self.comm.process.is_simulated))
    }

    /// Waits until every order of this process's, signals included, has been carried out.
    pub(crate) fn drain_post(&self) -> Result {
        let Some(post) = &self.post else { return Ok(()) };
        post.links.borrow_mut().values_mut().for_each(Link::doubt);
        self.complete_far(post, &post.correspondents(), Completion::Remote)
    }

    pub(crate) fn close_post(&self) {
        if let Some(post) = &self.post {
            if post.needs_thread.take() {
                self.comm.process.release_progress_thread();
            }
            post.agent.dismiss(self);
        }
    }
}
