//! Reading a trace as a viewer does, which knows only the format.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub struct Call {
    /// Such as `rank 1 on h2`.
    pub track: String,
    pub name: String,
    /// In nanoseconds.
    pub span: [u64; 2],
    pub args: Value,
}

pub struct Trace {
    pub processes: Vec<String>,
    /// By track, and then outermost and earliest first.
    pub calls: Vec<Call>,
    /// The bytes, and the places of the calls that both ends lie within.
    arrows: Vec<(u64, Option<usize>, Option<usize>)>,
}

fn nanoseconds(microseconds: &Value) -> u64 {
    (microseconds.as_f64().unwrap() * 1e3).round() as u64
}

impl Trace {
    /// Panics unless calls nest, and each arrow has two ends and goes forward in time.
    pub fn read(text: &str) -> Self {
        let events: Vec<Value> = serde_json::from_str(text).unwrap();
        let with = |key: &'static str, value: &'static str| events.iter().filter(move |it| it[key] == value);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let id = |event: &Value| ["pid", "tid"].map(|key| event[key].as_u64().unwrap());
        let tracks =
            BTreeMap::from_iter(with("name", "thread_name").map(|it| (id(it), text(&it["args"]["name"]))));

        let mut calls = Vec::from_iter(with("ph", "X").filter(|it| it["cat"] != "message").map(|event| {
            let (start, track) = (nanoseconds(&event["ts"]), tracks[&id(event)].clone());
            let span = [start, start + nanoseconds(&event["dur"])];
            (id(event), Call { track, name: text(&event["name"]), span, args: event["args"].clone() })
        }));
        calls.sort_by_key(|(id, call)| (*id, call.span[0]));
        for [(one, a), (other, b)] in calls.array_windows() {
            let nest = a.span[0] < b.span[0] && (a.span[1] <= b.span[0] || b.span[1] <= a.span[1]);
            assert!(one != other || nest, "{} and {} overlap", a.name, b.name);
        }

        let call_at = |event: &Value| {
            let (track, time) = (id(event), nanoseconds(&event["ts"]));
            let next = calls.partition_point(|(id, call)| (*id, call.span[0]) < (track, time));
            calls[..next].iter().rposition(|(id, call)| *id == track && time < call.span[1])
        };
        let marks = |way: &'static str| events.iter().filter(move |it| it[way] == true && it["dur"] == 0);
        let moments = marks("flow_out").chain(marks("flow_in")).map(|it| (id(it), nanoseconds(&it["ts"])));
        assert!(moments.clone().count() == BTreeSet::from_iter(moments).len(), "two marks share a moment");
        let mut ends = BTreeMap::from_iter(marks("flow_in").map(|event| (text(&event["bind_id"]), event)));
        let mut arrows = Vec::from_iter(marks("flow_out").map(|start| {
            let end = ends.remove(&text(&start["bind_id"])).unwrap();
            assert!(nanoseconds(&start["ts"]) < nanoseconds(&end["ts"]), "{start} is not before {end}");
            (start["args"]["bytes"].as_u64().unwrap(), call_at(start), call_at(end))
        }));
        assert!(ends.is_empty(), "{ends:?} have no starts");
        arrows.sort();
        let processes = with("name", "process_name").map(|it| text(&it["args"]["name"])).collect();
        Self { processes, calls: calls.into_iter().map(|(_, call)| call).collect(), arrows }
    }

    /// Such as `10 bytes: 0 MPI_Send -> 2 MPI_Recv`.
    pub fn arrows(&self) -> Vec<String> {
        let name = |call: &Call| format!("{} {}", call.rank(), call.name);
        let end = |place: Option<usize>| place.map_or("no call".into(), |place| name(&self.calls[place]));
        self.arrows
            .iter()
            .map(|&(bytes, from, to)| format!("{bytes} bytes: {} -> {}", end(from), end(to)))
            .collect()
    }

    pub fn named(&self, name: &str) -> Vec<&Call> {
        self.calls.iter().filter(|call| call.name == name).collect()
    }
}

impl Call {
    pub fn rank(&self) -> &str {
        self.track.split(' ').nth(1).unwrap()
    }
}
