//! Writing records, after those that describe the sites and handles in them.

use rustc_hash::FxHashMap;
use tutti_journal::{At, CallSite, Data, ProcessId, Record, Recording, Writer, ticks};
use tutti_objects::{Comm, Group, Object, Process, virtual_clock};
use tutti_site::{Place, Site};
use tutti_transport::Peer;
use tutti_watch::Watch;

use crate::handle::Handle;
use crate::state::Mpi;

#[derive(Default)]
struct Described {
    is_current: bool,
    is_freed: bool,
    /// How often persistent requests name it. They may be started after it has been freed.
    holds: usize,
}

pub struct Output {
    process: &'static Process,
    pub writer: Writer,
    pub recording: Recording,
    /// Under the checker, it reads every record.
    pub watch: Watch,
    sites: FxHashMap<Site, u32>,
    script_sites: FxHashMap<Place, u32>,
    described: FxHashMap<u32, Described>,
}

fn virtual_nanoseconds() -> u64 {
    virtual_clock().map_or(0, |clock| (clock.now() * 1e9).round() as u64)
}

fn identify(process: &Process, peer: Peer) -> ProcessId {
    let id = process.engine().transport().identify(peer);
    ProcessId { job: id.job.0, rank: id.rank }
}

impl Output {
    /// Writes the first record.
    pub fn new(process: &'static Process, writer: Writer) -> Self {
        let (recording, watch, sites, script_sites, described) = Default::default();
        let mut output = Self { process, writer, recording, watch, sites, script_sites, described };
        let is_simulated = process.is_simulated;
        output.recording = output.writer.start(output.tick(), is_simulated);
        let host = virtual_clock().map_or_else(tutti_sys::host, |clock| clock.host.clone());
        let (id, time) = (identify(process, process.me()), output.now());
        output.write(&Record::Hello { id, size: process.size, host, is_simulated, time });
        output
    }

    /// The time for the counters.
    #[inline(always)]
    pub fn tick(&self) -> u64 {
        if self.process.is_simulated { virtual_nanoseconds() } else { ticks() }
    }

    /// The time for records.
    pub fn now(&self) -> u64 {
        if self.process.is_simulated { virtual_nanoseconds() } else { self.writer.now() }
    }

    pub fn write(&mut self, record: &Record) {
        if self.recording.check {
            self.watch.note(record);
        }
        self.writer.write(record);
    }

    /// Fills in the site of the call that this thread is in, if the checker wants it.
    pub fn locate(&mut self, at: &mut At) -> At {
        if self.recording.check && at.site == 0 {
            at.site = self.number_site(Site::here());
        }
        *at
    }

    pub fn number_site(&mut self, site: Site) -> u32 {
        let next = self.next_site();
        *self.sites.entry(site).or_insert_with_key(|site| {
            self.writer.write(&Record::Site(CallSite::Compiled(site.call_stack())));
            next
        })
    }

    /// The number of a line in a script.
    pub fn locate_in_script(&mut self, place: Place) -> u32 {
        let next = self.next_site();
        *self.script_sites.entry(place).or_insert_with_key(|place| {
            self.writer.write(&Record::Site(CallSite::Script(place.clone())));
            next
        })
    }

    fn next_site(&self) -> u32 {
        (self.sites.len() + self.script_sites.len()) as u32 + 1
    }

    fn describe(&mut self, handle: u32, record: impl FnOnce() -> Option<Record>) {
        if !std::mem::replace(&mut self.described.entry(handle).or_default().is_current, true) {
            record().inspect(|record| self.write(record));
        }
    }

    /// `handle` is that of the communicator, or of the window or file that it is in.
    pub fn describe_comm(&mut self, handle: u32, comm: &Comm, owner: &dyn Object) {
        let members = |group: &Group| group.peers().map(|peer| identify(comm.process, peer)).collect();
        self.describe(handle, || {
            let metadata = owner.metadata();
            let name = match metadata.name.borrow().to_string() {
                name if name.is_empty() && !std::ptr::addr_eq(owner, comm) => format!("a {}", metadata.kind),
                name => name,
            };
            let (local, remote) = (members(&comm.group), comm.remote.as_deref().map(members));
            let comm =
                tutti_journal::Comm { context: comm.context().0, name, rank: comm.rank, local, remote };
            Some(Record::Comm(handle, comm))
        });
    }

    pub fn describe_type(&mut self, mpi: &Mpi, Data { datatype, count, .. }: &Data) {
        if self.recording.check && *count > 0 {
            let map =
                || mpi.find::<tutti_objects::Datatype>(Handle::new(*datatype)).map(|it| it.map.to_bytes());
            self.describe(*datatype, || Some(Record::Datatype(*datatype, map()?)));
        }
    }

    /// An object has changed.
    pub fn invalidate(&mut self, handle: u32) {
        self.described.entry(handle).and_modify(|described| described.is_current = false);
    }

    /// An object has been freed.
    pub fn forget(&mut self, handle: u32) {
        self.update(handle, |described| described.is_freed = true);
    }

    /// Keeps a description until it is [released](Self::release) as often.
    pub fn hold(&mut self, handle: u32) {
        self.described.entry(handle).or_default().holds += 1;
    }

    pub fn release(&mut self, handle: u32) {
        self.update(handle, |described| described.holds -= 1);
    }

    /// Ends a description if, after the change, no record can name its handle again.
    fn update(&mut self, handle: u32, change: impl FnOnce(&mut Described)) {
        let Some(described) = self.described.get_mut(&handle) else { return };
        change(described);
        if described.is_freed && described.holds == 0 {
            self.described.remove(&handle);
            self.write(&Record::Freed(handle));
        }
    }
}
