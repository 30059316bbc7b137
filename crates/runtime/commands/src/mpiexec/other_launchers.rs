//! The options of Open MPI, MPICH's Hydra, Intel MPI and SimGrid's `smpirun` that need nothing new of Tutti.

use super::Meaning::{self, Ignored, Refused, Same, Unsupported};
use super::{Completion, Row};

const fn row(names: &'static [&'static str], values: &'static [&'static str], meaning: Meaning) -> Row {
    let heading = match meaning {
        Same(_) => "Other launchers' spellings",
        Unsupported(_) => "Accepted with a warning",
        _ => "Accepted, since they would change nothing",
    };
    Row { meaning, names, values, completion: Completion::ANY, heading, help: "" }
}

const NO_RESTARTS: &str = "Under --with-ft ulfm, the survivors can spawn replacements";
const NO_COPIES: &str = "Every host needs the files at the same paths";
const NO_SERVER: &str = "Tutti has no server that outlives a job";
const NO_DEBUGGER: &str = "Run the debugger by --gdb, as a rank's program, or on mpiexec, which serves MPIR";
const NO_PAJE: &str = "Tutti writes no Paje traces";
const OWN_TOOLS: &str = "Tutti's own tools are --profile and --trace FILE";

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row(&["bynode", "rr"], &[], Same("--map-by node")),
    row(&["byslot"], &[], Same("--map-by slot")),
    row(&["bycore"], &[], Same("--map-by core")),
    row(&["bysocket"], &[], Same("--map-by socket")),
    row(&["pernode"], &[], Same("--ppn 1")),
    row(&["npersocket"], &["N"], Same("--map-by ppr:{}:socket")),
    row(&["ppr"], &["N:OBJECT"], Same("--map-by ppr:{}")),
    row(&["cpus-per-proc", "cpus-per-rank"], &["N"], Same("--map-by :PE={}")),
    row(&["use-hwthread-cpus"], &[], Same("--map-by :hwtcpus")),
    row(&["oversubscribe"], &[], Same("--map-by :oversubscribe")),
    row(&["nooversubscribe"], &[], Same("--map-by :nooversubscribe")),
    row(&["nolocal", "skip-launch-node"], &[], Same("--map-by :nolocal")),
    row(&["bind-to-core"], &[], Same("--bind-to core")),
    row(&["bind-to-socket"], &[], Same("--bind-to socket")),
    row(&["bind-to-none"], &[], Same("--bind-to none")),
    row(&["display-map", "display-devel-map", "display-diffable-map", "print-rank-map", "prot"], &[], Same("--report-bindings")),
    row(&["tag-output"], &[], Same("--output tag")),
    row(&["timestamp-output"], &[], Same("--output timestamp")),
    row(&["merge-stderr-to-stdout"], &[], Same("--output merge")),
    row(&["check-mpi", "check_mpi"], &[], Same("--check")),
    row(&["disable-auto-cleanup", "dac", "enable-recovery"], &[], Same("--with-ft ulfm")),
    row(&["enable-auto-cleanup", "disable-recovery"], &[], Same("--with-ft no")),
    row(&["set-env"], &["NAME=VALUE"], Same("-x {}")),
    row(&["wrapper"], &["COMMAND"], Same("--exec-agent {}")),
    row(&["analyze"], &[], Same("--profile")),

    row(&["allow-run-as-root"], &[], Ignored("Root may always start jobs")),
    row(&["q", "quiet", "silent-abort", "print-all-exitcodes", "no-aggregate-help", "report-child-jobs-separately",
          "get-stack-traces", "report-state-on-timeout"], &[],
        Ignored("The first failure is reported, in one line")),
    row(&["v", "verbose", "d", "debug-devel", "debug-daemons", "debug-daemons-file", "leave-session-attached", "show-progress",
          "display-comm", "display-comm-finalize", "display-topo", "output-proctable"], &[],
        Ignored("They show another launcher's own workings")),
    row(&["noprefix", "no-app-prefix", "novm", "do-not-resolve", "hetero-nodes", "uniform-nodes", "fwd-mpirun-port",
          "fwd-environment", "use-regexp", "enable-instant-on-support", "disable-x",
          "enable-hostname-propagation", "disable-hostname-propagation", "pmi-port", "pmi-aggregate", "pmi-noaggregate",
          "ordered-output", "prefork", "use-app-topology"], &[],
        Ignored("They tune another launcher")),
    row(&["prefix", "app-prefix", "pmix-prefix", "app-pmix-prefix", "launch-agent", "tmpdir", "personality", "max-vm-size",
          "spawn-timeout", "forward-signals", "stream-buffering", "gpu-support", "cartofile", "cf", "rmk", "demux", "topolib",
          "localhost", "pmi-connect"], &["VALUE"],
        Ignored("They tune another launcher, and take a value")),
    row(&["log"], &["SETTING"], Ignored("It chooses among SimGrid's own messages")),
    row(&["keep-temps", "foreground", "no-privatize"], &[],
        Ignored("They tune smpirun, but here each rank is a process, with its own globals")),

    row(&["continuous"], &[], Unsupported(NO_RESTARTS)),
    row(&["max-restarts"], &["N"], Unsupported(NO_RESTARTS)),
    row(&["preload-binary", "hybrid-hosts"], &[], Unsupported(NO_COPIES)),
    row(&["preload-files"], &["FILE,..."], Unsupported(NO_COPIES)),
    row(&["nameserver", "ompi-server", "report-uri", "report-events"], &["ADDRESS"], Unsupported(NO_SERVER)),
    row(&["aps", "mps", "trace-imbalance", "trace-pt2pt", "trace-collectives"], &[], Unsupported(OWN_TOOLS)),
    row(&["enable-x"], &[], Unsupported("Forward X with --ssh \"ssh -X\"")),
    row(&["xterm"], &["RANKS"], Unsupported("Run xterm -e as a rank's program")),
    row(&["membind"], &["POLICY"], Unsupported("Memory lies where it is first touched, unless the program runs under numactl")),
    row(&["pset"], &["NAME"], Unsupported("The process sets are mpi://WORLD and mpi://SELF")),
    row(&["trace-grouped", "trace-resource"], &[], Unsupported(NO_PAJE)),
    row(&["trace-comment", "trace-comment-file"], &["VALUE"], Unsupported(NO_PAJE)),

    row(&["gdba", "gdb-args", "idb", "tv", "tva", "debug", "debugger", "stop-on-exec", "stop-in-init", "stop-in-app",
          "lldb", "vgdb"], &[],
        Refused(NO_DEBUGGER)),
    row(&["gtool", "gtoolfile"], &[], Refused("Run the tool as a rank's program, as in mpiexec valgrind ./app : -n 3 ./app")),
    row(&["bandwidth", "latency"], &[], Refused("Describe the links in a file for -platform")),
    row(&["dvm", "hnp"], &[], Refused(NO_SERVER)),
    row(&["xml", "xml-file"], &[], Refused("Output is plain text; --output tag marks each line")),
    row(&["ilp64"], &[], Refused("Fortran's integers have 32 bits")),
    row(&["set-cwd-to-session-dir"], &[], Refused("A job has no directory of its own; name one with --wdir")),
    row(&["index-argv-by-rank"], &[], Refused("A wrapper finds its rank in PMI_RANK")),
];
