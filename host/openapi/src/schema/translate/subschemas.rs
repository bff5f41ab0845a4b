//! Translates the keywords that hold subschemas, such as `properties` and `anyOf`.

use serde_json::Value;

use super::{Failure, Keywords, Node, Part, Place, Translator, ValueState, rewrite};
use crate::schema::keywords::{Applicator, Holds};

impl<'a> Translator<'_, 'a> {
    /// Translates the value of an applicator of `node`, or returns `None` if the keyword is dropped.
    pub(super) fn subschemas(
        &mut self,
        applicator: &Applicator,
        value: &'a Node<'a>,
        node: &'a Node<'a>,
        place: Place,
        state: &mut ValueState<'a>,
    ) -> Result<Option<Value>, Failure> {
        let keyword = applicator.name;
        let translate = |this: &mut Self, child, name, state: &mut ValueState<'a>| {
            if applicator.is_for_same_value {
                return this.schema(child, Place { nesting: place.nesting + 1, ..place }, state);
            }
            let part = match (place.part, keyword) {
                (Part::Body, "properties") => Part::Field(name),
                (Part::Field(field), "items") => Part::ItemOf(field),
                _ => Part::Outside,
            };
            this.value(child, Place { depth: place.depth + 1, nesting: place.nesting + 1, part })
        };
        match (applicator.holds, value) {
            (Holds::One, Node::Bool(flag)) => Ok(Some((*flag).into())),
            (Holds::One, Node::Object(_)) => {
                let schema = translate(self, value, "", state)?;
                // A `not` whose content was all dropped would refuse every value.
                let is_emptied = keyword == "not" && schema.is_empty() && value.member_count() > 0;
                Ok((!is_emptied).then(|| schema.into()))
            }
            (Holds::List, Node::Array(listed)) if !listed.is_empty() => {
                let mut schemas = Vec::new();
                for child in listed {
                    let mut schema = translate(self, child, "", state)?;
                    let hint = rewrite::discriminator_hint(self.source, node.get("discriminator"), child);
                    if let Some(hint) = hint.filter(|_| keyword != "allOf") {
                        self.spend(hint.len() + 20)?;
                        rewrite::append(&mut schema, hint);
                    }
                    schemas.push(Value::Object(schema));
                }
                Ok(Some(schemas.into()))
            }
            (Holds::Named, Node::Object(_)) => {
                let mut schemas = Keywords::new();
                for (name, child) in value.members() {
                    self.spend(name.len() + 4)?;
                    if keyword == "properties" && self.is_read_only(child) {
                        state.read_only.insert(name);
                    } else if keyword != "patternProperties" || self.pattern(Some(name))?.is_some() {
                        schemas.insert(name.to_owned(), translate(self, child, name, state)?.into());
                    }
                }
                Ok(Some(schemas.into()))
            }
            _ => Ok(None),
        }
    }

    fn is_read_only(&self, property: &'a Node<'a>) -> bool {
        let marked = |node: &'a Node<'a>| {
            node.get("readOnly").flag().or_else(|| self.source.follow(node).ok()?.get("readOnly").flag())
        };
        marked(property).unwrap_or_else(|| {
            property.get("allOf").items().iter().take(4).any(|it| marked(it) == Some(true))
        })
    }
}
