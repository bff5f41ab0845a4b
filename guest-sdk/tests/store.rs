//! The key-value client, on the test context's store.

use toolcell_sdk::{Context, Error, Result};

#[test]
fn the_store_needs_its_grant() {
    assert_eq!(Context::for_test().store().err().unwrap().kind(), Some("denied"));
}

#[test]
fn values_are_typed_and_keys_come_in_order() -> Result<()> {
    let context = Context::for_test().with_store();
    let store = context.store()?;
    let keys: Vec<_> = (0..301).map(|number| format!("{number:03}")).collect();
    keys.iter().rev().try_for_each(|key| store.set(key, &[key]))?;
    store.delete("000")?;
    assert_eq!(store.keys().collect::<Result<Vec<_>>>()?, keys[1..]);
    assert_eq!(store.get("001")?, Some(["001".to_owned()]));
    assert_eq!(store.get::<u8>("000")?, None);
    assert!(store.get::<u8>("001").unwrap_err().message().contains("not of the expected type"));
    Ok(())
}

#[test]
fn keys_and_values_are_bounded() -> Result<()> {
    let context = Context::for_test().with_store();
    let store = context.store()?;
    // Two bytes of a value are its quotes.
    let largest = (1 << 20) - 2;
    for (key, value, fits) in [(512, largest, true), (0, 1, false), (513, 1, false), (1, largest + 1, false)]
    {
        assert_eq!(store.set(&"k".repeat(key), &"v".repeat(value)).is_ok(), fits, "{key} {value}");
    }
    Ok(())
}

#[test]
fn an_update_starts_over_when_a_write_comes_between() -> Result<()> {
    let context = Context::for_test().with_store();
    let store = context.store()?;
    let updated = store.update("n", |seen: Option<u32>| {
        if seen.is_none() {
            store.set("n", &10)?;
        }
        Ok(seen.unwrap_or(0) + 1)
    });
    assert_eq!(updated, Ok(11));
    assert_eq!(store.update::<u32>("n", |_| Err("no".into())), Err(Error::new("no")));
    assert_eq!(store.get("n")?, Some(11));

    let outrun = store.update("n", |seen: Option<u32>| store.set("n", &(seen.unwrap() + 1)).map(|()| 0));
    assert!(outrun.unwrap_err().message().contains("keep changing"));
    Ok(())
}
