//! What the operator decides about the profile in force. Every replica follows.

use std::sync::Arc;

use bartizan_profile::{Forgotten, Learner, Profile};
use bartizan_store::{Revision, Store};
use tokio::task::spawn_blocking;

use super::learning::{Result, revise};

/// Accepts a site's new release: what its traffic shows from now on is added to what is known.
pub async fn relearn(store: &Store, site: &str) -> Result<()> {
    let ((current, _), name) = (in_force(store).await?, site.to_owned());
    let change = move |sample: &mut Learner| sample.relearn(&name, &current);
    revise(store, change, true, Revision::Relearned(site.to_owned())).await.map(drop)
}

/// Answers a proposal to relearn: the site has not changed, and what passed is never learned.
pub async fn dismiss(store: &Store, site: &str) -> Result<()> {
    let ((current, is_file), name) = (in_force(store).await?, site.to_owned());
    if !is_file {
        let change = move |sample: &mut Learner| sample.dismiss(&name, &current);
        revise(store, change, false, Revision::Traffic).await?;
    }
    Ok(store.dismiss_release(site).await?)
}

/// Takes one learned thing out of the profile, and what taught it out of the sample.
pub async fn forget(store: &Store, thing: Forgotten) -> Result<()> {
    let (current, is_file) = in_force(store).await?;
    if is_file {
        return Ok(store.amend_profile(current.without(&thing).to_bytes()).await?);
    }
    let change = move |sample: &mut Learner| sample.forget(&thing, &current);
    revise(store, change, true, Revision::Corrected).await.map(drop)
}

/// The profile, and whether it came from a file.
async fn in_force(store: &Store) -> Result<(Arc<Profile>, bool)> {
    let Some(stored) = store.profile().await? else { return Ok(Default::default()) };
    let profile = spawn_blocking(move || Profile::from_bytes(&stored.file)).await??;
    Ok((Arc::new(profile), stored.origin.file_name.is_some()))
}
