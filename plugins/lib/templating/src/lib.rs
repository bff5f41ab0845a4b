//! Liquid templates that escape every value, so that data cannot change the structure of the output.
//!
//! A [`Template`] is parsed once and rendered many times. Its own text goes out as written, and each
//! `{{ value }}` is escaped for the place where it lands, which an [`Escaping`] names.
//!
//! This crate does not build on the `liquid` crate, which differs silently from Liquid in many cases, panics on some
//! templates, cannot tell a value from the text around it, and rounds long integers.

mod budget;
mod error;
mod evaluate;
mod filters;
mod inputs;
mod number;
mod output;
mod render;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use toolcell_sdk::{Value, exact};

pub use crate::error::Error;
use crate::error::excerpt;
pub use crate::inputs::Input;
pub use crate::output::Escaping;
use crate::output::{Output, Shape};
use crate::syntax::Node;
pub use crate::value::text;

/// The variables that a template can read. An unknown name is nil. Long numbers have the form of [`exact`].
#[derive(Clone, Copy)]
pub struct Variables<'a> {
    /// Variables by name. The first of two with one name wins. `minutes_ago` needs `now_msec` among them.
    pub named: &'a [(&'a str, &'a Value)],
    /// A value whose members, if it is an object, are variables too, unless `named` hides them.
    pub members_of: &'a Value,
}

impl<'a> Variables<'a> {
    fn get(&self, name: &str) -> Option<&'a Value> {
        let named = self.named.iter().find(|variable| variable.0 == name);
        named.map(|variable| variable.1).or_else(|| self.members_of.get(name))
    }
}

/// A parsed template, whose syntax, tags and filters are valid.
pub struct Template {
    source: String,
    nodes: Vec<Node>,
}

impl Template {
    /// Parses a template. An error has the line and column of the first mistake.
    pub fn parse(source: &str) -> Result<Self, Error> {
        let nodes = syntax::parse(source).map_err(|error| error.locate(source))?;
        Ok(Self { source: source.to_owned(), nodes })
    }

    /// Renders the template as text.
    pub fn render(&self, escaping: Escaping, variables: Variables) -> Result<String, Error> {
        self.output(escaping, variables)?.finish().map_err(Error)
    }

    /// Renders the template as JSON, and parses the output. Blank output is null.
    pub fn render_json(&self, variables: Variables) -> Result<Value, Error> {
        read_json(&self.render(Escaping::Json, variables)?)
    }

    /// Like [`render_json`](Self::render_json), but prose such as `Hello {{ name }}` returns a string.
    pub fn render_json_or_text(&self, variables: Variables) -> Result<Value, Error> {
        let output = self.output(Escaping::Json, variables)?;
        let shape = output.shape();
        let json = output.finish().map_err(Error)?;
        let as_text = || self.render(Escaping::Text, variables).map(Value::String);
        match shape {
            Shape::Container => read_json(&json),
            Shape::Blank | Shape::Single | Shape::Quoted => read_json(&json).or_else(|_| as_text()),
            Shape::Prose => as_text(),
        }
    }

    /// Each place where the template reads a variable that it has not set, in order.
    pub fn inputs(&self) -> Vec<Input<'_>> {
        inputs::inputs(&self.nodes)
    }

    fn output(&self, escaping: Escaping, variables: Variables) -> Result<Output, Error> {
        render::render(&self.nodes, escaping, variables).map_err(|error| error.locate(&self.source))
    }
}

fn read_json(json: &str) -> Result<Value, Error> {
    if json.trim().is_empty() {
        return Ok(Value::Null);
    }
    exact::parse(json).map_err(|error| {
        let line = json.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
        let near = line.get(line.floor_char_boundary(error.column().saturating_sub(40))..).unwrap_or(line);
        Error(format!("the output is not JSON ({error}); check the commas and quotes near {}", excerpt(near)))
    })
}
