//! Runs a test's body in several processes, on each provider that needs no hardware.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, process, slice, thread};

use tutti_sys::poll::readable;
use tutti_sys::signal::keeping_actions;
use tutti_transport::fabric::{Contact, Fabric, Loss, Member};
use tutti_transport::{Frame, Frames, Header, JobId, Peer, ProcessId, Secret};

use crate::Ofi;
use crate::attributes::Attributes;
use crate::library::{Library, adjust_defaults};
use crate::provider::{Place, Provider};

pub const PROVIDERS: &[&str] = &["tcp", "shm", "udp;ofi_rxd"];

pub const LOOPBACK: Place = Place { ip: Some(IpAddr::V4(Ipv4Addr::LOCALHOST)), homes: &[] };

/// After this long, a process is taken to hang.
const DEADLINE: Duration = Duration::from_secs(30);

/// A link timeout that no test reaches.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(100);

pub fn member(rank: u32, ranks: u32) -> Member {
    Member { id: ProcessId { job: JobId(5), rank }, ranks, secret: Secret([1, 2]) }
}

pub fn payload_of(frame: Frame) -> Vec<u8> {
    assert_eq!(frame.payload.addr() % 16, 0);
    // SAFETY: the frame has not been consumed.
    unsafe { slice::from_raw_parts(frame.payload, frame.len) }.to_vec()
}

/// The test starts copies of itself, which each run the body. Gives the ids that they had.
pub fn run(providers: &[&str], ranks: u32, body: impl FnOnce(Setup)) -> Vec<u32> {
    if let (Ok(rank), Some(folder)) = (env::var("OFI_TEST_RANK"), env::var_os("OFI_TEST_FOLDER")) {
        body(Setup {
            member: member(rank.parse().unwrap(), ranks),
            folder: folder.into(),
            start: Instant::now(),
        });
        process::exit(0);
    }
    if keeping_actions(Library::get).is_err() {
        super::skip("libfabric1");
        return Vec::new();
    }
    let folders: Vec<_> =
        providers.iter().map(|&provider| (provider, tempfile::tempdir().unwrap())).collect();
    let mut children = Vec::new();
    for ((provider, folder), rank) in folders.iter().flat_map(|job| (0..ranks).map(move |rank| (job, rank))) {
        let child = Command::new(env::current_exe().unwrap())
            .args(["--exact", "--nocapture", thread::current().name().unwrap()])
            .env("FI_PROVIDER", provider)
            .env("OFI_TEST_RANK", rank.to_string())
            .env("OFI_TEST_FOLDER", folder.path())
            .stdout(Stdio::null())
            .spawn();
        children.push((provider, child.unwrap()));
    }
    let ends: Vec<_> =
        children.iter_mut().map(|(provider, child)| (**provider, child.wait().unwrap())).collect();
    assert!(ends.iter().all(|(_, end)| end.success()), "{ends:?}");
    children.iter().map(|(_, child)| child.id()).collect()
}

/// What a process has before it opens the fabric. Files in a shared folder stand in for a launcher.
#[derive(Clone)]
pub struct Setup {
    pub member: Member,
    folder: PathBuf,
    start: Instant,
}

impl Setup {
    pub fn open(self, link_timeout: Duration) -> Rank {
        self.open_with(link_timeout, |_| {})
    }

    pub fn open_with(self, link_timeout: Duration, impose: impl FnOnce(&mut Attributes)) -> Rank {
        let fabric = keeping_actions(|| {
            adjust_defaults(self.member.ranks);
            let mut provider = Provider::choose(LOOPBACK).unwrap();
            assert!(!provider.is_hardware());
            impose(&mut provider.attributes);
            Ofi::on(provider, self.member, LOOPBACK.ip, link_timeout).unwrap()
        });
        self.publish(&self.member.id.rank.to_string(), fabric.address());
        Rank { fabric, setup: self }
    }

    pub fn publish(&self, name: &str, bytes: &[u8]) {
        let draft = self.folder.join(format!("{name}.draft"));
        fs::write(&draft, bytes).unwrap();
        fs::rename(draft, self.folder.join(name)).unwrap();
    }

    pub fn published(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.folder.join(name)).ok()
    }

    /// Waits as a busy program does, with no call to the fabric.
    pub fn wait_for(&self, name: &str) -> Vec<u8> {
        loop {
            if let Some(bytes) = self.published(name) {
                return bytes;
            }
            assert!(self.start.elapsed() < DEADLINE, "{name} was never published");
            thread::sleep(Duration::from_millis(2));
        }
    }

    pub fn contact(&self, rank: u32) -> Contact {
        let Member { id, secret, .. } = member(rank, self.member.ranks);
        Contact { id, secret, address: self.wait_for(&rank.to_string()) }
    }
}

pub struct Rank {
    pub fabric: Ofi,
    pub setup: Setup,
}

impl Rank {
    pub fn number(&self) -> u32 {
        self.setup.member.id.rank
    }

    /// Waits as the engine does, asleep whenever the fabric allows it.
    #[track_caller]
    pub fn until<T>(&mut self, mut look: impl FnMut(&mut Self) -> Option<T>) -> T {
        loop {
            self.fabric.poll(&mut 0);
            if let Some(found) = look(self) {
                return found;
            }
            assert!(self.setup.start.elapsed() < DEADLINE, "rank {} hangs", self.number());
            let end = Instant::now() + self.fabric.before_sleep();
            readable([self.fabric.descriptor()], Some(end)).unwrap();
        }
    }

    pub fn try_send(&mut self, to: u32, header: Header, payload: &[u8]) -> bool {
        if !self.fabric.knows(Peer(to)) {
            self.fabric.introduce(Peer(to), &self.setup.contact(to)).unwrap();
        }
        self.fabric.send(Peer(to), header, &payload)
    }

    #[track_caller]
    pub fn send(&mut self, to: u32, header: Header, payload: &[u8]) {
        self.until(|rank| rank.try_send(to, header, payload).then_some(()));
    }

    #[track_caller]
    pub fn receive(&mut self, from: u32) -> (Header, Vec<u8>) {
        let frame = self.until(|rank| rank.fabric.peek(Peer(from)));
        let payload = payload_of(frame);
        self.fabric.consume(Peer(from));
        (frame.header, payload)
    }

    #[track_caller]
    pub fn next_loss(&mut self) -> Vec<(Peer, Loss)> {
        self.until(|rank| Some(rank.fabric.take_lost()).filter(|lost| !lost.is_empty()))
    }

    #[track_caller]
    pub fn flush(&mut self) {
        self.until(|rank| rank.fabric.is_flushed().then_some(()));
    }

    #[track_caller]
    pub fn finish(&mut self) {
        self.fabric.set_finished(true);
        self.flush();
    }
}
