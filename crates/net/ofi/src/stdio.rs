//! Keeping a provider's sockets off the numbers of standard streams that the program has closed.

use std::time::Duration;

use tutti_sys::{StdioGuard, monotonic_time};

/// For how long streams that were open are taken to be so still. Finding out costs as much as a look at the provider.
const TRUSTED_FOR: Duration = Duration::from_micros(20);

pub struct Stdio {
    /// Whether any call of the provider may make or accept a connection.
    opens_sockets: bool,
    are_open_until: Duration,
}

impl Stdio {
    pub fn new(opens_sockets: bool) -> Self {
        Self { opens_sockets, are_open_until: Duration::ZERO }
    }

    /// What to hold during calls of the provider.
    #[inline]
    pub fn guard(&mut self) -> Option<StdioGuard> {
        let now = self.opens_sockets.then(monotonic_time).filter(|&now| now >= self.are_open_until)?;
        let guard = StdioGuard::hold();
        if guard.found_all_open() {
            self.are_open_until = now + TRUSTED_FOR;
        }
        Some(guard)
    }
}
