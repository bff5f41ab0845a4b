//! End users: which names they may have, and how a name is written in a path.

use std::fmt::Write;

use crate::model::{Digest, Error, Result, TenantId};

const MAX_USER: usize = 256;
/// The longest folder name that is not shortened. File systems allow 255 bytes, and a grant may add some.
const MAX_FOLDER_NAME: usize = 128;
/// The folder of calls without a user. No user gets this name, since a leading `_` is escaped.
const NO_USER_FOLDER: &str = "_scope";

/// Checks a user's name. An empty one is refused, or everyone whose name was lost would share one user's data.
pub fn check_user(user: &str) -> Result<()> {
    if user.is_empty() || user.contains('\0') || user.chars().nth(MAX_USER).is_some() {
        return Err(Error::invalid(format!(
            "a user must be 1 to {MAX_USER} characters, without NUL. Give the user's id, or leave the user out."
        )));
    }
    Ok(())
}

/// Returns what `{user}` stands for in a path. No two users get one name, even where letter case is ignored.
pub fn user_folder(user: Option<&str>) -> String {
    let Some(user) = user else { return NO_USER_FOLDER.to_owned() };
    let mut name = String::new();
    for (index, byte) in user.bytes().enumerate() {
        let is_inside = index > 0 && index + 1 < user.len();
        if byte.is_ascii_lowercase() || byte.is_ascii_digit() || (is_inside && b"-_.@".contains(&byte)) {
            name.push(byte.into());
        } else {
            let _ = write!(name, "%{byte:02X}");
        }
    }
    if name.len() > MAX_FOLDER_NAME {
        name = format!("{}~{}", &name[..MAX_FOLDER_NAME / 4], Digest::of(user));
    }
    name
}

/// A tenant, or one of its users, whose data is erased. It holds only hashes, so that announcing it leaves no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Erasure {
    /// The hash of the tenant's id.
    pub tenant: Digest,
    /// The hash of the user, or `None` for the whole tenant.
    pub user: Option<Digest>,
}

impl Erasure {
    /// Describes the erasure of a tenant, or of one of its users.
    pub fn of(tenant: &TenantId, user: Option<&str>) -> Self {
        Self { tenant: Digest::of(tenant.as_str()), user: user.map(Digest::of) }
    }

    /// Whether the erasure includes what belongs to this tenant and user.
    pub fn covers(&self, tenant: &str, user: Option<&str>) -> bool {
        self.tenant == Digest::of(tenant) && (self.user.is_none() || self.user == user.map(Digest::of))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_user_gets_one_harmless_folder_of_their_own() {
        let (long, longer) = ("é".repeat(255), "é".repeat(256));
        let users = [".", "..", "../a", "a/b", "a\\b", "a", "A", "%41", "a.", "a ", "_scope", &long, &longer];
        let names = users.map(Some).into_iter().chain([None]).map(user_folder);
        let mut seen = HashSet::new();
        for name in names {
            assert!(name.len() <= MAX_FOLDER_NAME && !name.contains(['/', '\\', ' ']), "{name}");
            assert!(!name.starts_with('.') && !name.ends_with('.'), "{name}");
            assert!(seen.insert(name.to_lowercase()), "{name}");
        }
        assert_eq!(user_folder(Some("auth0|123")), "auth0%7C123");
        assert_eq!(user_folder(Some("ada@example.com")), "ada@example.com");
    }

    #[test]
    fn the_limit_counts_characters() {
        assert!(check_user(&"é".repeat(256)).is_ok());
        assert!(["", "a\0", &"a".repeat(257)].iter().all(|user| check_user(user).is_err()));
    }
}
