//! `search`.

use serde_json::json;

use super::{Work, listed, search, with};

#[tokio::test]
async fn it_sees_the_files_that_git_does() {
    let work = Work::new().await;
    work.put(".gitignore", "\u{feff}/built\r\n*.log\r\n!keep.log\r\ncache/\r\n")
        .put("sub/.gitignore", "!own.log\n/here\n");
    let paths = "a built/a sub/built/a x.log keep.log sub/own.log sub/x.log sub/here sub/deep/here cache/a sub/cache .ci/run own";
    paths.split(' ').for_each(|path| _ = work.put(path, "needle\n"));
    let by_git = work.shell(
        "git init -q; echo own > .git/info/exclude; echo needle > .git/x; git grep -l --untracked needle",
    );
    assert_eq!(listed(&work.passes(search("needle")).await, &["path"]), Vec::from_iter(by_git.lines()));
    assert_eq!(by_git.lines().count(), 7);

    let within =
        async |path| listed(&work.passes(with(search("needle"), json!({"path": path}))).await, &["path"]);
    assert_eq!(within("./sub/").await, ["sub/built/a", "sub/cache", "sub/deep/here", "sub/own.log"]);
    assert_eq!([within("built").await, within("x.log").await], [["built/a"], ["x.log"]]);
}

#[tokio::test]
async fn the_first_matches_come_in_a_stable_order() {
    let work = Work::new().await;
    let paths = Vec::from_iter((0..300).map(|n| format!("d{}/f{n:03}", n / 50)));
    paths.iter().for_each(|path| _ = work.put(path, "hit\nmiss\nhit\n"));
    let all = Vec::from_iter(paths.iter().flat_map(|path| [format!("{path}:1"), format!("{path}:3")]));
    for (asked, count) in
        [(json!(1), 1), (json!(null), 200), (json!(599), 599), (json!(600), 600), (json!(1e12), 600)]
    {
        let output = work.passes(with(search("hit"), json!({"max_results": asked}))).await;
        assert_eq!(
            (listed(&output, &["path", "line"]), &output["truncated"]),
            (all[..count].to_vec(), &json!(count < 600))
        );
    }
}

#[tokio::test]
async fn a_pattern_is_only_ever_a_regular_expression() {
    let work = Work::new().await;
    work.put("f", format!("\u{feff}top\r\nuse --files\r\n{0}needle{0}\r\n", "é".repeat(5000)));
    for (pattern, expected) in
        [("^top$", "1:top"), ("--files", "2:use --files"), ("(?i)USE", "2:use --files")]
    {
        assert_eq!(listed(&work.passes(search(pattern)).await, &["line", "text"]), [expected]);
    }
    let cut = listed(&work.passes(search("needle")).await, &["text"]).remove(0);
    assert!(
        cut.len() < 420 && cut.starts_with("…é") && cut.ends_with("é…") && cut.contains("needle"),
        "{cut}"
    );

    work.fails(search("(top"), "not a valid regular expression: unclosed group").await;
    work.fails(search("top)|(use"), "unopened group").await;
    work.put("wide", "ab".repeat(1 << 20));
    work.fails(
        search("[ab]*a[ab]{2000}[cd]"),
        "'wide': it has a line that is too long, over this pattern's limit",
    )
    .await;
    work.fails(search("top\nuse"), "one line at a time").await;
    work.fails(search("(a{1000}){1000}"), "size limit").await;
    work.fails(search(&"a".repeat(17_000)), "longer than the limit").await;
    work.fails(with(search("top"), json!({"path": "nowhere"})), "does not exist").await;
}

#[tokio::test]
async fn what_could_not_be_searched_is_named() {
    let work = Work::new().await;
    work.put("a", "hit\n").put(&format!("{}f", "d/".repeat(120)), "deep\n");
    assert_eq!(
        work.passes(search("hit")).await["skipped"][0]["reason"],
        "it lies more than 100 folders deep"
    );
    work.fails(search("deep"), "nothing was found, but not all could be searched").await;
}

#[tokio::test]
async fn an_ignore_file_that_is_too_large_to_apply_is_named() {
    let (work, rules) = (Work::new().await, "built\n".repeat(50_000));
    work.put(".gitignore", &rules).put("sub/.ignore", &rules).put("sub/built", "hit\n");
    let reason = "its ignore rules are not applied, since it is over 256 KiB";
    let skipped =
        json!([{"path": ".gitignore", "reason": reason}, {"path": "sub/.ignore", "reason": reason}]);
    for op in [search("hit"), search("nowhere"), with(search("hit"), json!({"path": "sub"}))] {
        assert_eq!(work.passes(op).await["skipped"], skipped);
    }
}

#[tokio::test]
async fn each_match_has_all_of_its_context() {
    let (work, mut random) = (Work::new().await, fastrand::Rng::with_seed(3));
    let all = Vec::from_iter((0..200).map(|n| format!("{} {n}", ["hit", "miss"][random.usize(..6).min(1)])));
    work.put("f", all.join("\r\n"));
    for (context, max_results) in [(1, 200), (3, 200), (3, 1), (9, 7), (100, 2)] {
        let with_context = |(place, text): (usize, &String)| {
            let after = Vec::from_iter(all[place + 1..].iter().take(context));
            let before = &all[place.saturating_sub(context)..place];
            json!({"path": "f", "line": place + 1, "text": text, "before": before, "after": after})
        };
        let hits = all.iter().enumerate().filter(|(_, line)| line.starts_with("hit"));
        let output =
            work.passes(with(search("hit"), json!({"context": context, "max_results": max_results}))).await;
        assert_eq!(output["matches"], json!(Vec::from_iter(hits.take(max_results).map(with_context))));
    }
}
