//! Registering for events, and reading one from within its callback.

use super::delivery::{Instance, Registration, SOURCE};
use super::event_type::{TYPES, answer_hints, elements};
use super::{Answer, BAD_HANDLE, INVALID, ToolHandle, ToolResult, answer, nth};
use crate::args::{Array, Callback, Out};
use crate::c_types::{MPI_Comm, MPI_Info};
use crate::entry::Call;
use crate::handle::Hints;

fn with_registration(cx: &Call, handle: ToolHandle, work: impl FnOnce(&mut Registration)) -> ToolResult {
    cx.tools.events.registrations.borrow_mut().get_mut(&handle).map(work).ok_or(BAD_HANDLE)
}

fn check_safety(level: i32) -> ToolResult {
    match level {
        abi::MPI_T_CB_REQUIRE_NONE
        | abi::MPI_T_CB_REQUIRE_MPI_RESTRICTED
        | abi::MPI_T_CB_REQUIRE_THREAD_SAFE
        | abi::MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE => Ok(()),
        _ => Err(INVALID),
    }
}

pub fn t_event_handle_alloc(
    cx: &Call,
    event_index: i32,
    obj_handle: Option<Out<MPI_Comm>>,
    _: Hints,
    event_registration: Out<ToolHandle>,
) -> ToolResult {
    let bound = || obj_handle.and_then(|comm| cx.find(comm.get())).ok_or(INVALID);
    let comm = nth(&TYPES, event_index)?.is_bound.then(bound).transpose()?;
    let registration = Registration { kind: event_index as usize, comm, ..Registration::default() };
    event_registration.set(cx.tools.new_handle())?;
    cx.tools.events.registrations.borrow_mut().insert(event_registration.get(), registration);
    Ok(())
}

pub fn t_event_handle_free(
    cx: &Call,
    handle: ToolHandle,
    user_data: usize,
    callback: Callback,
) -> ToolResult {
    let events = &cx.tools.events;
    events.deliver();
    events.registrations.borrow_mut().remove(&handle).ok_or(BAD_HANDLE)?;
    events.update_engine();
    // SAFETY: the standard gives the argument this type.
    if let Some(function) = unsafe { callback.function() } {
        events.call_free(function, handle, user_data);
    }
    Ok(())
}

pub fn t_event_register_callback(
    cx: &Call,
    handle: ToolHandle,
    cb_safety: i32,
    _: Hints,
    user_data: usize,
    callback: Callback,
) -> ToolResult {
    check_safety(cb_safety)?;
    // What has happened already belongs to the callbacks as they were.
    cx.tools.events.deliver();
    // SAFETY: the standard gives the argument this type.
    with_registration(cx, handle, |registration| match unsafe { callback.function() } {
        Some(function) => _ = registration.callbacks.insert(cb_safety, (function, user_data)),
        None => _ = registration.callbacks.remove(&cb_safety),
    })?;
    cx.tools.events.update_engine();
    Ok(())
}

pub fn t_event_set_dropped_handler(cx: &Call, handle: ToolHandle, callback: Callback) -> ToolResult {
    // SAFETY: the standard gives the argument this type.
    with_registration(cx, handle, |registration| registration.on_dropped = unsafe { callback.function() })
}

pub fn t_event_handle_set_info(cx: &Call, handle: ToolHandle, _: Hints) -> ToolResult {
    with_registration(cx, handle, |_| ())
}

pub fn t_event_handle_get_info(cx: &Call, handle: ToolHandle, info_used: Answer<MPI_Info>) -> ToolResult {
    with_registration(cx, handle, |_| ())?;
    answer_hints(cx, info_used)
}

pub fn t_event_callback_set_info(cx: &Call, handle: ToolHandle, cb_safety: i32, hints: Hints) -> ToolResult {
    check_safety(cb_safety)?;
    t_event_handle_set_info(cx, handle, hints)
}

pub fn t_event_callback_get_info(
    cx: &Call,
    handle: ToolHandle,
    cb_safety: i32,
    info_used: Answer<MPI_Info>,
) -> ToolResult {
    check_safety(cb_safety)?;
    t_event_handle_get_info(cx, handle, info_used)
}

fn instance(cx: &Call, handle: ToolHandle) -> ToolResult<Instance> {
    cx.tools.events.instance.get().filter(|instance| instance.handle == handle).ok_or(BAD_HANDLE)
}

pub fn t_event_read(cx: &Call, handle: ToolHandle, element_index: i32, buffer: Array<u8>) -> ToolResult {
    let element = *nth(&elements(&instance(cx, handle)?.event), element_index)?;
    Ok(buffer.fill(element.to_ne_bytes().into_iter())?)
}

pub fn t_event_copy(cx: &Call, handle: ToolHandle, buffer: Array<u8>) -> ToolResult {
    let bytes: Vec<_> =
        elements(&instance(cx, handle)?.event).into_iter().flat_map(u64::to_ne_bytes).collect();
    Ok(buffer.fill(bytes.into_iter())?)
}

pub fn t_event_get_timestamp(cx: &Call, handle: ToolHandle, event_timestamp: Answer<i64>) -> ToolResult {
    answer(event_timestamp, instance(cx, handle)?.time.as_nanos() as i64)
}

pub fn t_event_get_source(cx: &Call, handle: ToolHandle, source_index: Answer<i32>) -> ToolResult {
    instance(cx, handle)?;
    answer(source_index, SOURCE)
}
