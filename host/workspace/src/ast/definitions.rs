//! Which nodes define a name, in each grammar.

use ast_grep_language::SupportLang;
use tree_sitter::Node;

/// Each kind of definition, with its synonyms.
pub(super) const KINDS: [(&str, &[&str]); 13] = [
    ("function", &["fn", "def", "func"]),
    ("method", &[]),
    ("class", &[]),
    ("struct", &["union"]),
    ("enum", &[]),
    ("trait", &[]),
    ("impl", &[]),
    ("interface", &[]),
    ("type", &["alias"]),
    ("const", &["constant"]),
    ("variable", &["var", "let", "static"]),
    ("module", &["mod", "namespace"]),
    ("macro", &[]),
];

/// The kind and the name of what a node defines. Variables count only outside functions.
pub(super) fn of<'s>(
    language: SupportLang,
    source: &'s str,
    node: Node,
    ancestors: &[Node],
) -> Option<(&'static str, &'s str)> {
    let (kind, field) = match language {
        SupportLang::Rust => rust(node, ancestors),
        SupportLang::Python => python(node, ancestors),
        SupportLang::Go => go(node, ancestors),
        _ => script(node, ancestors),
    }?;
    let mut name = if field == ITSELF { node } else { node.child_by_field_name(field)? };
    // `&lists::Stack<T>` is named `Stack`, and `exports.run` is `run`.
    while let Some(inner) = ["type", "name", "property"].iter().find_map(|it| name.child_by_field_name(it)) {
        name = inner;
    }
    Some((kind, text(source, name)))
}

/// Whether a node lies in, is a Go method of, or is assigned to, something of this name.
pub(super) fn belongs_to(
    language: SupportLang,
    source: &str,
    node: Node,
    ancestors: &[Node],
    owner: &str,
) -> bool {
    let receiver = node
        .child_by_field_name("receiver")
        .or_else(|| node.child_by_field_name("left")?.child_by_field_name("object"));
    let receiver = receiver.map_or("", |receiver| text(source, receiver));
    let mut around =
        (0..ancestors.len()).filter_map(|depth| of(language, source, ancestors[depth], &ancestors[..depth]));
    receiver.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == owner)
        || around.any(|(_, name)| name == owner)
}

pub(super) fn text<'s>(source: &'s str, node: Node) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// A definition's kind, and the field of its node that holds the name.
type Definition = Option<(&'static str, &'static str)>;
const ITSELF: &str = "";

fn nearest<'t>(ancestors: &[Node<'t>], kinds: &[&str]) -> Option<&'t str> {
    ancestors.iter().rev().map(Node::kind).find(|kind| kinds.contains(kind))
}

fn rust(node: Node, ancestors: &[Node]) -> Definition {
    let kind = match node.kind() {
        "function_item" | "function_signature_item" => {
            match nearest(ancestors, &["impl_item", "trait_item", "block"]) {
                Some("impl_item" | "trait_item") => "method",
                _ => "function",
            }
        }
        "struct_item" | "union_item" => "struct",
        "enum_item" => "enum",
        "trait_item" => "trait",
        "impl_item" => return Some(("impl", "type")),
        "type_item" | "associated_type" => "type",
        "const_item" => "const",
        "static_item" => "variable",
        "mod_item" => "module",
        "macro_definition" => "macro",
        _ => return None,
    };
    Some((kind, "name"))
}

fn python(node: Node, ancestors: &[Node]) -> Definition {
    let around = || nearest(ancestors, &["class_definition", "function_definition"]);
    match node.kind() {
        "function_definition" if around() == Some("class_definition") => Some(("method", "name")),
        "function_definition" => Some(("function", "name")),
        "class_definition" => Some(("class", "name")),
        "type_alias_statement" => Some(("type", "left")),
        "assignment" if around() != Some("function_definition") => Some(("variable", "left")),
        _ => None,
    }
}

fn go(node: Node, ancestors: &[Node]) -> Definition {
    let kind = match node.kind() {
        "function_declaration" => "function",
        "method_declaration" | "method_elem" => "method",
        "type_spec" | "type_alias" => match node.child_by_field_name("type")?.kind() {
            "struct_type" => "struct",
            "interface_type" => "interface",
            _ => "type",
        },
        "const_spec" => "const",
        "var_spec" if nearest(ancestors, &["block"]).is_none() => "variable",
        // A later name of `const a, b = 1, 2`.
        "identifier"
            if let [outer @ .., spec] = ancestors
                && matches!(spec.kind(), "const_spec" | "var_spec")
                && spec.child(0) != Some(node) =>
        {
            return go(*spec, outer).map(|(kind, _)| (kind, ITSELF));
        }
        _ => return None,
    };
    Some((kind, "name"))
}

/// Recognizes a definition in JavaScript or TypeScript.
fn script(node: Node, ancestors: &[Node]) -> Definition {
    let holds =
        |field, kinds: &[&str]| node.child_by_field_name(field).is_some_and(|it| kinds.contains(&it.kind()));
    let is_function = |field| holds(field, &["arrow_function", "function_expression", "generator_function"]);
    let is_a_body =
        |pair: &[Node]| pair[1].kind() == "statement_block" && !pair[0].kind().ends_with("module");
    let kind = match node.kind() {
        "function_declaration" | "generator_function_declaration" | "function_signature" => "function",
        "method_definition" | "method_signature" | "abstract_method_signature" => "method",
        "class_declaration" | "abstract_class_declaration" => "class",
        "interface_declaration" => "interface",
        "type_alias_declaration" => "type",
        "enum_declaration" => "enum",
        "internal_module" | "module" => "module",
        "public_field_definition" if is_function("value") => "method",
        "field_definition" if is_function("value") => return Some(("method", "property")),
        "pair" if is_function("value") => return Some(("method", "key")),
        "assignment_expression" if is_function("right") => return Some(("function", "left")),
        "variable_declarator" if is_function("value") => "function",
        "variable_declarator" if holds("value", &["class"]) => "class",
        "function_expression" if ancestors.last()?.kind() == "arguments" => "function",
        "variable_declarator" if !ancestors.windows(2).any(is_a_body) => {
            let keyword = ancestors.last().and_then(|declaration| declaration.child(0));
            if keyword.is_some_and(|it| it.kind() == "const") { "const" } else { "variable" }
        }
        _ => return None,
    };
    Some((kind, "name"))
}
