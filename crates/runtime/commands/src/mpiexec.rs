//! The options of `mpiexec`. It has a parser of its own, so clap only describes them.

use clap::ValueHint::{self, CommandWithArguments, DirPath, FilePath, Hostname};
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, Command};

use Completion::{Kind, OneOf};

/// Declares [`Key`] and its table. A row has the option's names, its values, what a shell should offer for
/// them, and its help.
macro_rules! options {
    ($($heading:literal {
        $($key:ident [$($name:literal)+] ($($value:literal)*) $($completion:expr)? => $help:literal;)+
    })+) => {
        /// An option, however it is spelled.
        #[derive(Clone, Copy)]
        pub enum Key {
            $($(#[doc = $help] $key,)+)+
        }

        const ROWS: &[Row] = &[$($(Row {
            key: Key::$key,
            names: &[$($name),+],
            values: &[$($value),*],
            completion: [$($completion,)? Kind(ValueHint::Other)][0],
            heading: $heading,
            help: $help,
        },)+)+];
    };
}

options! {
    "Options for the program that follows" {
        Ranks ["n" "np" "c"] ("N") => "Start N ranks (default: one for each slot of the hosts, or 1)";
        Env ["env"] ("NAME" "VALUE") => "Set a variable; also --env NAME=VALUE";
        EnvNone ["envnone"] () => "Inherit no variables";
        Wdir ["wdir" "wd"] ("DIR") Kind(DirPath) => "Run in this directory";
        Path ["path"] ("DIR:DIR") Kind(DirPath)
            => "Look for the program here, before PATH and the working directory";
        Hosts ["H" "hosts" "host"] ("HOST,...") Kind(Hostname)
            => "Run on these hosts, as do programs that name none; HOST:N has N slots";
        Hostfile ["f" "hostfile" "machinefile"] ("FILE") Kind(FilePath)
            => "The same, with a line HOST, HOST:N or HOST slots=N for each";
        Soft ["soft"] ("A:B:STEP,...") => "Start the largest of these numbers of ranks that is at most N";
        InitialErrhandler ["initial-errhandler"] ("NAME")
            OneOf(&["mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"])
            => "The error handler that the ranks start with (default: the first)";
        ThreadLevel ["thread-level"] ("LEVEL") OneOf(&["single", "funneled", "serialized", "multiple"])
            => "Record a thread level in MPI_INFO_ENV";
        MemoryAllocKinds ["memory-alloc-kinds"] ("LIST") => "Record kinds of memory in MPI_INFO_ENV";
        Arch ["arch"] ("NAME") => "Record an architecture in MPI_INFO_ENV";
        File ["file"] ("NAME") Kind(FilePath) => "Record a file's name in MPI_INFO_ENV";
    }
    "Options for the whole job" {
        DropIn ["drop-in"] () => "Run programs that were built for MPICH, Intel MPI or Open MPI on Tutti";
        Genv ["genv"] ("NAME" "VALUE") => "Set a variable; also --genv NAME=VALUE";
        Export ["x"] ("NAME[=VALUE]") => "Set or pass on a variable. Ranks inherit all variables anyway";
        GenvNone ["genvnone"] () => "Inherit no variables, except those of -x and --genvlist";
        GenvList ["genvlist"] ("NAME,...") => "Inherit only these variables";
        BindTo ["bind-to"] ("PLACE") OneOf(&["none", "hwthread", "core", "l3cache", "numa", "socket"])
            => "Pin each rank (default none)";
        ReportBindings ["report-bindings"] () => "Say where each rank is pinned";
        PrependRank ["l" "prepend-rank"] () => "Put the rank before each line of output";
        TagOutput ["tag-output"] () => "Put the job, rank and stream before each line of output";
        Output ["output"] ("FORM") OneOf(&["tag"]) => "The same as --tag-output";
        PrependPattern ["prepend-pattern"] ("TEXT")
            => "Put TEXT before each line of output; %r is the rank, %g the job and %h the host";
        RanksPerHost ["N" "ppn" "npernode" "perhost"] ("N") => "Give each host N slots";
        MapBy ["map-by"] ("POLICY")
            => "With node, hosts take one rank each in turn; ppr:N:node is the same as -N";
        Ssh ["ssh" "launcher-exec" "bootstrap-exec"] ("COMMAND")
            => "Reach other hosts with this command (default: srun in a Slurm allocation, else ssh)";
        FanOut ["fan-out"] ("N") => "Let each host reach at most N others (default 32)";
        UniverseSize ["usize"] ("N") => "The value of MPI_UNIVERSE_SIZE";
        Timeout ["timeout"] ("SECONDS")
            => "End the job after this time (default $MPIEXEC_TIMEOUT; 0 is never)";
        ConfigFile ["configfile"] ("FILE") Kind(FilePath)
            => "Read programs from FILE, one on each line with its options";
        Help ["h" "help"] () => "Print the help";
        Version ["V" "version"] () => "Print the version";
    }
    "Options for finding faults and costs" {
        Check ["check"] () => "Report misuses of MPI with their source lines, and fail if there are errors";
        Seed ["seed"] ("N") => "With --check, vary which messages wildcard receives match";
        Profile ["profile"] () => "End with a table of the calls by time, count and bytes";
        Trace ["trace"] ("FILE") Kind(FilePath) => "Write a timeline to FILE, in the Chrome trace format";
        Report ["report"] ("FILE") Kind(FilePath) => "Also write all results to FILE, as JSON or, if it ends in .html, as a page";
    }
    "Options for a simulation" {
        Simulate ["simulate"] ("FILE") Kind(FilePath)
            => "Run all ranks here, and predict their time on the hosts of this SimGrid platform";
        Compute ["compute"] ("on|off") OneOf(&["on", "off"])
            => "Whether CPU time counts; without it, runs are exactly repeatable (default on)";
    }
    "Accepted so that scripts for other launchers run" {
        Oversubscribe ["oversubscribe" "use-hwthread-cpus"] () => "Ranks may always outnumber the cores";
        AllowRoot ["allow-run-as-root"] () => "Root may always start jobs";
        EnvAll ["genvall" "envall"] () => "Variables are inherited by default";
        Quiet ["q" "quiet"] () => "Only failures are reported anyway";
        Mca ["mca"] ("NAME" "VALUE") => "Ignored, except that plm_rsh_agent is the same as --ssh";
        Launcher ["launcher" "bootstrap"] ("NAME") OneOf(&["fork", "ssh", "slurm"])
            => "With ssh, do not use srun; the others change nothing";
    }
}

const USAGE: &str = "mpiexec [OPTIONS] PROGRAM [ARGS] [: [OPTIONS] PROGRAM [ARGS]]...";

const ABOUT: &str = "\
Start an MPI job

Options take one dash or two, and their value after a space or an equals sign. Colons separate programs, \
whose ranks follow each other in MPI_COMM_WORLD.";

const NOTES: &str = "\
Examples:
  mpiexec -n 4 ./solver input.dat
  mpiexec -n 4 python script.py
  mpiexec --hosts ash:8,elm:8 ./solver input.dat
  mpiexec --simulate cluster.xml -n 1024 ./solver input.dat
  mpiexec -n 1 ./manager : -n 8 --env OMP_NUM_THREADS 2 ./worker

Exit status:
  That of the first rank to fail (its abort code, or 128 + signal); 124 after a timeout;
  127 if the job could not start; 2 for a wrong command line.";

struct Row {
    key: Key,
    names: &'static [&'static str],
    values: &'static [&'static str],
    completion: Completion,
    heading: &'static str,
    help: &'static str,
}

#[derive(Clone, Copy)]
enum Completion {
    Kind(ValueHint),
    OneOf(&'static [&'static str]),
}

impl Key {
    /// The option with this name, which is given without dashes.
    pub fn named(name: &str) -> Option<Self> {
        ROWS.iter().find(|row| row.names.contains(&name)).map(|row| row.key)
    }
}

impl Row {
    fn argument(&self) -> Arg {
        let argument = Arg::new(self.names[0]).help(self.help).help_heading(self.heading);
        let argument = self.names.iter().fold(argument, |argument, &name| match name.parse::<char>() {
            Ok(letter) if argument.get_short().is_none() => argument.short(letter),
            Ok(letter) => argument.visible_short_alias(letter),
            Err(_) if argument.get_long().is_none() => argument.long(name),
            Err(_) => argument.visible_alias(name),
        });
        if self.values.is_empty() {
            return argument.action(ArgAction::SetTrue);
        }
        // Appending tells the shells that the option may come again, as it may for each program.
        let argument = argument.value_names(self.values).action(ArgAction::Append);
        match self.completion {
            Kind(hint) => argument.value_hint(hint),
            OneOf(words) => argument.value_parser(PossibleValuesParser::new(words)),
        }
    }
}

/// The description of `mpiexec`.
pub fn command() -> Command {
    let program = Arg::new("PROGRAM").help("The program and its arguments").num_args(1..).required(true);
    Command::new("mpiexec")
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .override_usage(USAGE)
        .after_help(NOTES)
        .max_term_width(crate::HELP_WIDTH)
        .disable_help_flag(true)
        .disable_version_flag(true)
        .args(ROWS.iter().map(Row::argument))
        .arg(program.trailing_var_arg(true).value_hint(CommandWithArguments))
}
