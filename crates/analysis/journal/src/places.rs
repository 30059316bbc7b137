//! The source lines of the processes' call sites.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tutti_site::Place;
use tutti_site::lines::locate;

use crate::{CallSite, Processes};

/// Looks each site up once, however many processes have it.
#[derive(Default)]
pub struct Places {
    by_number: FxHashMap<(usize, u32), Rc<Place>>,
    by_site: FxHashMap<CallSite, Rc<Place>>,
}

impl Places {
    /// Where a process has made the calls with the number of a site.
    pub fn of(&mut self, all: &Processes, process: usize, site: u32) -> Rc<Place> {
        let find = || {
            let site = all[process].site(site)?;
            Some(self.by_site.entry(site.clone()).or_insert_with_key(|site| Rc::new(place(site))).clone())
        };
        self.by_number.entry((process, site)).or_insert_with(|| { find }().unwrap_or_default()).clone()
    }
}

fn place(site: &CallSite) -> Place {
    let place = match site {
        CallSite::Compiled(call_stack) => locate(call_stack),
        CallSite::Script(place) => place.clone(),
    };
    // A compiler may make several calls of one line, as when it unrolls a loop.
    Place { offset: if place.line.is_some() { 0 } else { place.offset }, ..place }
}
