//! Fills in the scope where a path or a name has `{tenant}` or `{env}`.

use toolcell_catalog::ScopeId;

/// Fills in `{tenant}` and `{env}`, unless another scope would get the same text.
///
/// With `{tenant}_{env}`, tenant `a_b` in `c` would get the same text as tenant `a` in `b_c`.
pub fn fill(text: &str, scope: &ScopeId) -> Result<String, String> {
    let (tenant, env) = (scope.tenant().as_str(), scope.env().as_str());
    for (first, id, second) in [("{tenant}", tenant, "{env}"), ("{env}", env, "{tenant}")] {
        let between = text.split_once(first).and_then(|(_, rest)| rest.split_once(second)).map(|(it, _)| it);
        if between.is_some_and(|between| between.chars().all(|mark| id.contains(mark))) {
            return Err(format!(
                "is withheld, since another scope could spell the same name. Part {first} from {second} \
                 by a character that '{id}' lacks."
            ));
        }
    }
    Ok(spell(text, scope))
}

/// Fills in `{tenant}` and `{env}`, even if another scope would get the same text.
pub fn spell(text: &str, scope: &ScopeId) -> String {
    text.replace("{tenant}", scope.tenant().as_str()).replace("{env}", scope.env().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_scopes_get_one_text() {
        let filled = |text, tenant, env| fill(text, &ScopeId::new(tenant, env).unwrap()).ok();
        assert_eq!(filled("/srv/{tenant}/{env}", "a_b", "c").unwrap(), "/srv/a_b/c");
        assert_eq!(filled("KEY_{tenant}_{env}", "a", "b_c").unwrap(), "KEY_a_b_c");
        assert_eq!(filled("KEY_{tenant}_{env}", "a_b", "c"), None);
        assert_eq!(filled("{env}-{tenant}", "c", "a-b"), None);
        assert_eq!(filled("{tenant}{env}", "a", "b"), None);
    }
}
