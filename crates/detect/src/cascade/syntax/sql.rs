//! Parses a value as the continuation of a SQL condition, after a number or inside quotes. It would
//! run if operands and operators alternate to its end, and the quotes come out even.

use super::{Injection, Kind, Signature, SyntaxError};
use crate::cascade::lexicon::{Role, Roles};
use crate::cascade::vocabulary::{Spelling, Vocabulary};

// The bits are part of the model format.
const OR: u32 = 1;
/// `AND`, `WHERE` or `HAVING`.
const AND: u32 = 1 << 1;
const NOT: u32 = 1 << 2;
pub const COMPARISON: u32 = 1 << 3;
/// `LIKE`, `IS`, `IN` or the like.
const PREDICATE: u32 = 1 << 4;
/// A comparison or a predicate after `OR` or `AND`.
pub const CONDITION: u32 = 1 << 5;
const ARITHMETIC: u32 = 1 << 6;
/// `TRUE`, `NULL` or the like.
const NAMED_CONSTANT: u32 = 1 << 7;
const STRING: u32 = 1 << 8;
pub const CALL: u32 = 1 << 9;
/// A function or table that only probes use, such as `pg_sleep`.
const PROBE: u32 = 1 << 10;
pub const SELECT: u32 = 1 << 11;
pub const SET_OPERATION: u32 = 1 << 12;
pub const STACKED: u32 = 1 << 13;
/// `ORDER BY`, `LIMIT`, `CASE` or the like.
pub const CLAUSE: u32 = 1 << 14;
const INNER_COMMENT: u32 = 1 << 15;
/// A comment drops the rest of the application's query.
pub const FINAL_COMMENT: u32 = 1 << 16;
/// The application's own quote closes the last string.
const OPEN_STRING: u32 = 1 << 17;
const CLOSES_BRACKET: u32 = 1 << 18;
/// `OR` or `AND` is followed by a constant.
pub const CONSTANT_OPERAND: u32 = 1 << 19;
/// It names no column, where prose would seem to.
pub const ONLY_CONSTANTS: u32 = 1 << 20;
/// `||` or `&&`, which random text holds far more often than the words.
const SYMBOLIC_LOGIC: u32 = 1 << 21;
/// An operator or a number that prose does not use, such as `<>` or `XOR`.
const RARE_OPERATOR: u32 = 1 << 22;
/// Several of `OR` and `AND`.
const CHAIN: u32 = 1 << 23;
/// A sign or a bracket follows `OR` or `AND`.
const PREFIXED_OPERAND: u32 = 1 << 24;
/// The application's number is replaced by zero or a negative one, so that it selects nothing itself.
const NO_ROW: u32 = 1 << 25;

/// What `text` would add to a query if it were pasted inside `host_quote`, and how many bytes were parsed.
pub fn read(
    text: &[u8],
    host_quote: Option<u8>,
    vocabulary: &Vocabulary,
) -> (Option<Injection>, usize) {
    let start = host_quote.map_or(Some(0), |quote| memchr::memchr(quote, text).map(|at| at + 1));
    let Some(start) = start else { return (None, 0) };
    let opens_quotation = (start < 2 || !is_in_name(text[start - 2]))
        && !matches!(text[start..], [] | [..=b' ' | b')', ..] | [b'/', b'*', ..]);
    let mut parser = Parser {
        text,
        at: start,
        host_quote,
        vocabulary,
        kind: host_quote
            .map(|_| if opens_quotation { Kind::SqlInQuotation } else { Kind::SqlAfterQuote }),
        last: if host_quote.is_some() { Last::String } else { Last::Operator },
        is_mysql: false,
        may_alias: false,
        depth: 0,
        call: None,
        features: ONLY_CONSTANTS
            | (NO_ROW * u32::from(matches!(text, [b'0', b' ', ..] | [b'-', b'1'..=b'9', ..]))),
    };
    let mut mysql = Parser { is_mysql: true, ..parser };
    let mut is_valid = parser.expression().is_ok();
    let mut parsed = parser.at - start;
    if !is_valid && parser.has(INNER_COMMENT | FINAL_COMMENT) {
        is_valid = mysql.expression().is_ok();
        (parser, parsed) = (mysql, parsed + mysql.at - start);
    }
    let query = parser.kind.filter(|_| is_valid).map(|kind| Injection {
        signature: Signature { kind, word: 0, features: parser.features },
        bytes: start.saturating_sub(1)..parser.at,
    });
    (query, parsed)
}

impl Injection {
    /// Whether it is more than what ordinary values parse as, such as `a-1` or `x=2`.
    pub fn is_telling(&self) -> bool {
        let mut telling = OR | AND | SYMBOLIC_LOGIC | PREDICATE | SELECT | STACKED | CLAUSE | PROBE;
        if matches!(self.signature.kind, Kind::SqlAfterQuote | Kind::SqlInQuotation) {
            telling |= COMPARISON | ARITHMETIC | FINAL_COMMENT;
        }
        self.signature.features & telling != 0
    }
}

/// What came last, apart from spaces and comments.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Operator,
    Logic,
    Semicolon,
    Operand,
    Name,
    String,
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    /// The quote that the application puts around the value.
    host_quote: Option<u8>,
    vocabulary: &'a Vocabulary,
    /// Without a quote, the first operand decides it.
    kind: Option<Kind>,
    last: Last,
    /// There `--` starts a comment only before a space.
    is_mysql: bool,
    /// In a select list or a `FROM`, a name after an operand is its alias.
    may_alias: bool,
    depth: usize,
    /// The depth outside the function whose arguments it is in. Many functions have keywords of
    /// their own, as in `substring(a from 1 for 2)`, so there any word may follow an operand.
    call: Option<usize>,
    features: u32,
}

fn require(is_valid: bool) -> Result<(), SyntaxError> {
    is_valid.then_some(()).ok_or(SyntaxError)
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80
}

impl Parser<'_> {
    fn is_after_operand(&self) -> bool {
        matches!(self.last, Last::Operand | Last::Name | Last::String)
    }

    fn has(&self, features: u32) -> bool {
        self.features & features != 0
    }

    /// The position after the next `closer` from `from` on.
    fn past(&self, from: usize, closer: &[u8]) -> Option<usize> {
        memchr::memmem::find(&self.text[from..], closer).map(|at| from + at + closer.len())
    }

    fn skip(&mut self, is_member: impl Fn(u8) -> bool) {
        self.at += self.text[self.at..].iter().take_while(|&&byte| is_member(byte)).count();
    }

    fn expression(&mut self) -> Result<(), SyntaxError> {
        loop {
            let (at, is_complete) =
                (self.at, self.is_after_operand() || self.last == Last::Semicolon);
            let comment_end = match self.text[at..] {
                [] => return require(is_complete && self.host_quote.is_none()),
                [0, ..] => None,
                [1..=b' ', ..] => {
                    self.at += 1;
                    continue;
                }
                // MySQL runs what is inside `/*!50000 ... */`.
                [b'/', b'*', b'!', ..] => Some(
                    at + 3
                        + self.text[at + 3..]
                            .iter()
                            .take_while(|byte| byte.is_ascii_digit())
                            .count(),
                ),
                [b'*', b'/', ..] if self.has(INNER_COMMENT) => Some(at + 2),
                [b'/', b'*', ..] => self.past(at + 2, b"*/"),
                [b'-', b'-', b'!'..=0xff, ..] if self.is_mysql => {
                    self.punctuation()?;
                    continue;
                }
                [b'#', ..] | [b'-', b'-', ..] => self.past(at, b"\n"),
                [b'$', ..] if !self.is_after_operand() => {
                    self.dollar_string()?;
                    continue;
                }
                [quote @ (b'\'' | b'"' | b'`'), ..] => {
                    // Strings in a row are joined.
                    require(
                        !self.is_after_operand() || self.last == Last::String || self.may_alias,
                    )?;
                    let Some(end) = self.past(at + 1, &[quote]) else {
                        self.operand(Last::String, OPEN_STRING);
                        self.at = self.text.len();
                        return require(self.host_quote == Some(quote));
                    };
                    self.operand(Last::String, STRING);
                    self.at = end;
                    continue;
                }
                [first, ..] => {
                    if is_in_name(first) { self.word() } else { self.punctuation() }?;
                    continue;
                }
            };
            self.at = comment_end.unwrap_or(self.text.len());
            self.features |= if comment_end.is_some() { INNER_COMMENT } else { FINAL_COMMENT };
            if comment_end.is_none() {
                return require(is_complete);
            }
        }
    }

    /// PostgreSQL's `$tag$text$tag$`.
    fn dollar_string(&mut self) -> Result<(), SyntaxError> {
        let start = self.at;
        self.at += 1;
        self.skip(|byte| byte.is_ascii_alphabetic());
        require(self.has(OR | AND | SELECT) && self.text.get(self.at) == Some(&b'$'))?;
        self.at = self.past(self.at + 1, &self.text[start..=self.at]).ok_or(SyntaxError)?;
        self.operand(Last::String, STRING | RARE_OPERATOR);
        Ok(())
    }

    fn operand(&mut self, operand: Last, features: u32) {
        let is_name = operand == Last::Name;
        self.kind.get_or_insert(if is_name { Kind::OtherSql } else { Kind::SqlAfterNumber });
        self.features |=
            features | (CONSTANT_OPERAND * u32::from(self.last == Last::Logic && !is_name));
        self.last = operand;
    }

    fn operator(&mut self, features: u32) {
        let is_logic = features & (OR | AND) != 0;
        if self.has(OR | AND) {
            self.features |= CHAIN * u32::from(is_logic);
            self.features |= CONDITION * u32::from(features & (COMPARISON | PREDICATE) != 0);
        }
        self.features |= features | (PREFIXED_OPERAND * u32::from(self.last == Last::Logic));
        self.may_alias &= !is_logic;
        // A sign or a bracket leaves an operand the first after its `OR`.
        if is_logic || self.last != Last::Logic {
            self.last = if is_logic { Last::Logic } else { Last::Operator };
        }
    }

    fn punctuation(&mut self) -> Result<(), SyntaxError> {
        let (rest, after) = (&self.text[self.at..], self.is_after_operand());
        require(self.last != Last::Semicolon)?;
        self.at += 1;
        match (rest, after) {
            ([b';', ..], true) => self.last = Last::Semicolon,
            ([b'(' | b'[', ..], _) => {
                require(!after || self.last == Last::Name || self.may_alias)?;
                self.depth += 1;
                self.operator(0);
            }
            // An ODBC escape, such as `{fn now()}`, is its last operand.
            ([b'{', ..], false) => {
                self.skip(|byte| byte <= b' ');
                match self.text.get(self.at) {
                    Some(b'`') => self.at = self.past(self.at + 1, b"`").ok_or(SyntaxError)?,
                    Some(&first) if is_in_name(first) => self.skip(is_in_name),
                    _ => return Err(SyntaxError),
                }
                self.depth += 1;
                self.operator(RARE_OPERATOR);
            }
            ([b')' | b']' | b'}', ..], _) => {
                let before = self.text[..self.at - 1].trim_ascii_end();
                require(after || matches!(before.last(), Some(b'(' | b'[')))?;
                self.features |= CLOSES_BRACKET * u32::from(self.depth == 0);
                self.depth = self.depth.saturating_sub(1);
                self.call = self.call.filter(|&outside| outside < self.depth);
                self.last = Last::Operand;
            }
            ([b'|', b'|', ..] | [b'&', b'&', ..], true) => {
                self.at += 1;
                self.operator(SYMBOLIC_LOGIC);
            }
            // Operators on arrays and JSON.
            ([b'@' | b'-', b'>', ..] | [b'<', b'@', ..] | [b'@', b'@' | b'?', ..], true)
                if self.has(OR | AND | SELECT) =>
            {
                self.at += 1 + usize::from(rest.get(2) == Some(&b'>'));
                self.operator(COMPARISON);
            }
            ([b'\\', b'N', ..], false) => {
                self.at += 1;
                self.operand(Last::Operand, NAMED_CONSTANT);
            }
            ([b'=' | b'<' | b'>' | b'~', ..] | [b'!', b'=' | b'~', ..], true) => {
                let start = self.at - 1;
                self.skip(|byte| b"=<>~".contains(&byte));
                let is_rare = match &self.text[start..self.at] {
                    b"=" | b"==" | b"<" | b">" | b"<=" | b">=" | b"!=" | b"~" | b"<<" | b">>" => {
                        false
                    }
                    b"<>" | b"<=>" | b"!~" | b"~~" | b"=~" | b"<~" | b">~" => true,
                    _ => return Err(SyntaxError),
                };
                self.operator(COMPARISON | (RARE_OPERATOR * u32::from(is_rare)));
            }
            ([b':', b':' | b'=', ..], true) => {
                self.at += 1;
                self.operator(RARE_OPERATOR);
            }
            ([b'*', ..], false) => {
                require(self.has(SELECT | CALL))?;
                self.last = Last::Operand;
            }
            ([b'.', b'0'..=b'9', ..], false) => {}
            ([b'.', ..], true) if self.last != Last::Operand => self.operator(0),
            ([b',', ..], true) => {
                require(self.depth > 0 || self.has(SELECT | STACKED | CLAUSE))?;
                self.may_alias = self.has(SELECT);
                self.operator(0);
            }
            ([b'%' | b'^' | b'&' | b'|' | b'*', ..], true) if self.has(OR) => {
                self.operator(ARITHMETIC | RARE_OPERATOR)
            }
            ([b'+' | b'-' | b'*' | b'/' | b'%' | b'^' | b'&' | b'|', ..], true) => {
                self.operator(ARITHMETIC)
            }
            ([b'+' | b'-' | b'@', ..], false) => self.operator(0),
            ([b'!' | b'~', ..], false) => self.operator(NOT),
            _ => return Err(SyntaxError),
        }
        Ok(())
    }

    /// A number ends where its digits do, so `1.0or` is two words.
    fn number(&mut self) -> Result<(), SyntaxError> {
        require(!self.is_after_operand() && self.last != Last::Semicolon)?;
        // Nobody writes a quantity in hexadecimal or with an exponent.
        let mut features = 0;
        if self.text[self.at..].starts_with(b"0x") {
            features = RARE_OPERATOR;
            self.at += 2;
            self.skip(|byte| byte.is_ascii_hexdigit());
        }
        self.skip(|byte| byte.is_ascii_digit());
        self.at += usize::from(self.text.get(self.at) == Some(&b'.'));
        self.skip(|byte| byte.is_ascii_digit());
        if let [b'e' | b'E', b'0'..=b'9', ..] = self.text[self.at..] {
            features = RARE_OPERATOR;
            self.at += 1;
            self.skip(|byte| byte.is_ascii_digit());
        }
        self.operand(Last::Operand, features);
        Ok(())
    }

    /// Steps over the next word if it is `expected`.
    fn eat(&mut self, expected: &str) -> bool {
        let mut ahead = *self;
        ahead.skip(|byte| byte <= b' ');
        let start = ahead.at;
        ahead.skip(is_in_name);
        let is_next = self.text[start..ahead.at].eq_ignore_ascii_case(expected.as_bytes());
        self.at = if is_next { ahead.at } else { self.at };
        is_next
    }

    fn word(&mut self) -> Result<(), SyntaxError> {
        let (start, after) = (self.at, self.is_after_operand());
        if self.text[start].is_ascii_digit() {
            return self.number();
        }
        self.skip(is_in_name);
        let mut lower = [0; 13];
        let lower = &mut lower[..(self.at - start).min(13)];
        lower.copy_from_slice(&self.text[start..start + lower.len()]);
        lower.make_ascii_lowercase();
        let is_call = self.text[self.at..].trim_ascii_start().starts_with(b"(");
        let id = self.vocabulary.find(Spelling::of(self.text, start, self.at));
        let roles = id.map_or(Roles::default(), |id| self.vocabulary.roles(id));
        let is_in_statement = self.has(SELECT | STACKED);
        let is_before_string = self.text[self.at..].trim_ascii_start().starts_with(b"'");
        let opens_statement = roles.has(Role::SqlStatement) || lower == b"with";
        if self.last == Last::Semicolon || (self.kind.is_none() && opens_statement) {
            require(opens_statement)?;
            self.features |= STACKED * u32::from(self.kind.is_some());
            self.kind.get_or_insert(Kind::OtherSql);
            self.may_alias = true;
            self.operator(SELECT * u32::from(lower == b"select"));
            return Ok(());
        }
        let features = match (&*lower, after) {
            (b"or", true) => OR,
            (b"xor", true) => OR | RARE_OPERATOR,
            (b"and" | b"where" | b"having", true) => AND,
            (b"on", true) if is_in_statement => AND,
            (b"not", true) if self.eat("null") => return self.postfix(PREDICATE),
            (b"not", true) => return Ok(()),
            (b"not", false) => NOT,
            (b"like" | b"is" | b"between", true) => PREDICATE,
            (b"in", true) if is_call => PREDICATE,
            (b"glob" | b"regexp" | b"rlike" | b"ilike", true) => PREDICATE | RARE_OPERATOR,
            (b"sounds", true) if self.eat("like") => PREDICATE,
            (b"similar", true) if self.eat("to") => PREDICATE,
            (b"member", true) if self.eat("of") => PREDICATE | RARE_OPERATOR,
            (b"overlaps" | b"match" | b"against", true) if is_call || is_before_string => PREDICATE,
            (b"at", true) if self.eat("time") && self.eat("zone") => RARE_OPERATOR,
            (b"isnull" | b"notnull", true) => return self.postfix(PREDICATE | RARE_OPERATOR),
            (b"div" | b"mod" | b"escape" | b"collate", true) => ARITHMETIC,
            (b"as", true) if is_in_statement || self.depth > 0 || is_call => 0,
            (b"when" | b"then" | b"else", true) | (b"when", false) if self.has(CLAUSE) => 0,
            (b"end" | b"asc" | b"desc", true) if self.has(CLAUSE) => return self.postfix(0),
            (b"order" | b"group", true) if self.eat("by") => CLAUSE,
            (b"limit" | b"offset" | b"procedure", true) | (b"case", false) => CLAUSE,
            (b"union" | b"intersect" | b"except", true) => SET_OPERATION,
            (b"select", false) => SELECT,
            (b"values", _) if is_call => SELECT,
            (b"table", false) if self.has(SET_OPERATION | STACKED) || self.depth > 0 => SELECT,
            (b"with", false) if self.depth > 0 => SELECT,
            (b"from" | b"into" | b"join" | b"set" | b"select", true) if is_in_statement => SELECT,
            (b"distinct", false) if self.eat("from") => RARE_OPERATOR,
            (b"distinct" | b"all" | b"top", false) if self.has(SELECT | SET_OPERATION) => 0,
            (b"exists" | b"any" | b"some", false) if is_call => 0,
            (b"binary", false) => RARE_OPERATOR,
            // The kind of a string, as in `x'41'`.
            (b"x" | b"b" | b"n" | b"e", false) if self.text.get(self.at) == Some(&b'\'') => 0,
            (b"date" | b"time" | b"timestamp" | b"interval" | [b'_', ..], false)
                if is_before_string && self.has(OR | AND | SELECT) =>
            {
                0
            }
            (
                b"true" | b"false" | b"null" | b"current_date" | b"current_time" | b"current_user",
                false,
            ) => {
                // `true or false` is no injection into a number.
                self.kind = self.kind.or((lower != b"null").then_some(Kind::OtherSql));
                self.operand(Last::Operand, NAMED_CONSTANT);
                return Ok(());
            }
            (b"and" | b"or" | b"is" | b"in" | b"to" | b"from" | b"where" | b"as", false)
                if self.call.is_none() =>
            {
                return Err(SyntaxError);
            }
            _ if after && self.call.is_some() => {
                let is_last = self.text[self.at..].trim_ascii_start().starts_with(b")");
                self.last = if is_last { Last::Operand } else { Last::Operator };
                return Ok(());
            }
            _ => {
                require(!after || std::mem::take(&mut self.may_alias))?;
                let is_function = is_call && roles.has_any(&[Role::SqlFunction, Role::SqlProbe]);
                self.call = self.call.or(is_function.then_some(self.depth));
                let is_probe = roles.has(Role::SqlProbe) && (is_call || self.has(SELECT));
                self.features &= !(ONLY_CONSTANTS * u32::from(!is_function));
                self.operand(
                    Last::Name,
                    (CALL * u32::from(is_function)) | (PROBE * u32::from(is_probe)),
                );
                return Ok(());
            }
        };
        self.operator(features);
        self.may_alias |= features & SELECT != 0;
        Ok(())
    }

    fn postfix(&mut self, features: u32) -> Result<(), SyntaxError> {
        self.operator(features);
        self.last = Last::Operand;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Class;
    use crate::cascade::{Cascade, syntax};

    #[test]
    fn only_what_a_database_would_run_is_found() {
        let vocabulary = Cascade::embedded().vocabulary;
        let features = |text: &str| {
            let found = syntax::injections(text.as_bytes(), &vocabulary);
            let sql = found.iter().filter(|one| one.signature.kind.class() == Class::Sqli);
            sql.map(|one| one.signature.features).reduce(|a, b| a | b)
        };
        let padded = format!("{0}'/*{0}*/or '{0}'<>'", "some words ".repeat(100));
        for (text, feature) in [
            ("42 or true", OR | NAMED_CONSTANT | CONSTANT_OPERAND),
            ("42 or not 3 between 4 and 5", NOT | PREDICATE),
            ("42/*a*/or(2)notnull", INNER_COMMENT | CONDITION),
            ("4.0or--1", OR | ONLY_CONSTANTS),
            ("42 AND {`if`2}=2", AND | COMPARISON),
            ("x' OR name GLOB 'a*", OPEN_STRING | RARE_OPERATOR),
            ("x') or ''is not x'41'-- any words", CLOSES_BRACKET | FINAL_COMMENT),
            ("0 union values(1,2)", SET_OPERATION | SELECT),
            ("1 or case when 1 then sleep(5) end", CLAUSE | PROBE),
            ("1;drop table users;--", STACKED),
            ("select a b, count(*) from t where c<>1", SELECT | CALL),
            ("0 or substring('ab' from 1 for 1)='a'", CALL | CONDITION),
            ("0 or cast(1 as double precision)=1", CALL | CONDITION),
            ("' or date '2020-01-01'<now()--", CONDITION | FINAL_COMMENT),
            ("0 or '{1}'::int[]@>$a${1}$a$", CONDITION | RARE_OPERATOR),
            ("with a as (select 1) select * from a", SELECT),
            (&padded, OR | CONDITION | OPEN_STRING),
        ] {
            assert_eq!(features(text).map(|found| found & feature), Some(feature), "{text}");
        }
        for text in [
            "42 or more items",
            "x' or 1=1",
            "sql 注入 or 1=1 原理",
            "it's this or that",
            "a = 1",
            "5 is in stock",
        ] {
            assert_eq!(features(text), None, "{text}");
        }
    }
}
