//! Saying who waits for whom, when nothing more can happen.

use tutti_sim_link::Pause;
use tutti_transport::courier::{Alarm, Purpose, Wish};

use crate::rank::State;
use crate::report::Seconds;
use crate::world::World;

/// How many ranks get a line.
const SHOWN: usize = 16;

pub fn describe(world: &World) -> String {
    let mut paused: Vec<(u32, &Pause)> = Vec::new();
    for (number, rank) in (0..).zip(&world.ranks) {
        if let State::Paused(pause) = &rank.state {
            paused.push((number, pause));
        }
    }
    // Those that have come to the end are least to blame.
    paused.sort_by_key(|(_, pause)| pause.alarm == Alarm::Together);
    let mut text =
        format!("deadlock at {} of simulated time: ranks wait, and nothing is under way", Seconds(world.now));
    for &(rank, pause) in paused.iter().take(SHOWN) {
        let host = world.platform.name(world.placement.host(rank));
        text += &format!("\n  rank {rank} on {host} waits {}", wait(world, rank, pause));
    }
    if paused.len() > SHOWN {
        text += &format!("\n  and {} more", paused.len() - SHOWN);
    }
    text + "\n  (A simulated rank makes one MPI call at a time, so no other thread of it can end the wait.)"
}

fn wait(world: &World, rank: u32, pause: &Pause) -> String {
    let wish = pause.wishes.iter().flatten().find(|wish| wish.purpose != Purpose::Service);
    let unclaimed = world.waiting.values().filter(|parcel| parcel.from == rank && parcel.receipt.is_some());
    match (wish, unclaimed.min_by_key(|parcel| parcel.serial)) {
        _ if pause.alarm == Alarm::Together => "in MPI_Finalize".to_owned(),
        (Some(Wish { label, from, purpose }), _) => {
            let from = from.map_or("any rank".to_owned(), |from| format!("rank {from}"));
            match (purpose, label.tag) {
                (Purpose::Collective, _) => format!("for {from} in a collective"),
                (_, Wish::ANY) => format!("for a message from {from} with any tag"),
                (_, tag) => format!("for a message from {from} with tag {tag}"),
            }
        }
        (None, Some(parcel)) => {
            format!("for rank {} to receive its message with tag {}", parcel.to, parcel.label.tag)
        }
        (None, None) if pause.wishes.is_none() => "for a message".to_owned(),
        (None, None) => "for another rank's call on a window".to_owned(),
    }
}
