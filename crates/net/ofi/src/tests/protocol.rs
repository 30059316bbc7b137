//! The authenticator and the stream, with no network.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tutti_transport::{Header, JobId, Peer, ProcessId, Secret};
use zerocopy::{FromBytes, IntoBytes};

use super::job::{member, payload_of};
use crate::stream::{BACKLOG, Stream, WINDOW};
use crate::wire::{self, Authenticator, ENVELOPE, Envelope, FRAME};

fn message(secret: Secret, from: ProcessId, to: ProcessId, payload: &[u8]) -> Vec<u8> {
    let signature = wire::signature(secret, from, to);
    [Envelope { signature, rank: from.rank, ..Envelope::default() }.as_bytes(), payload].concat()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

    #[test]
    fn no_bytes_pass_without_the_secret(mut bytes in vec(any::<u8>(), 0..200), rank in 0..4u32) {
        let me = member(0, 4);
        let mut authenticator = Authenticator::new(me);
        prop_assert!(authenticator.admit(&bytes).is_none());
        if let Ok((mut envelope, _)) = Envelope::read_from_prefix(&bytes) {
            envelope.rank = rank;
            bytes[..ENVELOPE].copy_from_slice(envelope.as_bytes());
            prop_assert!(authenticator.admit(&bytes).is_none());
        }
    }

    #[test]
    fn a_message_passes_only_whole_and_between_its_pair(
        payload in vec(any::<u8>(), 0..100), rank in 1..4u32, bit in 0..64usize, cut in 0..ENVELOPE,
    ) {
        let (me, sender) = (member(0, 4), member(rank, 4).id);
        let mut authenticator = Authenticator::new(me);
        let mut bytes = message(me.secret, sender, me.id, &payload);
        let admitted = authenticator.admit(&bytes).map(|(peer, _, rest)| (peer, rest));
        prop_assert_eq!(admitted, Some((Peer(rank), &payload[..])));
        prop_assert!(authenticator.admit(&bytes[..cut]).is_none());
        prop_assert!(Authenticator::new(member(1, 4)).admit(&bytes).is_none());
        bytes[bit / 8] ^= 1 << (bit % 8);
        prop_assert!(authenticator.admit(&bytes).is_none());
    }

    #[test]
    fn absurd_envelopes_do_not_crash_a_stream(seed: u64, spread in 1..5000u16) {
        let (mut random, mut stream) = (fastrand::Rng::with_seed(seed), Stream::default());
        for count in 0..300 {
            let mut envelope = Envelope::default();
            random.fill(envelope.as_mut_bytes());
            envelope.number = (count / 2 + random.u16(..spread)).wrapping_sub(2);
            prop_assert!(!stream.arrive(envelope, &[7; 100][..random.usize(..100)], None));
            stream.confirm();
            stream.peek().map(payload_of);
            stream.consume();
        }
    }
}

#[test]
fn another_job_passes_only_once_it_is_allowed() {
    let (me, other) = (member(0, 4), ProcessId { job: JobId(9), rank: 1 });
    let (mut authenticator, bytes) = (Authenticator::new(me), message(me.secret, other, me.id, &[]));
    assert!(authenticator.admit(&bytes).is_none());
    authenticator.allow(other, Peer(7));
    assert_eq!(authenticator.admit(&bytes).map(|admitted| admitted.0), Some(Peer(7)));
    assert!(authenticator.admit(&message(Secret([3, 4]), other, me.id, &[])).is_none());
    assert!(authenticator.admit(&message(me.secret, member(4, 4).id, me.id, &[])).is_none());
}

#[test]
fn a_sender_that_ignores_its_credit_is_cut_off() {
    let mut stream = Stream::default();
    for number in 0..5000 {
        stream.arrive(Envelope { number, flags: FRAME, ..Envelope::default() }, &[0; BACKLOG / 1000], None);
    }
    let kept = std::iter::from_fn(|| stream.peek().map(|_| stream.consume())).count();
    assert!((1900..1000 + 16 * usize::from(WINDOW)).contains(&kept), "{kept}");
}

/// One end of a network that delivers in any order.
#[derive(Default)]
struct End {
    stream: Stream,
    incoming: Vec<(Envelope, Vec<u8>)>,
    sent: u32,
    consumed: u32,
}

impl End {
    fn post(&mut self, to: &mut Self, flags: u16, header: Header, payload: &[u8]) {
        let envelope = self.stream.envelope(flags, header);
        self.stream.has_sent(&envelope);
        to.incoming.push((envelope, payload.to_vec()));
    }
}

#[test]
fn frames_keep_their_order_and_their_window_however_messages_overtake() {
    // Enough for every count to wrap.
    const FRAMES: u32 = 70_000;
    let mut random = fastrand::Rng::with_seed(6);
    let (mut near, mut far) = (&mut End::default(), &mut End::default());
    let bytes = |count: u32| count.to_le_bytes().repeat(count as usize % 7);
    for step in 0.. {
        assert!(step < 2_000_000, "the streams have stalled");
        std::mem::swap(&mut near, &mut far);
        for _ in 0..random.u32(..40) {
            match random.u32(..3) {
                0 if near.sent < FRAMES && near.stream.has_credit() => {
                    near.post(far, FRAME, [near.sent; 7], &bytes(near.sent));
                    near.sent += 1;
                    assert!(
                        far.incoming.iter().filter(|it| it.0.flags & FRAME != 0).count() <= WINDOW.into()
                    );
                }
                1 if !near.incoming.is_empty() => {
                    let (envelope, payload) = near.incoming.swap_remove(random.usize(..near.incoming.len()));
                    near.stream.arrive(envelope, &payload, None);
                }
                2 if let Some(frame) = near.stream.peek() => {
                    assert_eq!((frame.header, payload_of(frame)), ([near.consumed; 7], bytes(near.consumed)));
                    near.stream.consume();
                    near.consumed += 1;
                }
                _ => {}
            }
        }
        if random.u32(..50) == 0 && near.stream.confirm() {
            assert!(far.incoming.iter().all(|(envelope, _)| envelope.flags & FRAME == 0));
            if near.consumed == FRAMES && far.consumed == FRAMES {
                break;
            }
        }
        if let Some(flags) = near.stream.ack_due() {
            near.post(far, flags, Header::default(), &[]);
        }
    }
}
