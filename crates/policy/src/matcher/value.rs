//! Tests of one value.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use bartizan_detect::{Class, Detector};
use bartizan_request::Field;
use bartizan_request::path::Readings;
use base64::Engine as _;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use memchr::memmem::Finder;
use percent_encoding::percent_decode;
use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::hir::literal::Extractor;

use super::{Tree, has_route};
use crate::bias::Bias;
use crate::pattern::RoutePattern;

/// A rule has already singled the value out, so half of the usual score will do.
const SUSPECT: f32 = Detector::THRESHOLD / 2.0;

pub(crate) type ValueTest = Tree<Predicate>;

#[derive(Clone, Debug)]
pub(crate) enum Predicate {
    Text(Text),
    Routes(Vec<RoutePattern>, Bias),
    /// Text that is no number counts as 0.
    Number(RangeInclusive<i64>),
    Attack(Class),
}

/// Where in a value a literal must stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Anchor {
    Equals,
    Prefix,
    Suffix,
    Contains,
}

/// Literals or a pattern. It matches in time linear in the value.
#[derive(Clone, Debug)]
pub(crate) struct Text {
    engine: Engine,
    /// No shorter value matches.
    pub shortest: usize,
    /// Every match holds one of them. `None` if no such list is known.
    pub literals: Option<Vec<Vec<u8>>>,
    /// Whether a piece of a value can be searched in place of the whole.
    pub is_search: bool,
}

#[derive(Clone, Debug)]
enum Engine {
    /// With whether it ignores case. Comparing one text takes a tenth of a pattern's time.
    Compare(Anchor, Vec<u8>, bool),
    Find(Box<Finder<'static>>),
    Regex(Regex),
}

impl Text {
    pub fn literal(anchor: Anchor, texts: &[String], ignores_case: bool) -> Self {
        let engine = match (anchor, texts) {
            (Anchor::Contains, [one]) if !ignores_case => {
                Engine::Find(Box::new(Finder::new(one).into_owned()))
            }
            (Anchor::Equals | Anchor::Prefix | Anchor::Suffix, [one]) => {
                Engine::Compare(anchor, one.clone().into(), ignores_case)
            }
            _ => Engine::Regex(any_of(anchor, texts, ignores_case)),
        };
        Self {
            engine,
            shortest: texts.iter().map(String::len).min().unwrap_or(0),
            literals: Some(texts.iter().map(|text| text.clone().into()).collect()),
            is_search: anchor == Anchor::Contains,
        }
    }

    /// Classes such as `\w` are those of ASCII, and `.` matches any byte, a line break too.
    pub fn pattern(pattern: &str) -> Result<Self, regex::Error> {
        let regex = RegexBuilder::new(pattern).unicode(false).dot_matches_new_line(true).build()?;
        let parsed =
            regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern);
        let parsed = parsed.ok();
        let shortest = parsed.as_ref().and_then(|it| it.properties().minimum_len()).unwrap_or(0);
        let literals = parsed.and_then(|parsed| {
            let starts = Extractor::new().extract(&parsed);
            Some(starts.literals()?.iter().map(|it| it.as_bytes().to_vec()).collect())
        });
        Ok(Self { engine: Engine::Regex(regex), shortest, literals, is_search: true })
    }

    #[inline]
    pub fn matches(&self, value: &[u8]) -> bool {
        let Some(spare) = value.len().checked_sub(self.shortest) else { return false };
        match &self.engine {
            Engine::Compare(anchor, text, ignores_case) => {
                let part = match anchor {
                    Anchor::Prefix => &value[..text.len()],
                    Anchor::Suffix => &value[spare..],
                    _ => value,
                };
                if *ignores_case { part.eq_ignore_ascii_case(text) } else { part == text }
            }
            Engine::Find(finder) => finder.find(value).is_some(),
            Engine::Regex(regex) => regex.is_match(value),
        }
    }
}

fn any_of(anchor: Anchor, texts: &[String], ignores_case: bool) -> Regex {
    let escaped = |text: &String| String::from_iter(text.bytes().map(|it| format!("\\x{it:02x}")));
    let choices = Vec::from_iter(texts.iter().map(escaped)).join("|");
    let pattern = match anchor {
        // An empty class matches nothing, as an empty list must.
        _ if texts.is_empty() => "[a&&b]".to_owned(),
        Anchor::Equals => format!("^(?:{choices})$"),
        Anchor::Prefix => format!("^(?:{choices})"),
        Anchor::Suffix => format!("(?:{choices})$"),
        Anchor::Contains => choices,
    };
    let mut builder = RegexBuilder::new(&pattern);
    let built =
        builder.unicode(false).case_insensitive(ignores_case).size_limit(usize::MAX).build();
    built.expect("escaped literals always compile")
}

impl ValueTest {
    pub fn admits(&self, value: &[u8], detector: &Detector) -> bool {
        self.evaluate(&mut |predicate| Some(predicate.admits(value, detector))) == Some(true)
    }
}

impl Predicate {
    fn admits(&self, value: &[u8], detector: &Detector) -> bool {
        match self {
            Self::Text(text) => text.matches(value),
            Self::Routes(routes, bias) => has_route(routes, &Readings::of(value), *bias),
            Self::Number(range) => range
                .contains(&str::from_utf8(value).ok().and_then(|it| it.parse().ok()).unwrap_or(0)),
            Self::Attack(class) => {
                let mut is_found = false;
                detector.examine(&Field::of_value(value), SUSPECT, &mut |hit| {
                    is_found |= hit.class == *class
                });
                is_found
            }
        }
    }
}

/// A change to a value before it is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transform {
    Lowercase,
    Uppercase,
    Trim,
    UrlDecode,
    NormalizePath,
    Base64Decode,
    HtmlEntityDecode,
    Length,
}

impl Transform {
    pub fn apply(self, value: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
        const BASE64: GeneralPurpose = GeneralPurpose::new(
            &base64::alphabet::STANDARD,
            GeneralPurposeConfig::new()
                .with_decode_padding_mode(DecodePaddingMode::Indifferent)
                .with_decode_allow_trailing_bits(true),
        );
        Cow::Owned(match self {
            Self::Lowercase if !value.iter().any(u8::is_ascii_uppercase) => return value,
            Self::UrlDecode if !value.iter().any(|byte| matches!(byte, b'%' | b'+')) => {
                return value;
            }
            Self::Lowercase => value.to_ascii_lowercase(),
            Self::Uppercase => value.to_ascii_uppercase(),
            Self::Trim => value.trim_ascii().to_vec(),
            Self::UrlDecode => {
                let spaced =
                    Vec::from_iter(value.iter().map(|&it| if it == b'+' { b' ' } else { it }));
                percent_decode(&spaced).collect()
            }
            Self::NormalizePath => normalized(&value),
            Self::Base64Decode => {
                let unwrapped = value.iter().copied().filter(|byte| !b"\r\n".contains(byte));
                let mut digits = Vec::from_iter(
                    unwrapped.take_while(|it| it.is_ascii_alphanumeric() || b"+/".contains(it)),
                );
                // One digit alone holds no whole byte.
                digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
                BASE64.decode(digits).unwrap_or_default()
            }
            Self::HtmlEntityDecode => {
                html_escape::decode_html_entities(&String::from_utf8_lossy(&value))
                    .into_owned()
                    .into()
            }
            Self::Length => value.len().to_string().into(),
        })
    }

    /// Whether the result is no longer than the value, and each of its words stands in the value
    /// too, or in its percent-decoded form.
    pub fn keeps_words(self) -> bool {
        !matches!(self, Self::Base64Decode | Self::HtmlEntityDecode | Self::Length)
    }
}

/// Without `//`, `/./` and `a/../`. Unlike a request's path, a value can be relative, and then keeps
/// the `..` that it starts with.
fn normalized(path: &[u8]) -> Vec<u8> {
    let (is_absolute, mut kept) = (path.starts_with(b"/"), Vec::<&[u8]>::new());
    for segment in path.split(|&byte| byte == b'/') {
        match (segment, kept.last()) {
            (b"" | b".", _) => {}
            (b"..", None) if is_absolute => {}
            (b"..", Some(&last)) if last != b".." => _ = kept.pop(),
            _ => kept.push(segment),
        }
    }
    let slash = |is_there: bool| if is_there { &b"/"[..] } else { b"" };
    [slash(is_absolute), &kept.join(&b'/'), slash(path.ends_with(b"/") && !kept.is_empty())]
        .concat()
}
