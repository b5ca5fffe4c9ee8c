//! Pages that a server sends with status 200 when it has not got the real one.

use super::{Cause, mentions};
use crate::html::Page;

/// `had_text` says whether the real page is known to have text.
pub(super) fn find(page: &Page, had_text: bool) -> Option<Cause> {
    let length = page.text_length();
    let opening =
        page.body().take(if length < 400 { 20 } else { 2 }).map(|block| block.text.as_str());
    let opening = opening.chain([page.title()]).collect::<Vec<_>>().join(" ").to_lowercase();
    // A page that links to much else is a site's own, whatever it mentions.
    let is_bare = length < 2500 && (had_text || page.addresses.len() < 8 && length < 1000);
    if is_bare && mentions("challenge", &opening) > 0 {
        Some(Cause::Challenge)
    } else if is_bare && mentions("error", &opening) > 0 {
        Some(Cause::ErrorPage)
    } else {
        let shows_nothing = length == 0 && page.media == 0 && page.redirects.is_empty();
        (shows_nothing && (had_text || page.scripts == 0)).then_some(Cause::Empty)
    }
}
