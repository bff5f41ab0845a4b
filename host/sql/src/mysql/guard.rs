//! Closes the gaps in MySQL's read-only transaction.
//!
//! That transaction stops changes to tables and sequences. It does not stop a SELECT that uses the server's files, or
//! one that calls native code. The whole text is searched, quotes included, since `sql_mode` decides where those end.

use std::collections::BTreeSet;

use super::wire::Wire;
use crate::error::{Error, ErrorKind, Result};
use crate::syntax::{is_in_word, may_call};

/// What the server's own components add without a row in `mysql.func`, and the built-in function that reads its files.
const BUILT_IN: [&str; 12] = [
    "asynchronous_connection_failover_add_managed",
    "asynchronous_connection_failover_add_source",
    "asynchronous_connection_failover_delete_managed",
    "asynchronous_connection_failover_delete_source",
    "asynchronous_connection_failover_reset",
    "group_replication_set_as_primary",
    "group_replication_switch_to_multi_primary_mode",
    "group_replication_switch_to_single_primary_mode",
    "load_file",
    "spider_bg_direct_sql",
    "spider_copy_tables",
    "spider_direct_sql",
];

pub(crate) fn check_text(sql: &str) -> Result<()> {
    let sql = sql.to_ascii_lowercase();
    let refuse =
        |what| Err(Error::read_only(format!("{what}. If that is only text, pass it as a parameter")));
    if sql.contains("/*!") || sql.contains("/*m!") {
        return refuse("a comment may not hold code, as /*! does");
    }
    let has_word = |word| {
        let is_end = |at: usize| sql.as_bytes().get(at).is_none_or(|it| !it.is_ascii() || !is_in_word(*it));
        sql.match_indices(word).any(|(at, word)| is_end(at + word.len()))
    };
    if has_word("into") && (has_word("outfile") || has_word("dumpfile")) {
        return refuse("INTO OUTFILE and INTO DUMPFILE write a file");
    }
    check_calls(&sql, BUILT_IN)
}

pub(super) fn check_calls(sql: &str, functions: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let sql = sql.to_ascii_lowercase();
    let Some(name) = functions.into_iter().find(|name| may_call(&sql, name.as_ref())) else { return Ok(()) };
    Err(Error::read_only(format!("the function {} can act outside the transaction", name.as_ref())))
}

/// Lists the loadable functions, as far as the user may see them.
pub(super) async fn native_functions(wire: &mut Wire) -> Result<BTreeSet<String>> {
    match wire.simple("SELECT name FROM mysql.func LIMIT 500").await {
        Ok(names) => Ok(names.iter().take(500).map(|name| name.to_ascii_lowercase()).collect()),
        Err(error) if error.kind == ErrorKind::Statement && !wire.is_busy => Ok(BTreeSet::new()),
        Err(error) => Err(error),
    }
}
