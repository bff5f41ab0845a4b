//! Reads the fields of a request, with errors that say where a wrong one is.

use serde::de::DeserializeOwned;
use serde_json::Value;
use toolcell_catalog::internal::text::{clip, one_line};

use super::{ChatError, Object, take};

/// An object of a request. Reading a field takes it out.
pub(super) struct Fields {
    /// Empty for the request itself, and otherwise such as `messages.2.content.0`.
    place: String,
    pub rest: Object,
}

impl Fields {
    pub fn of(rest: Object) -> Self {
        Self { place: String::new(), rest }
    }

    pub fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, ChatError> {
        let parsed = take(&mut self.rest, key).map(serde_json::from_value).transpose();
        parsed.map_err(|error| self.fault(key, &format!("is not valid: {}", clip(&error.to_string(), 200))))
    }

    pub fn required<T: DeserializeOwned>(&mut self, key: &str) -> Result<T, ChatError> {
        self.optional(key)?.ok_or_else(|| self.fault(key, "is missing"))
    }

    pub fn object(&mut self, key: &str) -> Result<Option<Self>, ChatError> {
        match take(&mut self.rest, key) {
            Some(Value::Object(rest)) => Ok(Some(Self { place: self.place_of(key), rest })),
            Some(_) => Err(self.fault(key, "must be an object")),
            None => Ok(None),
        }
    }

    /// The objects of a list, which may be left out.
    pub fn objects(&mut self, key: &str) -> Result<Vec<Self>, ChatError> {
        let items = match take(&mut self.rest, key) {
            Some(Value::Array(items)) => items,
            Some(_) => return Err(self.fault(key, "must be a list")),
            None => Vec::new(),
        };
        let object = |(at, item)| match item {
            Value::Object(rest) => Ok(Self { place: self.place_of(&format!("{key}.{at}")), rest }),
            _ => Err(self.fault(&format!("{key}.{at}"), "must be an object")),
        };
        items.into_iter().enumerate().map(object).collect()
    }

    /// Like [`objects`](Self::objects), but a string stands for one object that has it as `text`, and this `type`.
    pub fn parts(&mut self, key: &str, text_type: &str) -> Result<Vec<Self>, ChatError> {
        if let Some(value) = self.rest.get_mut(key).filter(|it| it.is_string()) {
            *value = vec![Value::from_iter([("type", text_type.into()), ("text", value.take())])].into();
        }
        self.objects(key)
    }

    pub fn has(&self, key: &str) -> bool {
        self.rest.get(key).is_some_and(|it| !it.is_null())
    }

    /// `what` completes a sentence about the field.
    pub fn fault(&self, key: &str, what: &str) -> ChatError {
        let place = self.place_of(key);
        let mut error = ChatError::invalid(format!("`{place}` {what}"));
        error.details.insert("param".to_owned(), place.into());
        error
    }

    /// For a value that the API may have, but that has no counterpart in a chat completion.
    pub fn unsupported(&self, key: &str, value: &str, supported: &str) -> ChatError {
        let value = one_line(&clip(value, 100));
        self.fault(
            key,
            &format!("is '{value}', which the proxy cannot pass on to this model. It takes {supported}."),
        )
    }

    fn place_of(&self, key: &str) -> String {
        if self.place.is_empty() { key.to_owned() } else { format!("{}.{key}", self.place) }
    }
}
