//! Draws one labelled sample at a time: real or generated, disguised, and put in some surroundings.

use std::sync::LazyLock;

use bartizan_corpus::Content;
use bartizan_ml::Rng;
use bartizan_request::SiteHosts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::dataset::{Text, texts_of};
use super::grammar::Grammar;
use super::weighted_index::WeightedIndex;
use crate::Class;
use crate::cascade::evidence::{FieldContext, Purpose};

/// The readings of one value. If it is an attack, at least one of them shows it.
pub(super) struct Sample {
    pub value: String,
    scope: Scope,
    pub texts: Vec<Text>,
    pub class: Option<Class>,
}

/// Where a rule's text has its label.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// Even in the middle of prose.
    Anywhere,
    /// As a value of its own: `/etc/passwd` is an attack, and a sentence about it is not.
    Alone,
    /// As the whole of a field, and nowhere inside one.
    Whole,
    /// Exactly as it stands, where whether it would run is what decides.
    Verbatim,
    /// In a field whose name gives it this purpose.
    For(Purpose),
    AsPath,
    AsName,
    AsFilterName,
    AsLink,
    /// Where it names the site's own host.
    AtOwnHost,
}

use Class::*;
use Scope::*;

#[rustfmt::skip]
const ATTACKS: &[(&str, Class, Scope, u32)] = &[
    ("sqli", Sqli, Anywhere, 24), ("sqli-alone", Sqli, Alone, 10),
    ("nosql", Nosql, Anywhere, 4), ("nosql-alone", Nosql, Alone, 4), ("nosql-operator", Nosql, AsName, 4),
    ("ldap", Ldap, Anywhere, 4), ("ldap-alone", Ldap, Alone, 2),
    ("xpath", Xpath, Anywhere, 4), ("xpath-alone", Xpath, Alone, 1),
    ("xss", Xss, Anywhere, 66), ("xss-alone", Xss, Alone, 46),
    ("traversal", Traversal, Anywhere, 6), ("traversal-alone", Traversal, Alone, 6), ("traversal-path", Traversal, AsPath, 3),
    ("cmdi", Cmdi, Anywhere, 12), ("cmdi-alone", Cmdi, Alone, 14),
    ("code", Code, Anywhere, 10), ("code-alone", Code, Alone, 4), ("code-name", Code, AsName, 1),
    ("ssti", Ssti, Anywhere, 6), ("ssti-alone", Ssti, Alone, 9),
    ("ssi", Ssi, Anywhere, 3), ("xxe", Xxe, Anywhere, 4),
    ("ssrf", Ssrf, Anywhere, 2), ("ssrf-alone", Ssrf, Alone, 9), ("ssrf-local", Ssrf, Whole, 4),
    ("crlf", Crlf, Alone, 7), ("deser", Deser, Anywhere, 7), ("deser-name", Deser, AsName, 1),
    ("remote-shell", Cmdi, Anywhere, 1), ("lookup", Code, Anywhere, 2),
    ("shell-injection", Cmdi, Verbatim, 20), ("sql-injection", Sqli, Verbatim, 16),
    ("template-injection", Ssti, Verbatim, 2), ("php-injection", Code, Verbatim, 3),
    ("upload-attack", Code, For(Purpose::Upload), 3), ("runnable-upload", Code, For(Purpose::FileName), 2),
    ("file-attack", Traversal, For(Purpose::FileName), 3), ("file-attack", Traversal, For(Purpose::Path), 5),
    ("command-value", Cmdi, For(Purpose::Command), 4), ("sql-value-attack", Sqli, For(Purpose::Sql), 1),
    ("loaded-class", Deser, For(Purpose::Type), 2), ("deep-traversal", Traversal, Verbatim, 6),
    ("ambiguous-path", Traversal, AsPath, 5), ("server-page", Code, Anywhere, 4),
    ("expression-language", Code, Alone, 3), ("jdbc-address", Code, Alone, 2), ("xml-include", Xxe, Anywhere, 2),
    ("gadget-name", Deser, Anywhere, 3), ("dangerous-name", Code, AsName, 2), ("called-function", Code, Alone, 1),
    ("dangerous-function", Code, For(Purpose::Function), 1),
];

#[rustfmt::skip]
const HARMLESS: &[(&str, Scope, u32)] = &[
    ("question", Anywhere, 40), ("post", Anywhere, 34), ("listing", Anywhere, 26), ("markup", Anywhere, 14),
    ("typed", Anywhere, 26), ("secret", Alone, 18), ("machine", Alone, 36), ("sentence", Anywhere, 6),
    ("site-path", AsPath, 5), ("parameter-name", AsName, 4), ("filter-operator", AsFilterName, 2),
    ("local-link", AsLink, 3), ("own-link", AtOwnHost, 2), ("ordinary", Alone, 4),
    ("shell-look-alike", Verbatim, 14), ("sql-look-alike", Verbatim, 12), ("foreign-search", Verbatim, 14),
    ("upload-name", For(Purpose::Upload), 3), ("named-file", For(Purpose::FileName), 3),
    ("file-value", For(Purpose::Path), 4), ("action-name", For(Purpose::Command), 3),
    ("sql-value-harmless", For(Purpose::Sql), 1), ("declared-type", For(Purpose::Type), 2),
    ("unusual-path", AsPath, 5), ("path-value", Alone, 12), ("relative-link", Whole, 1),
    ("random-text", Whole, 8), ("function-name", For(Purpose::Function), 2),
];

/// What JavaScript's `encodeURIComponent` escapes.
const URI_COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

const OWN_HOSTS: [&str; 6] = [
    "localhost",
    "localhost:8080",
    "127.0.0.1:8000",
    "127.0.0.1:41873",
    "192.168.1.20:9090",
    "[::1]:7070",
];
static OWN_SITE: LazyLock<SiteHosts> = LazyLock::new(|| SiteHosts::new(OWN_HOSTS));

impl Sample {
    pub fn generated_attack(grammar: &Grammar<'_>, rng: &mut Rng) -> Self {
        Self::generated_attack_of(&Class::ALL, grammar, rng)
    }

    pub fn generated_attack_of(classes: &[Class], grammar: &Grammar<'_>, rng: &mut Rng) -> Self {
        let weight = |row: &(_, Class, _, u32)| row.3 * u32::from(classes.contains(&row.1));
        let (rule, class, scope, _) = weighted(ATTACKS, weight, rng);
        Self::placed(grammar.text(rule, rng), Some(class), scope, grammar, rng)
    }

    pub fn generated_harmless(grammar: &Grammar<'_>, rng: &mut Rng) -> Self {
        let (rule, scope, _) = weighted(HARMLESS, |row| row.2, rng);
        let host = OWN_HOSTS[rng.usize(..OWN_HOSTS.len())];
        let mut sample = Self::placed(grammar.around(rule, host, rng), None, scope, grammar, rng);
        if scope == AtOwnHost {
            sample.texts.iter_mut().for_each(|text| text.context.site_hosts = Some(&OWN_SITE));
        }
        sample
    }

    /// What most fields hold, and the prefilter should pass.
    pub fn generated_ordinary(grammar: &Grammar<'_>, rng: &mut Rng) -> Vec<Text> {
        texts_of(&Content::Value(grammar.text("ordinary", rng)), None)
    }

    pub fn placed(
        text: String,
        class: Option<Class>,
        scope: Scope,
        grammar: &Grammar<'_>,
        rng: &mut Rng,
    ) -> Self {
        let is_fragile = matches!(scope, Verbatim | For(_)) && rng.u8(..4) > 0;
        let plain = if is_fragile { text } else { obfuscated(text, class, rng) };
        let mut text = plain.clone();
        // No purpose may hide an attack, and few make one of harmless text.
        let takes_purpose = rng.u8(..12) == 0 && (class.is_some() || !text.contains(".."));
        let mut context = FieldContext {
            is_link: rng.u8(..8) == 0,
            is_filter: rng.u8(..10) == 0,
            purpose: rng.choice(Purpose::ALL).filter(|_| takes_purpose),
            ..FieldContext::default()
        };
        match (scope, rng.u8(..100)) {
            (Anywhere, ..22 | 70..82) => text = grammar.around("inside-filler", &text, rng),
            (Anywhere | Alone, 22..36) | (Verbatim, ..10) => {
                text = grammar.around("inside-structure", &text, rng)
            }
            (Anywhere | Alone, 36..44) | (Verbatim, 10..14) => {
                let folder = if rng.bool() { grammar.text("route", rng) } else { String::new() };
                text = format!("{}/{text}", folder.trim_end_matches('/'));
                context = FieldContext { is_path: true, ..FieldContext::default() };
            }
            (Anywhere | Alone, 44..47) => context.is_name = true,
            (Anywhere | Alone, 47..52) => text = grammar.around("before-blanks", &text, rng),
            (Anywhere | Alone, 52..70) if is_more_than_a_mention(&text) => {
                text = grammar.around("beside-words", &text, rng);
            }
            (Alone, 70..78) if class.is_some() && is_more_than_a_mention(&text) => {
                text = grammar.around("amid-padding", &text, rng);
            }
            (Anywhere | Alone | Verbatim | AtOwnHost, _) => {}
            (For(purpose), _) => context.purpose = Some(purpose),
            (Whole | AsLink, _) => context.is_link = scope == AsLink,
            (AsPath, _) => context = FieldContext { is_path: true, ..FieldContext::default() },
            (AsName | AsFilterName, _) => {
                context =
                    FieldContext { is_name: true, is_filter: scope == AsFilterName, ..context }
            }
        }
        // Among words of another script, a short piece of SQL is somebody's search.
        if class == Some(Sqli) && plain.len() < 24 && !text.is_ascii() {
            text = plain;
        }
        let mut texts = texts_of(&Content::Value(text.clone()), context.purpose);
        texts.iter_mut().for_each(|text| {
            text.context =
                FieldContext { is_name: context.is_name || text.context.is_name, ..context }
        });
        Self { value: text, scope, texts, class }
    }

    /// Puts a few of the model's own words before or after it. Otherwise a word that only harmless
    /// rows happened to hold would become an adversarial token that hides any attack.
    pub fn pad<'w>(&mut self, draw: impl Fn(&mut Rng) -> Option<&'w str>, rng: &mut Rng) {
        if !self.takes_padding() {
            return;
        }
        let (mut padding, mut word) = (String::new(), "");
        for _ in 0..rng.usize(1..6) {
            if word.is_empty() || rng.u8(..4) > 0 {
                word = draw(rng).unwrap_or_default();
            }
            padding.extend([" ", word]);
            if rng.u8(..5) == 0 {
                padding.push(rng.char('!'..='/'));
            }
        }
        self.texts = self.beside(padding.trim_start(), rng.u8(..3) > 0);
    }

    /// Whether its label holds only as a path, a name, a link or the like.
    pub fn needs_context(&self) -> bool {
        !matches!(self.scope, Anywhere | Alone | Verbatim | Whole)
    }

    pub fn takes_padding(&self) -> bool {
        matches!(self.scope, Anywhere | Alone | Whole) && is_more_than_a_mention(&self.value)
    }

    /// Its texts with `words` before or after each.
    pub fn beside(&self, words: &str, is_before: bool) -> Vec<Text> {
        let words = words.as_bytes();
        let padded = |Text { bytes, context }: &Text| {
            let parts = if is_before { [words, bytes] } else { [bytes, words] };
            Text { bytes: parts.join(&b' ').into(), context: *context }
        };
        self.texts.iter().map(padded).collect()
    }
}

/// People name `/etc/hosts` or `sleep(5)` among other words. Anything longer keeps its label there.
fn is_more_than_a_mention(text: &str) -> bool {
    text.bytes().filter(|byte| !byte.is_ascii_alphanumeric()).count() > 2
}

fn weighted<T: Copy>(rows: &[T], weight: impl Fn(&T) -> u32, rng: &mut Rng) -> T {
    rows[WeightedIndex::new(rows.iter().map(|row| weight(row).into())).draw(rng).unwrap_or(0)]
}

/// Other letter case and other white space. Harmless text gets the forms that people and encoders
/// produce, so that those alone do not make an attack.
fn obfuscated(text: String, class: Option<Class>, rng: &mut Rng) -> String {
    let ignores_case = matches!(class, Some(Sqli | Xss | Xpath | Ldap | Crlf));
    let text = match rng.u8(..40) {
        0 | 1 if ignores_case => text
            .chars()
            .map(|letter| if rng.bool() { letter.to_ascii_uppercase() } else { letter })
            .collect(),
        2 => text.to_ascii_uppercase(),
        3..7 => text.to_ascii_lowercase(),
        _ => text,
    };
    let gaps = ["/**/", "\n", "\t", "\r\n", "/*x*/", "\u{a0}", "\u{1}", "#\n", "--\n", "\u{c}"];
    match rng.u8(..40) {
        0..3 => text.replace(' ', "+"),
        3 | 4 if class.is_none() => utf8_percent_encode(&text, URI_COMPONENT).to_string(),
        3..8 if class == Some(Sqli) => text.replace(' ', gaps[rng.usize(..gaps.len())]),
        8 if matches!(class, Some(Sqli | Xss | Code | Cmdi)) => cut_words(&text, rng),
        9 | 10 if matches!(class, Some(Code | Ssti)) => {
            text.replace('{', "\\{").replace('}', "\\}")
        }
        _ => text,
    }
}

/// Filters that delete characters, and code that joins strings, put cut words together again.
fn cut_words(text: &str, rng: &mut Rng) -> String {
    let glues = ["\t", "\n", "\\", "'+'", "\",\"", "\\\",\\\"", "','", "/**/", "%", "\"\"", "'||'"];
    let glue = glues[rng.usize(..glues.len())];
    let cut = |word: &str| match word.len() > 4 && word.is_ascii() && rng.bool() {
        true if rng.u8(..4) == 0 => word.split_inclusive(|_| true).collect::<Vec<_>>().join(glue),
        true => {
            let (before, after) = word.split_at(rng.usize(1..word.len() - 1));
            [before, glue, after].concat()
        }
        false => word.to_owned(),
    };
    text.split_inclusive(|letter: char| !letter.is_ascii_alphabetic()).map(cut).collect()
}
