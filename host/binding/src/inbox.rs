//! Runs an event loop's operations on the runtime's threads, so that no guest holds the loop.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::mailbox::{Caller, Mailbox};
use crate::process::Process;
use crate::runtime::Closer;
use crate::{Answer, Body, Event, Operation};

/// The operations of one event loop, and their events. Dropping it cancels them.
pub struct Inbox {
    process: &'static Process,
    mailbox: Arc<Mailbox>,
    running: Mutex<HashMap<u32, AbortOnDropHandle<()>>>,
    /// The runtimes that were opened through this inbox.
    runtimes: Mutex<Vec<Closer>>,
}

impl Inbox {
    /// Creates an inbox. `notify` is called from any thread, and must make the loop call [`take`](Self::take).
    pub fn new(notify: impl Fn() + Send + Sync + 'static) -> Self {
        Self {
            process: Process::current(),
            mailbox: Mailbox::new(notify),
            running: Mutex::default(),
            runtimes: Mutex::default(),
        }
    }

    /// Starts an operation, under an id that no other running one has.
    pub fn start(&self, id: u32, operation: Operation) {
        let mailbox = self.mailbox.clone();
        match self.process.executor().and(operation.process.executor()) {
            Ok(executor) => {
                let caller = Caller { mailbox: mailbox.clone(), operation: id };
                let task = executor.spawn(async move {
                    let outcome = operation.run(caller).await;
                    mailbox.post(Event::end(id, outcome));
                });
                self.running.lock().insert(id, AbortOnDropHandle::new(task));
            }
            Err(error) => mailbox.post(Event::end(id, Err(error))),
        }
    }

    /// Stops an operation, and with it any guest that it runs.
    pub fn cancel(&self, id: u32) {
        if !self.process.is_inherited() {
            self.running.lock().remove(&id);
        }
    }

    /// Takes the events that have arrived.
    pub fn take(&self) -> Vec<Event> {
        let (events, mut running) = (self.mailbox.take(), self.running.lock());
        for ended in events.iter().filter(|event| matches!(event.kind, "result" | "error")) {
            running.remove(&ended.id);
            if let Body::Handle(handle) = &ended.body
                && let Some(closer) = handle.closer()
            {
                let mut runtimes = self.runtimes.lock();
                runtimes.retain(|it| !it.closed.is_cancelled());
                runtimes.push(closer);
            }
        }
        events
    }

    /// Closes the runtimes that were opened through this inbox, and waits for that.
    pub fn close_runtimes(&self) {
        if let Ok(executor) = self.process.executor() {
            executor.block_on(join_all(self.runtimes.lock().iter().map(Closer::close)));
        }
    }

    /// Answers the question with this number.
    pub fn answer(&self, number: u32, answer: Answer) {
        self.mailbox.answer(number, answer);
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        self.process.release(std::mem::take(self.running.get_mut()));
    }
}
