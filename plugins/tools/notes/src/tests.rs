use toolcell_sdk::json;

use super::*;

fn with_notes<T: AsRef<str>>(saved: impl IntoIterator<Item = (T, T)>) -> Context<'static> {
    let context = Context::for_test().with_store();
    for (title, text) in saved {
        notes::save(&context, title.as_ref(), text.as_ref(), None).unwrap();
    }
    context
}

#[test]
fn a_note_is_saved_replaced_extended_and_deleted() -> Result<()> {
    let context = Context::for_test().with_store();
    assert!(notes::save(&context, " Plan ", "old", None)?.created);
    assert!(!notes::save(&context, "Plan", "one", None)?.created);
    notes::save(&context, "Plan", "two", Some(true))?;
    assert_eq!(notes::get(&context, "Plan")?.text, "one\ntwo");
    assert_eq!(notes::PLUGIN.provide(&context, "note", json!({"title": "Plan"}))?, "one\ntwo");
    assert_eq!(
        [notes::delete(&context, "Plan")?.deleted, notes::delete(&context, "Plan")?.deleted],
        [true, false]
    );
    assert_eq!(notes::index(&context)?, "No notes are saved.");
    Ok(())
}

#[test]
fn a_failure_says_what_to_do() {
    let context = with_notes([("Shopping list", "milk")]);
    assert!(
        notes::get(&context, "shoping List").unwrap_err().message().contains("did you mean 'Shopping list'")
    );
    assert!(notes::get(&context, "taxes").unwrap_err().message().contains("list or search"));
    for title in [" ", "a\nb", &"x".repeat(129)] {
        assert_eq!(notes::save(&context, title, "", None).unwrap_err().fields()[0].pointer, "/title");
    }
    assert!(notes::save(&context, &"🦀".repeat(128), "", None).is_ok());
    assert!(notes::save(&context, "Shopping list", &"x".repeat(1 << 20), Some(true)).is_err());
    assert_eq!(notes::get(&context, "Shopping list").unwrap().text, "milk");
    assert_eq!(notes::list(&Context::for_test(), None).unwrap_err().kind(), Some("denied"));
}

#[test]
fn lists_are_bounded() -> Result<()> {
    let context = with_notes((0..2 * PAGE_SIZE).map(|number| (format!("n{number:03}"), "text".to_owned())));
    let first = notes::list(&context, None)?;
    let second = notes::list(&context, first.next_after)?;
    assert_eq!((first.titles.len(), second.titles.len()), (PAGE_SIZE, PAGE_SIZE));
    assert_eq!((&*second.titles[0], second.next_after), ("n200", None));
    assert!(notes::index(&context)?.ends_with("- n049\n\nThere are more: list or search the notes."));
    let found = notes::search(&context, "text")?;
    assert_eq!((found.matches.len(), found.total), (20, 2 * PAGE_SIZE));
    Ok(())
}

#[test]
fn a_search_ranks_by_words_and_then_by_title() -> Result<()> {
    let long = format!("{} ÉCLAIR recipe", "İ".repeat(500));
    let context = with_notes([("a", "a recipe"), ("b", &long), ("c", "nothing"), ("recipes", "none yet")]);
    let found = notes::search(&context, "Recipe éclair")?;
    assert_eq!(found.matches.iter().map(|it| &*it.title).collect::<Vec<_>>(), ["b", "recipes", "a"]);
    assert_eq!(found.matches[0].excerpt, format!("{} ÉCLAIR recipe", "İ".repeat(59)));
    assert_eq!(notes::search(&context, " ").unwrap_err().fields()[0].pointer, "/query");
    Ok(())
}
