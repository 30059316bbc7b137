//! MPI's C functions, as the API table describes them. The tables hold no pointers, so loading them costs nothing.

use std::fmt;

pub use generated::{Kind, Name, Row};
use serde::{Deserialize, Serialize};

#[allow(missing_docs)]
mod generated {
    use super::{Description, Form};

    include!(concat!(env!("OUT_DIR"), "/descriptions.rs"));
}

/// The most parameters that a function has.
pub const MAX_PARAMETERS: usize = 13;

/// The number of a C function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Routine(pub u16);

/// How an operation is started and completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It gives no request.
    Blocking,
    /// It gives an active request.
    Immediate,
    /// It gives an inactive request.
    Persistent,
}

/// What the API table says of a C function.
pub struct Description {
    /// The row that it comes from, which its other forms and its large-count twin share.
    pub row: Row,
    /// Its form.
    pub form: Form,
    /// Whether it is a large-count twin.
    pub large: bool,
    /// The names of its parameters, and then [`Name::Unused`].
    pub names: [Name; MAX_PARAMETERS],
    /// Their kinds.
    pub kinds: [Kind; MAX_PARAMETERS],
    /// Where its own name lies among all.
    name: (u16, u16),
}

impl Routine {
    /// How many there are.
    pub const COUNT: usize = generated::DESCRIPTIONS.len();

    /// The function with a name such as `MPI_Send`.
    pub fn named(name: &str) -> Option<Self> {
        (0..Self::COUNT as u16).map(Self).find(|routine| routine.name() == name)
    }

    /// Its description.
    #[inline]
    pub fn description(self) -> &'static Description {
        &generated::DESCRIPTIONS[usize::from(self.0)]
    }

    /// Its [row](Description::row).
    pub fn row(self) -> Row {
        self.description().row
    }

    /// Its form.
    pub fn form(self) -> Form {
        self.description().form
    }

    /// Whether it has a parameter of this name.
    pub fn has(self, name: Name) -> bool {
        self.description().names.contains(&name)
    }

    /// Whether it only looks if something has happened, so that programs call it in tight loops.
    pub fn is_poll(self) -> bool {
        use Row::*;
        let row = self.row();
        matches!(row, Test | Testall | Testany | Testsome | Parrived | Iprobe | Improbe | WinTest | WinSync)
            || matches!(
                row,
                RequestGetStatus | RequestGetStatusAll | RequestGetStatusAny | RequestGetStatusSome
            )
    }

    /// Such as `MPI_Send`.
    pub fn name(self) -> &'static str {
        let (start, end) = self.description().name;
        &generated::NAMES[start.into()..end.into()]
    }
}

/// As the standard spells it, such as `origin_addr`.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        format!("{self:?}").char_indices().try_for_each(|(place, letter)| {
            let gap = if place > 0 && letter.is_ascii_uppercase() { "_" } else { "" };
            write!(f, "{gap}{}", letter.to_ascii_lowercase())
        })
    }
}

impl fmt::Display for Routine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
