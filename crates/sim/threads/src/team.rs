//! Teams of threads, as OpenMP has them. What their runtime does to start them and to hold them at barriers takes no
//! virtual time, since here it is mostly the cost of having too few real cores.

use crate::schedule::{NO_KEY, State, Thread};
use crate::turn::Turn;

/// Stops the caller's clock while it gathers a team, and gives what to [start](start_member) the members with.
pub fn fork_team() -> Option<f64> {
    let mut turn = Turn::take()?;
    turn.me().suspend(State::Waking, NO_KEY);
    Some(turn.me().progress)
}

/// Keeps all threads at the moment of the fork, until the caller has [started](start_member).
pub fn join_team(fork: f64) {
    set_member(State::Waking, NO_KEY, fork);
}

/// Has the calling thread compute from the moment of the fork on.
pub fn start_member(fork: f64) {
    set_member(State::Running, 0, fork);
}

fn set_member(state: State, key: usize, fork: f64) {
    let Some(mut turn) = Turn::begin() else { return };
    turn.me().suspend(state, key);
    turn.me().progress = fork;
}

/// Call this before waiting at a barrier for so many threads, if that is known. Two barriers in a row need different keys.
pub fn reach_barrier(key: usize, threads: Option<usize>) {
    let Some(mut turn) = Turn::take() else { return };
    let must_block = threads.is_some() && turn.offered != key;
    turn.me().suspend(if must_block { State::Blocked } else { State::Waking }, key);
    turn.me().since = tutti_sys::real_time();
    if Some(turn.threads.iter().filter(|it| it.key == key).count()) == threads {
        open(&mut turn, key);
    }
}

fn open(turn: &mut Turn, key: usize) {
    let present = turn.present;
    turn.threads.iter_mut().filter(|it| it.key == key && it.is_waiting()).for_each(|it| it.notify(present));
}

/// Call this after that wait. The first to leave lets all go on from the present.
pub fn leave_barrier(key: usize) {
    let Some(mut turn) = Turn::begin() else { return };
    if turn.me().key == key {
        let (number, present) = (turn.number, turn.present);
        turn.me().move_to(present);
        open(&mut turn, key);
        // They have no more to do with this barrier, whose key may be used again before they wake.
        turn.notified(key).for_each(|it| it.key = NO_KEY);
        turn.resume(number);
    } else if turn.me().is_waiting() {
        let number = turn.number;
        turn.resume(number);
    }
}

/// Call this instead after a team's last barrier, which the other members leave only for their pool.
pub fn dismiss(key: usize) {
    let Some(mut turn) = Turn::begin() else { return };
    turn.threads.iter_mut().filter(|it| it.key == key).for_each(|it| it.suspend(State::Idle, 0));
    if turn.offered | 1 == key | 1 {
        turn.offered = 0;
    }
    let number = turn.number;
    turn.resume(number);
}

/// Has so many of the threads that idle at a barrier come for new tasks.
pub fn offer_tasks(key: usize, threads: usize) {
    let Some(mut turn) = Turn::take() else { return };
    let progress = turn.me().progress;
    turn.offered = key;
    turn.notify(key, threads, progress);
}

/// Runs a task, which a thread may do while it waits.
pub fn run_task(task: impl FnOnce()) {
    let key = Turn::begin().and_then(|mut turn| {
        let (number, me @ Thread { key, .. }) = (turn.number, *turn.me());
        me.is_waiting().then(|| (turn.resume(number), key).1)
    });
    task();
    if let Some(key) = key {
        reach_barrier(key, None);
    }
}
