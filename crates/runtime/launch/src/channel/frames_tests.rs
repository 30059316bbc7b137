use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use tutti_pmi::{Launch, Program};

use super::*;
use crate::protocol::{Order, Piece, RankId, Report, Stream};

fn report() -> impl Strategy<Value = Report> {
    let id = || any::<(u32, u32)>().prop_map(|(job, rank)| RankId { job, rank });
    prop_oneof![
        Just(Report::Done),
        (id(), any::<Option<u8>>()).prop_map(|(id, code)| Report::Exited(id, code)),
        (any::<u32>(), vec(any::<(String, String)>(), 0..3)).prop_map(|(job, entries)| Report::Put {
            job,
            entries,
            is_posted: false
        }),
        (id(), any::<Vec<u8>>()).prop_map(|(from, bytes)| Report::Output(Piece {
            from,
            stream: Stream::Stderr,
            bytes
        })),
        (id(), any::<Vec<u8>>()).prop_map(|(parent, bytes)| {
            let text = OsString::from_vec(bytes);
            let launch = Launch {
                programs: vec![Program::new(&text, 1)],
                directory: text.into(),
                ..Launch::default()
            };
            Report::Spawn { parent, launch }
        }),
    ]
}

fn stream(reports: &[Report]) -> Vec<u8> {
    let frames = reports.iter().flat_map(|report| [HEARTBEAT.to_vec(), frame(report)]);
    [handshake()].into_iter().chain(frames).flatten().collect()
}

fn decode<T: DeserializeOwned>(bytes: &[u8], piece: usize) -> Result<Vec<T>> {
    let (mut frames, mut messages) = (Frames::default(), Vec::new());
    for piece in bytes.chunks(piece) {
        frames.feed(piece);
        while let Some(message) = frames.pop()? {
            messages.push(message);
        }
    }
    Ok(messages)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn messages_survive_any_cutting_and_any_login_script(noise: Vec<u8>, sent in vec(report(), 0..6), piece in 1..99usize) {
        prop_assert_eq!(decode::<Report>(&[noise, stream(&sent)].concat(), piece).unwrap(), sent);
    }

    #[test]
    fn a_garbled_stream_reads_alike_however_it_is_cut(sent in vec(report(), 1..4), at: Index, byte: u8, piece in 1..99usize) {
        let mut bytes = stream(&sent);
        *at.get_mut(&mut bytes) = byte;
        prop_assert_eq!(decode::<Report>(&bytes, piece), decode::<Report>(&bytes, usize::MAX));
        prop_assert_eq!(decode::<Order>(&bytes, piece), decode::<Order>(&bytes, usize::MAX));
    }
}

#[test]
fn an_absurd_length_is_refused_before_its_bytes_come() {
    let cause = decode::<Report>(&[handshake(), vec![0xff; 4]].concat(), 1).unwrap_err();
    assert!(cause.to_string().contains("the limit is"), "{cause}");
}
