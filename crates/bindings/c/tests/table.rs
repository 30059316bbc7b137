//! The handle table against a map.

#[path = "../src/table.rs"]
#[allow(dead_code, reason = "the library uses more of it")]
mod table;

use std::collections::BTreeMap;

use fastrand::Rng;
use table::Table;

const KIND: u32 = 9;
const PREDEFINED: [u32; 3] = [0x101, 0x102, 0x2ff];

/// A table of numbers, no two of them equal, beside what it should hold.
struct Pair {
    table: Table<u32>,
    /// Each handle's value and uses.
    model: BTreeMap<u32, (u32, u32)>,
    /// Every handle that has been given out, with its value.
    history: Vec<(u32, u32)>,
}

impl Pair {
    fn insert(&mut self, value: u32) {
        let handle = self.table.insert_with(|_| value).unwrap();
        self.add_new(handle, value);
    }

    fn add_new(&mut self, handle: u32, value: u32) {
        assert_eq!(handle >> 26, KIND);
        assert!(self.history.iter().all(|&(old, _)| old != handle), "{handle:#x} was given out before");
        self.model.insert(handle, (value, 1));
        self.history.push((handle, value));
    }

    fn insert_again(&mut self, old: u32, value: u32) {
        let handle = self.table.insert_again(old, value, u32::eq).unwrap();
        if handle == old {
            let (known, uses) = self.model.entry(old).or_insert((value, 0));
            assert_eq!(*known, value);
            *uses += 1;
        } else {
            assert!(!self.model.contains_key(&old), "a live object must keep its handle");
            self.add_new(handle, value);
        }
    }

    fn remove(&mut self, handle: u32) {
        let mut last = None;
        if let Some((_, uses)) = self.model.get_mut(&handle) {
            *uses -= 1;
            last = (*uses == 0).then(|| self.model.remove(&handle).unwrap().0);
        }
        assert_eq!(self.table.remove(handle), last);
    }

    fn compare(&mut self, handle: u32) {
        let known = self.model.get(&handle).copied();
        let (value, predefined) = (known.map(|it| it.0), PREDEFINED.contains(&handle).then_some(!handle));
        assert_eq!(self.table.get(handle).copied(), value.or(predefined));
        assert_eq!(self.table.get_mut(handle).copied(), value);
        assert_eq!(self.table.uses(handle), known.map_or(0, |it| it.1));
    }
}

#[test]
fn it_behaves_as_a_map_that_never_repeats_a_key() {
    for mut rng in (0..100).map(Rng::with_seed) {
        let mut pair = Pair { table: Table::new(KIND), model: BTreeMap::new(), history: Vec::new() };
        PREDEFINED.into_iter().for_each(|handle| pair.table.define(handle, Some(!handle)));
        pair.insert(0);
        let growth = rng.u32(1..6);
        for step in 1..2000 {
            let (old, value) = *rng.choice(&pair.history).unwrap();
            let live = rng.choice(pair.model.keys()).copied().unwrap_or(old);
            let garbage = [live ^ (1 << rng.u32(..32)), rng.u32(..0x300), rng.u32(..)];
            match rng.u32(..10) {
                roll if roll < growth => pair.insert(step),
                5 => pair.insert_again(old, value),
                6 => pair.remove(rng.choice(garbage).unwrap()),
                7 => pair.insert_again(0, step),
                _ => pair.remove(live),
            }
            garbage.into_iter().chain([old, live]).for_each(|handle| pair.compare(handle));
        }
        pair.history.clone().into_iter().for_each(|(handle, _)| pair.compare(handle));
    }
}

#[test]
fn a_live_handle_survives_the_wrap_of_the_serial_number() {
    let mut table = Table::new(KIND);
    let kept = table.insert_with(|_| true).unwrap();
    for _ in 0..1 << 26 {
        let handle = table.insert_with(|_| false).unwrap();
        assert!(handle != kept && handle >> 26 == KIND && table.remove(handle) == Some(false));
    }
    assert_eq!(table.get(kept), Some(&true));
}
