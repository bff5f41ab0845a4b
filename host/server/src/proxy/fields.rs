//! Reads the fields of a request, with errors that say where a wrong one is.

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolcell_catalog::internal::text::{clip, one_line};

use super::{ChatError, Object, take};

/// A JSON object within a request. Reading a field removes it.
pub(super) struct Fields {
    /// The object's path in the request, such as `messages.2.content.0`. Empty for the request itself.
    path: String,
    pub rest: Object,
}

impl Fields {
    pub fn of(rest: Object) -> Self {
        Self { path: String::new(), rest }
    }

    pub fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, ChatError> {
        let parsed = take(&mut self.rest, key).map(serde_json::from_value).transpose();
        parsed.map_err(|error| self.invalid(key, &format!("is not valid: {}", clip(&error.to_string(), 200))))
    }

    pub fn required<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, ChatError> {
        self.optional(key)?.ok_or_else(|| self.invalid(key, "is missing"))
    }

    pub fn object(&mut self, key: &str) -> Result<Option<Self>, ChatError> {
        match take(&mut self.rest, key) {
            Some(Value::Object(rest)) => Ok(Some(Self { path: self.path_of(key), rest })),
            Some(_) => Err(self.invalid(key, "must be an object")),
            None => Ok(None),
        }
    }

    /// Reads a list of objects. A missing list is empty.
    pub fn objects(&mut self, key: &str) -> Result<Vec<Self>, ChatError> {
        let items = match take(&mut self.rest, key) {
            Some(Value::Array(items)) => items,
            Some(_) => return Err(self.invalid(key, "must be a list")),
            None => Vec::new(),
        };
        let object = |(at, item)| match item {
            Value::Object(rest) => Ok(Self { path: self.path_of(&format!("{key}.{at}")), rest }),
            _ => Err(self.invalid(&format!("{key}.{at}"), "must be an object")),
        };
        items.into_iter().enumerate().map(object).collect()
    }

    /// Like [`objects`](Self::objects), but a string stands for the one object `{"type": text_type, "text": string}`.
    pub fn parts(&mut self, key: &str, text_type: &str) -> Result<Vec<Self>, ChatError> {
        if let Some(value) = self.rest.get_mut(key).filter(|it| it.is_string()) {
            *value = vec![Value::from_iter([("type", text_type.into()), ("text", value.take())])].into();
        }
        self.objects(key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.rest.get(key).is_some_and(|it| !it.is_null())
    }

    /// An error for an invalid field. `what` completes a sentence that starts with the field's path.
    pub fn invalid(&self, key: &str, what: &str) -> ChatError {
        let path = self.path_of(key);
        let mut error = ChatError::invalid(format!("`{path}` {what}"));
        error.details.insert("param".to_owned(), path.into());
        error
    }

    /// An error for a value that the client's API may allow, but that a chat completion cannot express.
    pub fn unsupported(&self, key: &str, value: &str, supported: &str) -> ChatError {
        let value = one_line(&clip(value, 100));
        self.invalid(
            key,
            &format!("is '{value}', which the proxy cannot pass on to this model. It takes {supported}."),
        )
    }

    fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }
}
