//! `--report FILE.html`: the results as JSON, between the markup and the script that draws them.
//!
//! Users' text is only in that JSON, and the script puts it only into text nodes and onto canvases.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Map, Serializer, Value};

use crate::{Timeline, Traffic};

const HEAD: &str = concat!(include_str!("head.html"), "<style>\n", include_str!("style.css"), "</style>\n");

const SCRIPT: &str = concat!(
    "'use strict';\n",
    include_str!("elements.js"),
    include_str!("plot.js"),
    include_str!("lanes.js"),
    include_str!("timeline.js"),
    include_str!("matrix.js"),
    include_str!("scaling.js"),
    include_str!("sections.js"),
);

/// What only the page shows.
#[derive(Serialize)]
#[expect(missing_docs)]
pub struct Drawings {
    pub timeline: Option<Timeline>,
    pub traffic: Traffic,
}

/// All that is on the page.
#[derive(Serialize)]
pub struct Page<'a> {
    /// The job's programs, with their arguments.
    pub command: &'a str,
    /// Its exit status.
    pub status: u8,
    /// The sections of the report in JSON. One that the script does not know is shown as it is.
    pub sections: &'a Map<String, Value>,
    /// What was printed for some of those.
    pub texts: &'a BTreeMap<String, String>,
    /// Absent if no journal was read.
    pub drawings: Option<&'a Drawings>,
}

/// JSON that cannot end the element that it is in.
struct Embedded;

impl Formatter for Embedded {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, to: &mut W, fragment: &str) -> io::Result<()> {
        to.write_all(fragment.replace('<', "\\u003c").as_bytes())
    }
}

impl Page<'_> {
    /// Writes one file that needs no other.
    pub fn write(&self, mut to: impl Write) -> io::Result<()> {
        writeln!(to, r#"{HEAD}<body><noscript>This page needs JavaScript.</noscript>"#)?;
        writeln!(to, r#"<script id="data" type="application/json">"#)?;
        self.serialize(&mut Serializer::with_formatter(&mut to, Embedded))?;
        writeln!(to, "\n</script>\n<script>\n{SCRIPT}</script>")
    }
}
