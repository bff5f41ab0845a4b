//! Which calls run, wait or are shed as the node fills.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::*;

/// A request for admission that the test polls by hand.
enum Attempt<'a> {
    Waiting(BoxFuture<'a, Result<Permit<'a>>>),
    Running(#[expect(dead_code, reason = "held for its drop")] Permit<'a>),
    Busy,
}

impl<'a> Attempt<'a> {
    fn new(admission: &'a Admission, tenant: &'a TenantId, memory: u64) -> Self {
        let mut attempt = Self::Waiting(tokio::task::unconstrained(admission.admit(tenant, memory)).boxed());
        attempt.state();
        attempt
    }

    fn state(&mut self) -> char {
        if let Self::Waiting(admitting) = self
            && let Some(answer) = admitting.now_or_never()
        {
            *self = answer.map_or(Self::Busy, Self::Running);
        }
        match self {
            Self::Waiting(_) => 'w',
            Self::Running(_) => 'R',
            Self::Busy => 'x',
        }
    }
}

fn tenants() -> [TenantId; 4] {
    ["a", "b", "c", "d"].map(|id| id.parse().unwrap())
}

/// Starts `calls`, each a tenant and its memory. Then ends the oldest, one at a time. `expected` has the
/// state of those that remain before each step: `R`unning, `w`aiting or refused (`x`).
#[track_caller]
fn check(capacity: Capacity, calls: &[(usize, u64)], expected: &[&str]) {
    let (admission, tenants) = (Admission::new(capacity), tenants());
    let mut attempts: VecDeque<_> =
        calls.iter().map(|&(tenant, memory)| Attempt::new(&admission, &tenants[tenant], memory)).collect();
    for states in expected {
        assert_eq!(attempts.iter_mut().map(Attempt::state).collect::<String>(), *states);
        attempts.pop_front();
    }
}

#[tokio::test]
async fn a_full_tenant_waits_then_is_busy_and_others_pass() {
    let capacity = Capacity { tenant_calls: 1, tenant_queue: 1, ..Capacity::default() };
    check(capacity, &[(0, 1), (0, 1), (0, 1), (1, 1)], &["RwxR", "RxR"]);
}

#[tokio::test]
async fn free_room_goes_to_the_tenant_that_runs_least() {
    let capacity = Capacity { calls: 2, ..Capacity::default() };
    check(capacity, &[(0, 1), (0, 1), (0, 1), (0, 1), (1, 1)], &["RRwww", "RwwR", "RwR"]);
}

#[tokio::test]
async fn equal_tenants_take_turns() {
    let capacity = Capacity { calls: 1, ..Capacity::default() };
    check(capacity, &[(2, 1), (0, 1), (1, 1), (0, 1), (1, 1)], &["Rwwww", "Rwww", "Rww", "Rw"]);
    check(capacity, &[(2, 1), (0, 1), (0, 1), (1, 1)], &["Rwww", "Rww", "wR"]);
}

#[tokio::test]
async fn small_calls_do_not_starve_a_large_one() {
    let capacity = Capacity { memory: 10, ..Capacity::default() };
    check(capacity, &[(0, 4), (1, 10), (2, 1)], &["Rww", "Rw", "R"]);
}

#[tokio::test]
async fn a_full_node_sheds_from_the_longest_queue() {
    let capacity = Capacity { calls: 1, queue: 3, ..Capacity::default() };
    check(capacity, &[(0, 1), (0, 1), (0, 1), (0, 1), (1, 1), (0, 1)], &["Rwwxwx"]);
}

#[tokio::test]
async fn waiting_too_long_is_busy() {
    let capacity = Capacity { calls: 1, wait: Duration::from_millis(5), ..Capacity::default() };
    let (admission, [a, ..]) = (Admission::new(capacity), tenants());
    let _running = admission.admit(&a, 1).await.unwrap();
    let error = admission.admit(&a, 1).await.err().unwrap();
    assert_eq!((error.kind(), error.retry_after()), (ErrorKind::Busy, Some(RETRY_AFTER)));
    assert_eq!(admission.state.lock().queued, 0);
}

#[tokio::test]
async fn no_order_of_events_passes_a_bound_or_leaks() {
    let capacity = Capacity {
        calls: 5,
        memory: 20,
        queue: 6,
        tenant_calls: 3,
        tenant_memory: 12,
        tenant_queue: 4,
        ..Capacity::default()
    };
    for seed in 0..200 {
        let (admission, tenants, mut rng) =
            (Admission::new(capacity), tenants(), fastrand::Rng::with_seed(seed));
        let mut attempts = Vec::new();
        for _ in 0..200 {
            match rng.u8(..5) {
                0..3 => attempts.push(Attempt::new(&admission, &tenants[rng.usize(..4)], rng.u64(..=12))),
                _ if attempts.is_empty() => {}
                3 => drop(attempts.swap_remove(rng.usize(..attempts.len()))),
                _ => attempts.retain_mut(|attempt| attempt.state() != 'x' && rng.u8(..4) > 0),
            }
            let state = admission.state.lock();
            assert!(
                state.running.calls <= 5 && state.running.memory <= 20 && state.queued <= 6,
                "seed {seed}"
            );
            assert!(state.queued == 0 || state.running.calls > 0, "seed {seed}: stuck");
            for TenantState { running, queue } in state.tenants.values() {
                assert!(running.calls <= 3 && running.memory <= 12 && queue.len() <= 4, "seed {seed}");
            }
        }
        drop(attempts);
        let state = admission.state.lock();
        assert_eq!((state.running.calls, state.running.memory, state.queued), (0, 0, 0), "seed {seed}");
        assert!(
            state.tenants.values().all(TenantState::is_idle) && state.waiting_tenants.is_empty(),
            "seed {seed}"
        );
    }
}

#[test]
fn idle_tenants_are_forgotten_and_a_running_one_is_not() {
    let admission = Admission::new(Capacity { tenant_calls: 1, ..Capacity::default() });
    let busy = "busy".parse().unwrap();
    let _running = Attempt::new(&admission, &busy, 1);
    for number in 0..3 * MAX_IDLE_TENANTS {
        drop(Attempt::new(&admission, &format!("t{number}").parse().unwrap(), 1));
        assert!(admission.state.lock().tenants.len() <= MAX_IDLE_TENANTS + 1);
    }
    assert_eq!(admission.state.lock().tenants[&busy].running.calls, 1);
}
