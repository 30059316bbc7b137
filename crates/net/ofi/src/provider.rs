//! Choosing a provider and a device, and reading its attributes.

use std::ffi::{CStr, c_char};
use std::net::IpAddr;
use std::rc::Rc;
use std::{env, io, iter, ptr};

use tutti_transport::SHORT;

use crate::ffi::*;
use crate::library::{Library, is_named};
use crate::wire::ENVELOPE;

/// The providers that drive a fabric's own hardware.
const HARDWARE: [&str; 7] = ["cxi", "efa", "gni", "opx", "psm", "psm2", "verbs"];

/// The kernel's emulations of such hardware, by the start of their devices' names.
const SOFTWARE_DEVICES: [&str; 2] = ["rxe", "siw"];

/// The layer that makes datagrams reliable. A send there can overtake what is queued behind a read, and its window
/// is then full for good. So it is used only if the user names it, and never for reads.
const RXD: &str = "ofi_rxd";

/// What a provider demands and allows.
#[derive(Clone, Copy, Debug)]
pub struct Attributes {
    /// The longest message that can be sent with no completion.
    pub inject: usize,
    /// The longest message or read.
    pub longest: usize,
    /// How many sends and reads may be in flight.
    pub transmits: usize,
    /// How many receives may be posted.
    pub receives: usize,
    /// Whether peers may read from this process's memory.
    pub allows_reads: bool,
    /// Whether buffers must be registered even if no peer names them.
    pub registers_local: bool,
    /// Whether registering a buffer to read into fails, as it can on hardware.
    #[cfg(test)]
    pub refuses_reads: bool,
    /// Whether a region must be bound to the endpoint.
    pub binds_regions: bool,
    /// Whether a peer names bytes by their address, and not by their offset in a region.
    pub uses_addresses: bool,
    /// The bits that a key may have.
    pub key_mask: u64,
    /// Whether endpoints' names are strings, and so differ in length.
    pub has_text_names: bool,
    /// Whether `fi_av_remove` is safe though an injected message may be in flight, which no completion rules out.
    /// The manual leaves that undefined, and EFA before libfabric 2.6 can crash.
    pub removes_addresses: bool,
}

/// A list that libfabric has allocated.
struct Infos(&'static Library, *mut fi_info);

impl Drop for Infos {
    fn drop(&mut self) {
        // SAFETY: the list is libfabric's, or null, and nothing else owns it.
        unsafe { (self.0.freeinfo)(self.1) }
    }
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
    /// The list that holds `info`.
    _list: Rc<Infos>,
}

impl Provider {
    /// The best of those that `FI_PROVIDER` leaves. An address binds only those that run over IP.
    pub fn choose(ip: Option<IpAddr>) -> io::Result<Self> {
        let list = Rc::new(ask(Library::get()?)?);
        let first = Some(list.1).filter(|info| !info.is_null());
        // SAFETY: the list is live, and `fi_getinfo` fills in every attribute of each entry.
        let candidates = unsafe {
            iter::successors(first, |&info| Some((*info).next).filter(|next| !next.is_null()))
                .map(|info| Self::read(&list, info))
        };
        candidates.filter(|it| it.suits(ip)).min_by_key(|it| it.rank(ip)).ok_or_else(|| {
            let on = ip.map(|ip| format!(" at {ip}")).unwrap_or_default();
            let among = env::var("FI_PROVIDER").map(|names| format!(" among FI_PROVIDER={names}"));
            io::Error::other(format!(
                "libfabric has no provider of reliable datagrams and remote reads{on}{}; `fi_info -t FI_EP_RDM` \
                 lists those that it has, of which {RXD} must be named in FI_PROVIDER",
                among.unwrap_or_default()
            ))
        })
    }

    /// # Safety
    /// The entry is in the list, which came from `fi_getinfo`.
    unsafe fn read(list: &Rc<Infos>, info: *mut fi_info) -> Self {
        // SAFETY: such an entry has all its attributes, its names are strings or null, and its address has
        // the format that it says.
        unsafe {
            let text = |name: *const c_char| {
                if name.is_null() {
                    String::new()
                } else {
                    CStr::from_ptr(name).to_string_lossy().into_owned()
                }
            };
            let entry = &*info;
            let (domain, endpoint, transmit) = (&*entry.domain_attr, &*entry.ep_attr, &*entry.tx_attr);
            let provider = text((*entry.fabric_attr).prov_name);
            let attributes = Attributes {
                inject: transmit.inject_size,
                longest: endpoint.max_msg_size,
                transmits: transmit.size,
                receives: (*entry.rx_attr).size,
                allows_reads: !provider.ends_with(RXD),
                registers_local: domain.mr_mode & FI_MR_LOCAL != 0,
                #[cfg(test)]
                refuses_reads: false,
                binds_regions: domain.mr_mode & FI_MR_ENDPOINT != 0,
                uses_addresses: domain.mr_mode & FI_MR_VIRT_ADDR != 0,
                key_mask: u64::MAX >> (64 - 8 * domain.mr_key_size.clamp(1, 8)),
                has_text_names: entry.addr_format == FI_ADDR_STR,
                removes_addresses: matches!(&*provider, "tcp" | "tcp;ofi_rxm" | "shm"),
            };
            let ip = match entry.addr_format {
                _ if entry.src_addr.is_null() => None,
                FI_SOCKADDR_IN => Some((*entry.src_addr.cast::<sockaddr_in>()).sin_addr.into()),
                FI_SOCKADDR_IN6 => Some((*entry.src_addr.cast::<sockaddr_in6>()).sin6_addr.into()),
                _ => None,
            };
            let (fabric, device) = (text((*entry.fabric_attr).name), text(domain.name));
            Self {
                library: list.0,
                info,
                name: provider,
                attributes,
                fabric,
                device,
                ip,
                _list: list.clone(),
            }
        }
    }

    /// The provider without the layer that may lie over it.
    fn core(&self) -> &str {
        self.name.split_once(';').map_or(&self.name, |(core, _)| core)
    }

    pub fn is_hardware(&self) -> bool {
        HARDWARE.contains(&self.core()) && !SOFTWARE_DEVICES.iter().any(|name| self.device.starts_with(name))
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

/// Asks for all that can do the job, and says which demands would be met.
fn ask(library: &'static Library) -> io::Result<Infos> {
    // SAFETY: a copy of null is an entry with all its attributes allocated and zeroed.
    unsafe {
        let hints = Infos(library, (library.dupinfo)(ptr::null()));
        let attr = hints.1.as_mut().ok_or(io::ErrorKind::OutOfMemory)?;
        attr.caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_REMOTE_READ;
        // No provider needs a message prefix for this type of endpoint, but EFA would take one if it were offered.
        attr.mode = FI_CONTEXT | FI_CONTEXT2;
        (*attr.ep_attr).r#type = FI_EP_RDM;
        let domain = &mut *attr.domain_attr;
        domain.threading = FI_THREAD_DOMAIN;
        domain.data_progress = FI_PROGRESS_MANUAL;
        domain.resource_mgmt = FI_RM_ENABLED;
        domain.mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;

        let mut found = ptr::null_mut();
        let code = (library.getinfo)(library.version, ptr::null(), ptr::null(), 0, attr, &mut found);
        if code != -FI_ENODATA {
            library.check("fi_getinfo", code)?;
        }
        Ok(Infos(library, found))
    }
}
