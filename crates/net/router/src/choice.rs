//! Which fabric a job uses.

use tutti_bootstrap::print_error;
use tutti_error::{Result, error};
use tutti_ofi::Place;
use tutti_settings::FabricKind;
use tutti_sys::{StdioGuard, host};
use tutti_tcp::Tcp;
use tutti_transport::fabric::Fabric;

use crate::network::JobInfo;

/// The fabric that the user has named, or else the best that this host has.
pub fn choose(info: &JobInfo) -> FabricKind {
    info.settings.transport.unwrap_or_else(|| {
        let _guard = StdioGuard::hold();
        let devices = tutti_ofi::devices();
        if devices.is_empty() {
            return FabricKind::Tcp;
        }
        let Err(cause) = tutti_ofi::try_hardware(info.me.ranks) else { return FabricKind::Ofi };
        print_error(&format!(
            "warning: the job uses TCP between hosts, though {} has fabric hardware ({}): {cause}. FI_LOG_LEVEL=info tells more, \
             and TUTTI_TRANSPORT=tcp asks for TCP",
            host(),
            devices.join(", ")
        ));
        FabricKind::Tcp
    })
}

/// The inverse of a kind's `Display`.
pub fn named(name: &str) -> Option<FabricKind> {
    FabricKind::ALL.into_iter().find(|kind| kind.to_string() == name)
}

pub fn open(
    kind: FabricKind,
    &JobInfo { me, ref settings, ref homes, .. }: &JobInfo,
) -> Result<Box<dyn Fabric>> {
    let _guard = StdioGuard::hold();
    let (interface, timeout) = (settings.interface.as_deref(), settings.link_timeout);
    let failed = |cause| error!(Other, "cannot open the transport {kind}: {cause}");
    Ok(match kind {
        FabricKind::Tcp => Box::new(Tcp::open(me, interface, timeout).map_err(failed)?),
        FabricKind::Ofi => {
            let ip = interface.map(tutti_tcp::pinned_address).transpose().map_err(failed)?;
            let advise = |cause| error!(Other, "{}; TUTTI_TRANSPORT=tcp does without it", failed(cause));
            let is_fault_tolerant = tutti_bootstrap::deaths().is_some();
            Box::new(tutti_ofi::open(me, Place { ip, homes }, timeout, is_fault_tolerant).map_err(advise)?)
        }
    })
}
