//! Transactions that may be given up at any point.

use std::ops::{Deref, DerefMut};

use toolcell_catalog::Result;

use crate::Store;
use crate::database::failed;
use crate::sql::{self, Connection, Pool};
use crate::versions::CHANNEL;

/// A transaction that closes its connection if it is dropped unfinished. That rolls it back in whatever state a full
/// disk or a cancelled caller has left it.
pub(crate) struct Transaction {
    connection: Connection,
    is_open: bool,
}

impl Transaction {
    pub async fn begin(pool: &Pool) -> Result<Self> {
        Self::begin_on(pool.acquire().await.map_err(failed)?).await
    }

    pub async fn begin_on(connection: Connection) -> Result<Self> {
        let mut transaction = Self { connection, is_open: true };
        transaction.execute("BEGIN").await.map_err(failed)?;
        Ok(transaction)
    }

    pub async fn commit(self) -> Result<()> {
        self.end("COMMIT").await
    }

    pub async fn roll_back(self) -> Result<()> {
        self.end("ROLLBACK").await
    }

    async fn end(mut self, sql: &'static str) -> Result<()> {
        self.execute(sql).await.map_err(failed)?;
        self.is_open = false;
        Ok(())
    }
}

impl Store {
    /// Begins a change that every node must hear of, and returns its revision. Such changes run one at a time.
    pub(crate) async fn begin_change(&self) -> Result<(Transaction, i64)> {
        let database = self.database().await?;
        let mut transaction = Transaction::begin(&database.writers).await?;
        let tick = sql::query_scalar("UPDATE clock SET revision = revision + 1 RETURNING revision");
        let revision = tick.fetch_one(&mut *transaction).await.map_err(failed)?;
        if database.is_postgres {
            let notify = database.query(&format!("NOTIFY {CHANNEL}"));
            notify.execute(&mut *transaction).await.map_err(failed)?;
        }
        Ok((transaction, revision))
    }
}

impl Deref for Transaction {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Transaction {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if self.is_open {
            self.connection.close_on_drop();
        }
    }
}
