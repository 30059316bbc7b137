//! Timing simulated collectives, by the rules for messages, but with no rank awake.

use tutti_error::Result;
use tutti_transport::simulated::{Alarm, CollectiveStep, SimulatedCollective, Work};

use crate::cores::Sending;
use crate::model::{Content, Model};
use crate::rank::State;

/// One rank's part in simulated collectives.
#[derive(Default)]
pub struct CollectiveState {
    collective: Option<SimulatedCollective>,
    /// How many transfers the collective's next wait is for.
    in_flight: u32,
    /// The messages to this rank, oldest first, from when one side has come until they are received.
    messages: Vec<Message>,
    last_number: u64,
    /// How many overheads it must still pay before its next step, and when the last is paid.
    overheads: u32,
    overheads_end: f64,
    /// Whether the overhead of its next send is among those, or has been paid.
    is_send_charged: bool,
}

#[derive(Default)]
struct Message {
    number: u64,
    from: u32,
    id: (u64, u32),
    /// Known once it has been sent.
    len: Option<usize>,
    sending: Sending,
    is_wanted: bool,
    has_arrived: bool,
    /// The seconds that its receiver must still work for it, once it has arrived.
    work: f64,
}

impl CollectiveState {
    pub fn has_ended(&self) -> bool {
        self.collective.is_none()
    }

    /// The place of the oldest message of which one side `is_missing`. It is a new one if there is none.
    fn find(&mut self, from: u32, id: (u64, u32), is_missing: fn(&Message) -> bool) -> usize {
        let is_it = |it: &Message| it.from == from && it.id == id && is_missing(it);
        self.messages.iter().position(is_it).unwrap_or_else(|| {
            self.last_number += 1;
            self.messages.push(Message { number: self.last_number, from, id, ..Message::default() });
            self.messages.len() - 1
        })
    }
}

impl Model<'_> {
    fn collective(&mut self, rank: u32) -> &mut CollectiveState {
        &mut self.ranks[rank as usize].collective
    }

    pub fn simulate_collective(&mut self, rank: u32, collective: SimulatedCollective) -> Result {
        self.collective(rank).collective = Some(collective);
        self.take_steps(rank)
    }

    /// Takes the steps of a collective until it must wait.
    fn take_steps(&mut self, rank: u32) -> Result {
        loop {
            self.charge_send(rank);
            let CollectiveState { collective: Some(collective), in_flight, overheads: 0, .. } =
                self.collective(rank)
            else {
                return Ok(());
            };
            if *in_flight > 0 && matches!(collective.steps.front(), None | Some(CollectiveStep::Wait)) {
                return Ok(());
            }
            match (collective.steps.pop_front(), collective.id) {
                (Some(CollectiveStep::Send { to, len }), id) => {
                    let sending = if self.detaches(len) { Sending::Detached } else { Sending::Attached };
                    self.collective_send([rank, to], id, len, sending)?
                }
                (Some(CollectiveStep::Offer { to, len }), id) => {
                    self.collective_send([rank, to], id, len, Sending::Published)?
                }
                (Some(CollectiveStep::Work(work, len)), _) => {
                    self.begin_overhead(rank, self.cost_of(rank, work, len))
                }
                (Some(CollectiveStep::Receive { from }), id) => self.collective_receive(from, rank, id)?,
                (Some(CollectiveStep::Wait), _) => {}
                (None, _) => break,
            }
        }
        self.collective(rank).collective = None;
        if matches!(&self.ranks[rank as usize].state, State::Paused(pause) if pause.alarm == Alarm::CollectiveEnd)
        {
            self.expire_alarm(rank, self.now);
        }
        Ok(())
    }

    /// Starts the overhead of the next step, if that is a send.
    fn charge_send(&mut self, rank: u32) {
        let CollectiveState { collective, is_send_charged, .. } = self.collective(rank);
        if let Some(&CollectiveStep::Send { len, .. }) = collective.as_ref().and_then(|it| it.steps.front())
            && !std::mem::replace(is_send_charged, true)
        {
            self.begin_overhead(
                rank,
                self.overheads(rank).isend.at(len) + self.cost_of(rank, Work::Step, len),
            );
        }
    }

    fn charge_receive(&mut self, rank: u32, len: Option<usize>, work: f64) {
        let seconds = len.map_or(0.0, |len| self.overheads(rank).after_receive(len, self.detaches(len)));
        self.begin_overhead(rank, seconds + work);
    }

    pub fn begin_overhead(&mut self, rank: u32, seconds: f64) {
        if seconds > 0.0 {
            self.reserve_core(rank, seconds);
            let end = self.now.max(self.collective(rank).overheads_end) + seconds;
            self.collective(rank).overheads_end = end;
            self.collective(rank).overheads += 1;
            self.end_overhead_at(rank, end);
        }
    }

    pub fn end_overhead(&mut self, rank: u32) -> Result {
        self.collective(rank).overheads -= 1;
        self.take_steps(rank)
    }

    fn collective_send(
        &mut self,
        [from, to]: [u32; 2],
        id: (u64, u32),
        len: usize,
        sending: Sending,
    ) -> Result {
        self.collective(from).is_send_charged = false;
        self.collective(from).in_flight += u32::from(sending == Sending::Attached);
        let place = self.collective(to).find(from, id, |it| it.len.is_none());
        let message = &mut self.collective(to).messages[place];
        (message.len, message.sending) = (Some(len), sending);
        let (is_wanted, content) = (message.is_wanted, Content::Collective(message.number, sending));
        if is_wanted || self.starts_at_once(len, sending) {
            self.start_transfer(from, to, len, content)
        } else {
            Ok(())
        }
    }

    fn collective_receive(&mut self, from: u32, to: u32, id: (u64, u32)) -> Result {
        let collective = self.collective(to);
        let place = collective.find(from, id, |it| !it.is_wanted);
        let Message { number, len, sending, has_arrived, work, .. } = collective.messages[place];
        if has_arrived {
            collective.messages.remove(place);
            self.charge_receive(to, len, work);
            return Ok(());
        }
        collective.messages[place].is_wanted = true;
        collective.in_flight += 1;
        match len {
            Some(len) if !self.starts_at_once(len, sending) => {
                self.start_transfer(from, to, len, Content::Collective(number, sending))
            }
            _ => Ok(()),
        }
    }

    fn starts_at_once(&self, len: usize, sending: Sending) -> bool {
        sending == Sending::Published || self.is_eager(len)
    }

    pub fn collective_arrival(&mut self, to: u32, number: u64, work: [f64; 2]) -> Result {
        let messages = &mut self.collective(to).messages;
        let place = messages.iter().position(|it| it.number == number).expect("it is kept until it arrives");
        (messages[place].has_arrived, messages[place].work) = (true, work[1]);
        let Message { from, len, sending, is_wanted, .. } = messages[place];
        if is_wanted {
            messages.remove(place);
            self.charge_receive(to, len, work[1]);
            self.end_step(to)?;
        }
        self.begin_overhead(from, work[0]);
        if sending == Sending::Attached { self.end_step(from) } else { Ok(()) }
    }

    fn end_step(&mut self, rank: u32) -> Result {
        self.collective(rank).in_flight -= 1;
        self.take_steps(rank)
    }

    pub fn detaches(&self, len: usize) -> bool {
        (len as f64) < self.platform.config.detached_below
    }
}
