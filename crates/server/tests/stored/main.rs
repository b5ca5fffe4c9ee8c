//! What one release wrote, the next must read.

use std::path::Path;
use std::time::Duration;

use bartizan_event::Time;
use bartizan_policy::Proposal;
use bartizan_server::exclusions;
use bartizan_server::review::{self, Scope};
use bartizan_store::{Bar, Change, Error, Label, Period, Store};

#[path = "../../../store/tests/store/rig.rs"]
mod rig;
use rig::{connect, execute, open};

const VERSION_1: &str = include_str!("version-1.sql");

async fn assert_holds_the_fixture(store: &Store) -> Result<(), bartizan_server::Error> {
    let event = store.event("6f1c09a2e4b7d358").await?.unwrap();
    assert_eq!(event.excerpt().unwrap(), "see <script>alert(1)</script>");
    let exclusion = exclusions::covering(store, &event).await?.unwrap();
    assert_eq!(exclusion.example.unwrap(), "POST /posts/7: <script>alert(1)</script>");
    let century = Period { step: Duration::from_hours(24 * 365), bars: 100 };
    assert_eq!(Bar::sum(&store.traffic(century, Some("default")).await?).requests, 12);
    let report =
        review::report(store, Scope { since: Time(0), latest: 9, most_groups: 9, sites: &[] });
    let group = report.await?.groups.remove(0);
    assert_eq!(group.rule, Some(Proposal::for_event(&group.example)?));

    let feedback = store.feedback().await?.remove(0);
    assert_eq!((feedback.label, &*feedback.value), (Label::Attack, "<script>\0"));
    assert_eq!(store.model_file(&store.promoted().await?.unwrap().id).await?, [1]);
    assert_eq!(store.trial().await?.unwrap().model.name, "new.model");
    assert_eq!(store.differences().await?[0].1.change, Change::WouldPass);
    assert_eq!(Some(store.bans().await?[0].0), event.client);
    assert!(!store.claim("digest", Duration::ZERO).await?);

    let url = store.pages().await?.remove(0).url;
    assert_eq!(store.page_versions(&url).await?[0].0, 1);
    assert_eq!(store.page_file(&url, 1, "html").await?.unwrap(), [3]);
    assert_eq!(store.profile().await?.unwrap().file, [4]);
    assert_eq!(store.sample().await?.unwrap().1, [5]);
    assert_eq!(store.enforced().await?[0].route, "/cart");
    assert_eq!(store.releases().await?[0].change, "coupon was never seen");
    Ok(())
}

async fn definitions(folder: &Path) -> Vec<(String, Option<String>)> {
    let all = sqlx::query_as("SELECT name, sql FROM sqlite_schema ORDER BY name");
    all.fetch_all(&mut connect(folder).await).await.unwrap()
}

#[tokio::test]
async fn version_1_opens_moves_whole_and_ends_with_the_tables_of_a_new_database() {
    let ((old_folder, old), (new_folder, new)) = (open(), open());
    execute(old_folder.path(), VERSION_1).await;
    assert_holds_the_fixture(&old).await.unwrap();

    let copied = old.copy_into(&new).await.unwrap();
    assert_holds_the_fixture(&new).await.unwrap();
    let definitions = [definitions(old_folder.path()).await, definitions(new_folder.path()).await];
    assert_eq!(definitions[0], definitions[1], "add a migration, and never edit one");

    let is_table =
        |sql: &Option<String>| sql.as_ref().is_some_and(|it| it.starts_with("CREATE TABLE"));
    let tables = definitions[1].iter().filter(|(_, sql)| is_table(sql)).map(|(name, _)| name);
    let left = tables.filter(|name| !copied.iter().any(|(table, _)| table == name));
    assert_eq!(Vec::from_iter(left), ["bartizan_versions", "revisions"]);
}

#[tokio::test]
async fn another_kind_or_version_is_named() {
    let (folder, store) = open();
    execute(folder.path(), VERSION_1).await;
    execute(folder.path(), "INSERT INTO bartizan_versions VALUES (999)").await;
    assert!(matches!(store.bans().await, Err(Error::OtherVersion { found: 999, .. })));

    let (folder, store) = open();
    execute(folder.path(), "CREATE TABLE events (theirs TEXT)").await;
    assert!(matches!(store.bans().await, Err(Error::OtherKind)));
}
