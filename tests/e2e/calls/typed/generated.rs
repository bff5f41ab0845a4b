//! For generated WIT types, a value survives the way to a component and back, and fits the derived schemas.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fastrand::Rng;
use serde_json::{Map, Value, json};
use toolcell::{ErrorKind, Plugin};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use crate::support::builder;

const INTEGERS: [(&str, i128, i128); 8] = [
    ("u8", 0, 0xff),
    ("u16", 0, 0xffff),
    ("u32", 0, u32::MAX as i128),
    ("u64", 0, u64::MAX as i128),
    ("s8", -0x80, 0x7f),
    ("s16", -0x8000, 0x7fff),
    ("s32", i32::MIN as i128, i32::MAX as i128),
    ("s64", i64::MIN as i128, i64::MAX as i128),
];

#[derive(Debug)]
enum Type {
    Integer(usize),
    Plain(&'static str),
    List(Box<Type>),
    Option(Box<Type>),
    Result([Option<Box<Type>>; 2]),
    Tuple(Vec<Type>),
    Record(Vec<Type>),
    Variant(Vec<Option<Box<Type>>>),
    Enum(usize),
    Flags(usize),
}

fn some<T>(random: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..random.usize(1..4)).map(|_| make(random)).collect()
}

fn member(index: usize) -> String {
    format!("part-n{index}")
}

impl Type {
    fn any(random: &mut Rng, depth: usize) -> Self {
        let inner = |random: &mut Rng| Self::any(random, depth - 1);
        let maybe = |random: &mut Rng| (random.u8(..4) > 0).then(|| Box::new(inner(random)));
        match random.u8(..if depth == 0 { 6 } else { 18 }) {
            0 | 1 => Self::Integer(random.usize(..INTEGERS.len())),
            2 | 3 => {
                Self::Plain(random.choice(["bool", "f32", "f64", "char", "string", "list<u8>"]).unwrap())
            }
            4 => Self::Enum(random.usize(1..300)),
            5 => Self::Flags(random.usize(1..=32)),
            6 | 7 => Self::List(Box::new(inner(random))),
            8..=10 => Self::Option(Box::new(inner(random))),
            11 | 12 => Self::Result([maybe(random), maybe(random)]),
            13 => Self::Tuple(some(random, inner)),
            14 | 15 => Self::Record(some(random, inner)),
            _ => Self::Variant(some(random, maybe)),
        }
    }

    /// Writes the type in WIT, and adds the types that must be declared to `declared`.
    fn wit(&self, declared: &mut Vec<String>) -> String {
        let names = |count: &usize| (0..*count).map(member).collect();
        let (keyword, members): (_, Vec<String>) = match self {
            Self::Integer(index) => return INTEGERS[*index].0.to_owned(),
            Self::Plain(name) => return name.to_string(),
            Self::List(item) => return format!("list<{}>", item.wit(declared)),
            Self::Option(item) => return format!("option<{}>", item.wit(declared)),
            Self::Result([None, None]) => return "result".to_owned(),
            Self::Result([Some(ok), None]) => return format!("result<{}>", ok.wit(declared)),
            Self::Result([ok, Some(err)]) => {
                let ok = ok.as_ref().map_or("_".to_owned(), |ok| ok.wit(declared));
                return format!("result<{ok}, {}>", err.wit(declared));
            }
            Self::Tuple(items) => {
                return format!(
                    "tuple<{}>",
                    items.iter().map(|it| it.wit(declared)).collect::<Vec<_>>().join(", ")
                );
            }
            Self::Record(fields) => (
                "record",
                fields
                    .iter()
                    .enumerate()
                    .map(|(n, it)| format!("{}: {}", member(n), it.wit(declared)))
                    .collect(),
            ),
            Self::Variant(cases) => {
                let mut payload =
                    |it: &Option<Box<Self>>| it.as_ref().map(|it| format!("({})", it.wit(declared)));
                (
                    "variant",
                    cases
                        .iter()
                        .enumerate()
                        .map(|(n, it)| member(n) + &payload(it).unwrap_or_default())
                        .collect(),
                )
            }
            Self::Enum(count) => ("enum", names(count)),
            Self::Flags(count) => ("flags", names(count)),
        };
        let name = format!("t{}", declared.len());
        declared.push(format!("{keyword} {name} {{ {} }}", members.join(", ")));
        name
    }

    /// A random value of this type, in the JSON form that the manual describes.
    fn value(&self, random: &mut Rng) -> Value {
        match self {
            Self::Integer(index) => {
                let (_, least, most) = INTEGERS[*index];
                let inside = random.i128(least..=most);
                json!(random.choice([least, most, 0, inside, inside]))
            }
            Self::Plain("bool") => json!(random.bool()),
            Self::Plain("f32") => {
                let float = f32::from_bits(random.u32(..));
                serde_json::from_str(
                    &serde_json::to_string(&if float.is_finite() { float } else { 0.1 }).unwrap(),
                )
                .unwrap()
            }
            Self::Plain("f64") => {
                json!(Some(f64::from_bits(random.u64(..))).filter(|it| it.is_finite()).unwrap_or(0.1))
            }
            Self::Plain("char") => json!(random.char(..)),
            Self::Plain("string") => {
                let odd =
                    |random: &mut Rng| if random.bool() { random.char(..) } else { random.char(..'\u{80}') };
                (0..random.usize(..6)).map(|_| odd(random)).collect::<String>().into()
            }
            Self::Plain(_) => {
                json!(STANDARD.encode((0..random.usize(..9)).map(|_| random.u8(..)).collect::<Vec<_>>()))
            }
            Self::List(item) if matches!(**item, Self::Integer(0)) => Self::Plain("list<u8>").value(random),
            Self::List(item) => (0..random.usize(..4)).map(|_| item.value(random)).collect(),
            Self::Option(_) if random.u8(..3) == 0 => Value::Null,
            Self::Option(item) if matches!(**item, Self::Option(_)) => json!({"some": item.value(random)}),
            Self::Option(item) => item.value(random),
            Self::Result([ok, err]) => {
                let (tag, payload) = if random.bool() { ("ok", ok) } else { ("err", err) };
                json!({tag: payload.as_ref().map(|it| it.value(random))})
            }
            Self::Tuple(items) => items.iter().map(|it| it.value(random)).collect(),
            Self::Record(fields) => fields
                .iter()
                .enumerate()
                .map(|(n, it)| (member(n), it.value(random)))
                .collect::<Map<_, _>>()
                .into(),
            Self::Variant(cases) => {
                let case = random.usize(..cases.len());
                cases[case].as_ref().map_or(json!(member(case)), |it| json!({member(case): it.value(random)}))
            }
            Self::Enum(count) => json!(member(random.usize(..*count))),
            Self::Flags(count) => (0..*count).filter(|_| random.bool()).map(member).collect(),
        }
    }
}

/// A component whose function `echo-nN` returns a list, which is a pointer and a length whatever is in it.
fn echoing(lists: &[Type]) -> Vec<u8> {
    let (mut declared, mut functions, mut exports) = (Vec::new(), String::new(), String::new());
    for (number, list) in lists.iter().enumerate() {
        functions += &format!("export echo-n{number}: func(value: {0}) -> {0};", list.wit(&mut declared));
        exports += &format!(r#"(export "echo-n{number}" (func $echo))"#);
    }
    let mut resolve = Resolve::new();
    let wit = format!("package a:b; world echo {{ {} {functions} }}", declared.join(" "));
    let package = resolve.push_str("echo.wit", &wit).unwrap();
    let mut module = wat::parse_str(format!(
        r#"(module (memory (export "memory") 64) (global $top (mut i32) (i32.const 8)) {exports}
            (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) global.get $top
                (global.set $top (i32.and (i32.add (global.get $top) (i32.add (local.get 3) (i32.const 7))) (i32.const -8))))
            (func $echo (param i32 i32) (result i32)
                (i32.store (i32.const 0) (local.get 0)) (i32.store (i32.const 4) (local.get 1)) i32.const 0))"#
    ))
    .unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

#[tokio::test]
async fn values_survive_and_fit_their_schemas() {
    let mut random = Rng::with_seed(6);
    let lists: Vec<_> =
        (0..300).map(|number| Type::List(Box::new(Type::any(&mut random, number % 5)))).collect();
    let plugin = Plugin::new("echo", echoing(&lists)).unwrap();
    let runtime = builder().plugin_source(vec![plugin]).build().await.unwrap();
    let scope = runtime.scope("acme", "prod").unwrap();
    let (catalog, mut refused) = (scope.catalog().await, 0);
    assert_eq!(catalog.diagnostics(), []);

    for (number, list) in lists.iter().enumerate() {
        let operation = format!("echo-n{number}");
        let tool = catalog.get("echo", &operation).unwrap();
        let [takes, gives] = [tool.parameters(), tool.result().unwrap()]
            .map(|it| jsonschema::validator_for(it.as_json()).unwrap());
        for _ in 0..10 {
            let arguments = json!({"value": list.value(&mut random)});
            assert!(takes.is_valid(&arguments), "{list:?} {arguments}");
            let echoed = scope.call("echo", &operation, &arguments).await.unwrap().value();
            assert_eq!(echoed, arguments["value"], "{list:?}");
            assert!(gives.is_valid(&echoed), "{list:?} {echoed}");

            // A value of another type is refused, unless it happens to fit.
            let stranger = json!({"value": random.choice(&lists).unwrap().value(&mut random)});
            match scope.call("echo", &operation, &stranger).await {
                Ok(echoed) => assert!(
                    takes.is_valid(&stranger) && gives.is_valid(&echoed.value()),
                    "{list:?} {stranger}"
                ),
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::InvalidArguments, "{list:?} {stranger} {error}");
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > 1500, "{refused}");
}
