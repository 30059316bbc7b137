//! One line of the protocol, and the cutting of a byte stream into lines.

use std::fmt::{self, Display};
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};
use tutti_error::{Result, bail, ensure, error};

use crate::{MAX_FIELDS, MAX_LINE};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

/// Any bytes as a word that every launcher takes as a value: letters, digits and `-_./%`.
pub fn escape(bytes: impl AsRef<[u8]>) -> String {
    percent_encode(bytes.as_ref(), ESCAPED).to_string()
}

/// The inverse of [`escape`].
pub fn unescape(word: &str) -> Vec<u8> {
    percent_decode_str(word).collect()
}

/// The same, for text.
pub fn unescape_text(word: &str) -> String {
    percent_decode_str(word).decode_utf8_lossy().into_owned()
}

/// A request or a reply. It displays as its line, newline included.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    command: String,
    fields: Vec<(String, String)>,
}

impl Message {
    /// A message without fields.
    pub fn new(command: &str) -> Self {
        Self { command: command.to_owned(), fields: Vec::new() }
    }

    /// A reply that reports success.
    pub fn success(command: &str) -> Self {
        Self::new(command).with("rc", 0)
    }

    /// A reply that reports a failure.
    pub fn failure(command: &str, cause: &str) -> Self {
        Self::new(command).with("rc", -1).with("msg", escape(cause))
    }

    /// Adds a field. A value that may hold white space must be [`escape`]d first.
    pub fn with(mut self, key: &str, value: impl Display) -> Self {
        self.fields.push((key.to_owned(), value.to_string()));
        self
    }

    /// The value of `cmd`.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// The other fields, in order.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The first field with this key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.fields().find(|field| field.0 == key).map(|field| field.1)
    }

    /// A field of [`escape`]d text, which is empty if it is missing.
    pub fn text(&self, key: &str) -> String {
        unescape_text(self.get(key).unwrap_or_default())
    }

    /// A field that has to be there.
    pub fn require<T: FromStr>(&self, key: &str) -> Result<T> {
        let command = &self.command;
        let value = self.get(key).ok_or_else(|| error!(Other, "PMI message {command:.40} lacks {key}"))?;
        value.parse().map_err(|_| error!(Other, "PMI message {command:.40} has the bad {key} {value:.40}"))
    }

    /// Whether a reply reports success. Some launchers omit `rc` then.
    pub fn succeeded(&self) -> bool {
        self.get("rc").is_none_or(|code| code == "0")
    }

    fn parse(line: &str) -> Result<Self> {
        let mut words = line.split_ascii_whitespace();
        let Some(command) = words.next().and_then(|word| word.strip_prefix("cmd=")) else {
            bail!(
                Other,
                "a PMI message must start with cmd=, unlike \"{:.40}\"",
                line.escape_debug().to_string()
            );
        };
        let mut message = Self::new(command);
        for word in words {
            match (word.split_once('='), message.fields.last_mut()) {
                (Some((key, value)), _) => message = message.with(key, value),
                // Other makers leave the spaces in their error texts.
                (None, Some((_, value))) => value.extend([" ", word]),
                (None, None) => {
                    bail!(Other, "PMI message {command:.40} has {word:.40} in place of key=value")
                }
            }
            ensure!(message.fields.len() <= MAX_FIELDS, Other, "a PMI message has over {MAX_FIELDS} fields");
        }
        Ok(message)
    }
}

impl Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cmd={}", self.command)?;
        self.fields().try_for_each(|(key, value)| write!(f, " {key}={value}"))?;
        writeln!(f)
    }
}

/// Turns a stream, in whatever pieces it arrives, into messages.
#[derive(Debug, Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    /// How many of them are known not to be a newline.
    searched: usize,
}

impl Decoder {
    /// Adds bytes that arrived.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Takes the next message, if all of it is there.
    pub fn pop(&mut self) -> Result<Option<Message>> {
        self.searched += self.bytes[self.searched..].iter().take_while(|&&byte| byte != b'\n').count();
        ensure!(self.searched <= MAX_LINE, Other, "a PMI message is longer than {MAX_LINE} bytes");
        if self.searched == self.bytes.len() {
            return Ok(None);
        }
        let message = Message::parse(&String::from_utf8_lossy(&self.bytes[..self.searched]));
        self.bytes.drain(..=self.searched);
        self.searched = 0;
        message.map(Some)
    }
}
