//! Keeps notes between conversations. A note's title is its key in the store.

mod search;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use toolcell_sdk::{Context, Error, JsonSchema, Result, Store, plugin};

use crate::search::Found;

/// Even at four bytes a character, a title of this length fits a key of the store.
const MAX_TITLE_CHARS: usize = 128;
const PAGE_SIZE: usize = 200;
/// The index is in every prompt, so it stays small.
const INDEX_TITLES: usize = 50;

/// A note's value in the store. It is an object, so that later releases can add fields.
#[derive(Serialize, Deserialize)]
struct Stored {
    text: String,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Note {
    title: String,
    text: String,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Saved {
    title: String,
    /// Whether there was no note with this title before.
    created: bool,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Titles {
    titles: Vec<String>,
    /// If there are more, the `after` that gives them.
    next_after: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Deleted {
    /// False if there was no such note.
    deleted: bool,
}

#[plugin(keyvalue)]
mod notes {
    /// Saves a note for later conversations. It replaces a note with the same title, unless `append` is set.
    #[tool(destructive)]
    fn save(
        context: &Context,
        /// One line of up to 128 characters that says what the note is about.
        title: &str,
        /// What to remember.
        text: &str,
        /// Add the text to the end of the note, on a new line.
        append: Option<bool>,
    ) -> Result<Saved> {
        let title = valid_title(title)?;
        let mut created = false;
        context.store()?.update(title, |old: Option<Stored>| {
            created = old.is_none();
            let mut kept = match old {
                Some(old) if append == Some(true) => old.text,
                _ => String::new(),
            };
            if !kept.is_empty() && !kept.ends_with('\n') {
                kept.push('\n');
            }
            Ok(Stored { text: kept + text })
        })?;
        Ok(Saved { title: title.to_owned(), created })
    }

    /// Reads a note.
    #[tool(read_only, idempotent)]
    fn get(
        context: &Context,
        /// The note's exact title.
        title: &str,
    ) -> Result<Note> {
        let store = context.store()?;
        let title = valid_title(title)?;
        let Stored { text } = store.get(title)?.ok_or_else(|| missing(&store, title))?;
        Ok(Note { title: title.to_owned(), text })
    }

    /// Lists the titles of the notes in order, 200 at a time.
    #[tool(read_only, idempotent)]
    fn list(
        context: &Context,
        /// Start after this title.
        after: Option<String>,
    ) -> Result<Titles> {
        titles(&context.store()?, &after.unwrap_or_default(), PAGE_SIZE)
    }

    /// Finds the notes that have any of some words in their title or text, and gives the best 20. Case is
    /// ignored.
    #[tool(read_only, idempotent)]
    fn search(
        context: &Context,
        /// Words, or parts of words, with spaces between.
        #[schemars(length(max = 500))]
        query: &str,
    ) -> Result<Found> {
        search::find(&context.store()?, query)
    }

    /// Deletes a note for good.
    #[tool(destructive, idempotent)]
    fn delete(
        context: &Context,
        /// The note's exact title.
        title: &str,
    ) -> Result<Deleted> {
        let store = context.store()?;
        let title = valid_title(title)?;
        let deleted = store.get::<serde::de::IgnoredAny>(title)?.is_some();
        store.delete(title)?;
        Ok(Deleted { deleted })
    }

    /// The titles of the saved notes.
    #[provider(global, media_type = "text/markdown")]
    fn index(context: &Context) -> Result<String> {
        let Titles { titles, next_after } = titles(&context.store()?, "", INDEX_TITLES)?;
        if titles.is_empty() {
            return Ok("No notes are saved.".to_owned());
        }
        let more = if next_after.is_some() { "\n\nThere are more: list or search the notes." } else { "" };
        Ok(format!("Saved notes:\n\n- {}{more}", titles.join("\n- ")))
    }

    /// The text of one note.
    #[provider(uri = "note:///{title}", media_type = "text/plain")]
    fn note(
        context: &Context,
        /// The note's exact title.
        title: &str,
    ) -> Result<String> {
        Ok(get(context, title)?.text)
    }
}

fn valid_title(title: &str) -> Result<&str> {
    let title = title.trim();
    if !(1..=MAX_TITLE_CHARS).contains(&title.chars().count()) || title.contains(char::is_control) {
        let rule = format!("must be one line of 1 to {MAX_TITLE_CHARS} characters");
        return Err(Error::new(format!("a title {rule}")).field("/title", rule));
    }
    Ok(title)
}

fn titles(store: &Store, after: &str, limit: usize) -> Result<Titles> {
    let mut keys = store.keys().skip_while(|key| key.as_deref().is_ok_and(|key| key <= after));
    let titles: Vec<_> = keys.by_ref().take(limit).collect::<Result<_>>()?;
    let next_after = keys.next().transpose()?.and(titles.last().cloned());
    Ok(Titles { titles, next_after })
}

fn missing(store: &Store, title: &str) -> Error {
    let wanted = title.to_lowercase();
    // Only the first keys are compared, since a suggestion is not worth all of a call's fuel.
    let keys = store.keys().map_while(Result::ok).take(2000);
    let nearest = keys.map(|key| (strsim::osa_distance(&wanted, &key.to_lowercase()), key)).min();
    Error::new(match nearest.filter(|(distance, _)| *distance <= wanted.chars().count() / 3) {
        Some((_, nearest)) => format!("there is no note '{title}'; did you mean '{nearest}'?"),
        None => format!("there is no note '{title}'; list or search the notes for its title"),
    })
}
