//! Other launchers' variables, MCA parameters and keywords, each with the option that it stands for.

use super::values::Table;
use Effect::{IfOff, IfOn, Nothing, Options, Unsupported};

/// What a name with a value does. In options, `{}` is that value.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Options(&'static str),
    /// For a value that is missing or true.
    IfOn(&'static str),
    IfOff(&'static str),
    /// Only `seq` is a mapper that is chosen by its name.
    Mapper,
    EnvList,
    EnvListDelimiter,
    PhysicalRankFile,
    /// The job runs without it, after a warning.
    Unsupported,
    Nothing,
}

/// They are read in this order, and before the command line.
pub const VARIABLES: Table<&str> = &[
    ("I_MPI_MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT MPIEXEC_TIMEOUT", "--timeout {}"),
    ("HYDRA_MAPPING", "--map-by {}"),
    ("HYDRA_BINDING", "--bind-to {}"),
    ("HYDRA_MEMBIND", "--membind {}"),
    ("HYDRA_PPN I_MPI_PERHOST", "--ppn {}"),
    ("HYDRA_IFACE I_MPI_HYDRA_IFACE", "--iface {}"),
    ("I_MPI_HYDRA_BOOTSTRAP HYDRA_BOOTSTRAP HYDRA_LAUNCHER", "--launcher {}"),
    ("I_MPI_HYDRA_BOOTSTRAP_EXEC HYDRA_BOOTSTRAP_EXEC HYDRA_LAUNCHER_EXEC", "--launcher-exec {}"),
    ("I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS HYDRA_LAUNCHER_EXTRA_ARGS", "--launcher-args {}"),
];

/// A variable whose name is one of these and that of an MCA parameter sets that parameter.
pub const MCA_PREFIXES: [&str; 2] = ["OMPI_MCA_", "PRTE_MCA_"];

/// All others tune Open MPI's internals.
pub const MCA: Table<Effect> = &[
    ("mca_base_env_list", Effect::EnvList),
    ("mca_base_env_list_delimiter", Effect::EnvListDelimiter),
    ("plm_rsh_agent plm_ssh_agent orte_rsh_agent", Options("--ssh {}")),
    ("plm_rsh_args plm_ssh_args", Options("--launcher-args {}")),
    ("orte_default_hostfile prte_default_hostfile", Options("--default-hostfile {}")),
    ("orte_fork_agent prte_exec_agent odls_base_exec_agent", Options("--exec-agent {}")),
    ("btl_tcp_if_include", Options("--iface {}")),
    ("rmaps", Effect::Mapper),
    ("rmaps_base_mapping_policy rmaps_default_mapping_policy", Options("--map-by {}")),
    ("rmaps_base_ranking_policy rmaps_default_ranking_policy", Options("--rank-by {}")),
    ("hwloc_base_binding_policy hwloc_default_binding_policy", Options("--bind-to {}")),
    ("hwloc_base_cpu_list hwloc_base_cpu_set hwloc_default_cpu_list", Options("--cpu-set {}")),
    ("rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", Options("--cpus-per-proc {}")),
    ("rmaps_base_n_pernode rmaps_ppr_n_pernode", Options("--ppn {}")),
    ("rmaps_base_n_persocket rmaps_ppr_n_persocket", Options("--npersocket {}")),
    ("rmaps_base_pattern rmaps_ppr_pattern", Options("--ppr {}")),
    ("rmaps_base_pernode rmaps_ppr_pernode", IfOn("--pernode")),
    ("rmaps_base_bynode", IfOn("--bynode")),
    ("rmaps_base_no_schedule_local", IfOn("--nolocal")),
    ("rmaps_base_oversubscribe", IfOn("--oversubscribe")),
    ("rmaps_base_no_oversubscribe", IfOn("--nooversubscribe")),
    ("hwloc_base_use_hwthreads_as_cpus hwloc_use_hwthreads_as_cpus", IfOn("--use-hwthread-cpus")),
    ("orte_rankfile rmaps_rank_file_path", Options("--rankfile {}")),
    ("rmaps_rank_file_physical", Effect::PhysicalRankFile),
    ("hwloc_base_report_bindings rmaps_base_display_map", IfOn("--report-bindings")),
    ("orte_display_alloc", IfOn("--display-allocation")),
    ("orte_do_not_launch", IfOn("--do-not-launch")),
    ("orte_tag_output", IfOn("--tag-output")),
    ("orte_timestamp_output", IfOn("--timestamp-output")),
    ("orte_output_filename", Options("--output-filename {}")),
    ("iof_base_redirect_app_stderr_to_stdout", IfOn("--merge-stderr-to-stdout")),
    ("orte_abort_on_non_zero_status", IfOff("--disable-auto-cleanup")),
    ("orte_enable_recovery mpi_ft_enable", IfOn("--enable-recovery")),
];

/// The keywords of Open MPI 5's `--display`.
pub const DISPLAY: Table<Effect> = &[
    ("map map-devel bindings", IfOn("--report-bindings")),
    ("allocation", IfOn("--display-allocation")),
    ("topo cpus", Unsupported),
];

/// The keywords of its `--runtime-options`.
pub const RUNTIME: Table<Effect> = &[
    ("timeout", Options("--timeout {}")),
    ("donotlaunch", IfOn("--do-not-launch")),
    ("exec-agent", Options("--exec-agent {}")),
    ("error-nonzero-status abort-nonzero-status", IfOff("--disable-auto-cleanup")),
    ("recoverable", IfOn("--with-ft ulfm")),
    ("autorestart continuous notifyerrors max-restarts", Unsupported),
    ("stop-on-exec stop-in-init stop-in-app", IfOn("--stop-on-exec")),
    ("spawn-timeout show-progress default-exec-agent output-proctable fwd-environment", Nothing),
    (
        "report-state-on-timeout get-stack-traces report-child-jobs-separately aggregate-help-messages",
        Nothing,
    ),
];
