use toolcell_sdk::http::Response;

use super::*;

const URL: &str = "https://site.example/docs/page";

fn serving(content_type: &str, body: impl Into<Vec<u8>>) -> Context<'static> {
    let reply = Response::new(200).with_header("Content-Type", content_type).with_body(body);
    Context::for_test().with_reply("GET", URL, reply)
}

fn get(content_type: &str, body: impl Into<Vec<u8>>) -> Result<Page> {
    fetch::get(&serving(content_type, body), URL, None, None, None)
}

#[test]
fn html_becomes_markdown() {
    for (html, markdown) in [
        ("<style>p{}</style><h1>Hi</h1><script>x()</script><ul><li><b>a</b></ul>", "# Hi\n\n- **a**"),
        ("<p>See<a href='../a b(1)'> this</a>.", "See [this](https://site.example/a%20b%281%29)."),
        (
            "<base href='/v2/'><img src=i.png alt=Chart><img src=dot.gif>",
            "![Chart](https://site.example/v2/i.png)",
        ),
        ("<a href='javascript:x()'>Go</a> <img src='data:image/png;base64,AA' alt=Dot>", "Go Dot"),
        ("<nav>Menu</nav><main hidden>Old</main><main><p>Text</main><footer>End</footer>", "Text"),
        ("<main></main><noscript><p>No scripts</p></noscript>", "No scripts"),
        ("<pre><code>use <a href=x>std</a>;\n  *a</code></pre>", "```\nuse std;\n  *a\n```"),
        (
            "<table><tr><th>A<th>B<tr><td>a long cell<td>2</table>",
            "| A | B |\n| --- | --- |\n| a long cell | 2 |",
        ),
    ] {
        assert_eq!(get("text/html", html).unwrap().content, markdown);
    }
}

#[test]
fn links_start_from_where_a_redirect_ended() {
    let context = serving("text/html", "<title> A\n page </title><a href=next>on</a>").with_reply(
        "GET",
        "https://short.example/x",
        Response::new(301).with_header("Location", URL),
    );
    let page = fetch::get(&context, "short.example/x", None, None, None).unwrap();
    assert_eq!((&*page.url, page.title.as_deref()), (URL, Some("A page")));
    assert_eq!(page.content, "[on](https://site.example/docs/next)");
    assert!(fetch::get(&context, URL, None, None, Some(true)).unwrap().content.starts_with("<title>"));
}

#[test]
fn text_is_decoded_and_otherwise_unchanged() {
    for (content_type, body, text) in [
        ("application/json", &br#"{"a": "<b>_"}"#[..], r#"{"a": "<b>_"}"#),
        ("text/plain; charset=\"KOI8-R\"", b"\xc4\xc1", "да"),
        ("text/html", b"<meta charset='shift_jis'>\x93\xfa", "日"),
        ("text/html", b"<meta http-equiv=content-type content='text/html; charset=koi8-r'>\xc4\xc1", "да"),
        ("text/html; charset=utf-8", b"<meta charset=koi8-r>\xc3\xa9", "é"),
        ("text/xml", b"<?xml encoding='koi8-r'?>\xc4", "<?xml encoding='koi8-r'?>д"),
        ("text/plain", b"\xff\xfeh\0i\0", "hi"),
        ("text/plain", b"caf\xe9", "café"),
        ("application/octet-stream", b"fn main() {}", "fn main() {}"),
        ("", b"<!DOCTYPE html><i>x</i>", "*x*"),
        ("text/html", b"", ""),
    ] {
        assert_eq!(get(content_type, body).unwrap().content, text);
    }
}

#[test]
fn what_is_not_text_is_refused() {
    for (content_type, body) in
        [("image/png", "x"), ("application/pdf", "%PDF-1.7"), ("text/plain", "PK\x03\x04\0")]
    {
        assert!(get(content_type, body).unwrap_err().message().contains(&format!("binary ({content_type}")));
    }
    for (reply, expected) in [
        (Response::new(404), "status 404"),
        (Response::new(200).with_header("Content-Encoding", "br"), "compressed"),
    ] {
        let context = Context::for_test().with_reply("GET", URL, reply);
        assert!(fetch::get(&context, URL, None, None, None).unwrap_err().message().contains(expected));
    }
}

#[test]
fn the_parts_join_to_the_whole() {
    let text = "één regel tekst\n".repeat(20);
    let context = serving("text/plain", text.clone());
    for max_chars in [1, 7, 35, 320, usize::MAX] {
        let (mut joined, mut start) = (String::new(), Some(0));
        while start.is_some() {
            let page = fetch::get(&context, URL, start, Some(max_chars), None).unwrap();
            assert!(
                page.content.chars().count() <= max_chars && (max_chars < 35 || page.content.ends_with('\n'))
            );
            joined += &page.content;
            start = page.next_start;
        }
        assert_eq!(joined, text);
    }
    assert_eq!(fetch::get(&context, URL, Some(321), None, None).unwrap_err().fields()[0].pointer, "/start");
}

#[test]
fn deep_nesting_gives_text_or_an_error() {
    for tag in ["<div>", "<b>", "<blockquote>", "<ul><li>", "<table><tr><td>", "<div/>"] {
        for depth in [45, 190, 1000] {
            assert!(
                get("text/html", tag.repeat(depth) + "core").unwrap().content.contains("core"),
                "{tag} {depth}"
            );
        }
        assert!(get("text/html", tag.repeat(100_000)).unwrap_err().message().contains("raw = true"));
    }
    let long_but_flat =
        format!("<svg>{}</svg>{}", "<path/>".repeat(3000), "<p>a<div><span>b</div>".repeat(3000));
    assert!(get("text/html", long_but_flat).unwrap().content.starts_with("a\n\nb"));
}
