//! How tenants share the worker threads, and how work on them ends.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::join_all;

use super::*;
use crate::capacity::until_stopped;

fn tenant(name: &str) -> TenantId {
    name.parse().unwrap()
}

/// Takes all of the tenant's turns until the guard is dropped.
async fn occupy(workers: &Arc<Workers>, name: &str) -> tokio::sync::OwnedMutexGuard<()> {
    let blocker = Arc::new(tokio::sync::Mutex::new(()));
    let occupied = blocker.clone().lock_owned().await;
    for _ in 0..workers.cores {
        let (blocker, tenant, (begin, begun)) =
            (blocker.clone(), tenant(name), tokio::sync::oneshot::channel());
        let work = move || {
            begin.send(()).unwrap();
            drop(blocker.blocking_lock());
        };
        tokio::select! { _ = workers.run(&tenant, work) => unreachable!(), _ = begun => {} }
    }
    occupied
}

#[tokio::test]
async fn work_stays_on_its_callers_thread_until_it_yields() {
    let work = async {
        tokio::task::yield_now().await;
        let before = thread::current().id();
        yield_now().await;
        tokio::time::sleep(SLICE).await;
        (before, thread::current().id())
    };
    let (before, after) =
        Workers::new().drive(&tenant("acme"), StopPolicy::default(), work.boxed()).await.unwrap();
    assert_eq!(before, thread::current().id());
    assert_ne!(after, before);
}

#[tokio::test]
async fn a_tenant_has_a_thread_for_each_core() {
    let (workers, acme) = (Workers::with_cores(2), tenant("acme"));
    let counts = Arc::new((AtomicUsize::new(0), AtomicUsize::new(0)));
    let work = || {
        let counts = counts.clone();
        let steps = async move {
            let (running, most) = &*counts;
            for _ in 0..4 {
                yield_now().await;
                most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                thread::sleep(SLICE);
                running.fetch_sub(1, SeqCst);
            }
        };
        workers.drive(&acme, StopPolicy::default(), steps.boxed())
    };
    assert!(join_all((0..8).map(|_| work())).await.iter().all(Option::is_some));
    assert!(counts.1.load(SeqCst) <= 2);
}

#[tokio::test]
async fn work_that_never_yields_holds_up_only_its_own_tenant_even_after_its_callers_left() {
    let workers = Workers::with_cores(2);
    let occupied = (occupy(&workers, "slow").await, occupy(&workers, "slower").await);
    assert_eq!(workers.tenants.semaphore(&tenant("slow"), 2).available_permits(), 0);
    assert_eq!(workers.run(&tenant("other"), || 7).await, Some(7));
    drop(occupied);
    assert_eq!(workers.run(&tenant("slow"), || 8).await, Some(8));
}

impl Deadline for Instant {
    fn at(&self) -> Instant {
        *self
    }
}

#[tokio::test]
async fn a_deadline_needs_no_turn_and_gives_the_work_none() {
    let workers = Workers::with_cores(1);
    let _occupied = occupy(&workers, "acme").await;
    let now = Instant::now();
    let deadline = Some(now + 10 * SLICE);
    let work = async move { until_stopped(Box::pin(yield_now()), now, deadline, None).await.is_err() };
    let share = || Arc::new(now + 10 * SLICE) as _;
    let stop_policy = StopPolicy { deadline: Some(&share), ..StopPolicy::default() };
    assert_eq!(workers.drive(&tenant("acme"), stop_policy, work.boxed()).await, Some(true));
}

#[tokio::test]
async fn work_whose_caller_left_is_dropped() {
    let (workers, (sender, dropped)) = (Workers::new(), tokio::sync::oneshot::channel::<()>());
    let work = async move {
        let _sender = sender;
        loop {
            yield_now().await;
        }
    };
    assert_eq!(
        workers.drive::<()>(&tenant("acme"), StopPolicy::default(), work.boxed()).now_or_never(),
        None
    );
    assert!(dropped.await.is_err());
}

#[tokio::test]
async fn work_in_a_turn_can_wait_for_another_turn() {
    let (workers, acme) = (Workers::with_cores(1), tenant("acme"));
    let work = |number| {
        let (inner, tenant) = (workers.clone(), acme.clone());
        let steps = async move {
            yield_now().await;
            inner.run(&tenant, move || number).await
        };
        workers.drive(&acme, StopPolicy::default(), steps.boxed())
    };
    let done = timeout(Duration::from_secs(60), join_all((0..8).map(work))).await.unwrap();
    assert_eq!(done, Vec::from_iter((0..8).map(|number| Some(Some(number)))));
}

#[tokio::test]
async fn a_tenants_work_ends_one_at_a_time_and_needs_no_turn_for_that() {
    let (workers, acme) = (Workers::with_cores(1), tenant("acme"));
    let _occupied = occupy(&workers, "acme").await;
    let first = workers.turn_to_stop(&acme).await;
    assert!(first.is_some());
    assert!(workers.turn_to_stop(&tenant("other")).await.is_some());
    assert!(workers.turn_to_stop(&acme).await.is_none(), "the second stops waiting, and ends without a turn");
    drop(first);
    assert!(workers.turn_to_stop(&acme).await.is_some());
}
