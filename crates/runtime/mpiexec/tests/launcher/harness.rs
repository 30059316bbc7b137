//! Shell scripts in a scratch directory, where `mpiexec`, the test rank `client` and `hop` are on `PATH`.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Success, silence on standard error, and these lines in any order.
    #[track_caller]
    pub fn prints(&self, expected: &[&str]) {
        assert_eq!((self.status, &*self.stderr), (Some(0), ""));
        let (mut lines, mut expected): (Vec<_>, _) = (self.stdout.lines().collect(), expected.to_vec());
        lines.sort();
        expected.sort();
        assert_eq!(lines, expected);
    }

    /// This status, and one line on standard error that holds `message`, with `HOST` filled in.
    #[track_caller]
    pub fn fails(&self, status: i32, message: &str) {
        let message = message.replace("HOST", &tutti_sys::host());
        assert!(self.stderr.contains(&message), "{:?} lacks {message:?}", self.stderr);
        assert_eq!((self.status, self.stderr.lines().count()), (Some(status), 1), "{}", self.stderr);
    }
}

/// A script that is running, in a process group of its own.
pub struct Script {
    child: Child,
    stdout: BufReader<ChildStdout>,
    _directory: TempDir,
}

pub fn run(script: &str) -> Outcome {
    Script::start(script).finish()
}

impl Script {
    pub fn start(script: &str) -> Self {
        let mpiexec = Path::new(env!("CARGO_BIN_EXE_mpiexec"));
        let client = mpiexec.with_file_name("examples/pmi-client");
        assert!(client.exists(), "run `cargo test -p tutti-mpiexec` without --test, which builds {client:?}");
        let directory = tempfile::tempdir().unwrap();
        let bin = directory.path().join("bin");
        fs::create_dir(&bin).unwrap();
        symlink(mpiexec, bin.join("mpiexec")).unwrap();
        symlink(client, bin.join("client")).unwrap();
        symlink(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/launcher/hop"), bin.join("hop")).unwrap();
        let mut child = Command::new("bash")
            .args(["-c", script])
            .env("PATH", format!("{}:{}", bin.display(), env::var("PATH").unwrap()))
            .env("MPIEXEC_TIMEOUT", "30")
            .env("LC_ALL", "C")
            .env_remove("SLURM_JOB_NODELIST")
            .current_dir(&directory)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        Self { child, stdout, _directory: directory }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// The output up to and without `end`.
    pub fn read_until(&mut self, end: u8) -> String {
        let mut bytes = Vec::new();
        self.stdout.read_until(end, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(end));
        String::from_utf8(bytes).unwrap()
    }

    /// The next lines, each a process id.
    pub fn pids(&mut self, count: usize) -> Vec<i32> {
        (0..count).map(|_| self.read_until(b'\n').parse().unwrap()).collect()
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// Closes standard input and collects the rest.
    pub fn finish(mut self) -> Outcome {
        let mut stdout = String::new();
        self.close_input();
        self.stdout.read_to_string(&mut stdout).unwrap();
        let output = self.child.wait_with_output().unwrap();
        Outcome { status: output.status.code(), stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }
}

/// A negative id is a process group.
pub fn kill(pid: i32, signal: i32) {
    // SAFETY: kill has no preconditions.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

/// Waits until none of these processes runs.
#[track_caller]
pub fn assert_gone(pids: &[i32]) {
    let runs = |pid| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    let deadline = Instant::now() + Duration::from_secs(10);
    while let Some(pid) = pids.iter().find(|&pid| runs(pid)) {
        assert!(Instant::now() < deadline, "process {pid} still runs");
        thread::sleep(Duration::from_millis(5));
    }
}
