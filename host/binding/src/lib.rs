//! What the bindings for Python and Node have in common. **Any release may change it.**
//!
//! A binding holds [`Handle`]s on a runtime, its scopes, catalogs and streams, and sends them requests in JSON. A request
//! becomes an [`Operation`], which runs in an event loop's [`Inbox`] or on a [`Blocked`] thread. Its result comes back as
//! an [`Event`], and so does each question for the program's own functions.
//!
//! No thread of the runtime ever enters the interpreter. So a closed event loop, an interpreter that is exiting and a
//! program that is busy can neither crash the runtime nor make it wait.

mod blocked;
mod call;
mod functions;
mod handle;
mod inbox;
mod mailbox;
mod objects;
mod operation;
mod process;
mod request;
mod runtime;
mod stream;

pub use toolcell_cli::{Program, run as run_command};

pub use self::blocked::{Blocked, Step};
pub use self::handle::Handle;
pub use self::inbox::Inbox;
pub use self::mailbox::{Answer, Body, Event};
pub use self::operation::Operation;
pub use self::process::shut_down;
pub use self::request::Misuse;
