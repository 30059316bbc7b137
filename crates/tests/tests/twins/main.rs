//! Wrong programs must get the right report, and their corrected twins none.

mod check;
mod deadlocks;
mod twin;

use libtest_mimic::{Arguments, Trial};
use twin::Twin;

fn trial(name: impl Into<String>, body: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        body();
        Ok(())
    })
}

fn main() {
    let twins = Twin::all()
        .iter()
        .map(|twin| trial(&twin.name, || twin.passes(twin.binary(), &[])).with_ignored_flag(!twin.can_run()));
    let others = check::TESTS.iter().map(|&(name, body)| trial(name, body));
    let mut arguments = Arguments::from_args();
    // Those on deadlocks mostly wait.
    arguments.test_threads.get_or_insert(16);
    libtest_mimic::run(&arguments, deadlocks::trials().chain(twins).chain(others).collect()).exit();
}
