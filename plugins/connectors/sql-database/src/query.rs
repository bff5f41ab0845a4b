//! Runs a statement, and shapes its rows as the tool's result.

use connector_kit::Members;
use toolcell_sdk::database::Rows;
use toolcell_sdk::serde_json::value::RawValue;
use toolcell_sdk::{Context, Result, Value, exact, json};

use crate::DATABASE;

const DEFAULT_ROWS: u64 = 200;
/// The most bytes of values in a result. The same again is allowed for the names that each row repeats.
const MAX_BYTES: usize = 1 << 20;
/// Many readers of JSON round an integer beyond this.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

pub fn run(context: &Context, body: Members, sql: &str, params: &Value) -> Result<Value> {
    let max_rows = body.get("max_rows").as_u64().unwrap_or(DEFAULT_ROWS) as usize;
    let database = context.database(DATABASE).max_rows(max_rows).max_bytes(MAX_BYTES);
    let found: Rows<Box<RawValue>> = database.query(sql, RawValue::from_string(exact::to_string(params))?)?;
    let (mut rows, mut size) = (Vec::new(), 0);
    for row in &found.rows {
        size += row.get().len();
        if size > 2 * MAX_BYTES {
            break;
        }
        let mut row = exact::parse(row.get())?;
        for column in found.columns.iter().filter(|column| column.kind == "integer") {
            quote_if_large(&mut row[&column.name]);
        }
        rows.push(row);
    }
    let is_cut = found.truncated || rows.len() < found.rows.len();
    let columns =
        Value::from_iter(found.columns.iter().map(|it| json!({"name": it.name, "type": it.type_name})));
    let count = rows.len();
    let mut result = json!({"columns": columns, "rows": null, "truncated": is_cut});
    result["rows"] = rows.into();
    if *body.get("write") == true {
        result["affected"] = found.affected.into();
    }
    if is_cut {
        result["note"] =
            format!("Only the first {count} rows fit. Ask for fewer rows or smaller values.").into();
    }
    Ok(result)
}

fn quote_if_large(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(quote_if_large),
        Value::Number(number) if number.as_i64().is_none_or(|it| it.unsigned_abs() > MAX_SAFE_INTEGER) => {
            *value = number.to_string().into();
        }
        _ => {}
    }
}
