//! Sleeps, waits, and what ends them.

use std::time::Duration;

use tutti_sys::real_time;

use crate::schedule::{OUTSIDE, State, Thread};
use crate::turn::{FIRST_LOOK, Turn, started};

/// The longest piece of a wait with a limit.
const MAX_PIECE: Duration = Duration::from_millis(5);

/// What a thread waits for. Each has a key, which is its address.
#[derive(Clone, Copy)]
pub enum Awaited {
    /// A lock that one thread holds at a time.
    Lock(usize),
    /// A condition variable, with its lock.
    Condition(usize, usize),
    /// Something that is [released](release), such as a semaphore. The wait blocks if the attempt fails.
    Release(usize),
    /// The same, but the wait may end without blocking.
    Uncertain(usize),
    /// The end of a thread, by its handle.
    Thread(usize),
    /// Something that another process may do. This one has no key.
    Outside,
}

/// Lets the threads that are earlier go first.
pub fn await_turn() {
    Turn::take();
}

/// Does something that lets waiters go on: so many of them, or else the next to hold a lock.
pub fn release<R>(key: usize, count: Option<usize>, action: impl FnOnce() -> R) -> R {
    let Some(mut turn) = Turn::begin() else { return action() };
    // Stopping with a lock that has been held only for a moment would make a queue where there is none.
    if count.is_some() || turn.me().progress - turn.me().acquired >= turn.slack {
        turn.order();
    }
    let (result, number, progress) = (action(), turn.number, turn.me().progress);
    match count {
        Some(count) => turn.notify(key, count, progress),
        None => turn.unlock(key, number),
    }
    result
}

/// Sleeps for so many seconds, and gives those that are left if it is [interrupted](crate::interrupt).
/// There is no result if the caller must sleep in real time.
pub fn sleep(seconds: f64) -> Option<f64> {
    started()?;
    let mut turn = Turn::take()?;
    let deadline = turn.now() + seconds;
    if !turn.sleep_until(deadline) {
        return Some((deadline - turn.now()).max(0.0));
    }
    catch_up(turn);
    Some(0.0)
}

/// Runs the rank's engine up to this thread's time, so that other ranks get there too.
fn catch_up(mut turn: Turn) {
    let is_mine =
        turn.main == turn.number || matches!(turn.threads[turn.main].state, State::Blocked | State::Idle);
    let Some((setup, _)) = started().filter(|_| is_mine && turn.caller.or(turn.sleeper).is_none()) else {
        return;
    };
    turn.sleeper = Some(turn.number);
    drop(turn);
    (setup.catch_up)();
    Turn::begin().into_iter().for_each(|mut turn| turn.sleeper = None);
}

/// Waits for another thread, for so many seconds at most. There is no result if they pass.
///
/// `attempt` does without blocking, if it can. `block` really waits, for as long as it is told at most. A wait with a
/// limit goes in short pieces, and gives `notified`, if there is one, when it has been released between two of them.
pub fn wait<R>(
    awaited: Awaited,
    limit: Option<f64>,
    attempt: impl FnOnce() -> Option<R>,
    notified: Option<R>,
    mut block: impl FnMut(Option<Duration>) -> Option<R>,
) -> Option<R> {
    let real_limit = limit.map(|it| Duration::try_from_secs_f64(it).unwrap_or(Duration::MAX));
    let deadline = match announce(awaited, limit, attempt) {
        Announced::Done(result) => return Some(result),
        Announced::Unscheduled => return block(real_limit),
        Announced::InCall => {
            let result = block(real_limit);
            Turn::begin().into_iter().for_each(|mut turn| turn.me().is_left_behind = false);
            return result;
        }
        Announced::Waiting(deadline) => deadline,
    };
    let mut piece = deadline.map(|_| Duration::ZERO).or(real_limit);
    loop {
        let result = block(piece);
        let mut turn = Turn::begin().expect("it has had a turn");
        let number = turn.number;
        if result.is_none()
            && let Some(deadline) = deadline
        {
            let is_notified = turn.me().is_notified;
            if is_notified && notified.is_some() && turn.me().deadline.is_some() {
                end_wait(&mut turn);
                return notified;
            }
            // The watchdog takes the deadline from a thread that has reached it and waits for its lock.
            if turn.me().deadline.is_some() {
                // It holds a condition's lock between two pieces, but in virtual time that is free for the others.
                let lock = turn.me().lock;
                let is_wanted = lock != 0 && turn.threads.iter().any(|it| it.key == lock && it.is_waiting());
                if piece > Some(Duration::ZERO) && !is_wanted {
                    turn.watch();
                }
                if is_wanted || turn.me().is_active() || !turn.has_turn(number, real_time) {
                    turn.me().found_asleep = None;
                    piece = piece.map(|it| (2 * it).clamp(FIRST_LOOK, MAX_PIECE));
                    continue;
                }
            }
            turn.expire(deadline);
            turn.me().state = State::Waking;
            end_wait(&mut turn);
            catch_up(turn);
            return None;
        }
        end_wait(&mut turn);
        return result;
    }
}

enum Announced<R> {
    Done(R),
    Unscheduled,
    InCall,
    Waiting(Option<f64>),
}

fn announce<R>(awaited: Awaited, limit: Option<f64>, attempt: impl FnOnce() -> Option<R>) -> Announced<R> {
    let Some(mut turn) = Turn::begin() else { return Announced::Unscheduled };
    let is_running = turn.order();
    if let Some(result) = attempt() {
        if let Awaited::Lock(lock) = awaited {
            turn.me().acquired = turn.me().progress;
            turn.notified(lock).for_each(Thread::block_again);
        }
        return Announced::Done(result);
    }
    if turn.me().state == State::Calling {
        // The holder of an allocator's lock, say, must not wait for the end of this call.
        (turn.me().is_left_behind, turn.me().since) = (true, real_time());
        return Announced::InCall;
    } else if !is_running {
        return Announced::Unscheduled;
    }
    let (state, key, lock) = match awaited {
        Awaited::Lock(key) if turn.is_being_released(key) => (State::Waking, key, 0),
        Awaited::Lock(key) | Awaited::Release(key) => (State::Blocked, key, 0),
        Awaited::Condition(key, lock) => (State::Blocked, key, lock),
        Awaited::Thread(key) if turn.threads.iter().any(|it| it.may_be(key)) => (State::Blocked, key, 0),
        Awaited::Uncertain(key) => (State::Waking, key, 0),
        Awaited::Thread(_) | Awaited::Outside => (State::Waking, OUTSIDE, 0),
    };
    let (number, deadline) = (turn.number, started().and(limit).map(|limit| turn.now() + limit));
    if lock != 0 {
        turn.unlock(lock, number);
    }
    turn.tickets += 1;
    let (ticket, me) = (turn.tickets, turn.me());
    me.suspend(state, key);
    (me.ticket, me.lock, me.deadline, me.since) = (ticket, lock, deadline, real_time());
    me.found_asleep = None;
    Announced::Waiting(deadline)
}

fn end_wait(turn: &mut Turn) {
    let (number, lock) = (turn.number, turn.me().lock);
    turn.resume(number);
    turn.me().acquired = turn.me().progress;
    if lock != 0 {
        turn.notified(lock).for_each(Thread::block_again);
    }
}

/// Waits for something that may come from another process, which lives in real time. So `block` really waits for
/// the whole limit. It gives nothing if that passes, and the wait has then taken as long in virtual time.
pub fn wait_outside<R>(limit: f64, block: impl FnOnce() -> Option<R>) -> Option<R> {
    let Some(began) = Turn::take().map(|turn| turn.now()) else { return block() };
    let mut block = Some(block);
    let result = wait(Awaited::Outside, None, || None, None, |_| block.take().map(|block| block()))?;
    if result.is_none() {
        let now = Turn::begin().map_or(began, |turn| turn.now());
        sleep((limit - (now - began)).max(0.0));
    }
    result
}
