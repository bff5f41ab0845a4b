//! The `jq` plugin as a component. The results of filters are tested in its own crate.

use serde_json::json;

use crate::support::Folder;

#[tokio::test]
async fn loops_use_no_stack_and_change_their_state_in_place() {
    let folder = Folder::with(&["jq"]);
    // A copy of the state in each round would take many times this fuel.
    let scope = folder.write("jq.toml", "limits.fuel = 1_000_000_000").scope().await;
    for filter in [
        "reduce range(.) as $n ([]; . + [$n]) | length",
        "reduce range(.) as $n ({}; .[$n | tostring] = $n) | length",
        "reduce range(.) as $n ({}; .all += [$n]) | .all | length",
        "reduce range(.) as $n ({}; .all |= . + [$n]) | .all | length",
        "[range(.)] | .[] |= . + 1 | last",
        ". as $stop | 0 | until(. == $stop; . + 1)",
        "def count($n): if $n < . then count($n + 1) else $n end; count(0)",
        r#""é " * . | gsub("\\w"; "") | length"#,
    ] {
        let answer = scope.call("jq", "query", json!({"filter": filter, "input": 30_000})).await;
        assert_eq!(answer.expect(filter), json!({"results": [30_000]}), "{filter}");
    }
}
