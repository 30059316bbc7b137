//! The standard's error classes, and ULFM's.

macro_rules! classes {
    ($($variant:ident $name:literal $text:literal)*) => {
        /// What kind of thing went wrong. Each ABI gives the classes its own numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Class {
            $(#[doc = $text] $variant,)*
        }

        impl Class {
            /// Every class, in the order of the standard ABI, and then those of fault tolerance.
            pub const ALL: &[Class] = &[$(Class::$variant,)*];

            /// The name of its C constant.
            pub const fn name(self) -> &'static str {
                match self { $(Class::$variant => $name,)* }
            }

            /// What it means, in a few words.
            pub const fn text(self) -> &'static str {
                match self { $(Class::$variant => $text,)* }
            }
        }
    };
}

classes! {
    Buffer "MPI_ERR_BUFFER" "invalid buffer"
    Count "MPI_ERR_COUNT" "invalid count"
    Type "MPI_ERR_TYPE" "invalid datatype"
    Tag "MPI_ERR_TAG" "invalid tag"
    Comm "MPI_ERR_COMM" "invalid communicator"
    Rank "MPI_ERR_RANK" "invalid rank"
    Request "MPI_ERR_REQUEST" "invalid request"
    Root "MPI_ERR_ROOT" "invalid root"
    Group "MPI_ERR_GROUP" "invalid group"
    Op "MPI_ERR_OP" "invalid operation"
    Topology "MPI_ERR_TOPOLOGY" "invalid topology"
    Dims "MPI_ERR_DIMS" "invalid dimensions"
    Arg "MPI_ERR_ARG" "invalid argument"
    Unknown "MPI_ERR_UNKNOWN" "unknown error"
    Truncate "MPI_ERR_TRUNCATE" "message truncated"
    Other "MPI_ERR_OTHER" "error of no other class"
    Intern "MPI_ERR_INTERN" "internal error"
    Pending "MPI_ERR_PENDING" "request still pending"
    InStatus "MPI_ERR_IN_STATUS" "the error is in a status"
    Access "MPI_ERR_ACCESS" "permission denied"
    Amode "MPI_ERR_AMODE" "invalid access mode"
    Assert "MPI_ERR_ASSERT" "invalid assertion"
    BadFile "MPI_ERR_BAD_FILE" "invalid file name"
    Base "MPI_ERR_BASE" "invalid base address"
    Conversion "MPI_ERR_CONVERSION" "data conversion failed"
    Disp "MPI_ERR_DISP" "invalid displacement"
    DupDatarep "MPI_ERR_DUP_DATAREP" "data representation already registered"
    FileExists "MPI_ERR_FILE_EXISTS" "file exists"
    FileInUse "MPI_ERR_FILE_IN_USE" "file in use"
    File "MPI_ERR_FILE" "invalid file"
    InfoKey "MPI_ERR_INFO_KEY" "invalid info key"
    InfoNokey "MPI_ERR_INFO_NOKEY" "no such info key"
    InfoValue "MPI_ERR_INFO_VALUE" "invalid info value"
    Info "MPI_ERR_INFO" "invalid info object"
    Io "MPI_ERR_IO" "input or output failed"
    Keyval "MPI_ERR_KEYVAL" "invalid attribute key"
    Locktype "MPI_ERR_LOCKTYPE" "invalid lock type"
    Name "MPI_ERR_NAME" "service name not published"
    NoMem "MPI_ERR_NO_MEM" "out of memory"
    NotSame "MPI_ERR_NOT_SAME" "arguments differ between processes"
    NoSpace "MPI_ERR_NO_SPACE" "no space left"
    NoSuchFile "MPI_ERR_NO_SUCH_FILE" "no such file"
    Port "MPI_ERR_PORT" "invalid port"
    Quota "MPI_ERR_QUOTA" "quota exceeded"
    ReadOnly "MPI_ERR_READ_ONLY" "read-only file or file system"
    RmaAttach "MPI_ERR_RMA_ATTACH" "memory cannot be attached"
    RmaConflict "MPI_ERR_RMA_CONFLICT" "conflicting accesses to a window"
    RmaRange "MPI_ERR_RMA_RANGE" "access outside the window"
    RmaShared "MPI_ERR_RMA_SHARED" "memory cannot be shared"
    RmaSync "MPI_ERR_RMA_SYNC" "wrong synchronization of a window"
    Service "MPI_ERR_SERVICE" "invalid service name"
    Size "MPI_ERR_SIZE" "invalid size"
    Spawn "MPI_ERR_SPAWN" "processes could not be started"
    UnsupportedDatarep "MPI_ERR_UNSUPPORTED_DATAREP" "unsupported data representation"
    UnsupportedOperation "MPI_ERR_UNSUPPORTED_OPERATION" "unsupported operation"
    Win "MPI_ERR_WIN" "invalid window"
    RmaFlavor "MPI_ERR_RMA_FLAVOR" "wrong flavour of window"
    ProcAborted "MPI_ERR_PROC_ABORTED" "a peer process has aborted"
    ValueTooLarge "MPI_ERR_VALUE_TOO_LARGE" "value too large to store"
    Session "MPI_ERR_SESSION" "invalid session"
    Errhandler "MPI_ERR_ERRHANDLER" "invalid error handler"
    Abi "MPI_ERR_ABI" "ABI setting cannot be changed"
    ProcFailed "MPIX_ERR_PROC_FAILED" "a process has failed"
    ProcFailedPending "MPIX_ERR_PROC_FAILED_PENDING" "a possible sender has failed, and the request is still pending"
    Revoked "MPIX_ERR_REVOKED" "the communicator has been revoked"
}

impl Class {
    /// Whether it tells of a death or a revocation, which a fault-tolerant program recovers from.
    pub const fn is_fault(self) -> bool {
        matches!(self, Self::ProcFailed | Self::ProcFailedPending | Self::Revoked)
    }
}
