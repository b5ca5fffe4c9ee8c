//! Whether a value goes on as SQL, in the place of a number or after a closing quote.

use std::sync::LazyLock;

use super::{Words, is_one_of, words};

static KEYWORDS: LazyLock<Words> = LazyLock::new(|| {
    words(&["sql-word", "sql-logic", "sql-compare", "sql-statement"], "isnull notnull date array")
});
static OPERATORS: LazyLock<Words> = LazyLock::new(|| words(&["sql-logic", "sql-compare"], "limit"));
static STATEMENTS: LazyLock<Words> = LazyLock::new(|| words(&["sql-statement"], "with values"));
static FUNCTIONS: LazyLock<Words> = LazyLock::new(|| words(&["sql-function", "sql-probe"], "abs"));

/// These end a phrase such as `10 or more`, and name no column.
const COMPARATIVES: &str = "more less so fewer over under up above below older newer later earlier \
    higher lower larger smaller bigger better longer shorter greater similar";

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Number,
    Word(&'a [u8]),
    String,
    /// One that only the host query's own quote would close.
    OpenString,
    /// One that runs to the end, and so drops the rest of the host query.
    Comment(u8),
    Symbol(u8),
}

use Token::{Comment, Number, OpenString, String, Symbol, Word};

pub(super) fn breaks_out(value: &[u8], is_new: &dyn Fn(u8) -> bool) -> bool {
    let value = value.to_ascii_lowercase();
    let after_quotes = |quote: u8| {
        // A doubled quote ends no string. One after a backslash does in some databases.
        let ends = [false, true].map(|has_escapes| string_end(&value, quote, has_escapes));
        let is_prose = |end: &usize| !is_new(b' ') && opens_quotation(&value, end - 1);
        ends.into_iter().flatten().filter(|end| !is_prose(end)).any(|end| {
            let rest = tokens(&value[end..]);
            let is_balanced = matches!(rest.last(), Some(OpenString | Comment(_)));
            (is_balanced || rest.contains(&Symbol(b';'))) && continues(&rest, true)
        })
    };
    let is_number_field = is_new(b'a');
    [b'\'', b'"'].into_iter().any(|quote| is_new(quote) && after_quotes(quote))
        || is_number_field && continues(&tokens(&value), false)
        || (is_new(b'(') || is_new(b' ')) && has_query(&tokens(&value))
}

/// Whether the quote `at` and the next one stand around a word of a sentence, as in `the "or" key`.
fn opens_quotation(text: &[u8], at: usize) -> bool {
    let (before, mut parts) = (&text[..at], text[at + 1..].splitn(2, |&byte| byte == text[at]));
    let (Some(inside), Some(after)) = (parts.next(), parts.next()) else { return false };
    !inside.is_empty()
        && inside.trim_ascii() == inside
        && match before {
            [] => after.starts_with(b" "),
            _ => before.ends_with(b" ") && after.first().is_none_or(|it| b" ,.?".contains(it)),
        }
}

/// What no name or word holds, even where the field is a column's name.
fn has_query(tokens: &[Token<'_>]) -> bool {
    tokens.windows(3).any(|next| {
        matches!(
            next,
            [Symbol(b'('), Word(b"select"), _]
                | [Word(b"select"), Symbol(b'*'), Word(b"from")]
                | [Word(b"case"), Word(b"when"), _]
                | [Word(b"union"), Word(b"select"), _]
                | [Word(b"union"), Word(b"all"), Word(b"select")]
        )
    })
}

/// Reads on until an operator has both its operands, or until two operands in a row show prose.
fn continues(tokens: &[Token<'_>], is_quoted: bool) -> bool {
    let mut after_operand = is_quoted;
    for (at, &token) in tokens.iter().enumerate() {
        let rest = &tokens[at + 1..];
        let is_evidence = match (token, rest) {
            (Word(b"isnull" | b"notnull"), _) => after_operand,
            (Word(b"order" | b"group"), [Word(b"by"), ..]) => after_operand,
            (Word(b"union" | b"intersect" | b"except"), [Word(next), ..]) => {
                is_one_of(next, "select all distinct values table")
            }
            (Word(b"union" | b"in"), [Symbol(b'('), ..]) => after_operand,
            (Word(b"in"), _) => false,
            (Word(b"not"), [Word(b"null"), ..]) => after_operand,
            // `terms and conditions`
            (Word(_), [next, ..])
                if at == 1 && is_name(&tokens[0]) && is_name(next) && !is_quoted =>
            {
                false
            }
            (Word(word), _) if after_operand => {
                OPERATORS.contains(word) && starts_with_operand(rest)
            }
            (Word(b"select"), _) => rest.contains(&Word(b"from")),
            (Word(word), [Symbol(b'('), ..]) => FUNCTIONS.contains(word),
            (Symbol(b';'), [Word(word), _, ..]) => STATEMENTS.contains(word),
            // `page=2` and `42<br>` come from broken links.
            (Symbol(b'='), _) if at == 1 && !is_quoted && tokens[0] != Number => false,
            (Symbol(b'<'), [Word(_), Symbol(b'>')]) => false,
            (Symbol(b'=' | b'<' | b'>'), _) => {
                let more = rest.iter().take_while(|it| matches!(it, Symbol(b'=' | b'>'))).count();
                after_operand && starts_with_operand(&rest[more..])
            }
            (Symbol(b'|'), [Symbol(b'|'), rest @ ..])
            | (Symbol(b'&'), [Symbol(b'&'), rest @ ..]) => {
                after_operand && starts_with_operand(rest)
            }
            (Symbol(b'*'), [Number, Symbol(_), Word(_), ..]) => after_operand,
            (Symbol(b'+' | b'-' | b'*' | b'/' | b'%' | b'^' | b'&' | b'|'), [OpenString]) => {
                is_quoted
            }
            (Comment(opener), _) => after_operand && (is_quoted || opener != b'#'),
            _ => false,
        };
        if is_evidence {
            return true;
        }
        after_operand = match (token, rest) {
            (Word(b"not"), _) | (Symbol(b')' | b'!'), _) | (Symbol(b';'), [Comment(_)]) => {
                after_operand
            }
            (Word(word), _) if KEYWORDS.contains(word) => is_one_of(word, "null true false end"),
            (Word(_) | Number, _) if after_operand => return false,
            (Word(_) | Number | String, _) => true,
            (Symbol(b'&'), [Word(_), ..]) if !is_quoted => return false,
            (Symbol(b';' | b'?'), _) => return false,
            _ => false,
        };
    }
    false
}

fn is_name(token: &Token<'_>) -> bool {
    matches!(token, Word(word) if !KEYWORDS.contains(word))
}

fn starts_with_operand(tokens: &[Token<'_>]) -> bool {
    let is_prefix = |token: &&Token<'_>| match token {
        Symbol(symbol) => b"+-~!(@[.\\".contains(symbol),
        other => **other == Word(b"not"),
    };
    match &tokens[tokens.iter().take_while(is_prefix).count()..] {
        [Symbol(b'{'), ..] | [String | OpenString, ..] => true,
        [Word(word)] => !is_one_of(word, COMPARATIVES),
        [Word(word), ..] if KEYWORDS.contains(word) => true,
        // A letter before a string gives its kind: `x'41'`.
        [Word([_]), String | OpenString, ..] => true,
        [Word(_) | Number, Word(next), ..] => KEYWORDS.contains(next),
        [Word(_) | Number, next @ ..] => {
            !matches!(next.first(), Some(Number | String | OpenString))
        }
        _ => false,
    }
}

/// The place after the quote that ends a string, whose text starts `text`.
fn string_end(text: &[u8], quote: u8, has_escapes: bool) -> Option<usize> {
    let mut at = 0;
    loop {
        at += match text.get(at..)? {
            [b'\\', ..] if has_escapes => 2,
            [first, second, ..] if *first == quote && *second == quote => 2,
            [first, ..] if *first == quote => return Some(at + 1),
            _ => 1,
        };
    }
}

/// Without spaces and closed comments. `text` is in lower case.
fn tokens(mut text: &[u8]) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while let [first, rest @ ..] = text {
        let run = |is_part: fn(&u8) -> bool| text.iter().take_while(|it| is_part(it)).count();
        let up_to = |closer: &[u8], unclosed| match memchr::memmem::find(rest, closer) {
            Some(at) => (1 + at + closer.len(), None),
            None => (text.len(), Some(unclosed)),
        };
        let (length, token) = match (first, rest) {
            // MySQL runs what is inside `/*!50000 ... */`.
            (b'/', [b'*', b'!', version @ ..]) => {
                (3 + version.iter().take_while(|it| it.is_ascii_digit()).count(), None)
            }
            (b'*', [b'/', ..]) => (2, None),
            (b'/', [b'*', ..]) => up_to(b"*/", Comment(b'/')),
            (b'#', _) | (b'-', [b'-', ..]) => up_to(b"\n", Comment(*first)),
            (0, _) => (text.len(), Some(Comment(0))),
            (..=b' ', _) => (1, None),
            (b'\'' | b'"' | b'`', _) => match string_end(rest, *first, false) {
                Some(end) => (1 + end, Some(String)),
                None => (text.len(), Some(OpenString)),
            },
            (b'0', [b'x', ..]) => (run(|it| it.is_ascii_hexdigit() || *it == b'x'), Some(Number)),
            (b'0'..=b'9', _) => (run(|it| matches!(it, b'0'..=b'9' | b'.' | b'e')), Some(Number)),
            (b'a'..=b'z' | b'_' | 0x80.., _) => {
                let length = run(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_' | 0x80..));
                (length, Some(Word(&text[..length])))
            }
            _ => (1, Some(Symbol(*first))),
        };
        tokens.extend(token);
        text = &text[length..];
    }
    tokens
}
