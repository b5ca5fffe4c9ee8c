//! Finds the few rules that could match a request, in time that does not grow with their number.
//!
//! Most rules need some word in the path or in a header, or a client from some network. One
//! automaton for each such part of the request looks for the words of all rules at once.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use bartizan_request::is_same_header;
use bartizan_request::target::split_query;
use percent_encoding::percent_decode;

use super::field::{Check, FieldTest, Name, Progress, Zones};
use super::value::{Predicate, Transform};
use super::{Matcher, Test, Tree};
use crate::RequestHead;
use crate::clients::Networks;

/// So few rules are quicker to try one by one.
const FEW: usize = 4;
/// A longer word is no rarer, and makes the automaton larger.
const LONGEST_WORD: usize = 20;
/// The fastest kind of automaton takes about 3 KB for each word.
const MOST_FOR_DFA: usize = 1000;

/// Rules with their index.
pub(crate) struct RuleSet<T> {
    pub(super) rules: Vec<Arc<T>>,
    triggers: Vec<Trigger>,
    /// The rules that need a client from some network, and all of those networks.
    by_client: (Vec<u32>, Networks),
    /// The rules that need nothing which can be looked for.
    unindexed: Vec<u32>,
    /// The tests of those that ask nothing of the head, as every request starts them.
    open: Vec<Progress>,
}

struct Trigger {
    source: Source,
    words: AhoCorasick,
    /// For each word, the rules that need it.
    rules: Vec<Vec<u32>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Source {
    Path,
    HeaderNames,
    Header(String),
}

/// A text that a request may hold in one of its parts.
type Literal = (Source, Vec<u8>);

impl<T: AsRef<Matcher>> RuleSet<T> {
    pub fn new(rules: Vec<Arc<T>>) -> Arc<Self> {
        let is_indexed = rules.len() > FEW;
        let matchers = || rules.iter().map(|rule| T::as_ref(rule));
        let needs = Vec::from_iter(matchers().map(|it| it.needs(&it.root).filter(|_| is_indexed)));
        let mut uses = HashMap::<_, usize>::new();
        for word in needs.iter().flatten().flatten().flat_map(|(source, text)| words(source, text))
        {
            *uses.entry(word).or_default() += 1;
        }

        let mut by_source = BTreeMap::<Source, BTreeMap<Vec<u8>, Vec<u32>>>::new();
        let (mut by_client, mut networks, mut unindexed) = (Vec::new(), Vec::new(), Vec::new());
        let mut open = Vec::new();
        for ((at, matcher), needs) in (0..).zip(matchers()).zip(needs) {
            match (needs, matcher.needed_networks().filter(|_| is_indexed)) {
                (Some(literals), _) => {
                    for (source, text) in literals {
                        let rank =
                            |word: &Vec<u8>| (word.len() < 4, uses[word], Reverse(word.len()));
                        let rarest = words(&source, &text)
                            .min_by_key(rank)
                            .expect("`needs` checks for a word");
                        by_source.entry(source).or_default().entry(rarest).or_default().push(at);
                    }
                }
                (None, Some(own)) => {
                    by_client.push(at);
                    networks.push(own);
                }
                (None, None) => match matcher.open_tests(at) {
                    Some(tests) => open.extend(tests),
                    None => unindexed.push(at),
                },
            }
        }
        let triggers = by_source.into_iter().map(|(source, by_word)| {
            let kind = (by_word.len() <= MOST_FOR_DFA).then_some(AhoCorasickKind::DFA);
            let mut builder = AhoCorasick::builder();
            let words = builder
                .ascii_case_insensitive(true)
                .prefilter(false)
                .kind(kind)
                .build(by_word.keys());
            Trigger {
                source,
                words: words.expect("the words are short"),
                rules: by_word.into_values().collect(),
            }
        });
        let by_client = (by_client, Networks::union(&networks));
        Arc::new(Self { triggers: triggers.collect(), by_client, unindexed, open, rules })
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The rules that could match a past request to this path, in order and with their numbers.
    pub fn for_past_path(&self, path: &str) -> impl Iterator<Item = (usize, &T)> + use<'_, T> {
        let mut found = self.unindexed.clone();
        found.extend(self.open.iter().map(|test| test.rule));
        for trigger in self.triggers.iter().filter(|trigger| trigger.source == Source::Path) {
            trigger.search(path.as_bytes(), &mut found);
        }
        found.sort_unstable();
        found.dedup();
        found.into_iter().map(|at| (at as usize, &*self.rules[at as usize]))
    }

    /// The rules that could match, and the tests of those that need no look at the head.
    pub(super) fn candidates(&self, head: &RequestHead<'_>) -> (Cow<'_, [u32]>, &[Progress]) {
        let (mut found, mut open) = (Vec::new(), &self.open[..]);
        // The query then has a second reading, which only the head shows.
        if !open.is_empty() && head.fragment_start().is_some() {
            found.extend(std::mem::take(&mut open).iter().map(|test| test.rule));
        }
        for trigger in &self.triggers {
            match &trigger.source {
                Source::Path => trigger.search(split_query(head.target).0, &mut found),
                Source::HeaderNames => {
                    head.headers()
                        .for_each(|(name, _)| trigger.search(name.as_bytes(), &mut found));
                }
                Source::Header(own) => {
                    let named = head
                        .headers()
                        .filter(|(name, _)| is_same_header(name.as_bytes(), own.as_bytes()));
                    named.for_each(|(_, value)| trigger.search(value, &mut found));
                }
            }
        }
        let (rules, networks) = &self.by_client;
        if head.client.address().is_some_and(|address| networks.contains(address)) {
            found.extend(rules);
        }
        if found.is_empty() {
            return (Cow::Borrowed(&self.unindexed), open);
        }
        found.extend(&self.unindexed);
        found.sort_unstable();
        found.dedup();
        (Cow::Owned(found), open)
    }
}

impl Trigger {
    fn search(&self, text: &[u8], found: &mut Vec<u32>) {
        if text.len() < self.words.min_pattern_len()
            || !(text.contains(&b'%') || self.words.is_match(text))
        {
            return;
        }
        let decoded = memchr::memchr(b'%', text).map(|_| Vec::from_iter(percent_decode(text)));
        // Text that is encoded twice could hide any word.
        let mut hides_all = decoded.as_ref().is_some_and(|decoded| decoded.contains(&b'%'));
        for hit in [text]
            .into_iter()
            .chain(decoded.as_deref())
            .flat_map(|it| self.words.find_overlapping_iter(it))
        {
            // A text that repeats a word must not fill the memory.
            hides_all |= found.len() > 4096;
            if hides_all {
                break;
            }
            found.extend(&self.rules[hit.pattern()]);
        }
        if hides_all {
            found.extend(self.rules.iter().flatten());
            found.sort_unstable();
            found.dedup();
        }
    }
}

impl Matcher {
    /// Texts of which a request must hold one, for a part of the tree to match.
    fn needs(&self, tree: &Tree<usize>) -> Option<Vec<Literal>> {
        needs(tree, &|&at| {
            let literals = match &self.tests[at] {
                Test::Routes(routes, _) => {
                    routes.iter().map(|it| (Source::Path, it.literal())).collect()
                }
                Test::Field(test) => test.needs()?,
                Test::Methods(..) | Test::Clients(..) => return None,
            };
            literals
                .iter()
                .all(|(source, text): &Literal| words(source, text).next().is_some())
                .then_some(literals)
        })
    }

    /// `None` unless each of its tests waits for a parameter, a file or the body to pass it.
    fn open_tests(&self, rule: u32) -> Option<Vec<Progress>> {
        let open = |(at, test): (usize, &Test)| match test {
            Test::Field(test) if test.needs_streamed_value() => {
                Some(Progress::open(rule, at, test))
            }
            _ => None,
        };
        self.needs_streamed_value.then(|| self.tests.iter().enumerate().map(open).collect())?
    }

    fn needed_networks(&self) -> Option<&Networks> {
        let branches = match &self.root {
            Tree::All(branches) => branches,
            only => std::slice::from_ref(only),
        };
        branches.iter().find_map(|branch| match branch {
            Tree::Leaf(at) if let Test::Clients(clients, _) = &self.tests[*at] => {
                clients.only_networks()
            }
            _ => None,
        })
    }
}

impl FieldTest {
    fn needs(&self) -> Option<Vec<Literal>> {
        let decodings = self.transforms.iter().filter(|&&it| it == Transform::UrlDecode).count();
        let source = match (self.zones, &self.name, &self.check) {
            (Zones::HEADERS, Name::Header(name), Check::Count(range)) if *range.start() > 0 => {
                let longest =
                    name.split(|it: char| !it.is_ascii_alphanumeric()).max_by_key(|it| it.len())?;
                return Some(vec![(Source::HeaderNames, longest.into())]);
            }
            (Zones::PATH, ..) => Source::Path,
            (Zones::HEADER_NAMES, ..) if decodings == 0 => Source::HeaderNames,
            (Zones::COOKIES, Name::Matching(name), Check::Value(_)) => {
                let in_header = |it: &Vec<u8>| (Source::Header("cookie".into()), it.clone());
                return Some(name.literals.as_ref()?.iter().map(in_header).collect());
            }
            (Zones::HEADERS, Name::Header(name), _) => Source::Header(name.clone()),
            _ => return None,
        };
        let Check::Value(test) = &self.check else { return None };
        let keeps_words = |it: &Transform| {
            it.keeps_words() && (*it != Transform::NormalizePath || source == Source::Path)
        };
        self.transforms.iter().all(keeps_words).then_some(())?;
        needs(test, &|predicate| match predicate {
            Predicate::Text(text) => Some(
                text.literals.as_ref()?.iter().map(|it| (source.clone(), it.clone())).collect(),
            ),
            _ => None,
        })
    }
}

fn needs<T>(tree: &Tree<T>, of_leaf: &impl Fn(&T) -> Option<Vec<Literal>>) -> Option<Vec<Literal>> {
    match tree {
        Tree::Leaf(leaf) => of_leaf(leaf),
        Tree::Not(_) => None,
        Tree::Any(branches) => {
            let each: Option<Vec<_>> = branches.iter().map(|it| needs(it, of_leaf)).collect();
            each.map(|each| each.concat())
        }
        // The path is searched anyway, and a long text is a rare one.
        Tree::All(branches) => {
            branches.iter().filter_map(|it| needs(it, of_leaf)).max_by_key(|literals| {
                literals.iter().map(|(source, text)| (*source == Source::Path, text.len())).min()
            })
        }
    }
}

/// The runs of a text that no way of resolving a path or of reading `+` can split or join.
fn words(source: &Source, text: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let is_path = *source == Source::Path;
    let is_break = move |byte: &u8| match is_path {
        true => !(byte.is_ascii_alphanumeric() || b"-_.".contains(byte)),
        false => *byte == b' ',
    };
    let words = text.split(is_break).filter(|run| run.iter().any(|&byte| byte != b'.'));
    words.map(|word| word[word.len().saturating_sub(LONGEST_WORD)..].to_ascii_lowercase())
}
