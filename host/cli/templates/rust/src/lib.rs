use toolcell_sdk::{Error, Result, plugin};

#[plugin]
mod tools {
    /// Greets someone by name.
    #[tool(read_only)]
    fn greet(
        /// Whom to greet.
        name: &str,
    ) -> Result<String> {
        if name.trim().is_empty() {
            return Err(Error::new("there is nobody to greet").field("/name", "must not be empty"));
        }
        Ok(format!("Hello, {name}!"))
    }
}

#[test]
fn a_greeting_needs_a_name() {
    assert_eq!(tools::greet("Ada"), Ok("Hello, Ada!".to_owned()));
    assert!(tools::greet(" ").is_err());
}
