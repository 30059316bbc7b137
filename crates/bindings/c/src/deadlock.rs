//! The names that a report on a deadlock gives to calls and objects.

use tutti_engine::Context;
use tutti_objects::{Comm, Handles, Label, Object};
use tutti_transport::Peer;

use crate::state::Mpi;

fn name(object: &dyn Object) -> String {
    object.metadata().name.borrow().to_string()
}

impl Handles for Mpi {
    fn routine_at(&self, address: usize) -> Option<&'static str> {
        crate::exports::routine_at(address as *const ())
    }

    fn visit(&self, visit: &mut dyn FnMut(&Comm, &dyn Fn() -> Label)) {
        for comm in self.comms.borrow().values() {
            visit(comm, &|| Label::Communicator(name(&**comm)));
        }
        for window in self.windows.borrow().values() {
            visit(&window.comm, &|| Label::Window(name(&**window)));
        }
        for file in self.files.borrow().values() {
            file.comms().into_iter().for_each(|comm| visit(comm, &|| Label::File(file.name.to_string())));
        }
    }

    fn locks(&self) -> Vec<(Context, Peer)> {
        let windows = self.windows.borrow();
        windows.values().flat_map(|it| it.locked().map(|target| (it.comm.context(), target))).collect()
    }
}
