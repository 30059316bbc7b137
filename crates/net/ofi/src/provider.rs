//! Choosing a provider and a device.

use std::ffi::{CStr, CString, c_char, c_int};
use std::net::IpAddr;
use std::path::Path;
use std::rc::Rc;
use std::{env, io, iter, ptr};

use tutti_topology::Topology;
use tutti_transport::SHORT;

use crate::attributes::{Attributes, RXD};
use crate::devices;
use crate::ffi::*;
use crate::library::{Library, is_named};
use crate::wire::ENVELOPE;

/// The providers that drive a fabric's own hardware.
const HARDWARE: [&str; 9] = ["cxi", "efa", "gni", "opx", "psm", "psm2", "psm3", "ucx", "verbs"];

/// The kernel's emulations of such hardware, by the start of their devices' names.
const SOFTWARE_DEVICES: [&str; 2] = ["rxe", "siw"];

/// What `psm3` has in the name of a fabric that it reaches through sockets.
const SOFTWARE_FABRICS: [&str; 2] = ["TCP-", "UDP-"];

/// What a provider is asked to do, and which of its demands on registration would be met.
#[derive(Clone, Copy, PartialEq)]
struct Request {
    caps: u64,
    mr_mode: c_int,
    progress: c_int,
}

const MESSAGES: u64 = FI_MSG | FI_TAGGED | FI_SEND | FI_RECV;

const USUAL: Request = Request {
    caps: MESSAGES | FI_RMA | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE,
    mr_mode: FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT,
    progress: FI_PROGRESS_MANUAL,
};

/// The keys of `ucx` are longer than a word, so it is asked only for messages.
const UCX: (&CStr, Request) = (c"ucx", Request { caps: MESSAGES, ..USUAL });

/// `FI_PROGRESS_CONTROL_UNIFIED`, which older headers lack. From libfabric 2.0 on, it lets a provider drop its last locks.
const UNIFIED_PROGRESS: c_int = 3;

/// A list that libfabric has allocated.
struct Infos(&'static Library, *mut fi_info);

impl Drop for Infos {
    fn drop(&mut self) {
        // SAFETY: the list is libfabric's, or null, and nothing else owns it.
        unsafe { (self.0.freeinfo)(self.1) }
    }
}

/// Where a process is, which decides among devices.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    /// The address that the user has asked for. It binds only providers that run over IP.
    pub ip: Option<IpAddr>,
    /// The CPUs of the host's ranks in their order, up to this one.
    pub homes: &'a [u32],
}

/// One device of one provider.
pub struct Provider {
    pub library: &'static Library,
    pub info: *mut fi_info,
    /// Such as `verbs;ofi_rxm`.
    pub name: String,
    pub attributes: Attributes,
    fabric: String,
    device: String,
    ip: Option<IpAddr>,
    /// The device's kind of network and its speed, and its address on the PCI bus, as far as the provider tells.
    link: Option<(String, usize)>,
    pci: Option<String>,
    /// The list that holds `info`.
    _list: Rc<Infos>,
}

impl Provider {
    /// The best of those that `FI_PROVIDER` leaves.
    pub fn choose(place: Place) -> io::Result<Self> {
        let mut candidates = ask(None, USUAL)?;
        if !candidates.iter().any(Self::is_hardware) && (is_named("ucx") || !crate::devices().is_empty()) {
            candidates.extend(ask(Some(UCX.0), UCX.1)?);
        }
        let best = Self::best(candidates, place).ok_or_else(|| {
            let on = place.ip.map(|ip| format!(" at {ip}")).unwrap_or_default();
            let among = env::var("FI_PROVIDER").map(|names| format!(" among FI_PROVIDER={names}"));
            io::Error::other(format!(
                "libfabric has no provider of reliable datagrams and remote memory{on}{}; `fi_info -t FI_EP_RDM` \
                 lists those that it has, of which {RXD} must be named in FI_PROVIDER",
                among.unwrap_or_default()
            ))
        })?;
        let (request, name) = (best.own_request(), CString::new(&*best.name)?);
        let again = (request != USUAL).then(|| ask(Some(&name), request).ok()).flatten();
        Ok(again.and_then(|it| Self::best(it, place)).filter(|it| it.name == best.name).unwrap_or(best))
    }

    /// What it is asked for once it is chosen. If it refuses, the usual will do.
    fn own_request(&self) -> Request {
        let progress = if self.library.own_version >= 2 << 16 { UNIFIED_PROGRESS } else { USUAL.progress };
        match self.core() {
            // EFA keeps its cache of registrations only for a program that does not offer to register its own buffers.
            "efa" => Request { mr_mode: USUAL.mr_mode & !FI_MR_LOCAL, ..USUAL },
            // Most others would emulate atomics, in a layer that slows their messages down.
            "cxi" => Request { caps: USUAL.caps | FI_ATOMIC, ..USUAL },
            "shm" => Request { caps: USUAL.caps | FI_ATOMIC, progress, ..USUAL },
            "tcp" | "verbs" => Request { progress, ..USUAL },
            _ => USUAL,
        }
    }

    fn best(mut candidates: Vec<Self>, Place { ip, homes }: Place) -> Option<Self> {
        candidates.retain(|it| it.suits(ip));
        candidates.sort_by_key(|it| it.rank(ip));
        let first = candidates.first()?;
        let mut like = vec![0];
        if first.is_hardware() && (ip.is_none() || ip != first.ip) {
            for (index, other) in candidates.iter().enumerate() {
                // A device may be listed several times, with other addresses or limits.
                if other.is_like(first) && like.iter().all(|&known| candidates[known].device != other.device)
                {
                    like.push(index);
                }
            }
        }
        let cpus = |&index: &usize| {
            devices::cpus_near(Path::new("/sys/bus/pci/devices"), candidates[index].pci.as_ref()?)
        };
        let chosen = match like[..] {
            [only] => only,
            _ => like[devices::choose(&Vec::from_iter(like.iter().map(cpus)), homes, &Topology::new(None))],
        };
        Some(candidates.swap_remove(chosen))
    }

    /// # Safety
    /// The entry is in the list, which came from `fi_getinfo`.
    unsafe fn read(list: &Rc<Infos>, info: *mut fi_info) -> Self {
        // SAFETY: such an entry has all its attributes but for those of the NIC, its names are strings or null, and its
        // address has the format that it says.
        unsafe {
            let text = |name: *const c_char| {
                if name.is_null() {
                    String::new()
                } else {
                    CStr::from_ptr(name).to_string_lossy().into_owned()
                }
            };
            let entry = &*info;
            let (name, nic) = (text((*entry.fabric_attr).prov_name), entry.nic.as_ref());
            let ip = match entry.addr_format {
                _ if entry.src_addr.is_null() => None,
                FI_SOCKADDR_IN => Some((*entry.src_addr.cast::<sockaddr_in>()).sin_addr.into()),
                FI_SOCKADDR_IN6 => Some((*entry.src_addr.cast::<sockaddr_in6>()).sin6_addr.into()),
                _ => None,
            };
            let bus = nic.and_then(|nic| nic.bus_attr.as_ref()).filter(|bus| bus.bus_type == FI_BUS_PCI);
            Self {
                library: list.0,
                info,
                attributes: Attributes::of(&name, entry),
                name,
                fabric: text((*entry.fabric_attr).name),
                device: text((*entry.domain_attr).name),
                ip,
                link: nic
                    .and_then(|nic| nic.link_attr.as_ref())
                    .map(|link| (text(link.network_type), link.speed)),
                pci: bus.map(|fi_bus_attr { attr: at, .. }| {
                    format!(
                        "{:04x}:{:02x}:{:02x}.{:x}",
                        at.domain_id, at.bus_id, at.device_id, at.function_id
                    )
                }),
                _list: list.clone(),
            }
        }
    }

    fn core(&self) -> &str {
        crate::attributes::core_of(&self.name)
    }

    pub fn is_hardware(&self) -> bool {
        is_hardware(&self.name, &self.fabric, &self.device)
    }

    /// Whether a rank may take this in place of another, and still reach all that the other does. `psm3` and `psm2` list
    /// an entry of their own first, which chooses a near device by itself.
    fn is_like(&self, other: &Self) -> bool {
        self.is_hardware()
            && !self.core().starts_with("psm")
            && (&self.name, &self.fabric, &self.link) == (&other.name, &other.fabric, &other.link)
    }

    fn suits(&self, ip: Option<IpAddr>) -> bool {
        let runs_over_ip = self.ip.is_some() && !HARDWARE.contains(&self.core());
        // EFA's direct fabric gives the limit of its reads as that of its messages, which end at one packet.
        self.fabric != "efa-direct"
            && (!self.name.ends_with(RXD) || is_named(RXD) || is_named("udp") && self.core() == "udp")
            && self.attributes.longest >= ENVELOPE + SHORT
            && !(runs_over_ip && ip.is_some() && ip != self.ip)
    }

    /// Less is better. Among equals, libfabric's own order holds.
    fn rank(&self, ip: Option<IpAddr>) -> [bool; 4] {
        let is_elsewhere = ip.is_some() && ip != self.ip;
        [!self.is_hardware(), self.core() != "tcp", is_elsewhere, self.ip.is_some_and(|ip| ip.is_loopback())]
    }
}

/// Whether a provider's device is a fabric's own hardware. Where `psm3` chooses among several, it joins their names.
pub fn is_hardware(provider: &str, fabric: &str, device: &str) -> bool {
    HARDWARE.contains(&crate::attributes::core_of(provider))
        && !is_emulated(device)
        && !SOFTWARE_FABRICS.iter().any(|name| fabric.contains(name))
}

pub fn is_emulated(device: &str) -> bool {
    SOFTWARE_DEVICES.iter().any(|name| device.starts_with(name))
}

/// All that can do what is asked, of one provider or of any.
fn ask(provider: Option<&CStr>, Request { caps, mr_mode, progress }: Request) -> io::Result<Vec<Provider>> {
    let library = Library::get()?;
    // SAFETY: a copy of null is an entry with all its attributes allocated and zeroed. The name is taken out again before
    // libfabric frees that, and `fi_getinfo` fills in every attribute of each entry.
    unsafe {
        let hints = Infos(library, (library.dupinfo)(ptr::null()));
        let attr = hints.1.as_mut().ok_or(io::ErrorKind::OutOfMemory)?;
        attr.caps = caps;
        // No provider needs a message prefix for this type of endpoint, but EFA would take one if it were offered.
        attr.mode = FI_CONTEXT | FI_CONTEXT2;
        (*attr.ep_attr).r#type = FI_EP_RDM;
        let domain = &mut *attr.domain_attr;
        domain.threading = FI_THREAD_DOMAIN;
        domain.data_progress = progress;
        domain.resource_mgmt = FI_RM_ENABLED;
        domain.mr_mode = mr_mode;

        let mut found = ptr::null_mut();
        (*attr.fabric_attr).prov_name = provider.map_or(ptr::null(), CStr::as_ptr);
        let code = (library.getinfo)(library.version, ptr::null(), ptr::null(), 0, attr, &mut found);
        (*attr.fabric_attr).prov_name = ptr::null();
        if code != -FI_ENODATA {
            library.check("fi_getinfo", code)?;
        }
        let (list, present) =
            (Rc::new(Infos(library, found)), |info: *mut fi_info| (!info.is_null()).then_some(info));
        Ok(iter::successors(present(found), |&info| present((*info).next))
            .map(|info| Provider::read(&list, info))
            .collect())
    }
}
