//! Outputs that are over `max_output_bytes` keep their shape, and stay true.

use serde_json::{Value, json};

use super::{Work, bash, envelope, listed, read, search, with};
use crate::support::assert_has;

impl Work {
    /// Returns an op's output under a size limit, and checks that it fits.
    async fn within(&self, limit: usize, op: Value) -> Value {
        let mut result = self.run(json!({"ops": [op], "max_output_bytes": limit})).await;
        let output = result["results"][0]["output"].take();
        assert!(output.to_string().len() <= limit, "{output}");
        output
    }
}

#[tokio::test]
async fn a_long_read_gives_whole_lines_and_where_to_go_on() {
    let (work, mut random) = (Work::new().await, fastrand::Rng::with_seed(7));
    let pieces = ["é", "\"", "🦀", "\\n", "\\", "\t", "\u{1}", r#","content":""#, "plain"];
    let mut line =
        || String::from_iter((0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]));
    let all = Vec::from_iter((0..1200).map(|_| line() + "\n"));
    work.put("f", all.concat());
    for (limit, last) in [(1024, 150), (2001, 1100), (20_000, 1200)] {
        let mut next = Some(1);
        while let Some(start) = next {
            let output =
                work.within(limit, with(read("f"), json!({"start_line": start, "end_line": last}))).await;
            let end = output["end_line"].as_u64().unwrap() as usize;
            next = (end < last).then_some(end + 1);
            assert_eq!(output["content"], all[start - 1..end].concat());
            assert_eq!(
                json!([
                    output["start_line"],
                    output["total_lines"],
                    output["next_start_line"],
                    output["truncated"]
                ]),
                json!([start, 1200, next, next.map(|_| true)])
            );
            assert!(next.is_none() || output.to_string().len() > limit - 200);
        }
    }
}

#[tokio::test]
async fn the_limit_has_a_default_and_is_clamped() {
    let work = Work::new().await;
    work.put("f", format!("{}\n", "🦀".repeat(20)).repeat(9000));
    for (asked, limit) in [(json!(null), 128 << 10), (json!(1), 1024), (json!(1e9), 512 << 10)] {
        let result = work.run(json!({"ops": [read("f")], "max_output_bytes": asked})).await;
        let (step, output) = (&result["results"][0], &result["results"][0]["output"]);
        assert_eq!([&step["ok"], &step["output_truncated"], &output["truncated"]], [true; 3]);
        assert!((limit - 100..=limit).contains(&output.to_string().len()), "{limit}");
    }
}

#[tokio::test]
async fn a_line_that_cannot_fit_is_marked_as_partial() {
    let work = Work::new().await;
    for length in [2000, 2 << 20] {
        work.put("f", format!("short\n{}\nlast\n", "é".repeat(length)));
        let gist = |it: &Value| json!([it["end_line"], it["next_start_line"], it["partial_line"]]);
        assert_eq!(gist(&work.within(1024, read("f")).await), json!([1, 2, null]));
        let output = work.within(1024, with(read("f"), json!({"start_line": 2}))).await;
        assert_eq!(gist(&output), json!([2, 3, true]));
        assert!(output["content"].as_str().unwrap().matches('é').count() > 400);
    }
}

#[tokio::test]
async fn every_other_output_keeps_its_members() {
    let work = Work::new().await;
    work.put("f", "a \"hit\"\n".repeat(150));
    let output = work.within(1024, search("hit")).await;
    let lines = listed(&output, &["line"]);
    assert_eq!(lines, Vec::from_iter((1..=lines.len()).map(|line| line.to_string())));
    assert!(lines.len() > 10 && output["truncated"] == true);

    let output = work.within(1024, bash("seq 5000; echo why >&2; exit 3")).await;
    assert_eq!(json!([output["exit_code"], output["stderr"], output["kind"]]), json!([3, "why\n", "tool"]));
    let stdout = output["stdout"].as_str().unwrap();
    assert!(stdout.starts_with("1\n2\n") && stdout.ends_with("4999\n5000\n"));
    assert_has(stdout, "<truncated>");

    let sections = Vec::from_iter((0..100).map(|n| format!("*** Add File: {n}\n+new")));
    let output = work.within(1024, envelope(&sections.join("\n"))).await;
    assert_eq!(json!([output["files"][0]["change"], output["truncated"]]), json!(["added", true]));
    let output = work.within(1024, json!({"op": "trace-note", "note": "\u{1}🦀".repeat(900)})).await;
    assert!(output["note"].as_str().unwrap().starts_with("\u{1}🦀"));
}
