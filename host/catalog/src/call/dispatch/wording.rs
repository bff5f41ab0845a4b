//! Says why a call's arguments or its output were refused.

use crate::call::Call;
use crate::model::text::size;
use crate::model::{Error, ErrorKind};
use crate::schema::{self, Rejection};

pub(super) fn refuse_arguments(call: &Call, rejection: Rejection) -> Error {
    let problem = describe(&rejection, "its schema");
    let error = Error::invalid(format!("the input of '{}' {problem}", call.tool().id()));
    match rejection {
        Rejection::Mismatch(fields) => {
            fields.into_iter().fold(error, |error, field| error.with_field(field.pointer, field.message))
        }
        _ => error.with_field("", problem),
    }
}

pub(super) fn refuse_output(call: &Call, rejection: &Rejection) -> Error {
    let problem = describe(rejection, "the schema that it declares");
    let fix = match rejection {
        Rejection::TooLarge(_) => "Ask for less at once, or have the operator raise its output limit.",
        Rejection::TooDeep | Rejection::TooCostly => "Ask for less at once.",
        Rejection::NotJson(_) | Rejection::Mismatch(_) => "This is a fault in the tool.",
    };
    Error::new(ErrorKind::Output, format!("the output of '{}' {problem}. {fix}", call.tool().id()))
}

fn describe(rejection: &Rejection, schema: &str) -> String {
    match rejection {
        Rejection::TooLarge(limit) => format!("is larger than the limit of {}", size(*limit)),
        Rejection::TooDeep => format!("is nested more than {} levels deep", schema::MAX_VALUE_DEPTH),
        Rejection::NotJson(why) => format!("is not valid JSON: {why}"),
        Rejection::TooCostly => format!("is too large or complex to check against {schema}"),
        Rejection::Mismatch(fields) => {
            let errors = fields.iter().map(|field| match field.pointer.as_str() {
                "" => field.message.clone(),
                pointer => format!("{pointer}: {}", field.message),
            });
            format!("does not fit {schema}: {}", errors.collect::<Vec<_>>().join("; "))
        }
    }
}
