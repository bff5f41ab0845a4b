//! The query of `ast_search`: a name, or a pattern compiled for each language in which it is valid.

use ast_grep_core::Pattern;
use ast_grep_core::matcher::{MatcherExt, PatternNode};
use ast_grep_language::SupportLang;
use memchr::memmem;
use toolcell_catalog::{Error, Result};
use tree_sitter::Node;

use super::definitions::{self, KINDS};
use super::{Source, language};
use crate::root::quoted;

/// ast-grep builds a pattern by recursion, on a thread with an ordinary stack.
const MAX_QUERY: usize = 1000;
const ERROR_NODE: u16 = u16::MAX;

pub(super) const HELP: &str = "A pattern is one whole expression, statement or definition, in which `$NAME` stands \
                               for a node and `$$$` for several, such as `$X.unwrap()`";

pub(super) struct Query<'a> {
    target: Target<'a>,
    kind: Option<&'static str>,
}

enum Target<'a> {
    Name {
        owner: Option<&'a str>,
        name: &'a str,
    },
    /// A substring of a name, in lower case.
    PartOfName(String),
    Patterns(Vec<(SupportLang, Pattern)>),
}

impl<'a> Query<'a> {
    pub fn parse(text: &'a str, kind: Option<&str>) -> Result<Self> {
        let text = text.trim();
        let kind = kind.filter(|kind| !kind.is_empty()).map(known_kind).transpose()?;
        if text.len() > MAX_QUERY {
            return Err(Error::tool(format!("the query is longer than the limit of {MAX_QUERY} bytes")));
        }
        let is_variable = |after: &str| after.starts_with(|c: char| c.is_ascii_uppercase() || c == '_');
        if text.contains("$$$") || text.split('$').skip(1).any(is_variable) {
            return Ok(Self { target: Target::Patterns(patterns(text)?), kind });
        }
        let mut parts = text.rsplit([':', '.']).filter(|part| !part.is_empty());
        let is_name = text.chars().all(|c| c.is_alphanumeric() || "_$#:.".contains(c));
        match parts.next().filter(|_| is_name) {
            Some(name) => Ok(Self { target: Target::Name { owner: parts.next(), name }, kind }),
            None => Err(Error::tool(format!(
                "the query {} is neither a name, such as `parse` or `Parser::new`, nor a pattern. {HELP}",
                quoted(text)
            ))),
        }
    }

    /// The query for names that contain this name, which is tried if nothing has the exact name.
    pub fn widened(&self) -> Option<Self> {
        let Target::Name { owner: None, name } = self.target else { return None };
        Some(Self { target: Target::PartOfName(name.to_ascii_lowercase()), kind: self.kind })
    }

    pub fn fits(&self, language: SupportLang) -> bool {
        !matches!(self.target, Target::Patterns(_)) || self.patterns(language).next().is_some()
    }

    fn patterns(&self, language: SupportLang) -> impl Iterator<Item = &Pattern> {
        let all = if let Target::Patterns(patterns) = &self.target { &patterns[..] } else { &[] };
        all.iter().filter(move |(its, _)| *its == language).map(|(_, pattern)| pattern)
    }

    pub fn may_be_in(&self, text: &[u8], language: SupportLang) -> bool {
        let has = |text, part: &str| memmem::find(text, part.as_bytes()).is_some();
        match &self.target {
            Target::Name { name, .. } => has(text, name),
            Target::PartOfName(part) => has(&text.to_ascii_lowercase(), part),
            Target::Patterns(_) => {
                self.patterns(language).any(|it| it.fixed_string().lines().all(|line| has(text, line)))
            }
        }
    }

    /// The kind and the name of `node`, if it matches the query.
    pub fn test<'s>(
        &self,
        source: &'s Source,
        node: Node<'s>,
        ancestors: &[Node],
    ) -> Option<(&'s str, Option<&'s str>)> {
        let language = *source.lang();
        let text = source.source();
        let defined = definitions::of(language, text, node, ancestors);
        if self.kind.is_some_and(|wanted| defined.is_none_or(|(kind, _)| !is_a(kind, wanted))) {
            return None;
        }
        if let Target::Patterns(_) = self.target {
            let found = self.patterns(language).find_map(|pattern| pattern.match_node(source.adopt(node)))?;
            let captured =
                found.get_env().get_match("NAME").map(|it| definitions::text(text, it.get_inner_node()));
            return Some(
                defined.map_or((node.kind(), captured), |(kind, name)| (kind, captured.or(Some(name)))),
            );
        }
        // An `impl` defines no name, so it is found only when it is asked for.
        let (kind, its_name) = defined.filter(|(kind, _)| *kind != "impl" || self.kind.is_some())?;
        let is_match = match &self.target {
            Target::Name { owner, name } => {
                its_name == *name
                    && owner
                        .is_none_or(|owner| definitions::belongs_to(language, text, node, ancestors, owner))
            }
            Target::PartOfName(part) => its_name.to_ascii_lowercase().contains(part),
            Target::Patterns(_) => false,
        };
        is_match.then_some((kind, Some(its_name)))
    }
}

fn is_a(kind: &str, wanted: &str) -> bool {
    kind == wanted
        || matches!(
            (wanted, kind),
            ("function", "method")
                | ("variable", "const")
                | ("type", "class" | "struct" | "enum" | "interface")
        )
}

fn known_kind(asked: &str) -> Result<&'static str> {
    let word = asked.trim().to_lowercase();
    let found = KINDS.iter().find(|(kind, others)| *kind == word || others.contains(&&*word));
    found.map(|(kind, _)| *kind).ok_or_else(|| {
        let kinds = KINDS.map(|(kind, _)| kind).join(", ");
        Error::tool(format!("{} is no kind of definition. The kinds are {kinds}", quoted(asked)))
    })
}

fn patterns(text: &str) -> Result<Vec<(SupportLang, Pattern)>> {
    let mut valid = Vec::new();
    for (language, _) in language::ALL {
        let forms = |text: &str| {
            pattern(text, language).into_iter().chain(head(text, language)).map(|it| (language, it))
        };
        let count = valid.len();
        valid.extend(forms(text));
        // Whoever looks for `fn $NAME()` means the public ones too.
        if language == SupportLang::Rust && valid.len() > count {
            valid.extend(forms(&format!("pub {text}")));
        }
    }
    Some(valid).filter(|valid| !valid.is_empty()).ok_or_else(|| {
        Error::tool(format!("the pattern {} is not valid in {}. {HELP}", quoted(text), language::NAMES))
    })
}

fn pattern(text: &str, language: SupportLang) -> Option<Pattern> {
    let parse_valid = |text: &str| Pattern::try_new(text, language).ok().filter(|it| is_valid(&it.node));
    // Outside a function, Go's grammar reads `fmt.Println(x)` as a conversion.
    let alone = parse_valid(text).filter(|it| kind_of(it, language) != "type_conversion_expression");
    let mut pattern = alone.or_else(|| {
        let inside = format!("func _() {{\n_ = {text}\n}}");
        let is_a_call = language == SupportLang::Go && text.ends_with(')') && parse_valid(&inside).is_some();
        is_a_call.then(|| Pattern::contextual(&inside, "call_expression", language).ok())?
    })?;
    // Python's grammar gives `def $NAME():` an empty body, which nothing has.
    if let PatternNode::Internal { children, .. } = &mut pattern.node {
        children.retain(|it| !matches!(it, PatternNode::Terminal { text, .. } if text.is_empty()));
    }
    Some(pattern)
}

/// A pattern that matches the start of a definition, whatever its body.
fn head(text: &str, language: SupportLang) -> Option<Pattern> {
    const KEYWORDS: &str = "pub async fn func function struct enum trait impl mod class interface";
    if !KEYWORDS.split(' ').any(|keyword| text.split(' ').next() == Some(keyword)) {
        return None;
    }
    let mut pattern = pattern(&format!("{text} {{}}"), language)?;
    let PatternNode::Internal { children, .. } = &mut pattern.node else { return None };
    children.pop();
    Some(pattern)
}

fn kind_of(pattern: &Pattern, language: SupportLang) -> String {
    let PatternNode::Internal { kind_id, .. } = pattern.node else { return String::new() };
    let grammar = ast_grep_core::tree_sitter::LanguageExt::get_ts_language(&language);
    grammar.node_kind_for_id(kind_id).unwrap_or_default().to_owned()
}

/// Whether a pattern has no error node anywhere. `Pattern::has_error` looks only at the root.
fn is_valid(node: &PatternNode) -> bool {
    match node {
        PatternNode::MetaVar { .. } => true,
        PatternNode::Terminal { kind_id, .. } => *kind_id != ERROR_NODE,
        PatternNode::Internal { kind_id, children } => {
            *kind_id != ERROR_NODE && children.iter().all(is_valid)
        }
    }
}
