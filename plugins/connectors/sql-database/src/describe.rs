//! Lists the tables that the record's user may read, with their columns and keys.

use connector_kit::Members;
use toolcell_sdk::serde::Deserialize;
use toolcell_sdk::{Context, Result, Value, json};

use crate::DATABASE;
use crate::syntax::Engine;

const MAX_COLUMNS: usize = 2000;
const MAX_BYTES: usize = 1 << 20;

const POSTGRES: &str = "
    SELECT c.oid::regclass::text AS table_name, obj_description(c.oid, 'pg_class') AS table_comment,
        quote_ident(a.attname) AS name, format_type(a.atttypid, a.atttypmod) AS type_name,
        (NOT a.attnotnull)::int AS is_nullable, col_description(c.oid, a.attnum) AS comment,
        EXISTS (SELECT FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype = 'p' AND a.attnum = ANY (k.conkey))::int AS is_key,
        (SELECT min(k.confrelid::regclass::text || '.' || quote_ident(f.attname)) FROM pg_constraint k
            JOIN pg_attribute f ON f.attrelid = k.confrelid AND f.attnum = k.confkey[array_position(k.conkey, a.attnum)]
            WHERE k.conrelid = c.oid AND k.contype = 'f') AS target
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
        AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
        AND (:only::text IS NULL OR lower(:only) IN (lower(c.relname), lower(c.oid::regclass::text), lower(n.nspname || '.' || c.relname)))
    ORDER BY n.nspname, c.relname, a.attnum";

const MYSQL: &str = "
    SELECT CAST(c.table_name AS CHAR) AS table_name, CAST(IF(t.table_type = 'VIEW', NULL, t.table_comment) AS CHAR) AS table_comment,
        CAST(c.column_name AS CHAR) AS name, CAST(c.column_type AS CHAR) AS type_name,
        c.is_nullable = 'YES' AS is_nullable, CAST(c.column_comment AS CHAR) AS comment, c.column_key = 'PRI' AS is_key,
        CAST(k.target AS CHAR) AS target
    FROM information_schema.columns c
    JOIN information_schema.tables t ON t.table_schema = DATABASE() AND t.table_name = CAST(c.table_name AS BINARY)
    LEFT JOIN (SELECT table_name, column_name, MIN(CONCAT(referenced_table_name, '.', referenced_column_name)) AS target
        FROM information_schema.key_column_usage WHERE table_schema = DATABASE() GROUP BY table_name, column_name) k
        ON k.table_name = c.table_name AND k.column_name = c.column_name
    WHERE c.table_schema = DATABASE() AND (:only IS NULL OR CAST(LOWER(c.table_name) AS BINARY) = LOWER(:only))
    ORDER BY CAST(c.table_name AS BINARY), c.ordinal_position";

#[derive(Deserialize)]
#[serde(crate = "toolcell_sdk::serde")]
struct Column {
    table_name: String,
    table_comment: Option<String>,
    name: String,
    type_name: String,
    is_nullable: u8,
    is_key: u8,
    comment: Option<String>,
    /// The column that this one refers to, as `table.column`.
    target: Option<String>,
}

pub fn tables(context: &Context, engine: Engine, arguments: Members) -> Result<Value> {
    let (sql, only) = (if engine == Engine::Postgres { POSTGRES } else { MYSQL }, arguments.text("table"));
    let database = context.database(DATABASE).max_rows(MAX_COLUMNS).max_bytes(MAX_BYTES);
    let found = database.query::<Column>(sql, json!({"only": only}))?;
    if only.is_some() && found.rows.is_empty() {
        return Err(
            arguments.invalid("table", "is not a table that this tool may read. Leave it out to list them")
        );
    }
    let tables = found.rows.chunk_by(|a, b| a.table_name == b.table_name).map(|columns| {
        let Column { table_name, table_comment, .. } = &columns[0];
        let columns = Value::from_iter(columns.iter().map(column));
        without_blanks(json!({"name": table_name, "comment": table_comment, "columns": columns}))
    });
    let mut result = json!({"tables": Value::from_iter(tables), "truncated": found.truncated});
    if found.truncated {
        result["note"] =
            "More columns and tables follow. Find them in information_schema, and describe one by its name."
                .into();
    }
    Ok(result)
}

fn column(column: &Column) -> Value {
    without_blanks(json!({
        "name": column.name,
        "type": column.type_name,
        "nullable": column.is_nullable == 1,
        "primary_key": (column.is_key == 1).then_some(true),
        "references": column.target,
        "comment": column.comment,
    }))
}

fn without_blanks(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null() && value != "");
    }
    object
}
