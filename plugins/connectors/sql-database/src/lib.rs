//! The connector for PostgreSQL and MySQL: one fixed statement, or any that only reads.

mod describe;
mod fixed;
mod query;
// The host's own reader of `:name`, so that a tool's arguments are the parameters that the host will look for.
#[cfg_attr(not(test), expect(dead_code, reason = "only the host guards a statement"))]
#[path = "../../../../host/sql/src/syntax.rs"]
mod syntax;
#[cfg(test)]
mod tests;

use connector_kit::schema::{count, credential, object, text};
use connector_kit::{Definition, FieldErrors, Members};
use toolcell_sdk::{Connector, Context, Error, Result, Value, export_connector, json};

use crate::syntax::Engine;

/// The name under which the host grants a record's database.
const DATABASE: &str = "database";

struct SqlDatabase;

export_connector!(SqlDatabase);

/// Makes instances start with their heap set up.
#[toolcell_sdk::init]
fn initialize() {}

impl Connector for SqlDatabase {
    const EXACT_NUMBERS: bool = true;

    fn describe() -> Value {
        let properties = [
            (
                "endpoint",
                text("The database, such as postgres://db.example.com/shop or mysql://db.example.com/shop."),
            ),
            ("user", text("The user to log in as.")),
            ("password", credential("That user's password.")),
            (
                "query",
                text(
                    "One statement, with :name for each argument. Without it, the tool takes any SQL that reads.",
                ),
            ),
            (
                "write",
                json!({"type": "boolean", "description": "Whether the query may change the database."}),
            ),
            ("max_rows", count(10_000, "The most rows of a result. The default is 200.")),
        ];
        json!({"body_type": "sql_database", "intents": ["data_exchange"], "body": object(properties, &["endpoint", "user"])})
    }

    fn check(_: &Context, definition: Value) -> Result<()> {
        let definition = Definition::new(&definition);
        let (body, mut errors) = (definition.body, FieldErrors::default());
        let engine = body.text("endpoint").and_then(|_| errors.note(engine(body)));
        match (body.text("query"), engine) {
            (Some(sql), Some(engine)) => fixed::check(sql, engine, definition, &mut errors),
            (None, _) if *body.get("write") == true => {
                errors.push(
                    body.invalid("write", "needs a `query`, since a tool that takes SQL is always read-only"),
                );
            }
            _ => {}
        }
        errors.finish()
    }

    fn perform(context: &Context, definition: Value, action: &str, arguments: Value) -> Result<Value> {
        let definition = Definition::new(&definition);
        let body = definition.body;
        let engine = engine(body)?;
        match (action, body.text("query")) {
            ("prepare", sql) => {
                let password = body.text("password").map(|_| "/password");
                Ok(json!({
                    "origin": body.required("endpoint")?,
                    "auth": {"as": "database", "user": body.required("user")?, "password": password},
                    "parameters": sql.map_or_else(|| open_parameters(engine), |sql| fixed::parameters(sql, engine)),
                    "read_only": sql.is_none() || *body.get("write") != true,
                }))
            }
            ("call", Some(sql)) => {
                fixed::check_arguments(definition.parameters, &arguments)?;
                query::run(context, body, sql, &fixed::values(sql, engine, definition.parameters, &arguments))
            }
            ("call", None) => call_open(context, body, engine, Members::arguments(&arguments)),
            _ => Err(Error::new(format!("this connector has no action '{action:.40}'"))),
        }
    }
}

fn engine(body: Members) -> Result<Engine> {
    let endpoint = body.required("endpoint")?;
    if endpoint.contains(['@', '?']) {
        let advice = "may have no user, password or options. Give the first two as `user` and `password`";
        return Err(body.invalid("endpoint", advice));
    }
    let engine =
        endpoint.split_once("://").and_then(|(scheme, _)| Engine::of_scheme(&scheme.to_ascii_lowercase()));
    engine.ok_or_else(|| body.invalid("endpoint", "must start with postgres:// or mysql://"))
}

/// The schema of a tool that takes SQL.
fn open_parameters(engine: Engine) -> Value {
    let (dialect, placeholders) = match engine {
        Engine::Postgres => ("PostgreSQL", "$1, $2 and so on"),
        Engine::MySql => ("MySQL", "each ?"),
    };
    let properties = [
        ("sql", text(&format!("One {dialect} statement that only reads, such as a SELECT."))),
        (
            "params",
            json!({"type": "array", "items": fixed::any_value(), "description": format!("The values of {placeholders} in sql.")}),
        ),
        (
            "describe",
            json!({"type": "boolean", "description": "In place of sql, lists the tables with their columns and keys. Do this first."}),
        ),
        ("table", text("With describe, the only table to list.")),
    ];
    object(properties, &[])
}

fn call_open(context: &Context, body: Members, engine: Engine, arguments: Members) -> Result<Value> {
    match (arguments.text("sql"), *arguments.get("describe") == true) {
        (Some(_), true) => Err(arguments.invalid("describe", "cannot go with sql. Make two calls")),
        (Some(sql), false) => query::run(context, body, sql, arguments.get("params")),
        (None, _) => describe::tables(context, engine, arguments),
    }
}
