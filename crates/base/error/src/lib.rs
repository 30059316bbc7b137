//! The error that every layer returns: one of the standard's classes, and a sentence for a person.
//!
//! This crate never knows error handlers, nor the numbers that an ABI gives to the classes.

#![forbid(unsafe_code)]

mod class;
mod memory;

use std::fmt;

pub use class::Class;
pub use memory::require_memory;

/// How the message begins if a collective has got data that do not fit it. The launcher then shows where all ranks are.
pub const COLLECTIVE_MISMATCH: &str = "the ranks' calls do not match";

/// The result of anything that can fail.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// A failure. It is one pointer wide, so that a `Result` costs the fast paths nothing.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Detail>);

#[derive(Clone, PartialEq, Eq)]
struct Detail {
    class: Class,
    user_code: Option<i32>,
    message: String,
}

impl Error {
    /// Use [`error!`], [`bail!`] or [`ensure!`] instead.
    #[cold]
    #[inline(never)]
    pub fn new(class: Class, message: fmt::Arguments<'_>) -> Self {
        Self(Box::new(Detail { class, user_code: None, message: message.to_string() }))
    }

    /// The failure of a user's callback, whose code must reach the user unchanged.
    #[cold]
    pub fn from_callback(code: i32, callback: &str) -> Self {
        let message = format!("the {callback} callback returned {code}");
        Self(Box::new(Detail { class: Class::Other, user_code: Some(code), message }))
    }

    /// Its class.
    pub fn class(&self) -> Class {
        self.0.class
    }

    /// The code that a user's callback returned, if that is the cause.
    pub fn user_code(&self) -> Option<i32> {
        self.0.user_code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// This is what a person reads when `main` returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.class())
    }
}

impl std::error::Error for Error {}

/// An [`Error`] of the named [`Class`]. The message names the argument, its value and what would be
/// right; the C interface adds the rank and the call.
#[macro_export]
macro_rules! error {
    ($class:ident, $($message:tt)+) => {
        $crate::Error::new($crate::Class::$class, format_args!($($message)+))
    };
}

/// Returns an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::bail!($($error)+);
        }
    };
}
