//! Asks the person at the terminal.

use std::io::{self, BufRead, IsTerminal, Write};

use toolcell::{Approval, Call, CallOptions};
use toolcell_catalog::internal::approval_question;

use crate::args::Options;
use crate::support::paths::local_user;

impl Options {
    /// The options of a call from the command line: its user, and approval by whoever is at the terminal.
    pub fn for_call(&self) -> CallOptions {
        let options = CallOptions::new().approver(ask_approval);
        match &self.user {
            Some(user) => options.user(user.as_str()),
            None => options,
        }
    }
}

async fn ask_approval(call: Call) -> Approval {
    match confirm(approval_question(&call)).await {
        Some(true) => Approval::granted(local_user()),
        Some(false) => Approval::denied(local_user()),
        None => Approval::unanswered(),
    }
}

/// Asks for a yes or a no. Returns `None` if there is no terminal, or its input has ended.
pub async fn confirm(question: String) -> Option<bool> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return None;
    }
    let ask = move || {
        // The lock comes first, so that of two questions only the one that is answered shows.
        let input = io::stdin().lock();
        write!(io::stderr(), "{question}\n[y/N] ").ok()?;
        let answer = input.lines().next()?.ok()?;
        Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    };
    tokio::task::spawn_blocking(ask).await.ok()?
}
