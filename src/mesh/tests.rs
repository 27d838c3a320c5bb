//! Two ends of a channel in memory, and a network that does its worst.

use super::channel::Channel;
use super::frame::{Body, Item, Key, Refusal, Ticket};
use crate::program::Millis;

const SILENCE: Millis = 3000;

struct End {
    channel: Channel,
    /// What its clock reads at the test's time 0.
    clock: Millis,
    got: Vec<u64>,
    opened: u32,
}

impl End {
    fn new(names: [&str; 2], secret: &str, boot: u64, clock: Millis) -> Self {
        let (key, [us, it]) = (Key::new(secret).unwrap(), names);
        let channel =
            Channel::new([key.signer(us, it), key.signer(it, us)], [SILENCE; 2], boot, clock);
        Self { channel, clock, got: Vec::new(), opened: 0 }
    }

    fn push(&mut self, serial: u64) {
        self.channel.push(Item::Ping(Ticket { run: 0, serial }));
    }

    fn transmit(&mut self, now: Millis) -> Vec<Vec<u8>> {
        self.channel.expire(self.clock + now);
        std::iter::from_fn(|| self.channel.transmit(self.clock + now)).collect()
    }

    fn receive(&mut self, now: Millis, message: &[u8]) -> Result<(), Refusal> {
        let arrival = self.channel.receive(self.clock + now, message)?;
        self.opened += u32::from(arrival.opened.is_some());
        for item in arrival.items {
            let Item::Ping(ticket) = item else { panic!("{item:?} was never sent") };
            self.got.push(ticket.serial);
        }
        Ok(())
    }
}

const SECRET: &str = "sixteen letters!";

fn a(boot: u64) -> End {
    End::new(["a", "b"], SECRET, boot, 0)
}

fn b(boot: u64) -> End {
    End::new(["b", "a"], SECRET, boot, 3_600_000)
}

/// Passes messages with no delay until there are none, and gives those that `a` sent.
fn talk(now: Millis, a: &mut End, b: &mut End) -> Vec<Vec<u8>> {
    let mut recorded = Vec::new();
    loop {
        let (from_a, from_b) = (a.transmit(now), b.transmit(now));
        if from_a.is_empty() && from_b.is_empty() {
            return recorded;
        }
        from_a.iter().for_each(|message| _ = b.receive(now, message));
        from_b.iter().for_each(|message| _ = a.receive(now, message));
        recorded.extend(from_a);
    }
}

/// Two ends that have passed one item, and a recording of all that `a` sent.
fn connected() -> (End, End, Vec<Vec<u8>>) {
    let (mut a, mut b) = (a(1), b(2));
    let mut recorded = talk(0, &mut a, &mut b);
    a.push(7);
    recorded.extend(talk(10, &mut a, &mut b));
    assert_eq!(b.got, [7]);
    (a, b, recorded)
}

#[test]
fn items_arrive_once_and_in_order_despite_loss_repeats_and_reordering() {
    for seed in 0..20 {
        let (mut random, (a, b, _)) = (fastrand::Rng::with_seed(seed), connected());
        let (mut ends, mut on_the_way) = ([a, b], Vec::new());
        for now in (20..15_000).step_by(20) {
            (now <= 10_000).then(|| ends[0].push(now as u64));
            for (from, end) in ends.iter_mut().enumerate() {
                for message in end.transmit(now) {
                    let copies = [0, 1, 1, 1, 1, 1, 1, 1, 2, 2][random.usize(..10)];
                    let copy = || (now + random.i64(0..60), 1 - from, message.clone());
                    on_the_way.extend(std::iter::repeat_with(copy).take(copies));
                }
            }
            for (_, to, message) in on_the_way.extract_if(.., |(at, ..)| *at <= now) {
                let _ = ends[to].receive(now, &message);
            }
        }
        let sent: Vec<_> = [7].into_iter().chain((20..=10_000).step_by(20)).collect();
        assert_eq!((&ends[1].got, ends[1].opened), (&sent, 1), "seed {seed}");
    }
}

#[test]
fn a_message_that_is_changed_or_from_elsewhere_is_forged() {
    let (mut a, mut b, _) = connected();
    a.push(8);
    let message = a.transmit(20).remove(0);
    for at in 0..message.len() {
        let mut changed = message.clone();
        changed[at] ^= 1;
        assert_eq!(b.receive(20, &changed), Err(Refusal::Forged));
        assert_eq!(b.receive(20, &message[..at]), Err(Refusal::Forged));
    }
    assert_eq!(a.receive(20, &message), Err(Refusal::Forged));
    for mut other in
        [End::new(["a", "b"], "some other secret", 1, 0), End::new(["c", "b"], SECRET, 1, 0)]
    {
        assert_eq!(b.receive(20, &other.transmit(0)[0]), Err(Refusal::Forged));
    }
    assert_eq!((b.receive(20, &message), b.got), (Ok(()), vec![7, 8]));
}

#[test]
fn a_replay_is_refused_whichever_end_has_restarted() {
    for restarts in [[false, false], [true, false], [false, true], [true, true]] {
        let (old_a, old_b, recorded) = connected();
        let (mut a, mut b) =
            (if restarts[0] { a(3) } else { old_a }, if restarts[1] { b(4) } else { old_b });
        talk(600, &mut a, &mut b);
        (b.got, b.opened) = (Vec::new(), 0);
        assert!(b.receive(600, recorded.last().unwrap()).is_err());
        for message in &recorded {
            let _ = b.receive(600, message);
            talk(600, &mut a, &mut b);
        }
        a.push(9);
        talk(610, &mut a, &mut b);
        assert_eq!((b.got, b.opened), (vec![9], 0), "{restarts:?}");
    }
}

#[test]
fn of_two_copies_only_the_later_is_heard_until_it_falls_silent() {
    let (first, mut b, _) = connected();
    let (mut copies, mut refusals) = (vec![first, a(3)], [Vec::new(), Vec::new(), Vec::new()]);
    for now in (100..30_000).step_by(100) {
        if now == 20_000 {
            assert_eq!(b.opened, 2);
            assert!(b.got.len() > 150 && b.got[10..].iter().all(|&copy| copy == 1));
            copies.pop();
        }
        for (index, copy) in copies.iter_mut().enumerate() {
            copy.push(index as u64);
            refusals[2].extend(copy.transmit(now).iter().filter_map(|it| b.receive(now, it).err()));
        }
        for message in b.transmit(now) {
            for (copy, refusals) in copies.iter_mut().zip(&mut refusals) {
                refusals.extend(copy.receive(now, &message).err());
            }
        }
    }
    assert_eq!((b.opened, b.got.last()), (3, Some(&0)));
    let told = refusals.map(|all| [Refusal::Displaced, Refusal::Twin].map(|it| all.contains(&it)));
    assert_eq!(told, [[true, false], [false, false], [false, true]]);
}

#[test]
fn messages_that_are_held_back_do_not_keep_a_device_online_for_ever() {
    let (mut a, mut b, _) = connected();
    let mut held = Vec::new();
    for now in (100..2000).step_by(100) {
        a.push(0);
        held.extend(a.transmit(now));
    }
    let mut dripped = held.iter().zip((2000..).step_by(2000));
    let refused = dripped.find(|&(message, now)| b.receive(now, message) == Err(Refusal::Stale));
    assert_eq!(refused.map(|(_, now)| now), Some(8000));
}

#[test]
fn a_device_that_takes_nothing_in_is_given_up() {
    let (mut a, ..) = connected();
    (0..5000).for_each(|serial| a.push(serial));
    assert!(!a.channel.has_room() && a.channel.expire(20).is_none());
    (0..100_000).for_each(|serial| a.push(serial));
    assert!(a.channel.expire(20).is_some());
}

#[test]
fn the_messages_of_the_first_release_mean_the_same() {
    let key = Key::new("a key for the tests alone").unwrap();
    let mut letters = String::new();
    for line in include_str!("../../tests/fixtures/release-0.1.0/messages.txt").lines() {
        let [from, to, hex] = Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let bytes = Vec::from_iter((0..hex.len()).step_by(2).map(byte));
        let frame = key.signer(from, to).verify(&bytes).unwrap();
        assert_eq!(key.signer(from, to).sign(&frame), bytes);
        match frame.body {
            Body::Hello => letters.push('<'),
            Body::Reply => letters.push('>'),
            Body::Goodbye => letters.push('.'),
            Body::Data { items, .. } => letters.extend(items.iter().map(|item| match item {
                Item::Ports { .. } => 'P',
                Item::Value { .. } => 'V',
                Item::Event { .. } => 'E',
                Item::Start { .. } => 'S',
                Item::Cancel(_) => 'c',
                Item::Ping(_) => 'p',
                Item::Granted(_) => 'g',
                Item::Revoked(_) => 'r',
                Item::Ended(..) => 'e',
            })),
        }
    }
    assert_eq!(letters, "<<<<<<><>PPVV>PPVVVSgSVVccESeSeSpeeESgSecESgeEE.<");
}
