//! Members of a record that are templates or JSON pointers.

use connector_kit::Members;
use templating::{Escaping, Input, Template, Variables};
use toolcell_sdk::{Error, Result, Value};

/// A template with its path in the record, for error messages.
pub struct Field {
    template: Template,
    path: String,
}

impl Field {
    /// Parses a template. `path` is its position within `members`, such as `request/body`.
    pub fn parse(members: Members, path: &str, source: &str) -> Result<Self> {
        let template = Template::parse(source)
            .map_err(|error| members.invalid(path, format!("has a mistake at {error}")))?;
        Ok(Self { template, path: path.to_owned() })
    }

    pub fn render(&self, escaping: Escaping, variables: Variables) -> Result<String> {
        self.template.render(escaping, variables).map_err(|error| self.failure(&error))
    }

    pub fn render_json(&self, variables: Variables) -> Result<Value> {
        self.template.render_json(variables).map_err(|error| self.failure(&error))
    }

    /// The names of the arguments and other variables that the template reads.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.reads()
            .into_iter()
            .filter_map(|input| input.path.get(usize::from(input.path[0] == "args")).copied())
    }

    /// Each use of a variable in the template.
    pub fn reads(&self) -> Vec<Input<'_>> {
        self.template.inputs()
    }

    fn failure(&self, error: &templating::Error) -> Error {
        Error::new(format!("nothing was sent, since the template `{}` failed: {error}", self.path))
    }
}

/// Reads an optional member that must be a JSON pointer.
pub fn pointer<'a>(members: Members<'a>, name: &str) -> Result<Option<&'a str>> {
    let Some(pointer) = members.get(name).as_str() else { return Ok(None) };
    let escapes_are_good = pointer.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']));
    if escapes_are_good && (pointer.is_empty() || pointer.starts_with('/')) {
        return Ok(Some(pointer));
    }
    Err(members.invalid(name, "must be a JSON pointer, such as /data/items"))
}

/// Appends a name to a JSON pointer, escaping `~` and `/`.
pub fn entry_path(object: &str, name: &str) -> String {
    format!("{object}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// Whether `name` is an HTTP token, as a header's name must be.
pub fn is_token(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&it))
}
