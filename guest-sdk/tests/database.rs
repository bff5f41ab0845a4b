//! The database client, on the fake host.

use toolcell_sdk::database::{Bytes, Decimal, Timestamp};
use toolcell_sdk::serde::Deserialize;
use toolcell_sdk::{Context, Error, Value, exact, json};

#[derive(Debug, PartialEq, Deserialize)]
#[serde(crate = "toolcell_sdk::serde")]
struct Row {
    id: u128,
    photo: Option<Bytes>,
}

#[test]
fn values_keep_their_digits_and_bytes() {
    let context = Context::for_test().with_database("shop", |_, params| {
        let expected = r#"[18446744073709551616,{"$bytes":"AP8="},{"$decimal":"1.10"},{"$timestamp":"2030-01-31T12:00:00Z"}]"#;
        assert_eq!(exact::to_string(&params), expected);
        Ok(json!([{"id": params[0], "photo": "AP8="}, {"id": 2}]))
    });
    let params = (1_u128 << 64, Bytes(vec![0, 255]), Decimal("1.10"), Timestamp("2030-01-31T12:00:00Z"));
    let found = context.database("shop").query::<Row>("SELECT", &params).unwrap();
    assert_eq!(
        found.rows,
        [Row { id: 1 << 64, photo: Some(Bytes(vec![0, 255])) }, Row { id: 2, photo: None }]
    );
    let first = context.database("shop").max_rows(1).query::<Row>("SELECT", &params).unwrap();
    assert_eq!((found.truncated, first.truncated, first.rows.len()), (false, true, 1));
}

#[test]
fn a_failure_has_its_kind() {
    let context = Context::for_test().with_database("shop", |sql, _| match sql {
        "DELETE" => Ok(json!(3)),
        "INSERT" => Err(Error::new("it closed the connection").uncertain()),
        _ => Err(Error::new("syntax error")),
    });
    let shop = context.database("shop");
    assert_eq!(shop.execute("DELETE", ()), Ok(3));
    assert!(shop.execute("INSERT", ()).unwrap_err().is_uncertain());
    assert_eq!(shop.query::<Value>("SELCT", ()).unwrap_err().kind(), Some("statement"));
    assert_eq!(context.database("other").execute("DELETE", ()).unwrap_err().kind(), Some("denied"));
}
