//! The rules, one kind in each file.

mod buffering;
mod buffers;
mod collectives;
mod conflicts;
mod failures;
pub mod faults;
mod instance;
mod messages;
mod objects;
mod ordered;
mod signatures;
mod threads;
mod variables;
mod wildcards;

pub use buffers::Buffers;
pub use collectives::Collectives;
pub use failures::Failures;
pub use messages::Messages;
pub use objects::Objects;
pub use ordered::Ordered;
pub use threads::Threads;
pub use variables::Declarations;
