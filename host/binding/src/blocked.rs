//! Runs an operation on the thread that waits for it, which spares a short call two changes of thread.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::mailbox::{Caller, Mailbox};
use crate::operation::Work;
use crate::process::Process;
use crate::{Answer, Event, Operation};

/// How often the program gets to look for a signal such as Ctrl-C.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// An operation that a thread waits for. Dropping it stops the operation.
pub struct Blocked {
    process: &'static Process,
    waker: Waker,
    mailbox: Arc<Mailbox>,
    questions: VecDeque<Event>,
    /// `None` once it has ended.
    work: Option<Work>,
}

/// Why [`Blocked::step`] returned.
pub enum Step {
    /// The operation has ended, with this result or error.
    End(Event),
    /// The program must [answer](Blocked::answer) this question.
    Question(Event),
    /// The program should look for signals.
    Pause,
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Blocked {
    /// Prepares an operation for this thread.
    pub fn new(operation: Operation) -> Self {
        let waker = Waker::from(Arc::new(Unparker(thread::current())));
        let notified = waker.clone();
        let mailbox = Mailbox::new(move || notified.wake_by_ref());
        let (process, caller) = (operation.process, Caller { mailbox: mailbox.clone(), operation: 0 });
        Self { process, waker, mailbox, questions: VecDeque::new(), work: Some(operation.run(caller)) }
    }

    /// Runs the operation until it needs the program.
    pub fn step(&mut self) -> Step {
        let _context = match self.process.executor().and_then(|it| self.process.reseed_thread().map(|()| it))
        {
            Ok(executor) => executor.enter(),
            Err(error) => return Step::End(Event::end(0, Err(error))),
        };
        let mut pause_at = None;
        while let Some(work) = &mut self.work {
            if let Poll::Ready(outcome) = work.as_mut().poll(&mut Context::from_waker(&self.waker)) {
                self.work = None;
                return Step::End(Event::end(0, outcome));
            }
            self.questions.extend(self.mailbox.take());
            while let Some(question) = self.questions.pop_front() {
                // A call may have timed out while the program answered an earlier question.
                if self.mailbox.is_awaited(question.number) {
                    return Step::Question(question);
                }
            }
            let now = Instant::now();
            match pause_at.get_or_insert(now + SIGNAL_PERIOD).checked_duration_since(now) {
                Some(left) => thread::park_timeout(left),
                None => break,
            }
        }
        Step::Pause
    }

    /// Answers the question with this number.
    pub fn answer(&self, number: u32, answer: Answer) {
        self.mailbox.answer(number, answer);
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            self.process.release(work);
        }
    }
}
