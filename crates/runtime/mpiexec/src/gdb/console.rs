//! The prompt. As in gdb, a command ends when the programs that it has set going have stopped.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsString;
use std::io::{IsTerminal, Write, stdin};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use tutti_error::{Result, ensure, error};
use tutti_sys::fd;
use tutti_sys::poll::readable;
use tutti_sys::signal::{SIGINT, SignalFd};

use super::fold::{fold, list, ranges};
use super::{Answer, JOB_FLAG, MARK, Order, forward_lines};
use crate::command_line::values;
use crate::print_message;

/// How long an answer waits for those of other ranks, to be folded with them.
const FOLD_DELAY: Duration = Duration::from_secs(2);

/// The commands with which gdb would read more lines.
const BLOCKS: [&str; 6] = ["commands", "define", "document", "if", "while", "python-interactive"];

const HELP: &str = "\
ranks 0-3,8     Send the next commands to these ranks, or to all
2-3: COMMAND    Send one command to these ranks
COMMAND &       Do not wait for the ranks to stop
wait            Wait for the ranks to stop
interrupt       Stop them, as Ctrl-C does
quit            End the job
Any other command is gdb's; see help all.
";

enum Event {
    Typed(Option<Vec<u8>>),
    Output(Option<Vec<u8>>),
    Interrupt,
}

struct Console {
    events: Receiver<Event>,
    orders: ChildStdin,
    is_interactive: bool,
    /// Lines that have been typed ahead, and then the end of the input.
    typed: VecDeque<Option<String>>,
    /// That of the job, once a rank has told it.
    size: u32,
    chosen: BTreeSet<u32>,
    /// The ranks that owe an answer.
    running: BTreeSet<u32>,
    exited: BTreeSet<u32>,
    /// Answers that have not been printed, and when they are due.
    answers: BTreeMap<u32, String>,
    due: Option<Instant>,
    has_ended: bool,
}

fn print(bytes: impl AsRef<[u8]>) {
    _ = fd::write_all(fd::stdout(), bytes.as_ref());
}

/// Debugs the job of these arguments, and gives its exit status. That is 0 if the user ends it early.
pub fn run(arguments: &[OsString]) -> Result<u8> {
    let cannot = |cause| error!(Other, "--gdb: cannot start the job: {cause}");
    let mut job = Command::new(env::current_exe().map_err(cannot)?);
    // In a group of its own, it gets no Ctrl-C.
    job.arg(JOB_FLAG).args(arguments).process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut job = job.spawn().map_err(cannot)?;
    let (signals, (sender, events)) = (SignalFd::new(&[SIGINT]).map_err(cannot)?, mpsc::channel());
    forward_lines(stdin(), &sender, Event::Typed);
    forward_lines(job.stdout.take().expect("it is piped"), &sender, Event::Output);
    thread::spawn(move || {
        while readable([signals.as_fd()], None).is_ok() {
            signals.take().map(|_| sender.send(Event::Interrupt));
        }
    });
    let (orders, is_interactive) = (job.stdin.take().expect("it is piped"), stdin().is_terminal());
    let (typed, size, chosen, running, exited, answers, due, has_ended) = Default::default();
    let mut console = Console {
        events,
        orders,
        is_interactive,
        typed,
        size,
        chosen,
        running,
        exited,
        answers,
        due,
        has_ended,
    };
    console.converse();

    // With its front end gone, the launcher ends the ranks and blames none.
    let is_cut_short = !console.has_ended && console.exited.len() < console.size as usize;
    if is_cut_short {
        _ = job.kill();
    }
    let Console { events, orders, mut has_ended, .. } = console;
    drop(orders);
    while !has_ended && let Ok(event) = events.recv() {
        match event {
            Event::Output(Some(line)) if split_answer(&line).is_none() => print([&line[..], b"\n"].concat()),
            event => has_ended = matches!(event, Event::Output(None)),
        }
    }
    let code = job.wait().map_err(cannot)?.code();
    Ok(if is_cut_short { 0 } else { code.map_or(1, |code| code as u8) })
}

/// The program's own output before the mark, and the answer after it.
fn split_answer(line: &[u8]) -> Option<(&[u8], Answer)> {
    let start = line.windows(MARK.len()).rposition(|it| it == MARK.as_bytes())?;
    Some((&line[..start], serde_json::from_slice(&line[start + MARK.len()..]).ok()?))
}

impl Console {
    fn converse(&mut self) {
        while self.size == 0 && !self.has_ended {
            self.take_event(&BTreeSet::new());
        }
        self.wait(&self.chosen.clone());
        let mut last = String::new();
        while let Some(line) = self.read_line() {
            // As in gdb, an empty line repeats the last command.
            last = if line.is_empty() && self.is_interactive { last } else { line };
            match self.execute(&last) {
                Ok(true) => {}
                Ok(false) => break,
                Err(cause) => print_message(cause),
            }
        }
        self.print_answers();
    }

    fn read_line(&mut self) -> Option<String> {
        let mut is_prompted = false;
        while !self.has_ended {
            if self.is_interactive && !is_prompted {
                print(format!("(gdb {}) ", list(self.chosen.iter().copied())));
            }
            if let Some(line) = self.typed.pop_front() {
                return line;
            }
            is_prompted = !self.take_event(&self.running.clone());
            if self.running.is_empty() && !self.answers.is_empty() {
                is_prompted = !self.print_answers();
            }
        }
        None
    }

    /// Says whether to go on.
    fn execute(&mut self, line: &str) -> Result<bool> {
        let (ranks, command) = match line.split_once(':') {
            Some((ranks, command)) if ranks == "all" || ranks.starts_with(|it: char| it.is_ascii_digit()) => {
                (self.parse_ranks(ranks)?, command.trim())
            }
            _ => (self.chosen.clone(), line),
        };
        let (name, rest) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        match (name, rest.trim()) {
            _ if name.is_empty() || name.starts_with('#') => {}
            ("q" | "quit" | "exit", _) => return Ok(false),
            ("h" | "help", "") => print(HELP),
            ("rank" | "ranks", text) => self.chosen = self.parse_ranks(text)?,
            ("wait", "") => self.wait(&ranks),
            ("interrupt", "") => {
                self.send(&ranks, None);
                self.wait(&ranks);
            }
            (name, rest) => {
                let is_block = BLOCKS.contains(&name) || ["py", "python"].contains(&name) && rest.is_empty();
                ensure!(
                    !is_block,
                    Arg,
                    "{name} needs several lines; put them in a file, and type source FILE"
                );
                let stopped = &ranks - &self.running;
                self.note_running(&ranks);
                let background = command.strip_suffix('&');
                self.send(&stopped, Some(background.unwrap_or(command)));
                self.running.extend(&stopped);
                if background.is_none() {
                    self.wait(&stopped);
                }
            }
        }
        Ok(true)
    }

    fn parse_ranks(&self, text: &str) -> Result<BTreeSet<u32>> {
        let text = text.replace(char::is_whitespace, "");
        let ranges =
            if text.eq_ignore_ascii_case("all") { vec![0..=self.size - 1] } else { values::ranges(&text)? };
        let last = ranges.iter().map(|range| *range.end()).max().unwrap_or(0);
        ensure!(last < self.size, Arg, "a job of {} ranks has no rank {last}", self.size);
        Ok(ranges.into_iter().flatten().collect())
    }

    fn send(&mut self, ranks: &BTreeSet<u32>, command: Option<&str>) {
        // A rank has at most one answer that is not printed.
        if command.is_some() {
            self.print_answers();
        }
        let order = Order { ranks: ranges(ranks.iter().copied()), command: command.map(String::from) };
        // If the job has gone, its output ends.
        _ = writeln!(self.orders, "{}", serde_json::to_string(&order).expect("it has no map"));
    }

    fn wait(&mut self, ranks: &BTreeSet<u32>) {
        while !self.has_ended && !self.running.is_disjoint(ranks) {
            if self.take_event(ranks) {
                self.note_running(ranks);
            }
        }
        self.print_answers();
    }

    fn note_running(&self, ranks: &BTreeSet<u32>) {
        if !self.running.is_disjoint(ranks) {
            print(format!("[{}] still running; Ctrl-C interrupts\n", list(ranks & &self.running)));
        }
    }

    /// Waits for one, and says whether it has printed answers instead. Ctrl-C stops the `awaited` ranks.
    fn take_event(&mut self, awaited: &BTreeSet<u32>) -> bool {
        // A script gets the same output however slow a rank is.
        let event = match self.due.filter(|_| self.is_interactive) {
            Some(due) => self.events.recv_timeout(due.saturating_duration_since(Instant::now())).ok(),
            None => self.events.recv().ok(),
        };
        match event {
            None => return self.print_answers(),
            Some(Event::Interrupt) => self.send(awaited, None),
            Some(Event::Typed(line)) => {
                self.typed.push_back(line.map(|it| String::from_utf8_lossy(&it).trim().into()))
            }
            Some(Event::Output(None)) => self.has_ended = true,
            Some(Event::Output(Some(line))) => match split_answer(&line) {
                Some((output, answer)) => {
                    print([output, &b"\n"[..usize::from(!output.is_empty())]].concat());
                    self.add(answer);
                }
                None => print([&line[..], b"\n"].concat()),
            },
        }
        false
    }

    fn add(&mut self, Answer { rank, size, text, has_exited }: Answer) {
        if self.size == 0 {
            (self.size, self.chosen, self.running) = (size, (0..size).collect(), (0..size).collect());
        }
        self.running.remove(&rank);
        _ = if has_exited { self.exited.insert(rank) } else { self.exited.remove(&rank) };
        self.answers.insert(rank, text);
        self.due.get_or_insert(Instant::now() + FOLD_DELAY);
    }

    /// Says whether there were any.
    fn print_answers(&mut self) -> bool {
        print(fold(mem::take(&mut self.answers)));
        self.due.take().is_some()
    }
}
