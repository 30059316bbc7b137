//! The process's windows that are reached by messages. It keeps them alive for their dispatchers, and has those work in every wait.

use std::cell::{Cell, RefCell};
use std::iter;
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use tutti_objects::{Process, Service, ServiceAccess};

use super::ByMessages;
use super::dispatcher::Dispatcher;
use crate::Window;

/// A service of the process for as long as it has any.
struct Registry {
    process: &'static Process,
    windows: RefCell<FxHashMap<u32, Rc<Window>>>,
    /// A bit for the number of each shard that has a dispatcher.
    shards: Cell<u32>,
    /// How many deaths the windows' locks have been told of.
    deaths: Cell<usize>,
}

/// An id that none of this process's windows has.
pub fn new_window_id(process: &Process) -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    let registry = process.service::<Registry>();
    let is_free = |id: &u32| registry.as_ref().is_none_or(|it| !it.windows.borrow().contains_key(id));
    iter::repeat_with(|| NEXT.fetch_add(1, Relaxed) % u32::MAX).find(is_free).expect("the search has no end")
}

pub fn add(window: &Rc<Window>) {
    let (process, shard) = (window.comm.process, window.targets.messaging().shard);
    let registry = process.service().unwrap_or_else(|| {
        let (windows, shards, deaths) = Default::default();
        let registry = Rc::new(Registry { process, windows, shards, deaths });
        process.add_service(registry.clone());
        registry
    });
    registry.windows.borrow_mut().insert(window.targets.id(), window.clone());
    registry.shards.update(|shards| shards | 1 << shard);
    ServiceAccess::Locked(process, shard).lend(None, |service, engines| {
        service.get_or_insert_with(|| Box::new(Dispatcher::new(shard, engines)));
        // SAFETY: the registry keeps the window until it has left its dispatcher.
        unsafe { Dispatcher::of(service).expect("it has one").add(&window.targets) };
    });
}

/// Removes a window that no more commands will come for. The caller holds the library's lock.
pub fn remove(process: &'static Process, ByMessages { targets, access }: ByMessages) {
    let (id, shard) = (targets.id(), targets.messaging().shard);
    let Some(registry) = process.service::<Registry>() else { return };
    access.wait_until(&mut |service, _| Dispatcher::of(service).is_none_or(|it| it.try_remove(id)));
    registry.windows.borrow_mut().remove(&id);
    if registry.windows.borrow().is_empty() {
        process.remove_service(&*registry);
    }
    let idle =
        access.lend(None, |service, _| Some((Dispatcher::of(service)?.receive_if_idle()?, service.take()?)));
    if let Some((receive, _dispatcher)) = idle {
        registry.shards.update(|shards| shards & !(1 << shard));
        let mut receive = receive.into_activity(shard);
        _ = receive.cancel(process);
        receive.wait(process);
    }
}

impl Service for Registry {
    fn serve_in_background(&self) -> bool {
        if self.process.is_fault_tolerant() {
            self.process.engine().notice_deaths();
            let known = self.deaths.get();
            for window in self.windows.borrow().values() {
                let mut deaths = known;
                window.evict_dead(window.comm.rank, &mut deaths);
                self.deaths.set(deaths);
            }
        }
        let (mut shards, mut moved) = (self.shards.get(), false);
        while shards != 0 {
            moved |= self.process.serve_in(shards.trailing_zeros() as u8);
            shards &= shards - 1;
        }
        moved
    }
}
