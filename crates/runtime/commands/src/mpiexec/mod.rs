//! The options of `mpiexec`. It has a parser of its own, so clap only describes them.

mod other_launchers;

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
            meaning: Meaning::Own(Key::$key),
            names: &[$($name),+],
            values: &[$($value),*],
            completion: [$($completion,)? Completion::ANY][0],
            heading: $heading,
            help: $help,
        },)+)+];
    };
}

options! {
    "Options for the program that follows" {
        Ranks ["n" "np" "c"] ("N") => "Start N ranks (default: one for each slot of the hosts, or 1). A list such as 1,2,4 is a scaling study";
        Env ["env"] ("NAME" "VALUE") => "Set a variable; also --env NAME=VALUE";
        EnvNone ["envnone"] () => "Inherit no variables";
        EnvList ["envlist"] ("NAME,...") => "Inherit only these variables";
        EnvAll ["envall"] () => "Inherit all variables, even after --genvnone";
        Wdir ["wdir" "wd"] ("DIR") Kind(DirPath) => "Run in this directory";
        Path ["path"] ("DIR:DIR") Kind(DirPath)
            => "Look for the program here, before PATH and the working directory";
        Hosts ["H" "hosts" "host" "hostlist" "machines" "machinelist" "hosts-group"] ("HOST,...") Kind(Hostname)
            => "Run on these hosts, as do programs that name none; HOST:N has N slots";
        Hostfile ["f" "hostfile" "machinefile" "machine"] ("FILE") Kind(FilePath)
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
        GenvExcl ["genvexcl" "unset-env"] ("NAME,...") => "Do not inherit these variables";
        GenvAll ["genvall"] () => "Inherit all variables, as by default";
        PrependEnv ["prepend-env"] ("NAME[:]" "VALUE") => "Put VALUE and the separator in the brackets before a variable's value";
        AppendEnv ["append-env"] ("NAME[:]" "VALUE") => "Put them after it";
        Gwdir ["gwdir"] ("DIR") Kind(DirPath) => "The --wdir of programs that have none";
        Gpath ["gpath"] ("DIR:DIR") Kind(DirPath) => "The --path of programs that have none";
        ExecAgent ["exec-agent"] ("COMMAND") => "Put this command before each program";
        UniverseSize ["usize"] ("N") => "The value of MPI_UNIVERSE_SIZE";
        Timeout ["timeout"] ("SECONDS")
            => "End the job after this time (default $MPIEXEC_TIMEOUT; 0 is never)";
        WithFt ["with-ft"] ("ulfm") OneOf(&["ulfm", "no"]) => "Let the other ranks go on when ranks or hosts die";
        ConfigFile ["configfile" "app"] ("FILE") Kind(FilePath)
            => "Read programs from FILE, one on each line with its options";
        ReportPid ["report-pid"] ("FILE") Kind(FilePath) => "Write mpiexec's process id to FILE; - is standard output and + error";
        Mca ["mca" "gmca" "omca" "gomca" "prtemca" "pmixmca" "gpmixmca"] ("NAME" "VALUE")
            => "One of Open MPI's parameters. Those that stand for an option take effect";
        Tune ["tune" "am" "amca"] ("FILE") Kind(FilePath) => "Read -x options and such parameters from FILE";
        RuntimeOptions ["runtime-options" "rtos"] ("WORD,...") => "Open MPI 5's form of --timeout, --exec-agent and --do-not-launch";
        Help ["h" "help"] () => "Print the help";
        Version ["V" "version" "info" "git-version"] () => "Print the version";
    }
    "Options for placing ranks" {
        RanksPerHost ["N" "ppn" "npernode" "perhost" "grr"] ("N") => "Give each host N slots";
        MapBy ["map-by" "mapby"] ("POLICY") OneOf(&["slot", "node", "socket", "numa", "l3cache", "core", "hwthread", "seq"])
            => "Deal ranks out over these. ppr:N:OBJECT puts N on each object, and :PE=N gives each rank N cores";
        RankBy ["rank-by" "rankby"] ("ORDER") OneOf(&["slot", "node", "fill", "span", "socket", "numa", "core"])
            => "Number the ranks in this order (default: as they are dealt out)";
        BindTo ["bind-to" "bindto"] ("PLACE")
            OneOf(&["none", "hwthread", "core", "l1cache", "l2cache", "l3cache", "numa", "socket"])
            => "Pin each rank to one of these, or with PLACE:N to N; user:0+1,2+3 lists each rank's CPUs";
        CpuSet ["cpu-set" "cpu-list"] ("CORES") => "Keep to these cores of each host, such as 0-3,8";
        RankFile ["rankfile" "rf"] ("FILE") Kind(FilePath) => "Place ranks by lines such as rank 0=ash slot=1:0-2";
        RankMap ["rankmap"] ("N,...") => "Give each rank the host with this number, from 0";
        Binding ["binding"] ("KEY=VALUE;...") => "Intel MPI's form of its variables I_MPI_PIN_DOMAIN and the like";
        CpuBind ["cpu-bind"] ("N") => "Pin each rank to N hardware threads; list:0-3:4-7 lists each rank's CPUs";
        GpusPerRank ["gpus-per-proc"] ("N") => "Give each rank N GPUs of its own in CUDA_VISIBLE_DEVICES";
        ReportBindings ["report-bindings"] () => "Say which host each rank is on, and where it is pinned";
        DisplayAllocation ["display-allocation" "display-devel-allocation"] () => "List the hosts and their slots";
        Display ["display"] ("WORD,...") OneOf(&["map", "bindings", "allocation"]) => "Open MPI 5's form of those two";
        DoNotLaunch ["do-not-launch"] () => "Place the ranks, but do not run the programs";
    }
    "Options for other hosts" {
        DefaultHostfile ["default-hostfile"] ("FILE") Kind(FilePath) => "The hosts, if no others are named or allocated";
        AddHost ["add-host"] ("HOST,...") Kind(Hostname) => "Add hosts to those of the allocation";
        AddHostfile ["add-hostfile"] ("FILE") Kind(FilePath) => "The same, from a file";
        OrderNodes ["order-nodes"] ("ORDER") OneOf(&["ascending", "descending"]) => "Sort the hosts by their slots";
        Ssh ["ssh"] ("COMMAND")
            => "Reach other hosts with this command (default: the scheduler's in an allocation, else ssh)";
        Launcher ["launcher" "bootstrap"] ("NAME") OneOf(&["ssh", "rsh", "fork", "slurm", "pbs", "lsf", "sge"])
            => "With ssh or rsh, use that even in an allocation; with fork, run every host's ranks here";
        LauncherExec ["launcher-exec" "bootstrap-exec"] ("COMMAND") => "The same as --ssh, unless it is the scheduler's own command";
        LauncherArgs ["launcher-args" "bootstrap-exec-args"] ("WORDS") => "More arguments for that command";
        FanOut ["fan-out" "branch-count"] ("N") => "Let each host reach at most N others (default 32)";
        Interface ["iface"] ("NAME") => "The network interface for traffic between hosts, as TUTTI_INTERFACE";
    }
    "Options for input and output" {
        Stdin ["s" "stdin"] ("RANKS") => "Who gets standard input: all, none, or ranks such as 0-3,8 (default 0)";
        PrependRank ["l" "prepend-rank"] () => "Put the rank before each line of output";
        PrependTimestamp ["prepend-timestamp"] () => "Put the date and time before each line of output";
        PrependPattern ["prepend-pattern"] ("TEXT")
            => "Put TEXT before each line of output; %r is the rank, %g the job and %h the host";
        OutFile ["outfile-pattern" "outfile"] ("FILE") Kind(FilePath) => "Write standard output to FILE, which may have %r, %g and %h";
        ErrFile ["errfile-pattern" "errfile"] ("FILE") Kind(FilePath) => "The same for standard error";
        OutputDirectory ["output-directory"] ("DIR") Kind(DirPath) => "Write each rank's output to DIR/1/rank.N/stdout and stderr";
        OutputFilename ["output-filename"] ("DIR") Kind(DirPath) => "The same, and pass it on too";
        OutputFrom ["output-from"] ("RANK") => "Drop the output of all other ranks";
        Output ["output"] ("FORM,...") OneOf(&["tag", "tag-detailed", "rank", "timestamp", "merge"])
            => "Mark lines as Open MPI does, or merge standard error into output; also dir=DIR and file=NAME";
    }
    "Options for finding faults and costs" {
        Gdb ["gdb"] () => "Run every rank in gdb, under one prompt";
        Check ["check"] () => "Report misuses of MPI with their source lines, and fail if there are errors";
        Seed ["seed"] ("N") => "With --check, vary which messages wildcard receives match";
        Suppress ["suppress"] ("FILE") Kind(FilePath) => "With --check, hide the findings that FILE lists";
        Profile ["profile"] () => "End with the time by function and call site, and who waited for whom";
        Trace ["trace"] ("FILE") Kind(FilePath) => "Write a timeline to FILE, in the Chrome trace format";
        Report ["report"] ("FILE") Kind(FilePath) => "Also write all results to FILE, as JSON or, if it ends in .html, as a page";
    }
    "Options for a simulation" {
        Simulate ["simulate"] ("FILE") Kind(FilePath)
            => "Run all ranks here, and predict their time on the hosts of this SimGrid platform, or of an installed one: dragonfly, ethernet, fat-tree, torus or two-sites";
        Platform ["platform"] ("FILE") Kind(FilePath)
            => "The same, but as smpirun does it: the ranks go round the hosts, in the order of their names";
        Compute ["compute"] ("on|off") OneOf(&["on", "off"])
            => "Whether CPU time counts; without it, runs are exactly repeatable (default on)";
        Cfg ["cfg"] ("NAME:VALUE") => "One of SimGrid's settings, which outranks the platform's own";
        Map ["map"] () => "Say which simulated host each rank is on";
        TraceTi ["trace-ti"] () => "Record a time-independent trace, of a simulated run or a real one";
        TraceFile ["trace-file"] ("FILE") Kind(FilePath) => "Where that trace goes (default smpi_simgrid.txt)";
        Replay ["replay"] ("FILE") Kind(FilePath) => "Play such a trace on the platform, in place of a program";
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
  mpiexec --map-by ppr:2:socket:PE=4 -x OMP_NUM_THREADS=4 ./hybrid
  mpiexec --simulate cluster.xml -n 1024 ./solver input.dat
  mpiexec --simulate fat-tree -n 16,64,256 --report scaling.html ./solver input.dat
  mpiexec -n 1 ./manager : -n 8 --env OMP_NUM_THREADS 2 ./worker

Exit status:
  That of the first rank to fail (its abort code, or 128 + signal); 124 after a timeout;
  127 if the job could not start; 2 for a wrong command line. Under --with-ft ulfm,
  a rank that dies counts only if none survives.";

/// What an option does.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// Something of its own.
    Own(Key),
    /// What these options do, in which `{}` stands for its value.
    Same(&'static str),
    /// Nothing, for this reason.
    Ignored(&'static str),
    /// The job runs without what it asks for, after a warning with this advice.
    Unsupported(&'static str),
    /// The job cannot run as it asks, and this is the advice.
    Refused(&'static str),
}

struct Row {
    meaning: Meaning,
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

impl Completion {
    const ANY: Self = Kind(ValueHint::Other);
}

fn rows() -> impl Iterator<Item = &'static Row> {
    ROWS.iter().chain(other_launchers::ROWS)
}

/// The option with this name, which is given without dashes, and how many values it takes.
pub fn find(name: &str) -> Option<(Meaning, usize)> {
    rows().find(|row| row.names.contains(&name)).map(|row| (row.meaning, row.values.len()))
}

/// The names of all options.
pub fn names() -> impl Iterator<Item = &'static str> {
    rows().flat_map(|row| row.names).copied()
}

impl Row {
    fn argument(&self) -> Arg {
        let help = match self.meaning {
            Meaning::Own(_) => self.help.to_owned(),
            Meaning::Same(options) => format!("The same as {}", options.replace("{}", &self.values.concat())),
            Meaning::Ignored(why) | Meaning::Unsupported(why) | Meaning::Refused(why) => why.to_owned(),
        };
        let argument = Arg::new(self.names[0]).help(help).help_heading(self.heading);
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
        .args(rows().filter(|row| !matches!(row.meaning, Meaning::Refused(_))).map(Row::argument))
        .arg(program.trailing_var_arg(true).value_hint(CommandWithArguments))
}
