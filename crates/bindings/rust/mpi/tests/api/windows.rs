//! Windows and their epochs.

use std::mem;

use tutti_mpi::op::{NoOp, Replace, Sum};
use tutti_mpi::window::DynamicWindow;
use tutti_mpi::{Class, Element, Info, Mpi, Result, View, Window, scope};

use crate::{refusal, ring};

#[tutti_mpi::test(ranks = 3)]
fn fences_and_posts(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (rank, (before, after), mut got) = (world.rank(), ring(&world), 9_usize);
    let mut window = Window::create(&world, vec![rank; 4], &Info::NONE)?;
    let mut epoch = window.fence()?;
    epoch.put(vec![rank], after, 0)?;
    epoch.get(&mut got, after, 1)?;
    for target in 0..3 {
        epoch.accumulate(10_usize, Sum, target, 2)?;
    }
    drop(epoch);
    assert_eq!((got, &*window.local()?), (after, &[before, rank, rank + 30, rank][..]));

    let group = window.group()?;
    let mut epoch = window.post_start(&group.include([after])?, &group.include([before])?)?;
    epoch.put(rank, before, 3)?;
    epoch.close()?;
    assert_eq!(window.into_vec()?[3], after);
    Ok(())
}

#[tutti_mpi::test(ranks = 3)]
fn locks_and_atomics(mpi: Mpi) -> Result {
    let world = mpi.world();
    let mut window = Window::<usize>::allocate(&world, if world.rank() == 0 { 10 } else { 0 }, &Info::NONE)?;
    assert_eq!(window.lens(), [10, 0, 0]);
    for _ in 0..10 {
        let lock = window.lock(0)?;
        lock.put(lock.get(0_usize, 0, 0)? + 1, 0, 0)?;
    }
    world.barrier()?;
    let lock = window.lock_all()?;
    let place = lock.fetch_and_op(1, Sum, 0, 1)?;
    let won = lock.compare_and_swap(0, 7, 0, 2)? == 0;
    lock.accumulate([5], Replace, 0, 3)?;
    let own = [place + 1, 0, place + 1];
    scope(|scope| lock.immediate_in(scope).put(View::strided(&own, 2, 1, 2)?, 0, 4 + 2 * place).map(drop))?;
    lock.flush()?;
    assert_eq!(world.allreduce(u8::from(won), Sum)?, 1);
    let expected = [30, 3, 7, 5, 1, 1, 2, 2, 3, 3];
    assert_eq!(lock.immediate().get([0; 10], 0, 0)?.wait()?, expected);
    assert_eq!(lock.get_accumulate(([0; 10], [0; 10]), NoOp, 0, 0)?.1, expected);
    lock.unlock()?;
    let len = window.lens()[world.rank()];
    assert_eq!(*window.local()?, expected[..len]);
    window.free()
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Entry(f64, u8);

#[tutti_mpi::test(ranks = 2)]
fn shared_memory_of_structs(mpi: Mpi) -> Result {
    let host = mpi.world().split_shared()?;
    let (mut window, other) = (Window::allocate_shared(&host, 2, &Info::NONE)?, 1 - host.rank());
    window.local()?[1] = Entry(0.5, host.rank() as u8);
    host.barrier()?;
    let expected = [Entry(0.0, 0), Entry(0.5, other as u8)];
    assert_eq!(window.lock_shared(other)?.get([Entry(9.0, 9); 2], other, 0)?, expected);
    // SAFETY: nobody writes any more.
    assert_eq!(unsafe { window.shared(other)?.as_ref() }, expected);
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn bad_accesses_are_refused(mpi: Mpi) -> Result {
    let world = mpi.world();
    assert_eq!(refusal(Window::<u64>::allocate(&world, world.rank() * usize::MAX, &Info::NONE)), Class::Size);
    for key in ["no_locks", "same_size", "same_disp_unit"] {
        let hints = [(key, true)].into_iter().collect();
        assert_eq!(refusal(Window::<u8>::allocate(&world, world.rank(), &hints)), Class::InfoValue);
        assert_eq!(refusal(Window::create(&world, vec![0], &hints)), Class::InfoValue);
    }
    let mut window = Window::<u8>::allocate(&world, 4, &Info::NONE)?;
    assert_eq!(refusal(window.lock(2)), Class::Rank);
    let lock = window.lock_shared(0)?;
    assert_eq!(refusal(lock.put([1; 2], 0, 3)), Class::RmaRange);
    assert_eq!(refusal(lock.get([0], 0, usize::MAX)), Class::RmaRange);
    assert_eq!(refusal(lock.put([1], 1, 0)), Class::RmaSync);
    Ok(())
}

#[tutti_mpi::test(ranks = 1)]
#[should_panic(expected = "its guard or a file has been forgotten")]
fn a_forgotten_epoch_touches_no_borrowed_memory(mpi: Mpi) -> Result {
    let (world, mut into) = (mpi.world(), 0);
    let mut window = Window::create(&world, vec![7], &Info::NONE)?;
    let mut epoch = window.fence()?;
    epoch.get(&mut into, 0, 0)?;
    mem::forget(epoch);
    assert_eq!(refusal(window.local()), Class::RmaSync);
    assert_eq!((refusal(window.into_vec()), into), (Class::RmaSync, 0));
    Ok(())
}

#[tutti_mpi::test(ranks = 2)]
fn dropping_windows_waits_for_nobody(mpi: Mpi) -> Result {
    let world = mpi.world();
    let mut windows = vec![Window::<u8>::allocate(&world, 1, &Info::NONE)?];
    windows.push(Window::create(&world, vec![0], &Info::NONE)?);
    if world.rank() == 0 {
        drop(windows);
        return world.send(1, 1).map(drop);
    }
    assert_eq!(world.recv(0, 0)?.0, 1);
    windows.reverse();
    Ok(())
}

#[tutti_mpi::test(ranks = 3)]
fn a_dynamic_window_grows_while_peers_use_it(mpi: Mpi) -> Result {
    const BLOCKS: usize = 20;
    let world = mpi.world();
    let (rank, (_, after)) = (world.rank(), ring(&world));
    let mut window = DynamicWindow::new(&world, &Info::NONE)?;
    // Each block has a value and the offset of the next, which is 0 until there is one.
    let mut last = window.attach(vec![rank, 0])?.start;
    world.barrier()?;
    let (mut theirs, mut values) = (0, Vec::new());
    for block in 1..=BLOCKS {
        let next = window.attach(vec![rank + 10 * block, 0])?.start;
        window.local(mem::replace(&mut last, next))?[1] = next;
        let [value, next] = loop {
            let found = window.lock_shared(after)?.get([0; 2], after, theirs)?;
            if found[1] != 0 {
                break found;
            }
        };
        values.push(value);
        theirs = next;
    }
    assert_eq!(values, Vec::from_iter((0..BLOCKS).map(|block| after + 10 * block)));
    Ok(())
}

#[tutti_mpi::test(ranks = 3)]
fn a_dynamic_window_is_reached_only_in_its_blocks(mpi: Mpi) -> Result {
    let world = mpi.world();
    let (rank, (before, after)) = (world.rank(), ring(&world));
    let mut window = DynamicWindow::<usize>::new(&world, &Info::NONE)?;
    assert_eq!(refusal(window.attach(Vec::new())), Class::Size);
    assert_eq!([window.attach(vec![0; 2])?, window.attach(vec![0; 3])?], [0..2, 2..5]);
    let mut epoch = window.fence()?;
    epoch.put([rank; 2], after, 0)?;
    epoch.accumulate([7; 2], Sum, after, 3)?;
    epoch.put([], after, 99)?;
    for (target, offset) in [(after, 1), (after, 4), (rank, 1), (after, usize::MAX)] {
        assert_eq!(refusal(epoch.put([1; 2], target, offset)), Class::RmaRange);
    }
    epoch.close()?;

    assert_eq!(refusal(window.detach([0, 3])), Class::RmaRange);
    assert_eq!(refusal(window.detach([0, 0])), Class::RmaRange);
    assert_eq!(window.lock_shared(after)?.get(9_usize, after, 0)?, rank);
    assert_eq!(window.detach([0])?, [[before; 2]]);
    assert_eq!(refusal(window.local(0)), Class::RmaRange);
    let lock = window.lock_all()?;
    assert_eq!(refusal(lock.get(0_usize, after, 0)), Class::RmaRange);
    assert_eq!(lock.compare_and_swap(7, 8, after, 4)?, 7);
    lock.unlock().and(world.barrier())?;

    let (group, added) = (window.group()?, window.attach(vec![0])?);
    world.barrier()?;
    let mut epoch = window.post_start(&group.include([after])?, &group.include([before])?)?;
    epoch.put(rank, before, added.start)?;
    epoch.close()?;
    assert_eq!(window.detach([5, 2])?, [vec![after], vec![0, 7, 8]]);
    window.free()
}
