//! Wrong programs must get the right report, and their corrected twins none.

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
        .into_iter()
        .map(|twin| trial(twin.name.clone(), move || twin.passes(&twin.compile(), &[])));
    libtest_mimic::run(&Arguments::from_args(), twins.collect()).exit();
}
