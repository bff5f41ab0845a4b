//! `search_tools`.

use serde_json::{Value, json};
use toolcell::{Catalog, Offer, ToolFilter};

use super::read_only;
use crate::support::{Folder, assert_has, builder};

async fn found(catalog: &Catalog, arguments: Value) -> Vec<String> {
    let answer = catalog.dispatch("search_tools", arguments).await;
    let tools = answer["tools"].as_array().unwrap_or_else(|| panic!("{answer}"));
    tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

async fn many_tools(count: usize) -> Catalog {
    let tool = |n| {
        let parameters = json!({"type": "object", "properties": {"id": {"type": "string", "description": "The record's id."}}});
        let tool = read_only(&format!("service{}", n % 100), &format!("getRecord{n}")).parameters(parameters);
        tool.description(format!("Reads a record of the kind k{n}.")).run(async |_| Ok(json!(null))).unwrap()
    };
    let runtime = builder().tool_source(Vec::from_iter((0..count).map(tool))).build().await.unwrap();
    runtime.scope("acme", "prod").unwrap().catalog().await
}

#[tokio::test]
async fn plain_requests_find_the_ready_made_tools() {
    let folder = Folder::with(&["fetch", "jq", "notes", "text", "time"]);
    let catalog = folder.scope().await.catalog().await.offering(Offer::SEARCH);
    for (query, best) in [
        ("saving notes", "notes__save"),
        ("read a web page", "fetch__get"),
        ("counting the words", "text__stats"),
        ("convertTimeZone", "time__convert"),
        ("filter JSON", "jq__query"),
        ("notes__delete", "notes__delete"),
        // Only a parameter has this word.
        ("append", "notes__save"),
    ] {
        assert_eq!(
            found(&catalog, json!({"query": query})).await.first().map(|it| &**it),
            Some(best),
            "{query}"
        );
    }
    assert_eq!(found(&catalog, json!({"query": "the zebra"})).await, [""; 0]);
    assert_eq!(found(&catalog, json!({"query": "", "limit": 2})).await, ["fetch__get", "jq__query"]);

    let entry = catalog.dispatch("search_tools", json!({"query": "notes__get", "limit": 1})).await;
    let declaration = "declare namespace tools.notes { function get(args: {/** The note's exact title. */ title: string}): \
                       Promise<{title: string; text: string}> }";
    assert_eq!(
        entry,
        json!({"tools": [{"name": "notes__get", "description": "Reads a note.", "declaration": declaration}]})
    );
}

#[tokio::test]
async fn a_search_is_bounded_stable_and_within_what_the_caller_may_see() {
    let catalog = many_tools(1000).await.offering(Offer::SEARCH);
    assert_eq!(found(&catalog, json!({"query": "k777 record"})).await[0], "service77__getRecord777");
    let all = found(&catalog, json!({"query": "records", "limit": 1000})).await;
    assert!(all.len() == 50 && all[..5] == found(&catalog, json!({"query": "record ".repeat(99_999)})).await);

    let narrowed = catalog.narrowed(&ToolFilter::new(["service3"]));
    let seen = found(&narrowed, json!({"query": "k777 record", "limit": 50})).await;
    assert!(seen.len() == 10 && seen.iter().all(|name| name.starts_with("service3__")), "{seen:?}");
    assert!(!narrowed.openai_tools().to_string().contains("service7"));
}

#[tokio::test]
async fn the_listing_has_all_declarations_only_while_they_are_few() {
    let few = many_tools(3).await.offering(Offer::CODE);
    let declared = "/** Reads a record of the kind k2. */ declare namespace tools.service2 { function getRecord2(args?: {";
    assert_has(few.named("run_code").unwrap().description(), declared);

    let many = many_tools(1000).await;
    let [full, code] =
        [Offer::TOOLS, Offer::CODE].map(|offer| many.offering(offer).anthropic_tools().to_string());
    assert!(code.len() * 50 < full.len() && !code.contains("declare"), "{} of {}", code.len(), full.len());
}
