//! Error codes, classes and strings, the standard's and the user's.

use std::collections::BTreeMap;

use bstr::{BStr, BString};
use tutti_error::{Class, Error, Result, bail, ensure, error};

use crate::args::{Out, TextOut};
use crate::entry::{Call, LAST_ERROR};

/// The codes and classes that a user has added. A class is a code that is its own class.
#[derive(Default)]
pub struct UserErrors(BTreeMap<i32, UserError>);

struct UserError {
    class: i32,
    string: Option<BString>,
}

/// The name of a code that the standard defines. Each is its own class.
fn predefined_name(code: i32) -> Option<&'static str> {
    let is_error = |name: &str| {
        ["MPI_SUCCESS", "MPI_ERR_", "MPIX_ERR_", "MPI_T_ERR_"].iter().any(|it| name.starts_with(it))
    };
    abi::constants().find(|it| it.value == code.into() && is_error(it.name)).map(|it| it.name)
}

fn unknown(argument: &str, code: i32) -> Error {
    error!(Arg, "{argument} is {code}, which is not an error code, or is one that has been removed")
}

impl UserErrors {
    /// The value of the attribute `MPI_LASTUSEDCODE`.
    pub fn last_class(&self) -> i32 {
        self.0.iter().rfind(|(code, it)| **code == it.class).map_or(abi::MPI_ERR_LASTCODE, |(&code, _)| code)
    }

    fn class_of(&self, argument: &str, code: i32) -> Result<i32> {
        let added = self.0.get(&code).map(|it| it.class);
        added.or_else(|| predefined_name(code).and(Some(code))).ok_or_else(|| unknown(argument, code))
    }

    /// Adds a code of a class or, given none, a class.
    fn add(&mut self, class: Option<i32>) -> Result<i32> {
        let last = self.0.last_key_value().map_or(abi::MPI_ERR_LASTCODE, |(&code, _)| code);
        let code = last.checked_add(1).ok_or_else(|| error!(Other, "all error codes are in use"))?;
        self.0.insert(code, UserError { class: class.unwrap_or(code), string: None });
        Ok(code)
    }

    /// Removes a code or a class, whose string must have been removed before.
    fn remove(&mut self, argument: &str, code: i32) -> Result {
        let has_string = self.added(argument, code)?.string.is_some();
        ensure!(!has_string, Arg, "{argument} is {code}, which still has a string; remove that first");
        self.0.remove(&code);
        Ok(())
    }

    fn added(&mut self, argument: &str, code: i32) -> Result<&mut UserError> {
        self.0.get_mut(&code).ok_or_else(|| match predefined_name(code) {
            Some(name) => error!(Arg, "{argument} is {name}, but must be one that the program has added"),
            None => unknown(argument, code),
        })
    }

    /// What a code means, if it is one.
    pub fn string(&self, code: i32) -> Option<BString> {
        if let Some(added) = self.0.get(&code) {
            return Some(added.string.clone().unwrap_or_default());
        }
        let name = predefined_name(code)?;
        let meaning = match (code, Class::ALL.iter().find(|class| class.name() == name)) {
            (_, Some(class)) => class.text(),
            (abi::MPI_SUCCESS, _) => "no error",
            (abi::MPI_ERR_LASTCODE, _) => "last predefined error code",
            _ => "error in the tool information interface",
        };
        Some(format!("{name}: {meaning}").into())
    }
}

pub fn error_class(cx: &Call, errorcode: i32, errorclass: Out<i32>) -> Result {
    errorclass.set(cx.user_errors.borrow().class_of("errorcode", errorcode)?)
}

pub fn error_string(cx: &Call, errorcode: i32, string: TextOut, resultlen: Out<i32>) -> Result {
    let mut text =
        cx.user_errors.borrow().string(errorcode).ok_or_else(|| unknown("errorcode", errorcode))?;
    let (code, cause) = LAST_ERROR.try_with(|last| last.borrow().clone()).unwrap_or_default();
    // A user's string is given back exactly.
    if code == errorcode && code <= abi::MPI_ERR_LASTCODE && !cause.is_empty() {
        text.extend(format!(" ({cause})").bytes());
    }
    resultlen.set(string.write(text, abi::MPI_MAX_ERROR_STRING)?)
}

pub fn add_error_class(cx: &Call, errorclass: Out<i32>) -> Result {
    errorclass.set(cx.user_errors.borrow_mut().add(None)?)
}

pub fn add_error_code(cx: &Call, errorclass: i32, errorcode: Out<i32>) -> Result {
    let mut errors = cx.user_errors.borrow_mut();
    let class = errors.class_of("errorclass", errorclass)?;
    ensure!(class == errorclass, Arg, "errorclass is {errorclass}, which is a code; its class is {class}");
    errorcode.set(errors.add(Some(class))?)
}

pub fn add_error_string(cx: &Call, errorcode: i32, string: &BStr) -> Result {
    let (len, limit) = (string.len(), abi::MPI_MAX_ERROR_STRING as usize);
    ensure!(len <= limit, Arg, "string has {len} bytes, but may have at most {limit}");
    cx.user_errors.borrow_mut().added("errorcode", errorcode)?.string = Some(string.into());
    Ok(())
}

pub fn remove_error_class(cx: &Call, errorclass: i32) -> Result {
    let mut errors = cx.user_errors.borrow_mut();
    let class = errors.added("errorclass", errorclass)?.class;
    ensure!(
        class == errorclass,
        Arg,
        "errorclass is {errorclass}, which is a code; call MPI_Remove_error_code"
    );
    if let Some((code, _)) = errors.0.iter().find(|(code, it)| it.class == class && **code != class) {
        bail!(Arg, "errorclass is {class}, which still has the code {code}; remove that first");
    }
    errors.remove("errorclass", class)
}

pub fn remove_error_code(cx: &Call, errorcode: i32) -> Result {
    let mut errors = cx.user_errors.borrow_mut();
    let class = errors.added("errorcode", errorcode)?.class;
    ensure!(
        class != errorcode,
        Arg,
        "errorcode is {errorcode}, which is a class; call MPI_Remove_error_class"
    );
    errors.remove("errorcode", errorcode)
}

pub fn remove_error_string(cx: &Call, errorcode: i32) -> Result {
    let removed = cx.user_errors.borrow_mut().added("errorcode", errorcode)?.string.take();
    ensure!(removed.is_some(), Arg, "errorcode is {errorcode}, which has no string to remove");
    Ok(())
}
