//! Going through the ranks' scripts, by the same rules as their parcels follow, but with no rank awake.

use tutti_error::Result;
use tutti_transport::courier::{Alarm, Cue, Script};

use crate::rank::State;
use crate::world::{Load, World};

/// One rank's part in rehearsals.
#[derive(Default)]
pub struct Rehearsal {
    script: Option<Script>,
    /// How many transfers the script's next wait is for.
    in_flight: u32,
    /// The messages to this rank, oldest first, from when one side has come until they are received.
    messages: Vec<Message>,
    last_number: u64,
}

struct Message {
    number: u64,
    from: u32,
    occasion: (u64, u32),
    /// Known once it has been sent.
    len: Option<usize>,
    is_wanted: bool,
    has_arrived: bool,
}

impl Rehearsal {
    pub fn has_ended(&self) -> bool {
        self.script.is_none()
    }

    /// The place of the oldest message of which one side `is_missing`. It is a new one if there is none.
    fn find(&mut self, from: u32, occasion: (u64, u32), is_missing: fn(&Message) -> bool) -> usize {
        let is_it = |it: &Message| it.from == from && it.occasion == occasion && is_missing(it);
        self.messages.iter().position(is_it).unwrap_or_else(|| {
            self.last_number += 1;
            let number = self.last_number;
            self.messages.push(Message {
                number,
                from,
                occasion,
                len: None,
                is_wanted: false,
                has_arrived: false,
            });
            self.messages.len() - 1
        })
    }
}

impl World<'_> {
    fn rehearsal(&mut self, rank: u32) -> &mut Rehearsal {
        &mut self.ranks[rank as usize].rehearsal
    }

    pub fn rehearse(&mut self, rank: u32, script: Script) -> Result {
        self.rehearsal(rank).script = Some(script);
        self.take_cues(rank)
    }

    /// Follows a script until it must wait.
    fn take_cues(&mut self, rank: u32) -> Result {
        loop {
            let Rehearsal { script: Some(script), in_flight, .. } = self.rehearsal(rank) else {
                return Ok(());
            };
            if *in_flight > 0 && matches!(script.cues.front(), None | Some(Cue::Wait)) {
                return Ok(());
            }
            match (script.cues.pop_front(), script.occasion) {
                (Some(Cue::Send { to, len }), occasion) => self.feign_send(rank, to, occasion, len)?,
                (Some(Cue::Receive { from }), occasion) => self.feign_receive(from, rank, occasion)?,
                (Some(Cue::Wait), _) => {}
                (None, _) => break,
            }
        }
        self.rehearsal(rank).script = None;
        if matches!(&self.ranks[rank as usize].state, State::Paused(pause) if pause.alarm == Alarm::Rehearsed)
        {
            self.ring(rank, self.now);
        }
        Ok(())
    }

    fn feign_send(&mut self, from: u32, to: u32, occasion: (u64, u32), len: usize) -> Result {
        self.rehearsal(from).in_flight += u32::from(!self.detaches(len));
        let place = self.rehearsal(to).find(from, occasion, |it| it.len.is_none());
        let message = &mut self.rehearsal(to).messages[place];
        message.len = Some(len);
        let (is_wanted, load) = (message.is_wanted, Load::Rehearsed(message.number));
        if is_wanted || self.is_eager(len) { self.start_transfer(from, to, len, load) } else { Ok(()) }
    }

    fn feign_receive(&mut self, from: u32, to: u32, occasion: (u64, u32)) -> Result {
        let rehearsal = self.rehearsal(to);
        let place = rehearsal.find(from, occasion, |it| !it.is_wanted);
        let Message { number, len, has_arrived, .. } = rehearsal.messages[place];
        if has_arrived {
            rehearsal.messages.remove(place);
            return Ok(());
        }
        rehearsal.messages[place].is_wanted = true;
        rehearsal.in_flight += 1;
        match len {
            Some(len) if !self.is_eager(len) => self.start_transfer(from, to, len, Load::Rehearsed(number)),
            _ => Ok(()),
        }
    }

    pub fn feign_arrival(&mut self, to: u32, number: u64) -> Result {
        let messages = &mut self.rehearsal(to).messages;
        let place = messages.iter().position(|it| it.number == number).expect("it is kept until it arrives");
        messages[place].has_arrived = true;
        let Message { from, len, is_wanted, .. } = messages[place];
        if is_wanted {
            messages.remove(place);
            self.count_off(to)?;
        }
        if len.is_some_and(|len| !self.detaches(len)) { self.count_off(from) } else { Ok(()) }
    }

    fn count_off(&mut self, rank: u32) -> Result {
        self.rehearsal(rank).in_flight -= 1;
        self.take_cues(rank)
    }

    fn detaches(&self, len: usize) -> bool {
        (len as f64) < self.platform.config.detached_below
    }
}
