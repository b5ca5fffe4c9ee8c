//! Queries that are put together at run time. sqlx's own builder writes `?`, which PostgreSQL
//! does not read.

use std::fmt::Write;

use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, Arguments, AssertSqlSafe, Encode, Type};

use crate::connection::Connection;
use crate::{Result, Time};

/// Only constant text enters the statement. Everything else is a bound value.
pub(crate) struct Sql {
    text: String,
    values: AnyArguments,
    /// SQLite looks each numbered value up in a list, which is slow if there are hundreds.
    is_numbered: bool,
}

impl Sql {
    pub fn new(text: &'static str) -> Self {
        Self { text: text.to_owned(), values: AnyArguments::default(), is_numbered: true }
    }

    pub fn push(&mut self, text: &'static str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    pub fn bind<'v>(&mut self, value: impl Encode<'v, Any> + Type<Any>) -> &mut Self {
        self.values.add(value).expect("texts, numbers and bytes always encode");
        match self.is_numbered {
            true => _ = write!(self.text, "${}", self.values.len()),
            false => self.text.push('?'),
        }
        self
    }

    pub fn text(&mut self, value: &str) -> &mut Self {
        self.bind(storable(value))
    }

    /// In brackets, for `IN`. There must be at least one.
    pub fn list<'v>(&mut self, values: impl Iterator<Item = &'v str>) -> &mut Self {
        for (at, value) in values.enumerate() {
            self.push(if at == 0 { "(" } else { ", " }).text(value);
        }
        self.push(")")
    }

    pub fn query(self) -> Query<'static, Any, AnyArguments> {
        sqlx::query_with(AssertSqlSafe(self.text), self.values)
    }
}

/// PostgreSQL's text cannot hold NUL, so it is stored as U+2400, the symbol for NUL.
pub(crate) fn storable(text: &str) -> String {
    text.replace('\0', "␀")
}

/// An empty text stands for nothing known.
pub(crate) fn filled(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

/// So does the time zero.
pub(crate) fn known(time: i64) -> Option<Time> {
    (time != 0).then_some(Time(time))
}

/// Inserts many rows with few statements.
pub(crate) async fn insert_all<T: Sync>(
    connection: &mut Connection,
    (start, end): (&'static str, &'static str),
    rows: &[T],
    write: impl Fn(&mut Sql, &T) + Send,
) -> Result<()> {
    // SQLite keeps its statements prepared, so it gets only two sizes. PostgreSQL pays for each
    // round trip.
    let (at_once, rest_at_once) = if connection.is_sqlite { (16, 1) } else { (200, 200) };
    let (many, rest) = rows.split_at(rows.len() / at_once * at_once);
    for chunk in many.chunks(at_once).chain(rest.chunks(rest_at_once)) {
        let mut sql = Sql { is_numbered: !connection.is_sqlite, ..Sql::new(start) };
        for (at, row) in chunk.iter().enumerate() {
            write(sql.push(if at == 0 { " VALUES (" } else { ", (" }), row);
            sql.push(") ");
        }
        sql.push(end);
        sql.query().execute(&mut *connection).await?;
    }
    Ok(())
}
