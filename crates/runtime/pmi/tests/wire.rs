//! The wire format against round trips, other makers' lines, and bad input.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tutti_pmi::{
    Decoder, Host, Launch, MAX_FIELDS, MAX_LINE, Message, Program, escape, exit_status, unescape,
};

fn decode(bytes: impl AsRef<[u8]>) -> tutti_error::Result<Option<Message>> {
    let mut decoder = Decoder::default();
    decoder.feed(bytes.as_ref());
    decoder.pop()
}

fn bytes() -> impl Strategy<Value = OsString> {
    vec(any::<u8>(), 0..12).prop_map(OsString::from_vec)
}

prop_compose! {
    fn program()(
        command in bytes(), args in vec(bytes(), 0..4), ranks: u32, wdir in option::of(bytes()),
        path in option::of(bytes()), env in vec((bytes(), bytes()), 0..3), info in vec(any::<(String, String)>(), 0..3),
        hosts in vec((any::<String>(), 1..u32::MAX), 0..3), inherits_nothing: bool,
    ) -> Program {
        let hosts = hosts.into_iter().map(|(name, slots)| Host { name, slots }).collect();
        Program { command, args, ranks, hosts, wdir: wdir.map(Into::into), path, env, inherits_nothing, info }
    }
}

prop_compose! {
    fn message()(command in "[a-z_]{1,9}", fields in vec(("[a-z]{1,6}", "[!-~]{0,20}"), 0..5)) -> Message {
        fields.iter().fold(Message::new(&command), |message, (key, value)| message.with(key, value))
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_bytes_survive_as_one_plain_word(bytes: Vec<u8>) {
        let word = escape(&bytes);
        prop_assert!(word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./%".contains(c)));
        prop_assert_eq!(unescape(&word), bytes);
    }

    #[test]
    fn messages_survive_any_cutting(sent in vec(message(), 0..6), piece in 1..40usize) {
        let stream: String = sent.iter().map(Message::to_string).collect();
        let (mut decoder, mut received) = (Decoder::default(), Vec::new());
        for piece in stream.as_bytes().chunks(piece) {
            decoder.feed(piece);
            received.extend(std::iter::from_fn(|| decoder.pop().unwrap()));
        }
        prop_assert_eq!(received, sent);
    }

    #[test]
    fn a_launch_arrives_exactly(
        programs in vec(program(), 0..3), env in vec((bytes(), bytes()), 0..3), directory in bytes(),
        preput in vec(any::<(String, String)>(), 0..3),
    ) {
        let launch = Launch { programs, env, directory: directory.into(), preput };
        let message = decode(launch.to_message().to_string()).unwrap().unwrap();
        prop_assert_eq!(Launch::from_message(&message).unwrap(), launch);
    }

    #[test]
    fn a_garbled_line_is_refused_or_means_one_thing(line in "(cmd=spawn)?( (program|ranks|host|env|arg|.)=?[%:=0-9é]{0,5}){0,6}") {
        if let Ok(Some(message)) = decode(line + "\n") {
            prop_assert_eq!(&decode(message.to_string()).unwrap().unwrap(), &message);
            if let Ok(launch) = Launch::from_message(&message) {
                prop_assert_eq!(Launch::from_message(&launch.to_message()).unwrap(), launch);
            }
        }
    }
}

#[test]
fn replies_of_other_launchers_are_understood() {
    let reply = decode("cmd=get_result rc=-1 msg=key not found value=unknown \r\n").unwrap().unwrap();
    assert_eq!((reply.succeeded(), reply.get("msg")), (false, Some("key not found")));
    let reply = decode("cmd=appnum appnum=-1\n").unwrap().unwrap();
    assert_eq!((reply.succeeded(), reply.require("appnum")), (true, Ok(-1)));
    assert!(reply.require::<u32>("appnum").is_err() && reply.require::<u32>("size").is_err());
}

#[test]
fn limits_are_enforced() {
    assert_eq!(decode(vec![b'x'; MAX_LINE]), Ok(None));
    assert!(decode(vec![b'x'; MAX_LINE + 1]).unwrap_err().to_string().contains("longer than"));
    assert!(decode(format!("cmd=x{}\n", " a=b".repeat(MAX_FIELDS + 1))).is_err());
}

#[test]
fn only_code_zero_looks_like_success() {
    assert_eq!([0, 3, 256, 259, -1, i32::MIN].map(exit_status), [0, 3, 1, 3, 255, 1]);
}
