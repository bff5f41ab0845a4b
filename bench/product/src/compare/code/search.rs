//! `search_tools`, beside SQLite's FTS5 in memory, with the same tools and queries.

use anyhow::{Result, ensure};
use bench_kit::measure::{Batch, interleaved};
use serde_json::json;
use sqlx::{Connection, Executor, SqliteConnection};
use toolcell::{CallOptions, Offer, Runtime, Tool};

use super::ROUNDS;
use crate::compare::Rig;
use crate::compare::row::Row;

const QUERIES: usize = 40;
const LIMIT: u32 = 5;
const TABLE: &str =
    "CREATE VIRTUAL TABLE tools USING fts5(name, description, parameters, tokenize = 'porter')";
/// The weights favour a name over a description over the parameters, as Toolcell does.
const SELECT: &str = "SELECT name, description, parameters FROM tools WHERE tools MATCH ? \
                      ORDER BY bm25(tools, 4.0, 2.0, 0.5) LIMIT ?";

/// A query has no stop words, which only Toolcell would drop.
struct Query {
    words: Vec<String>,
    /// How the name of one of the tools that are found must end.
    wanted: String,
}

pub fn measure(rig: &Rig, tools: &[Tool]) -> Result<Row> {
    let runtime = rig.executor.block_on(Runtime::builder().tool_source(tools.to_vec()).build())?;
    let catalog = rig.executor.block_on(runtime.scope("acme", "prod")?.catalog());
    ensure!(catalog.tools().len() == 10_000, "the catalog has {} tools", catalog.tools().len());
    let (catalog, mut sqlite) = (catalog.offering(Offer::CODE), rig.executor.block_on(index(tools))?);
    let queries = Vec::from_iter(tools.iter().step_by(tools.len() / QUERIES).enumerate().map(Query::of));

    // A batch has every query, so that both sides do the same work whatever their batches' sizes.
    let own: Batch = &mut |times| {
        rig.executor.block_on(async {
            for query in (0..times).flat_map(|_| &queries) {
                let arguments = json!({"query": query.words.join(" "), "limit": LIMIT});
                let found = catalog.call_named("search_tools", arguments, CallOptions::new()).await?.value();
                query.check(
                    found["tools"].as_array().into_iter().flatten().filter_map(|it| it["name"].as_str()),
                )?;
            }
            Ok(())
        })
    };
    let peer: Batch = &mut |times| {
        rig.executor.block_on(async {
            for query in (0..times).flat_map(|_| &queries) {
                let select = sqlx::query_as(SELECT).bind(query.words.join(" OR ")).bind(LIMIT);
                let found: Vec<(String, String, String)> = select.fetch_all(&mut sqlite).await?;
                query.check(found.iter().map(|(name, ..)| name.as_str()))?;
            }
            Ok(())
        })
    };
    let times = interleaved(ROUNDS, [own, peer])?.map(|side| side.per(QUERIES as f64));
    Ok(Row::cost("A search among 10,000 tools", "SQLite's FTS5", "µs", times.each_ref()).aiming_at(2.0))
}

async fn index(tools: &[Tool]) -> Result<SqliteConnection> {
    let mut sqlite = SqliteConnection::connect("sqlite::memory:").await?;
    sqlite.execute(TABLE).await?;
    for tool in tools {
        let mut parameters = String::new();
        for (name, schema) in tool.parameters().as_json()["properties"].as_object().into_iter().flatten() {
            parameters += &format!("{name} {} ", schema["description"].as_str().unwrap_or_default());
        }
        let insert = sqlx::query("INSERT INTO tools VALUES (?, ?, ?)").bind(tool.name());
        insert.bind(tool.description()).bind(parameters).execute(&mut sqlite).await?;
    }
    // This merges the index into one tree, in which FTS5 searches fastest.
    sqlite.execute("INSERT INTO tools (tools) VALUES ('optimize')").await?;
    Ok(sqlite)
}

impl Query {
    /// Asks for a tool in words such as `stripe list invoices`. Every second query leaves out the service.
    fn of((number, tool): (usize, &Tool)) -> Self {
        let (service, operation) = (tool.id().plugin(), tool.id().operation());
        let (text, wanted) = match number % 2 {
            0 => (format!("{service}_{operation}s"), tool.name()),
            _ => (format!("{operation}s"), operation),
        };
        Self { words: text.split('_').map(str::to_owned).collect(), wanted: wanted.to_owned() }
    }

    fn check<'a>(&self, names: impl Iterator<Item = &'a str>) -> Result<()> {
        let names = Vec::from_iter(names);
        let is_right = names.len() == LIMIT as usize && names.iter().any(|name| name.ends_with(&self.wanted));
        ensure!(is_right, "a search for {:?} found {names:?}", self.words);
        Ok(())
    }
}
