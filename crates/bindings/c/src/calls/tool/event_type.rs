//! The types of event, the enumerations that name their elements, and their one source.

use std::rc::Rc;

use bstr::BStr;
use tutti_engine::Event;
use tutti_sys::monotonic_time;
use tutti_transport::Transport;

use super::category::Category;
use super::{Answer, BAD_HANDLE, ToolHandle, ToolResult, answer, answer_index, answer_text, nth};
use crate::args::{Array, ToolText};
use crate::c_types::{MPI_Datatype, MPI_Info};
use crate::entry::Call;

pub(super) struct EventType {
    pub category: Category,
    name: &'static str,
    /// Whether a registration is for one communicator.
    pub is_bound: bool,
    /// The names of its elements, which are all `MPI_UINT64_T`.
    elements: &'static [&'static str],
    description: &'static str,
}

/// In the order of [`Event::kind`].
pub(super) const TYPES: [EventType; Event::KINDS] = [
    EventType {
        category: Category::Matching,
        name: "message_unexpected",
        is_bound: true,
        elements: &["source", "tag", "bytes"],
        description: "A point-to-point message on the communicator has come before its receive.",
    },
    EventType {
        category: Category::Matching,
        name: "sender_paused",
        is_bound: false,
        elements: &["sender", "buffered_bytes"],
        description: "A sender was asked to wait. Its number is its rank in the world, or higher if it is in another job.",
    },
    EventType {
        category: Category::Waiting,
        name: "slept",
        is_bound: false,
        elements: &["nanoseconds"],
        description: "A waiting thread has woken from sleep.",
    },
];

pub(super) fn elements(event: &Event) -> Vec<u64> {
    match *event {
        Event::Unexpected { envelope, len } => vec![envelope.source.into(), envelope.tag.into(), len as u64],
        Event::Paused { sender, held } => vec![sender.0.into(), held as u64],
        Event::Slept(time) => vec![time.as_nanos() as u64],
    }
}

/// No hint is understood, so every list of the hints in use is empty.
pub(super) fn answer_hints(cx: &Call, info: Answer<MPI_Info>) -> ToolResult {
    Ok(info.map_or(Ok(()), |info| info.give(cx, Rc::default()))?)
}

pub fn t_event_get_num(_: &Call, num_events: Answer<i32>) -> ToolResult {
    answer(num_events, TYPES.len() as i32)
}

pub fn t_event_get_index(_: &Call, name: &BStr, event_index: Answer<i32>) -> ToolResult {
    answer_index(event_index, name, TYPES.iter().map(|event| Some(event.name)))
}

pub fn t_event_get_info(
    cx: &Call,
    event_index: i32,
    name: ToolText,
    verbosity: Answer<i32>,
    array_of_datatypes: Array<MPI_Datatype>,
    array_of_displacements: Array<i64>,
    num_elements: Answer<i32>,
    enumtype: Answer<ToolHandle>,
    info: Answer<MPI_Info>,
    desc: ToolText,
    bind: Answer<i32>,
) -> ToolResult {
    let event = nth(&TYPES, event_index)?;
    let count = event.elements.len() as i32;
    let fitting = 0..num_elements.map_or(0, |room| room.get().min(count));
    if array_of_datatypes.address() != 0 {
        array_of_datatypes.fill(fitting.clone().map(|_| MPI_Datatype::new(abi::MPI_UINT64_T)))?;
    }
    if array_of_displacements.address() != 0 {
        array_of_displacements.fill(fitting.map(|index| i64::from(index) * size_of::<u64>() as i64))?;
    }
    answer(num_elements, count)?;
    answer_text(name, event.name)?;
    answer_text(desc, event.description)?;
    answer(verbosity, abi::MPI_T_VERBOSITY_USER_DETAIL)?;
    answer(enumtype, ToolHandle(FIRST_ENUM + event_index as usize))?;
    answer(bind, if event.is_bound { abi::MPI_T_BIND_MPI_COMM } else { abi::MPI_T_BIND_NO_OBJECT })?;
    answer_hints(cx, info)
}

/// The handle of the first type's enumeration. The others follow.
const FIRST_ENUM: usize = 1 << 8;

fn enumerated(enumtype: ToolHandle) -> ToolResult<&'static EventType> {
    TYPES.get(enumtype.0.wrapping_sub(FIRST_ENUM)).ok_or(BAD_HANDLE)
}

pub fn t_enum_get_info(_: &Call, enumtype: ToolHandle, num: Answer<i32>, name: ToolText) -> ToolResult {
    let event = enumerated(enumtype)?;
    answer(num, event.elements.len() as i32)?;
    answer_text(name, event.name)
}

pub fn t_enum_get_item(
    _: &Call,
    enumtype: ToolHandle,
    index: i32,
    value: Answer<i32>,
    name: ToolText,
) -> ToolResult {
    answer_text(name, nth(enumerated(enumtype)?.elements, index)?)?;
    answer(value, index)
}

/// Each with its description.
const SOURCES: [(&str, &str); 1] = [("engine", "The message engine. Its clock is that of MPI_Wtime.")];

pub fn t_source_get_num(_: &Call, num_sources: Answer<i32>) -> ToolResult {
    answer(num_sources, SOURCES.len() as i32)
}

pub fn t_source_get_info(
    cx: &Call,
    source_index: i32,
    name: ToolText,
    desc: ToolText,
    ordering: Answer<i32>,
    ticks_per_second: Answer<i64>,
    max_ticks: Answer<i64>,
    info: Answer<MPI_Info>,
) -> ToolResult {
    let &(title, description) = nth(&SOURCES, source_index)?;
    answer_text(name, title)?;
    answer_text(desc, description)?;
    answer(ordering, abi::MPI_T_SOURCE_ORDERED)?;
    answer(ticks_per_second, 1_000_000_000)?;
    answer(max_ticks, i64::MAX)?;
    answer_hints(cx, info)
}

pub fn t_source_get_timestamp(cx: &Call, source_index: i32, timestamp: Answer<i64>) -> ToolResult {
    nth(&SOURCES, source_index)?;
    let now = cx.process().map_or_else(|_| monotonic_time(), |process| process.engine().transport().now());
    answer(timestamp, now.as_nanos() as i64)
}
