//! Refuses a query parameter that its route does not have, so that a misspelt filter is never silently ignored.

use axum::extract::Query;
use axum::http::{Method, Uri};
use serde_json::{Value, json};
use toolcell::{Error, ErrorKind};
use toolcell_catalog::internal::ErrorExt;
use toolcell_catalog::internal::text::{clip, nearest, one_line};

use crate::failure::Failure;

/// The query of this route is a context provider's request, and so has names of the plugin's choice.
const TAKES_ANY: &str = "/v1/tenants/{tenant}/envs/{env}/context/{provider}";

/// The query parameters of every route. They are read from the OpenAPI description, so the two cannot differ.
pub(super) struct KnownQueries(Vec<Route>);

struct Route {
    method: String,
    template: String,
    parameters: Vec<String>,
    /// Whether the route's description promises `errors` in a 422.
    lists_errors: bool,
}

impl KnownQueries {
    pub fn of(description: &Value) -> Self {
        let mut routes = Vec::new();
        for (template, methods) in description["paths"].as_object().into_iter().flatten() {
            for (method, operation) in methods.as_object().into_iter().flatten() {
                let parameters = operation["parameters"].as_array().into_iter().flatten();
                let names = parameters.filter(|it| it["in"] == "query").filter_map(|it| it["name"].as_str());
                routes.push(Route {
                    method: method.to_uppercase(),
                    template: template.clone(),
                    parameters: names.map(str::to_owned).collect(),
                    lists_errors: operation["responses"].get("422").is_some(),
                });
            }
        }
        // As in the router, `messages/counts` goes before `messages/{id}`.
        routes.sort_by_key(|route| route.template.matches('{').count());
        Self(routes)
    }

    /// Checks a request's query. An unknown route passes, since the router has the better answer for that.
    pub fn check(&self, method: &Method, uri: &Uri) -> Result<(), Failure> {
        if uri.query().is_none() {
            return Ok(());
        }
        let Some(route) = self.route(method, uri.path()).filter(|it| !it.checks_its_own()) else {
            return Ok(());
        };
        let Query(given) = Query::<Vec<(String, String)>>::try_from_uri(uri)?;
        match given.iter().find(|(name, _)| !route.parameters.contains(name)) {
            Some((unknown, _)) => Err(route.refuse(unknown).into()),
            None => Ok(()),
        }
    }

    /// The route with this method and path, or else any with the path: `/mcp` is described only for `POST`, and `HEAD`
    /// never is.
    fn route(&self, method: &Method, path: &str) -> Option<&Route> {
        let mut of_path = self.0.iter().filter(|route| route.matches(path));
        of_path.clone().find(|route| route.method == method.as_str()).or_else(|| of_path.next())
    }
}

impl Route {
    /// Whether the handler checks its own query. A list of records or messages reports all of the query's errors
    /// together.
    fn checks_its_own(&self) -> bool {
        self.template == TAKES_ANY
            || (self.lists_errors && self.parameters.iter().any(|name| name == "after"))
    }

    fn matches(&self, path: &str) -> bool {
        let (expected, given) = (self.template.split('/'), path.split('/'));
        expected.clone().count() == given.clone().count()
            && expected.zip(given).all(|(expected, given)| expected == given || expected.starts_with('{'))
    }

    fn refuse(&self, name: &str) -> Error {
        let name = one_line(&clip(name, 100));
        let problem = match nearest(&name, &self.parameters) {
            _ if name == "user" => "A call's user goes in the header Toolcell-User.".to_owned(),
            Some(guess) => format!("Did you mean `{guess}`? This route has {}.", self.parameters.join(", ")),
            None => "This route has none.".to_owned(),
        };
        let message = format!("`{name}` is an unknown query parameter. {problem}");
        let error = Error::new(ErrorKind::InvalidArguments, &message).with_field(format!("/{name}"), message);
        let errors = self.lists_errors.then(|| json!({"errors": error.fields()}));
        error.with_details(errors.into())
    }
}
