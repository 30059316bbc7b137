//! The few records of gdb's machine interface (GDB/MI) that a prompt needs.

/// A command that gdb reads only when the one before has ended, even if that runs the program. Its answer is [`Record::End`].
const END_COMMAND: &str = "1-gdb-show confirm";

/// One line from gdb.
#[derive(Debug, PartialEq)]
pub enum Record {
    /// What its own prompt would show.
    Text(String),
    Error(String),
    /// The program has this process id.
    Started(i32),
    /// With the program's exit code, unless a signal has ended it.
    Exited(Option<u8>),
    End,
    Other,
}

/// The lines that run a command as if it had been typed.
pub fn request(command: &str) -> String {
    format!(
        "-interpreter-exec console \"{}\"\n{END_COMMAND}\n",
        command.replace('\\', "\\\\").replace('"', "\\\"")
    )
}

impl Record {
    pub fn parse(line: &[u8]) -> Self {
        let line = String::from_utf8_lossy(line);
        let field = |name: &str| Some(unquote(line.split_once(&format!(",{name}=\""))?.1));
        if let Some(text) = line.strip_prefix("~\"").or(line.strip_prefix("&\"")) {
            return Self::Text(unquote(text));
        }
        match line.split(',').next().unwrap_or_default() {
            "1^done" => Self::End,
            "^error" => Self::Error(field("msg").unwrap_or_default()),
            "=thread-group-started" => {
                field("pid").and_then(|it| it.parse().ok()).map_or(Self::Other, Self::Started)
            }
            "=thread-group-exited" => {
                Self::Exited(field("exit-code").and_then(|it| u8::from_str_radix(&it, 8).ok()))
            }
            kind if kind.starts_with(['^', '=', '*', '+']) || kind.trim_end() == "(gdb)" => Self::Other,
            // From the command `shell`.
            _ => Self::Text(format!("{line}\n")),
        }
    }
}

/// The text of a C string, given what follows its first quote.
fn unquote(rest: &str) -> String {
    let (mut rest, mut text) = (rest.bytes(), Vec::new());
    while let Some(byte) = rest.next().filter(|&byte| byte != b'"') {
        text.push(match (byte == b'\\').then(|| rest.next()).flatten() {
            None => byte,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(b'r') => b'\r',
            Some(b'e') => 0x1b,
            Some(first @ b'0'..=b'3') => {
                rest.by_ref().take(2).fold(first - b'0', |sum, digit| sum << 3 | digit & 7)
            }
            Some(other) => other,
        });
    }
    String::from_utf8_lossy(&text).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_read() {
        let records = [
            (r#"~"$1 = \"\303\251\\\"\t\n""#, Record::Text("$1 = \"é\\\"\t\n".into())),
            (r#"^error,msg="No symbol \"x\".""#, Record::Error("No symbol \"x\".".into())),
            (r#"=thread-group-started,id="i1",pid="42""#, Record::Started(42)),
            (r#"=thread-group-exited,id="i1",exit-code="012""#, Record::Exited(Some(10))),
            (r#"=thread-group-exited,id="i1""#, Record::Exited(None)),
            (r#"1^done,value="off""#, Record::End),
            ("(gdb) ", Record::Other),
            ("one, two", Record::Text("one, two\n".into())),
        ];
        records.into_iter().for_each(|(line, record)| assert_eq!(Record::parse(line.as_bytes()), record));
    }
}
