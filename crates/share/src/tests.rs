use futures::FutureExt;

use super::*;

fn replica(seat: usize, run: usize) -> Replica {
    let (host, listen) = (format!("pod{seat}"), ([0; 4], 8080).into());
    Replica { host, listen, run: run.to_string(), address: listen, ready: true, beat: 0, slots: Slots::NONE }
}

fn runs(roster: &Roster) -> Vec<String> {
    roster.replicas().iter().map(|replica| replica.run.clone()).collect()
}

/// One round frees, and the next takes.
fn settled(mut roster: Roster) -> Roster {
    for run in [runs(&roster), runs(&roster)].concat() {
        roster.settle(&run, Slots::NONE);
    }
    roster
}

fn of(count: usize) -> Roster {
    let mut roster = Roster::default();
    (0..count).for_each(|seat| roster.admit(replica(seat, seat)));
    settled(roster)
}

#[test]
fn no_slot_is_worked_in_twice_and_all_are_shared_out_evenly_in_the_end() {
    for seed in 0..20 {
        let (mut random, mut roster) = (fastrand::Rng::with_seed(seed), of(1));
        let mut occupied = std::collections::HashMap::<String, Slots>::new();
        for step in 1..60 {
            let someone = random.choice(runs(&roster)).unwrap_or_default();
            match random.u8(..8) {
                0 => roster.admit(Replica { ready: random.bool(), ..replica(random.usize(..6), step) }),
                1 => roster.remove(&someone),
                _ => {
                    let lingering = occupied.remove(&someone).unwrap_or_default();
                    let assigned = roster.settle(&someone, lingering);
                    occupied.insert(someone, if random.bool() { assigned } else { assigned | lingering });
                }
            }
            occupied.retain(|run, _| roster.get(run).is_some());
            assert!(occupied.iter().all(|(run, slots)| *slots - roster.get(run).unwrap().slots == Slots::NONE));
            let held = || roster.replicas().iter().map(|replica| replica.slots);
            assert_eq!(held().map(Slots::count).sum::<usize>(), held().collect::<Slots>().count(), "seed {seed}");
        }
        roster.admit(replica(6, 100));
        runs(&roster).iter().for_each(|run| roster.get_mut(run).unwrap().ready = true);
        let counts: Vec<_> = settled(roster).replicas().iter().map(|replica| replica.slots.count()).collect();
        assert_eq!(counts.iter().sum::<usize>(), Slot::COUNT);
        assert!(counts.iter().all(|count| *count <= Slot::COUNT.div_ceil(counts.len())), "{counts:?}");
    }
}

#[test]
fn a_newcomer_moves_little_more_than_its_own_share_and_nothing_until_it_is_ready() {
    let (before, mut roster) = (of(4), of(4));
    roster.admit(Replica { ready: false, ..replica(4, 4) });
    assert_eq!(settled(roster.clone()).replicas()[..4], *before.replicas());
    roster.get_mut("4").unwrap().ready = true;
    let after = settled(roster);
    let moved: Slots = before.replicas().iter().zip(after.replicas()).map(|(old, new)| old.slots - new.slots).collect();
    assert!((24..40).contains(&moved.count()), "{}", moved.count());
}

#[test]
fn a_process_that_starts_again_in_its_seat_has_its_slots_back_at_once() {
    let mut roster = of(2);
    let slots = roster.get("1").unwrap().slots;
    roster.admit(Replica { ready: false, ..replica(1, 7) });
    assert_eq!((roster.settle("7", Slots::NONE), roster.get("1")), (slots, None));
}

#[test]
fn the_stored_form_and_the_slots_of_keys_stay_as_they_are() {
    let text = r#"{"version":1,"replicas":[{"host":"pod0","listen":"0.0.0.0:8080","run":"0","address":"0.0.0.0:8080","ready":true,"beat":0,"slots":"ffffffffffffffffffffffffffffffff"}]}"#;
    assert_eq!((serde_json::to_string(&of(1)).unwrap().as_str(), Roster::parse(text)), (text, Ok(of(1))));
    assert_eq!(Roster::parse(r#"{"version":2,"replicas":[]}"#).unwrap_err(), "it is of version 2");
    assert_eq!(Slot::of(&["https://kubernetes.default.svc", "shop"]).index(), 6);
    assert_eq!(String::from(of(2).replicas()[0].slots), "0000013fca6c69ffd46b14f4ef31f73c");
}

#[tokio::test]
async fn a_slot_stays_occupied_until_its_last_claim_is_dropped() {
    let share = Share::whole();
    let claim = share.claim(Slot::FIRST).unwrap();
    share.assign(View::default());
    assert!(claim.has_ended() && share.claim(Slot::FIRST).is_none());
    assert_eq!((claim.unless_ended(async {}).await, claim.within_grace(async {}).await), (None, Some(())));
    assert_eq!((share.occupied(), share.vacated(Slots::ALL).now_or_never()), (Slot::FIRST.into(), None));
    drop(claim);
    share.stop().await;
    share.assign(View { slots: Slots::ALL, peers: Vec::new() });
    assert_eq!(share.occupied(), Slots::NONE);
}
