//! The rules, one kind in each file.

mod buffering;
mod buffers;
mod collectives;
mod conflicts;
pub mod faults;
mod instance;
mod messages;
mod ordered;
mod signatures;
mod wildcards;

pub use buffers::Buffers;
pub use collectives::Collectives;
pub use messages::Messages;
pub use ordered::Ordered;
