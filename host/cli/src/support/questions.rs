//! Asks the person at the terminal.

use std::io::{self, BufRead, IsTerminal, Write};

use toolcell::{Approval, Call, CallOptions};
use toolcell_catalog::internal::{CallExt, approval_question};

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
    let in_script = call.calling_script().is_some();
    let choices = if in_script { "[y/N, or a for all of this script's calls of it]" } else { "[y/N]" };
    match ask(approval_question(&call), choices).await.as_deref() {
        Some("a" | "all") if in_script => Approval::granted_for_script(local_user()),
        Some("y" | "yes") => Approval::granted(local_user()),
        Some(_) => Approval::denied(local_user()),
        None => Approval::unanswered(),
    }
}

/// Asks for a yes or a no. Returns `None` if there is no terminal, or its input has ended.
pub async fn confirm(question: String) -> Option<bool> {
    Some(matches!(&*ask(question, "[y/N]").await?, "y" | "yes"))
}

/// Returns the answer in lower case.
async fn ask(question: String, choices: &'static str) -> Option<String> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return None;
    }
    let ask = move || {
        // The lock comes first, so that of two questions only the one that is answered shows.
        let input = io::stdin().lock();
        write!(io::stderr(), "{question}\n{choices} ").ok()?;
        Some(input.lines().next()?.ok()?.trim().to_lowercase())
    };
    tokio::task::spawn_blocking(ask).await.ok()?
}
