use std::io::Read;

use flate2::Compression;
use flate2::bufread::{DeflateEncoder, GzEncoder, ZlibEncoder};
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

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (html, markdown) in cases {
        assert_eq!(get("text/html", *html).unwrap().content, *markdown, "{html}");
    }
}

#[track_caller]
fn assert_refused(outcome: Result<Page>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.message().contains(words), "{error}");
}

#[test]
fn html_becomes_markdown() {
    check(&[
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
    ]);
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
fn an_undeclared_encoding_is_detected() {
    let russian = "Съешь же ещё этих мягких французских булок, да выпей чаю.";
    let japanese = "今日は天気がとても良いので、公園を散歩してから、駅の近くのカフェでコーヒーを飲みました。";
    for (encoding, text) in [
        (encoding_rs::WINDOWS_1251, russian),
        (encoding_rs::KOI8_R, russian),
        (encoding_rs::WINDOWS_1250, "Příliš žluťoučký kůň úpěl ďábelské ódy."),
        (encoding_rs::SHIFT_JIS, japanese),
        (encoding_rs::ISO_2022_JP, japanese),
        (encoding_rs::GBK, "今天的天气非常好，我们去公园散步。"),
        (encoding_rs::EUC_KR, "오늘은 날씨가 아주 좋습니다."),
    ] {
        let page = format!("<style>{}</style><p>{text}", " ".repeat(300_000));
        assert_eq!(get("text/html", encoding.encode(&page).0).unwrap().content, text);
    }
    let with_stray_byte = [russian.as_bytes(), b"\xd0..."].concat();
    assert_eq!(get("text/plain", with_stray_byte).unwrap().content, format!("{russian}\u{fffd}..."));
}

#[test]
fn markup_that_carries_meaning_is_kept() {
    check(&[
        ("2<sup>32</sup> and 10<sup>-3</sup>, H<sub>2</sub>O", "2^32 and 10^-3, H_2O"),
        ("x<sup>n+1</sup> a<sub>i</sub>b <i>2<sup>3</sup></i>4", "x^(n+1) a_(i)b *2^(3)*4"),
        ("<code>2<sup>n</sup></code> 5<sup> </sup>6<sup>[1]</sup>", r"`2^n` 5 6^\[1\]"),
        ("<del>$50</del><ins>$30</ins> <s> a </s>b", r"~~\$50~~\$30 ~~a~~ b"),
        ("<del><p>a<p><s>b</s></del>", "~~a~~\n\n~~b~~"),
        (
            "<span style='text-decoration: line-through'>5</span> <b class='x line-through'>4</b>",
            "~~5~~ ~~**4**~~",
        ),
        ("<ul><li class=line-through>a<li>b</ul><h3 class=line-through>9</h3>", "- ~~a~~\n- b\n\n### ~~9~~"),
        (
            "<table><tr><th>A<th>B<tr><td class=line-through>5<td>3<tr class=line-through><td>1<td>2</table>",
            "| A | B |\n| --- | --- |\n| ~~5~~ | 3 |\n| ~~1~~ | ~~2~~ |",
        ),
        ("<ol reversed><li>a<li>b</ol>", "2. a\n1. b"),
        ("<ol start=0><li>a<li value=9>b<li>c</ol>", "0. a\n9. b\n10. c"),
        ("m<span style='vertical-align: super'>2</span>", "m^2"),
        ("<q>a</q> <ruby>漢<rp>(</rp><rt>kan</rt><rp>)</rp></ruby>", "\"a\" 漢(kan)"),
        ("<input type=checkbox disabled checked> a<input type=checkbox>", "[x] a"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac><msup><mi>x</mi> <mn>10</mn></msup></math>", "(1/2)x^10"),
        ("<math alttext='x^{2}'><mi>x</mi></math><span class=katex-html>x2</span>", "$x^{2}$"),
        ("<frameset><frame src=a></frameset>", "[Frame](https://site.example/docs/a)"),
    ]);
}

#[test]
fn each_value_of_a_table_stays_under_its_column() {
    check(&[
        (
            "<table><tr><th>A<th>B<th>C<tr><td rowspan=2>1<td colspan=2>2<tr><td>3<td>4</table>",
            "| A | B | C |\n| --- | --- | --- |\n| 1 | 2 | 2 |\n| 1 | 3 | 4 |",
        ),
        ("<table><tr><td>a<td>1<tr><td>b</table>", "|  |  |\n| --- | --- |\n| a | 1 |\n| b |  |"),
        ("<table><tr><th>a<td>1<tr><th>b<td>2</table>", "|  |  |\n| --- | --- |\n| a | 1 |\n| b | 2 |"),
        (
            "<table><caption>T</caption><tfoot><tr><td colspan=100%>end<tbody><tr><td rowspan=9>a<td>1\
             <thead><tr><td><th>N</table>",
            "T\n\n|  | N |\n| --- | --- |\n| a | 1 |\n| end |  |",
        ),
        (
            "<table><tr><th>A<th>B<tr><td>1<td rowspan=0>x|y<br>z<tr><tr><td><span hidden>0</span>2</table>",
            "| A | B |\n| --- | --- |\n| 1 | x\\|y<br>z |\n|  | x\\|y<br>z |\n| 2 | x\\|y<br>z |",
        ),
        (
            "<table><tr><th>A<th>B<tr><td>1<td><table><tr><td>x<td>y</table></table>",
            "| A | B |\n| --- | --- |\n| 1 | \\| x \\| y \\| |",
        ),
        ("<table><tr><td>Menu<td><h1>Title</h1><p>Text</table>", "Menu\n\n# Title\n\nText"),
        ("<table role=presentation><tr><td>a<td>b</table><table></table>", "a\n\nb"),
    ]);
}

#[test]
fn hidden_words_do_not_run_into_the_text() {
    check(&[
        ("Price <span style='display:none'>99</span>49", "Price (hidden: 99) 49"),
        ("4<x-y hidden>2</x-y>9", "4 (hidden: 2) 9"),
        ("4<u style='top:0;\nVISIBILITY: hidden'>3</u>9", "4 (hidden: 3) 9"),
        ("4<span hidden> </span><i hidden=until-found>9</i>", "4 *9*"),
        ("4<x-y hidden><p>1<p>2</p></x-y>9", "4\n\n1\n\n2\n\n9"),
        ("<p>Tab 1<div hidden>Tab 2</div>", "Tab 1\n\nTab 2"),
        ("<table role=presentation><tr><td><p>When?</p><div hidden>At 9.</div></table>", "When?\n\nAt 9."),
        ("Mass <span style='display: none'><math alttext=m></math></span>.", "Mass $m$."),
        ("<pre><code><span hidden>a\n</span>b</code></pre>", "```\na\nb\n```"),
    ]);
    let sort_key = "0".repeat(200);
    check(&[(
        &format!("<table><tr><th>A<tr><td><span hidden>{sort_key}</span>7</table>"),
        "| A |\n| --- |\n| 7 |",
    )]);
}

#[test]
fn a_cell_with_only_an_image_is_not_empty() {
    for (cell, text) in [
        ("<img src=tick.png>", "[image]"),
        (" <a href=x><img src=tick.png alt=''></a> ", "[image]"),
        ("<svg><path/></svg>", "[image]"),
        ("<svg><title>Yes</title></svg>", "[image: Yes]"),
        ("<i role=img aria-label=No></i>", "[image: No]"),
        ("<img src=flag.png>Peru", "Peru"),
        ("<img src=tick.png hidden>", ""),
        ("<img src=spacer.gif width=1><img src=spacer.gif width=20 height=1>", ""),
    ] {
        check(&[(
            &format!("<table><tr><th>A<tr><td>{cell}</table>"),
            &format!("| A |\n| --- |\n| {text} |"),
        )]);
    }
    check(&[("<table role=presentation><tr><td><img src=spacer.gif><td>Text</table>", "Text")]);
}

#[test]
fn spans_cannot_fill_the_memory() {
    let wide = format!("<table><tr>{}{}", "<td colspan=1000 rowspan=0>x".repeat(100), "<tr>".repeat(1000));
    let long = format!("<table><tr><td>a<td rowspan=0>{}{}", "x".repeat(20_000), "<tr>".repeat(1000));
    for html in [wide, long] {
        assert_refused(get("text/html", html), "tables that are too large");
    }
}

#[test]
fn content_beyond_the_first_main_is_found() {
    check(&[
        (
            "<nav>Menu</nav><main><h1>Tea</h1><!--$?--><template id=B:0></template><p>Loading...</p><!--/$-->End</main>\
             <div hidden id=S:1><p>1 &lt; 2</p><table><tr><th>A<th>B</tr><template id=P:2></template></table></div>\
             <table hidden><tbody id=S:2><tr><td>a<td>b</table><script>$RC(\"B:0\",\"S:1\")</script>",
            "# Tea\n\n1 < 2\n\n| A | B |\n| --- | --- |\n| a | b |\n\nEnd",
        ),
        ("<div id=S:0>a<template id=P:0></template></div>", "a"),
        ("<main>Loading...</main><div hidden>The whole story</div>", "Loading...\n\nThe whole story"),
        ("<main>a<div role=main>b</div></main>x<div role=main>c</div>", "a\n\nb\n\nc"),
    ]);
    let (shell, story) = ("menu ".repeat(200), "story ".repeat(200));
    for (main, has_story) in [("<main>", false), ("<main>Loading… ", true), ("<main aria-busy=true>", true)]
    {
        let page = get("text/html", format!("{main}{shell}</main><div hidden>{story}</div>")).unwrap();
        assert_eq!(page.content.contains("story"), has_story, "{main}");
    }
    for shell in ["<div id=app></div>", "<main>Loading...</main>", "<main>Loading products…</main>"] {
        assert_refused(
            get("text/html", format!("{shell}<script src=app.js></script>")),
            "no text of its own",
        );
    }
}

#[test]
fn a_refresh_is_followed_unless_the_page_is_worth_reading() {
    let html = |body: &str| Response::new(200).with_header("Content-Type", "text/html").with_body(body);
    let meta = |content: &str| format!("<meta http-equiv=Refresh content=\"{content}\">");
    let next = "https://site.example/docs/next";
    let article = "word ".repeat(200);
    for (first, url) in [
        (html(&meta("0;url=next")), next),
        (html(&(meta("5; URL = 'next'") + "Moved.")), next),
        (html(&(meta("0, next") + &article)), next),
        (html(&meta("60;url=next")), next),
        (html("").with_header("Refresh", "0; url=next"), next),
        (html(&(meta("5;url=next") + &article)), URL),
        (html(&(meta("1800;url=next") + "Hello")), URL),
        (html(&(meta("0;url=page#top") + "Hello")), URL),
        (html(&(meta("0;url=javascript:x") + "Hello")), URL),
        (html(&(meta("30") + "Hello")), URL),
        (html(&format!("<noscript>{}</noscript>Hello", meta("0;url=next"))), URL),
    ] {
        let context =
            Context::for_test().with_reply("GET", URL, first.clone()).with_reply("GET", next, html("Here"));
        assert_eq!(fetch::get(&context, URL, None, None, None).unwrap().url, url, "{}", first.text());
    }
    let context = serving("text/html", meta("0;url=next")).with_reply("GET", next, html(&meta("0;url=page")));
    assert_refused(fetch::get(&context, URL, None, None, None), "more than 5 times");
    assert_eq!(context.requests().len(), 6);
    assert_eq!(fetch::get(&context, URL, None, None, Some(true)).unwrap().url, URL);
}

fn packed(mut encoder: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).unwrap();
    bytes
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    packed(GzEncoder::new(bytes, Compression::fast()))
}

fn get_encoded(coding: &str, body: Vec<u8>) -> Result<Page> {
    let reply = Response::new(200).with_header("Content-Encoding", coding).with_body(body);
    fetch::get(&Context::for_test().with_reply("GET", URL, reply), URL, None, None, None)
}

#[test]
fn a_compressed_reply_is_unpacked() {
    let zlib = packed(ZlibEncoder::new(&b"tea"[..], Compression::fast()));
    for (coding, body) in [
        ("GZip", gzip(b"tea")),
        ("x-gzip", [gzip(b"t"), gzip(b"ea")].concat()),
        ("deflate, gzip", gzip(&zlib)),
        ("deflate", zlib),
        ("deflate", packed(DeflateEncoder::new(&b"tea"[..], Compression::fast()))),
        ("br", b"\x0b\x01\x80tea\x03".to_vec()),
    ] {
        assert_eq!(get_encoded(coding, body).unwrap().content, "tea", "{coding}");
    }
    assert_eq!(get("application/gzip", gzip(b"<html><i>tea</i>")).unwrap().content, "*tea*");
    assert_refused(get_encoded("gzip", gzip(b"tea")[..15].to_vec()), "cut short");
    assert_refused(get_encoded("zstd", b"tea".to_vec()), "compressed as zstd");
}

#[test]
fn unpacking_is_bounded() {
    let mebibyte = gzip(&vec![b'x'; 1 << 20]);
    assert_eq!(get_encoded("gzip", mebibyte.repeat(16)).unwrap().total_chars, 16 << 20);
    assert_refused(get_encoded("gzip", [mebibyte.repeat(16), gzip(b"x")].concat()), "more than 16 MiB");
    assert_refused(get_encoded("gzip, gzip, gzip, gzip", mebibyte), "more than 3 times");
}

#[test]
fn an_image_is_attached_under_its_true_type_up_to_a_size() {
    let mut png = b"\x89PNG\r\n\x1a\n".to_vec();
    png.resize(3_000_000, 0);
    for (media_type, bytes) in [
        ("image/png", &png[..]),
        ("image/jpeg", b"\xff\xd8\xff\xe0"),
        ("image/gif", b"GIF89a\x01\0"),
        ("image/webp", b"RIFF\0\0\0\0WEBP"),
    ] {
        let context = serving("image/jpg", bytes);
        assert_eq!(fetch::get(&context, URL, None, None, None).unwrap().media_type, media_type);
        let attachments = context.attachments();
        assert!(matches!(&attachments[..], [it] if it.media_type == media_type && it.data == bytes));
    }
    png.push(0);
    assert_refused(get("image/png", png), "an image may have 3000000");
}

#[test]
fn other_binary_content_is_refused() {
    for (content_type, body) in [("image/tiff", "II*"), ("text/plain", "PK\x03\x04\0")] {
        assert_refused(get(content_type, body), &format!("binary ({content_type}"));
    }
    let context = Context::for_test().with_reply("GET", URL, Response::new(404));
    assert_refused(fetch::get(&context, URL, None, None, None), "status 404");
}

#[test]
fn the_parts_join_to_the_whole() {
    let text = "één regel tekst\n".repeat(20);
    let context = serving("text/plain", text.clone());
    for max_chars in [1, 7, 35, 320, usize::MAX] {
        let mut joined = String::new();
        let mut start = Some(0);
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
    for tag in
        ["<div>", "<b>", "<blockquote>", "<ul><li>", "<table><tr><td>", "<div/>", "<span>", "<sup>", "<math>"]
    {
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

#[test]
fn a_false_claim_of_utf8_is_ignored() {
    let russian = "Съешь же ещё этих мягких французских булок, да выпей чаю.";
    for (content_type, meta) in [
        ("text/html; charset=utf-8", ""),
        ("text/html", "<meta charset=utf-8>"),
        ("text/html; charset=utf-8", "<meta charset=windows-1251>"),
    ] {
        let page = format!("{meta}<p>{russian}");
        assert_eq!(get(content_type, encoding_rs::WINDOWS_1251.encode(&page).0).unwrap().content, russian);
    }
    assert_eq!(get("text/plain; charset=utf-8", &b"\xc3\xa9 \xd0"[..]).unwrap().content, "é \u{fffd}");
}

#[test]
fn a_list_is_numbered_in_its_own_style() {
    check(&[
        ("<ol type=a><li>x<li value=26>y<li>z</ol>", "a. x\nz. y\naa. z"),
        ("<ol type=A start=0><li>x<li>y</ol>", "0. x\nA. y"),
        ("<ol type=i start=3><li>x<li>y</ol>", "iii. x\niv. y"),
        ("<ol type=I><li value=1994>x<li value=4000>y</ol>", "MCMXCIV. x\n4000. y"),
    ]);
}

#[test]
fn an_aria_table_is_a_table() {
    check(&[
        (
            "<span role=table><span role=row><span role=cell>1</span><span role=cell>2</span></span></span>",
            "|  |  |\n| --- | --- |\n| 1 | 2 |",
        ),
        (
            "<x-grid role=grid><p>Sizes</p><div role=rowgroup> <div role=row><div role=columnheader>A</div> \
             <div role=columnheader>B</div><div role=columnheader>C</div></div></div>\
             <div role=row><div><a role=gridcell aria-colspan=2 href=/x>1</a></div><span>2</span></div></x-grid>",
            "Sizes\n\n| A | B | C |\n| --- | --- | --- |\n\
             | [1](https://site.example/x) | [1](https://site.example/x) | 2 |",
        ),
        ("<div role=grid>No rows</div><div class=line-through>5</div>", "No rows\n\n~~5~~"),
        (
            "<div role=grid><table role=grid><tr role=row><td>1<td>2</table></div>",
            "|  |  |\n| --- | --- |\n| 1 | 2 |",
        ),
    ]);
}

#[test]
fn shadow_roots_and_options_are_read() {
    check(&[
        (
            "<x-a><template shadowrootmode=open><style>p{}</style><template>unused</template>\
             <p><slot name=what>Thing</slot>: <slot>0</slot> <slot name=unit>EUR</slot></template>\
             5<b slot=what>Tea</b></x-a><template>unused</template>",
            "**Tea**: 5 EUR",
        ),
        (
            "<x-a><template shadowrootmode=closed><x-b><template shadowrootmode=open>(<slot></slot>)</template>\
             a<slot></slot></x-b></template>b</x-a>",
            "(ab)",
        ),
        (
            "Size <select><option>S<option selected>M<optgroup label=Tall><option>L</select><select></select>",
            "Size (options: S; M (selected); Tall: L)",
        ),
    ]);
}

#[test]
fn an_empty_page_whose_refresh_leads_nowhere_is_an_error() {
    for (content, words) in [
        ("5", "refreshes to itself"),
        ("0;url=page#top", "refreshes to itself"),
        ("0;url=myapp://open", "refreshes to myapp://open, which is not a web address"),
    ] {
        assert_refused(get("text/html", format!("<meta http-equiv=refresh content='{content}'>")), words);
    }
}
