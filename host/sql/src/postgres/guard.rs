//! Closes the gaps in PostgreSQL's read-only transaction.
//!
//! That transaction stops changes to tables and sequences. It does not stop a function that acts outside them, such as
//! `dblink_exec`, `lo_export` or `pg_terminate_backend`, nor `set_config`, which can lift it. The catalog marks all of
//! those as volatile, so the database is asked which volatile functions a statement names.

use super::wire::Wire;
use crate::error::{Error, ErrorKind, Result};
use crate::syntax::may_call;

/// Volatile functions that change nothing, by name or by the start of it.
const HARMLESS: &str = "array_sample array_shuffle bernoulli clock_timestamp gen_random_bytes gen_random_uuid \
    pg_blocking_pids pg_current_wal_lsn pg_database_size pg_indexes_size pg_is_in_recovery pg_last_wal_* \
    pg_last_xact_replay_timestamp pg_partition_ancestors pg_partition_tree pg_relation_size pg_sequence_last_value \
    pg_sleep* pg_stat_get_* pg_table_size pg_tablespace_size pg_total_relation_size random random_normal system \
    timeofday uuid_generate_v* uuidv4 uuidv7";

/// The functions whose names are in `$1` and that may act outside the transaction. Those of the extensions `tablefunc`
/// and `xml2` run SQL from a string, though they are not volatile. The database owner's own functions in SQL or PL/pgSQL
/// are volatile by default, and count only with `$2`.
const RISKY_FUNCTIONS: &str = "SELECT DISTINCT pg_catalog.lower(p.proname) FROM pg_catalog.pg_proc p WHERE CASE \
    WHEN p.provolatile <> 'v' AND p.proname NOT LIKE 'crosstab%' AND p.proname NOT IN ('connectby', 'xpath_table') THEN false \
    WHEN pg_catalog.strpos($1, pg_catalog.lower(p.proname)) = 0 THEN false \
    ELSE $2 OR p.oid < 16384 \
        OR p.prolang NOT IN (SELECT oid FROM pg_catalog.pg_language WHERE lanname IN ('sql', 'plpgsql')) \
        OR EXISTS (SELECT FROM pg_catalog.pg_depend d WHERE d.classid = p.tableoid AND d.objid = p.oid AND d.deptype = 'e') \
    END";

/// Toolcell's tables are those that have the schema and the owner of two that only it has.
const ROLE: &str = "SELECT pg_catalog.current_setting('is_superuser') = 'on', \
    EXISTS (SELECT FROM pg_catalog.pg_roles WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER') \
            AND (rolsuper OR rolname IN ('pg_execute_server_program', 'pg_write_server_files'))), \
    EXISTS (SELECT FROM pg_catalog.pg_roles WHERE rolname = 'pg_read_all_data'), \
    EXISTS (SELECT FROM pg_catalog.pg_class a JOIN pg_catalog.pg_class b USING (relnamespace, relowner) \
            JOIN pg_catalog.pg_class t USING (relnamespace, relowner) \
            WHERE a.relname = 'credentials_key' AND b.relname = 'erasures' AND CASE WHEN t.relkind = 'r' \
            THEN pg_catalog.has_any_column_privilege(t.oid, 'SELECT, INSERT, UPDATE') \
                OR pg_catalog.has_table_privilege(t.oid, 'DELETE, TRUNCATE') END)";

/// Makes a superuser a reader of all tables. Its own schema stays in the path. Row security, which it was exempt from,
/// fails a query and does not silently hide rows.
const DROP_SUPERUSER: &str = "SELECT pg_catalog.set_config('search_path', pg_catalog.replace(\
    pg_catalog.current_setting('search_path'), '\"$user\"', pg_catalog.quote_ident(current_user)), true); \
    SET LOCAL row_security = off; SET LOCAL ROLE pg_read_all_data;";

/// What the connection's user can do.
pub(super) struct Role {
    is_superuser: bool,
    /// Whether it can become a superuser, run programs or write the server's files.
    is_powerful: bool,
    has_reader_role: bool,
}

impl Role {
    /// Asks the database about its user. Fails if that user can reach Toolcell's own tables, whatever the URL looks like.
    pub async fn of(wire: &mut Wire) -> Result<Self> {
        let flags = Vec::from_iter(wire.simple(ROLE).await?.iter().flatten().map(|flag| flag == "t"));
        match flags[..] {
            [_, _, _, true] => Err(Error::new(
                ErrorKind::Forbidden,
                "its user can reach Toolcell's own tables. Use another database, or a user with no rights on those",
            )),
            [is_superuser, is_powerful, has_reader_role, _] => {
                Ok(Self { is_superuser, is_powerful, has_reader_role })
            }
            _ => Err(Error::malformed()),
        }
    }

    /// The statements that take a superuser's power away for a read-only transaction.
    pub fn restriction(&self) -> Result<&'static str> {
        match (self.is_superuser, self.has_reader_role) {
            (false, _) => Ok(""),
            (true, true) => Ok(DROP_SUPERUSER),
            (true, false) => Err(Error::new(
                ErrorKind::Forbidden,
                "its user is a superuser, which cannot be kept read-only before PostgreSQL 14. Use one that may only \
                 SELECT",
            )),
        }
    }

    /// Refuses a statement that may call a function which could act outside the transaction.
    pub async fn check_calls(&self, wire: &mut Wire, sql: &str) -> Result<()> {
        let sql = sql.to_ascii_lowercase();
        let parameters = vec![Some(sql.clone()), Some(self.is_powerful.to_string())];
        wire.execute(RISKY_FUNCTIONS, &[], parameters, 0).await?;
        for name in wire.texts().await?.iter().flatten().filter(|name| !is_harmless(name)) {
            if may_call(&sql, name) {
                return Err(Error::read_only(format!(
                    "the function {name} may have side effects. If it has none, its owner can mark it STABLE. If \
                     the name is only text, pass that as a parameter"
                )));
            }
            // The server chooses how many names there are.
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

fn is_harmless(name: &str) -> bool {
    HARMLESS.split(' ').any(|it| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start)))
}

/// Refuses the one way to name a function without spelling it.
pub(crate) fn check_text(sql: &str) -> Result<()> {
    if sql.contains("U&\"") || sql.contains("u&\"") {
        return Err(Error::read_only("a name may not be written with U& escapes"));
    }
    Ok(())
}

/// Rolls back, and fails if the statement wrote all the same, as `EXPLAIN ANALYZE CREATE TABLE` can.
pub(super) async fn check_nothing_was_written(wire: &mut Wire) -> Result<()> {
    let sql = "SELECT pg_catalog.txid_current_if_assigned() IS NULL \
               AND pg_catalog.current_setting('transaction_read_only') = 'on'; ROLLBACK";
    if wire.simple(sql).await? != [["t"]] {
        return Err(Error::read_only("the statement began to write, and was rolled back"));
    }
    Ok(())
}
