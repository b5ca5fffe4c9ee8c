//! What is stored about sites: the modes that they were switched to, and how they are served.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::event::json;
use crate::sql::storable;
use crate::{Result, Store, Topic};

impl Store {
    /// By the site's name. The store keeps a mode as JSON, and does not read it.
    pub async fn modes<M: DeserializeOwned>(&self) -> Result<BTreeMap<String, M>> {
        let rows = sqlx::query_as("SELECT site, mode FROM modes").fetch_all(self.pool().await?);
        let read = |(site, mode): (String, String)| Ok((site, serde_json::from_str(&mode)?));
        rows.await?.into_iter().map(read).collect()
    }

    /// Switches a site in every process. `None` returns it to its configured mode.
    pub async fn set_mode(&self, site: &str, mode: Option<impl Serialize>) -> Result<()> {
        const SET: &str =
            "INSERT INTO modes VALUES ($1, $2) ON CONFLICT (site) DO UPDATE SET mode = $2";
        let set = match mode {
            Some(mode) => sqlx::query(SET).bind(storable(site)).bind(json(&mode)),
            None => sqlx::query("DELETE FROM modes WHERE site = $1").bind(storable(site)),
        };
        let mut change = self.begin().await?;
        set.execute(&mut *change).await?;
        self.publish(change, &[Topic::OVERRIDES]).await
    }

    /// What the latest `serve` described itself as.
    pub async fn deployment<D: DeserializeOwned>(&self) -> Result<Option<D>> {
        let text = sqlx::query_scalar("SELECT description FROM deployment");
        let text: Option<String> = text.fetch_optional(self.pool().await?).await?;
        Ok(text.as_deref().map(serde_json::from_str).transpose()?)
    }

    /// Replaces that description. Each site in `renamed` takes its exclusions and its mode along.
    pub async fn set_deployment(
        &self,
        deployment: &impl Serialize,
        renamed: &[(&str, &str)],
    ) -> Result<()> {
        const SET: &str = "INSERT INTO deployment VALUES (1, $1)
            ON CONFLICT (slot) DO UPDATE SET description = $1";
        const MOVES: [&str; 2] = [
            "UPDATE exclusions SET site = $2, revision = revision + 1
                WHERE site = $1 AND rule NOT IN (SELECT rule FROM exclusions WHERE site = $2)",
            "UPDATE modes SET site = $2 WHERE site = $1 AND $2 NOT IN (SELECT site FROM modes)",
        ];
        let mut change = self.begin().await?;
        sqlx::query(SET).bind(json(deployment)).execute(&mut *change).await?;
        if renamed.is_empty() {
            return Ok(change.commit().await?);
        }
        for (old, new) in renamed {
            for statement in MOVES {
                let rename = sqlx::query(statement).bind(storable(old)).bind(storable(new));
                rename.execute(&mut *change).await?;
            }
        }
        self.publish(change, &[Topic::EXCLUSIONS, Topic::OVERRIDES]).await
    }
}
