//! Files on the mock of Lustre and GPFS.

use libtest_mimic::Trial;
use tutti_tests::{FILE_SYSTEMS, mpiexec, on_mock_file_system, run};

use crate::trial;

pub fn programs() -> impl Iterator<Item = Trial> {
    let on_each = FILE_SYSTEMS.map(|file_system| (file_system, "io/parallel"));
    on_each.into_iter().chain([("noflock", "io/concurrent")]).map(|(file_system, program)| {
        trial(format!("file_systems/{file_system}/{program}"), move || {
            run(mpiexec(3).args(on_mock_file_system(file_system, program))).succeeds();
        })
    })
}
