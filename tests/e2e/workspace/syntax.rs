//! `ast_search`.

use serde_json::{Value, json};

use super::{Work, listed, with};

fn query(text: &str) -> Value {
    json!({"op": "ast-search", "query": text})
}

async fn sources() -> Work {
    let work = Work::new().await;
    let rust = "\u{feff}struct Door<T>(T);\r\nimpl<T> Door<T> {\r\n    fn open() { log(1, 2); }\r\n}\r\n\
                // fn open() {}\r\nfn open() { knob.turn().unwrap(); }\r\nconst LIMIT: u8 = 1;\r\n";
    work.put("a.rs", rust)
        .put("b.py", "class Door:\n    def open(self):\n        log(1)\n'def open(): 0'\ndef open():\n    pass\n")
        .put("c.js", "class Door {\n  open() { log(); }\n}\nconst open = () => 1;\n")
        .put("d.TS", "interface Door {\n  open(): void;\n}\nexport function open<T>(x: T) { log(x); }\n")
        .put("e.tsx", "const Porch = () => <b>open</b>;\n")
        .put("f.go", "package f\ntype Door struct{}\nfunc (d *Door) open() { log(3) }\nfunc open() { fmt.Println(1) }\n")
        .put("g.txt", "fn open() {}\n");
    work
}

#[tokio::test]
async fn definitions_are_found_by_name_in_each_language() {
    let work = sources().await;
    let found = async |op| listed(&work.passes(op).await, &["path", "line", "kind"]).join(" ");
    let methods = "a.rs:3:method b.py:2:method c.js:2:method d.TS:2:method f.go:3:method";
    assert_eq!(
        found(query("open")).await,
        "a.rs:3:method a.rs:6:function b.py:2:method b.py:5:function c.js:2:method c.js:4:function \
         d.TS:2:method d.TS:4:function f.go:3:method f.go:4:function"
    );
    assert_eq!(found(with(query("open"), json!({"kind": "Method"}))).await, methods);
    assert_eq!([found(query("Door::open")).await, found(query("Door.open")).await], [methods; 2]);
    assert_eq!(
        found(query("Door")).await,
        "a.rs:1:struct b.py:1:class c.js:1:class d.TS:1:interface f.go:2:struct"
    );
    assert_eq!(found(with(query("Door"), json!({"kind": "impl"}))).await, "a.rs:2:impl");
    assert_eq!(
        [found(query("porc")).await, found(query("LIMIT")).await],
        ["e.tsx:1:function", "a.rs:7:const"]
    );
    assert_eq!(found(query("shut")).await, "");
    assert_eq!(work.passes(with(query("open"), json!({"max_results": 9}))).await["truncated"], true);
}

#[tokio::test]
async fn patterns_match_by_structure() {
    let work = sources().await;
    for (pattern, expected) in [
        ("$X.unwrap()", "a.rs:knob.turn().unwrap()"),
        ("log($A)", "b.py:log(1) d.TS:log(x) f.go:log(3)"),
        ("log($$$)", "a.rs:log(1, 2) b.py:log(1) c.js:log() d.TS:log(x) f.go:log(3)"),
        ("fmt.Println($A)", "f.go:fmt.Println(1)"),
        ("fn $NAME() { log($$$); }", "a.rs:fn open() { log(1, 2); }"),
        ("def $NAME(): $$$", "b.py:def open():\n    pass"),
        ("const $NAME = () => 1", "c.js:const open = () => 1;"),
        ("func $NAME() { $$$ }", "f.go:func open() { fmt.Println(1) }"),
    ] {
        assert_eq!(listed(&work.passes(query(pattern)).await, &["path", "text"]).join(" "), expected);
    }
    assert_eq!(listed(&work.passes(query("def $NAME(self): $$$")).await, &["kind", "name"]), ["method:open"]);
}

#[tokio::test]
async fn less_usual_forms_are_found_too() {
    let work = Work::new().await;
    work.put("a.rs", "impl<'a> Add for &'a lists::Stack<u8> { fn add() {} }\npub(crate) fn shown() {}\n")
        .put("b.go", "package b\nconst X, Y = 1, 2\nfunc g() { h(X) }\n")
        .put("c.ts", "namespace Space { export const LIMIT = 3; function f() { const LIMIT = 4 } }")
        .put("d.js", "Stack.prototype.run = function () {}; later(function inner() {});")
        .put("e.py", "def bare(a):\n    pass\n");
    for (text, expected) in [
        ("Stack::add", "method:add"),
        ("Y", "const:Y"),
        ("LIMIT", "const:LIMIT"),
        ("Stack.run", "function:run"),
        ("inner", "function:inner"),
        ("fn $NAME($$$)", "method:add function:shown"),
        ("def $NAME($$$):", "function:bare"),
        ("func $NAME($$$)", "function:g"),
        ("function $NAME()", "function:f"),
    ] {
        assert_eq!(listed(&work.passes(query(text)).await, &["kind", "name"]).join(" "), expected, "{text}");
    }
}

#[tokio::test]
async fn a_query_that_cannot_work_says_so() {
    let work = sources().await;
    for pattern in ["log($A", "foo bar baz($X)", "fn $NAME( {{", "$A ))) $B"] {
        work.fails(query(pattern), "is not valid in").await;
    }
    work.fails(query(""), "neither a name").await;
    work.fails(query("--help"), "neither a name").await;
    work.fails(query(&format!("{}$A", "(".repeat(5000))), "longer than the limit").await;
    work.fails(with(query("open"), json!({"kind": "funktion"})), "The kinds are function, method").await;
    work.fails(with(query("open"), json!({"path": "g.txt"})), "it is not Rust, Python").await;
    work.fails(with(query("def $NAME(): $$$"), json!({"path": "a.rs"})), "not valid in the language").await;

    work.put("vague.ts", format!("vague{}", "(a<b,".repeat(200_000)));
    work.fails(query("vague"), "'vague.ts': it is too complex to parse").await;
    work.put("deep.js", format!("x = {}nest{}", "[".repeat(100_000), "]".repeat(100_000)));
    work.fails(query("[nest, $A]"), "nested more than 1000 levels").await;
    work.passes(with(query(&format!("{}$A{}", "(".repeat(499), ")".repeat(499))), json!({"path": "c.js"})))
        .await;
}
