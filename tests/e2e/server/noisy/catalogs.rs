//! Catalogs that many scopes have, and calls to names that they lack.

use serde_json::json;
use toolcell::{CallOptions, Catalog, ErrorKind, Quota, QuotaTable, Rate, ToolFilter};

use crate::support::{Folder, assert_fails, descriptor, scripted};

#[tokio::test]
async fn scopes_with_the_same_tools_share_one_table_and_those_with_others_share_the_rest() {
    let folder = Folder::with(&["unruly", "text"]);
    let runtime = folder.write("tenants/odd/unruly.toml", "config.own = true").runtime().await;
    let catalog = async |tenant| runtime.scope(tenant, "prod").unwrap().catalog().await;
    let (acme, globex, odd) = (catalog("acme").await, catalog("globex").await, catalog("odd").await);
    assert!(std::ptr::eq(acme.tools(), globex.tools()) && !std::ptr::eq(acme.tools(), odd.tools()));
    let is_shared = |name| std::ptr::eq(acme.named(name).unwrap().id(), odd.named(name).unwrap().id());
    assert!(is_shared("text__stats") && !is_shared("unruly__whoami"));

    let narrowed = |catalog: &Catalog| catalog.narrowed(&ToolFilter::new(["text"]));
    assert!(std::ptr::eq(narrowed(&acme).tools(), narrowed(&globex).tools()));
    for (catalog, tenant, settings) in
        [(acme, "acme", json!({})), (globex, "globex", json!({})), (odd, "odd", json!({"own": true}))]
    {
        let answer = catalog.dispatch("unruly__whoami", "{}").await;
        assert_eq!((&answer["tenant"], &answer["settings"]), (&json!(tenant), &settings));
    }
}

#[tokio::test]
async fn a_call_to_an_unknown_name_counts_against_the_quota() {
    let (quotas, mut quota) = (QuotaTable::default(), Quota::default());
    (quota.calls, quota.concurrency) = (Some(Rate::new(3, std::time::Duration::from_secs(3600))), Some(1));
    quotas.set(quota, []);
    let name = "an_operation_whose_name_is_much_too_long_to_be_kept_whole";
    let folder = Folder::with(&[]);
    folder.write("long.wasm", scripted(json!({"descriptor": descriptor(&[name])})));
    let runtime = folder.builder().quotas(quotas).build().await.unwrap();
    let catalog = runtime.scope("acme", "prod").unwrap().catalog().await;
    let call = async |name: &str| catalog.call_named(name, "{}", CallOptions::new()).await;

    call(&format!("long__{name}")).await.unwrap();
    for _ in 0..2 {
        assert_fails(call(&format!("long__{name}s")).await, ErrorKind::UnknownTool, "Did you mean");
    }
    assert_fails(call(&format!("long__{name}s")).await, ErrorKind::Busy, "3 calls");
}
