//! False alarms and misses that the operator confirmed. They outlive their events.

use bartizan_event::Class;
use serde::{Deserialize, Serialize};

use crate::sql::storable;
use crate::{Error, Event, Result, Store, Time};

/// An event keeps this much of a field on each side of its evidence. With less, the field ended there.
const MARGIN: usize = 32;

/// What the operator says that a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    /// Harmless.
    Benign,
    /// An attack.
    Attack,
}

/// As JSON, a labelled value that `train` reads.
#[derive(Clone, Debug, Serialize)]
pub struct Feedback {
    /// The operator's verdict.
    pub label: Label,
    /// The attack's class, if it is known.
    pub class: Option<String>,
    /// The text, with secrets masked.
    pub value: String,
    /// The id of the event that it came from, or else one of its own.
    pub id: String,
    /// When it was confirmed.
    pub time: Time,
}

/// Why a model cannot learn a label from an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unteachable {
    /// The profile or a rule decided, or the field was a password.
    #[error("this event holds no text that a model could learn from")]
    NoText,
    /// Secrets were taken out of its text.
    #[error(
        "this event holds the field's text only with parts masked, so a model would learn another \
         text. Exclude the field, or give the real text: `bartizan feedback LABEL --value TEXT`"
    )]
    Masked,
    /// Its text goes on beyond what was kept.
    #[error(
        "this event holds only an excerpt of the field, so a model that learned it could still block \
         the whole. Exclude the field, or give the whole text: `bartizan feedback benign --value TEXT`"
    )]
    Cut,
}

impl Label {
    /// The text of an event that would teach a model this label. An excerpt of an attack is an
    /// attack, but a harmless text may be flagged again in the part that was cut off.
    pub fn text_of(self, event: &Event) -> std::result::Result<String, Unteachable> {
        let (finding, text) = event.finding().zip(event.excerpt()).ok_or(Unteachable::NoText)?;
        let context = &finding.context;
        // The evidence of a value that the profile helped to block is a sentence about it.
        if context.flagged.iter().any(|(_, class)| *class == Class::Anomaly) {
            return Err(Unteachable::NoText);
        }
        if text.contains("***") || finding.field.starts_with("cookie") && text.contains('*') {
            return Err(Unteachable::Masked);
        }
        let is_cut = context.before.len().max(context.after.len()) >= MARGIN;
        if self == Self::Benign && is_cut { Err(Unteachable::Cut) } else { Ok(text) }
    }

    fn named(name: &str) -> Self {
        if name == Self::Attack.as_str() { Self::Attack } else { Self::Benign }
    }

    /// The name in JSON and in the database.
    pub fn as_str(self) -> &'static str {
        ["benign", "attack"][self as usize]
    }
}

impl Store {
    /// Labels an event's text, for later training.
    pub async fn confirm(&self, event: &Event, label: Label) -> Result<()> {
        self.add_feedback(&Feedback {
            label,
            class: (label == Label::Attack).then(|| event.kind().to_owned()),
            value: label.text_of(event).map_err(|why| Error::refused(why.to_string()))?,
            id: event.id.clone(),
            time: Time::now(),
        })
        .await
    }

    /// Stores a labelled value. A later label for the same id replaces an earlier one.
    pub async fn add_feedback(&self, feedback: &Feedback) -> Result<()> {
        const ADD: &str = "INSERT INTO feedback VALUES ($1, $2, $3, $4, $5) ON CONFLICT (id)
            DO UPDATE SET time = excluded.time, label = excluded.label, class = excluded.class";
        let add = sqlx::query(ADD).bind(&feedback.id).bind(feedback.time.0);
        let add =
            add.bind(feedback.label.as_str()).bind(feedback.class.clone().unwrap_or_default());
        add.bind(storable(&feedback.value)).execute(self.pool().await?).await?;
        Ok(())
    }

    /// Every labelled value, the newest first.
    pub async fn feedback(&self) -> Result<Vec<Feedback>> {
        const ALL: &str = "SELECT id, time, label, class, value FROM feedback ORDER BY time DESC";
        let read =
            |(id, time, label, class, value): (String, i64, String, String, String)| Feedback {
                label: Label::named(&label),
                class: Some(class).filter(|class| !class.is_empty()),
                value: value.replace('␀', "\0"),
                id,
                time: Time(time),
            };
        Ok(sqlx::query_as(ALL).fetch_all(self.pool().await?).await?.into_iter().map(read).collect())
    }

    /// What the operator said of an event.
    pub async fn label(&self, event: &str) -> Result<Option<Label>> {
        let label = sqlx::query_scalar("SELECT label FROM feedback WHERE id = $1").bind(event);
        let label: Option<String> = label.fetch_optional(self.pool().await?).await?;
        Ok(label.as_deref().map(Label::named))
    }

    /// Removes a labelled value.
    pub async fn retract(&self, id: &str) -> Result<()> {
        let retract = sqlx::query("DELETE FROM feedback WHERE id = $1").bind(storable(id));
        match retract.execute(self.pool().await?).await?.rows_affected() {
            0 => Err(Error::refused(format!("nothing was confirmed under the id {id:?}"))),
            _ => Ok(()),
        }
    }
}
