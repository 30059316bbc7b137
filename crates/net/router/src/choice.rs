//! Which fabric a job uses.

use tutti_error::{Result, error};
use tutti_settings::{FabricKind, Settings};
use tutti_sys::StdioGuard;
use tutti_tcp::Tcp;
use tutti_transport::fabric::{Fabric, Member};

use crate::network::JobInfo;

/// The fabric that the user has named, or else the best that this host has.
pub fn choose(info: &JobInfo) -> FabricKind {
    let _guard = StdioGuard::hold();
    info.settings.transport.unwrap_or_else(|| {
        if tutti_ofi::has_hardware(info.me.ranks) { FabricKind::Ofi } else { FabricKind::Tcp }
    })
}

/// The inverse of a kind's `Display`.
pub fn named(name: &str) -> Option<FabricKind> {
    FabricKind::ALL.into_iter().find(|kind| kind.to_string() == name)
}

pub fn open(kind: FabricKind, me: Member, settings: &Settings) -> Result<Box<dyn Fabric>> {
    let _guard = StdioGuard::hold();
    let (interface, timeout) = (settings.interface.as_deref(), settings.link_timeout);
    let failed = |cause| error!(Other, "cannot open the transport {kind}: {cause}");
    Ok(match kind {
        FabricKind::Tcp => Box::new(Tcp::open(me, interface, timeout).map_err(failed)?),
        FabricKind::Ofi => {
            let ip = interface.map(tutti_tcp::pinned_address).transpose().map_err(failed)?;
            let advise = |cause| error!(Other, "{}; TUTTI_TRANSPORT=tcp does without it", failed(cause));
            Box::new(tutti_ofi::open(me, ip, timeout).map_err(advise)?)
        }
    })
}
