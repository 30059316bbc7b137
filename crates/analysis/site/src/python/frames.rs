//! The lines of Python that a thread is running.

use std::ffi::CStr;
use std::sync::mpsc;
use std::time::Duration;

use super::{Api, Object, has_python, python, with_gil};
use crate::Place;
use crate::origin::{python_package, users_line_in_script};

/// The most frames that are read.
const DEPTH: usize = 64;

/// For how many milliseconds another thread's stack is awaited. Whoever has the GIL may keep it for ever.
const PATIENCE: u32 = 500;

/// The places of a frame and its callers, up to the first that `is_last`.
///
/// # Safety
/// The GIL is held, the frame is alive, and no exception is set.
unsafe fn places(py: &Api, mut frame: Object, is_last: fn(&Place) -> bool) -> Option<Vec<Place>> {
    let mut places = Vec::new();
    // SAFETY: each object is released once, after its last use.
    unsafe {
        py.retain?(frame);
        while frame.is_some() && places.len() < DEPTH && !places.last().is_some_and(is_last) {
            let (line, code) = (py.line?(frame).try_into().ok(), py.code?(frame));
            let text = |name: &CStr| {
                let value = py.attribute?(code, name.as_ptr());
                let text = py.text(value);
                py.release?(value);
                text
            };
            let (file, function) = (text(c"co_filename"), text(c"co_name"));
            places.push(Place { file, line, function, ..Place::default() });
            py.release?(code);
            let caller = py.caller?(frame);
            py.release?(std::mem::replace(&mut frame, caller));
        }
        py.release?(frame);
    }
    Some(places)
}

/// The user's innermost line of Python that this thread runs, if any. It waits for the GIL, so the caller must hold nothing
/// that the holder of that may need.
pub fn python_place() -> Option<Place> {
    // SAFETY: the first call needs no GIL, and the others are made under it. The frame is borrowed from this thread.
    let stack = unsafe {
        python()?.own_state?()?;
        with_gil(|py| {
            // An exception on its way up must not be disturbed.
            let frame = if py.error?().is_none() { py.frame?() } else { None };
            places(py, frame, |place| python_package(place).is_none())
        })
    };
    users_line_in_script(&stack?)
}

/// The lines that the thread with this [id](tutti_sys::thread::id) is running, from the innermost. There are none unless the
/// GIL comes free soon.
pub fn python_stack(thread: usize) -> Vec<Place> {
    // SAFETY: the GIL is held, and the frame is borrowed from a dictionary that outlives its use.
    let read = move |py: &Api| unsafe {
        let frames = py.call?(Some(py.from_sys?(c"_current_frames".as_ptr())?), None);
        let key = py.integer?(thread);
        let stack = frames.and(key).and_then(|_| places(py, py.item?(frames, key), |_| false));
        py.release?(key);
        py.release?(frames);
        py.clear_error?();
        stack
    };
    let (sender, receiver) = mpsc::channel();
    if has_python()
        && tutti_sys::thread::spawn("tutti-python", move || _ = sender.send(with_gil(read))).is_ok()
    {
        // In a simulation, a wait with a time limit would count virtual time.
        for _ in 0..PATIENCE {
            if let Ok(stack) = receiver.try_recv() {
                return stack.unwrap_or_default();
            }
            tutti_sys::real_sleep(Duration::from_millis(1));
        }
    }
    Vec::new()
}
