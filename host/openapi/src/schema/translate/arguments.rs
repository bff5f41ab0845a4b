//! Puts a tool's arguments together in one schema.

use serde_json::Value;

use super::{Failure, Keywords, Part, Place, Translator, rewrite};
use crate::schema::{Argument, Shape};

impl<'a> Translator<'_, 'a> {
    /// Returns the schema and its estimated size. With `has_parts`, the body is multipart.
    pub fn arguments(
        mut self,
        arguments: &[Argument<'a>],
        has_parts: bool,
    ) -> Result<(Value, usize), Failure> {
        let mut schema = self.object(arguments, Place::default(), has_parts)?;
        let definitions = self.definitions()?;
        if !definitions.is_empty() {
            schema.insert("$defs".to_owned(), definitions.into());
        }
        Ok((schema.into(), self.size))
    }

    fn object(
        &mut self,
        arguments: &[Argument<'a>],
        place: Place,
        has_parts: bool,
    ) -> Result<Keywords, Failure> {
        self.spend(80)?;
        let mut properties = Keywords::with_capacity(arguments.len());
        for argument in arguments {
            let part = if has_parts && place.depth > 0 { Part::Field(&argument.name) } else { Part::Outside };
            let schema = self.argument(argument, Place { part, ..place }, has_parts)?;
            properties.insert(argument.name.clone(), schema.into());
        }
        let mut schema = of_type("object");
        schema.insert("properties".to_owned(), properties.into());
        let required =
            Vec::from_iter(arguments.iter().filter(|it| it.is_required).map(|it| it.name.as_str()));
        if !required.is_empty() {
            schema.insert("required".to_owned(), required.into());
        }
        schema.insert("additionalProperties".to_owned(), false.into());
        Ok(schema)
    }

    fn argument(
        &mut self,
        argument: &Argument<'a>,
        place: Place,
        has_parts: bool,
    ) -> Result<Keywords, Failure> {
        self.spend(2 * argument.name.len() + 24)?;
        let mut schema = match &argument.shape {
            Shape::Schema(node) => self.value(node, place)?,
            Shape::Multipart(node) => self.value(node, Place { part: Part::Body, ..place })?,
            Shape::Fields(fields) => {
                self.object(fields, Place { depth: 1, nesting: 1, ..place }, has_parts)?
            }
            Shape::Text | Shape::Document(_) => of_type("string"),
            Shape::File => self.spend(rewrite::FILE_SIZE).map(|()| rewrite::file())?,
        };
        if let Some(description) = self.prose(argument.description.as_deref(), place)? {
            schema.insert("description".to_owned(), description.into());
        }
        if let Shape::Document(media_type) = &argument.shape {
            self.spend(media_type.len() + 40)?;
            rewrite::append(&mut schema, format!("The body's text, as {media_type}."));
        }
        if argument.is_deprecated {
            schema.insert("deprecated".to_owned(), true.into());
        }
        Ok(schema)
    }
}

fn of_type(name: &str) -> Keywords {
    Keywords::from_iter([("type".to_owned(), name.into())])
}
