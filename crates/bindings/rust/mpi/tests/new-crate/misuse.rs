//! Misuses that the types prevent. A line that ends in `//~ TEXT` must get an error with that text, and no other
//! line may get one.

#![allow(unused)]

use std::{rc::Rc, thread};

use tutti_mpi::attribute::Key;
use tutti_mpi::op::{BitOr, Sum};
use tutti_mpi::*;

fn main() {}

fn a_communicator_outlives_mpi() {
    run(|mpi| mpi.world().dup()); //~ E0515
}

fn mpi_is_given_up_before_a_handle(mpi: Mpi) -> Result {
    let datatype = Datatype::of::<u8>(&mpi)?;
    drop(mpi); //~ E0505
    Ok(())
}

fn a_group_outlives_its_session() {
    Session::run(&Info::NONE, |session| session.group("mpi://SELF")); //~ E0515
}

fn funneled_mpi_changes_threads(mpi: Mpi<Funneled>) {
    thread::spawn(move || drop(mpi)); //~ cannot be sent between threads
}

fn serialized_mpi_is_shared(mpi: Mpi<Serialized>) {
    thread::scope(|threads| _ = threads.spawn(|| mpi.time())); //~ cannot be shared between threads
}

fn a_funneled_request_changes_threads(request: Request<'static, Vec<u8>>) {
    thread::spawn(|| request.wait()); //~ cannot be shared between threads
}

fn an_operation_calls_funneled_mpi(world: &Comm) {
    world.allreduce([1], |a: usize, b: usize| a + b + world.size()); //~ cannot be shared between threads
}

fn an_attribute_cannot_change_threads(mpi: &Mpi) {
    Key::<Rc<u8>>::new(mpi); //~ E0599
}

fn an_owned_request_borrows(world: &Comm) {
    let mut value = 0;
    std::mem::forget(world.immediate().recv(&mut value, 0)); //~ E0597
}

fn a_persistent_request_borrows(world: &Comm) {
    let mut value = 0;
    std::mem::forget(world.persistent().recv(&mut value, 0)); //~ E0597
}

fn an_owned_operation_borrows(world: &Comm) {
    let modulus = 7;
    world.immediate().allreduce(1, |a: i32, b: i32| a * b % modulus); //~ E0373
}

fn a_buffer_ends_before_its_scope(world: &Comm) -> Result {
    scope(|scope| {
        let mut value = 0;
        world.immediate_in(scope).recv(&mut value, 0)?; //~ E0597
        Ok(())
    })
}

fn a_buffer_is_read_after_its_request_is_forgotten(world: &Comm, mut value: u8) -> Result<u8> {
    scope(|scope| {
        std::mem::forget(world.immediate_in(scope).recv(&mut value, 0)?);
        Ok(value) //~ E0503
    })
}

fn a_buffer_is_changed_while_it_is_sent(world: &Comm, mut values: Vec<u8>) -> Result {
    scope(|scope| {
        world.immediate_in(scope).send(&values, 0)?;
        Ok(values.clear()) //~ E0502
    })
}

fn a_request_leaves_its_scope(world: &Comm) {
    scope(|scope| world.immediate_in(scope).barrier()); //~ lifetime may not live long enough
}

fn a_persistent_buffer_is_held_over_a_start(world: &Comm) -> Result {
    let mut request = world.persistent().send(0, 0)?;
    let input = request.input()?;
    request.start()?; //~ E0499
    Ok(input[0] = 1)
}

fn a_partition_is_changed_once_it_is_ready(mut partition: request::Partition<u8>) {
    partition.ready();
    partition[0] = 1; //~ E0382
}

fn a_shared_borrow_is_received_into(world: &Comm) {
    world.recv(&[0], 0); //~ cannot be received into
}

fn a_collective_s_buffers_overlap(world: &Comm, values: &mut [u8]) {
    world.allreduce((&*values, &mut *values), Sum); //~ E0502
}

fn a_collective_s_buffers_differ_in_type(world: &Comm) {
    world.allgather(([1.0_f32], [0.0_f64])); //~ cannot be the buffers of a collective
}

fn an_operation_does_not_fit_its_type(world: &Comm) {
    world.allreduce(1.0_f64, BitOr); //~ cannot reduce elements of the type `f64`
}

fn bytes_become_a_bool(world: &Comm) {
    world.recv_vec::<bool>(0); //~ `bool` is not an `Element`
}

fn bytes_become_a_string(world: &Comm) {
    world.recv(String::new(), 0); //~ cannot be received into
}

fn a_datatype_could_reach_padding(datatype: &Datatype, pairs: &[op::Located<f64>]) {
    View::typed(pairs, 1, datatype); //~ Number` is not satisfied
}

fn window_memory_is_held_over_an_epoch(mut window: Window<u8>) -> Result<u8> {
    let local = window.local()?;
    window.fence()?.close()?; //~ E0499
    Ok(local[0])
}

fn epochs_overlap(mut window: Window<u8>) -> Result {
    let lock = window.lock_all()?;
    window.fence()?.close() //~ E0499
}

fn a_window_is_freed_in_an_epoch(mut window: Window<u8>) -> Result {
    let lock = window.lock(0)?;
    window.free() //~ E0505
}

fn a_window_is_accessed_outside_an_epoch(window: Window<u8>) {
    window.put([1], 0, 0); //~ E0599
}

fn a_get_is_read_before_its_epoch_closes(mut window: Window<u8>, mut value: u8) -> Result<u8> {
    let mut epoch = window.fence()?;
    epoch.get(&mut value, 0, 0)?;
    Ok(value) //~ E0503
}

fn a_closure_goes_to_a_window(lock: window::Lock<u8>) {
    lock.accumulate([1], |a: u8, b: u8| a + b, 0, 0); //~ a window cannot accumulate
}

fn a_file_is_closed_under_a_request(file: File) -> Result {
    let request = file.immediate().write("text", 0)?;
    file.close()?; //~ E0505
    request.wait().map(drop)
}

fn a_file_is_closed_under_a_request_that_is_only_dropped(file: File) -> Result {
    let request = file.immediate().write("text", 0)?;
    file.close() //~ E0505
}

fn a_block_is_held_over_its_detach(mut window: window::DynamicWindow<u8>) -> Result<u8> {
    let block = window.local(0)?;
    window.detach([0])?; //~ E0499
    Ok(block[0])
}

fn a_file_is_used_during_a_split_access(mut file: File) {
    file.write_all_during("text", 0, || file.sync()); //~ E0502
}

fn a_buffer_is_read_during_its_split_access(mut file: File, mut value: u8) {
    file.read_all_during(&mut value, 0, || value + 1); //~ E0502
}

fn a_duplicate_outlives_mpi() {
    run(|mpi| mpi.world().idup()?.wait()); //~ E0515
}

fn another_thread_completes_a_funneled_request(completion: request::Completion<u8>) {
    thread::scope(|threads| _ = threads.spawn(|| completion.complete(1))); //~ cannot be shared between threads
}

fn a_generalized_request_borrows(mpi: &Mpi) -> Result {
    let value = 0;
    Ok(Request::generalized(mpi)?.1.complete(&value)) //~ E0597
}

fn an_error_handler_borrows(mpi: &Mpi) {
    let name = String::new();
    error_handler::ErrorHandler::new(mpi, |_| println!("{name}")); //~ E0373
}

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct InvalidPatterns {
    flag: bool,             //~ cannot hold `bool`
    letters: [char; 2],     //~ cannot hold `[char; 2]`
    reference: &'static u8, //~ cannot hold `&'static u8`
}

#[derive(Clone, Copy, Element)]
struct NoFixedLayout(u8, u32); //~ needs `#[repr(C)]`

#[derive(Clone, Copy, Element)]
#[repr(C)]
enum Variants { One } //~ only a struct

#[tutti_mpi::test(rank = 4)] //~ expected `ranks`, `timeout` or `fault_tolerant`
fn a_misspelled_option() {}
