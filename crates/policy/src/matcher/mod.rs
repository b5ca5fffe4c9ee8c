//! The one request matcher, for exclusions, denials, rate limits and virtual patches.
//!
//! A [`Matcher`] is a tree of tests. Most are decided by the request's head. Those on parameters
//! and files stay open while the body streams by, so the logic has a third value, `None`.

pub(crate) mod field;
mod index;
pub(crate) mod keys;
mod matches;
pub(crate) mod value;

use bartizan_request::path::Readings;
use serde::Deserialize;

use crate::RequestHead;
use crate::bias::Bias;
use crate::clients::Clients;
use crate::pattern::{Comparison, RoutePattern};
use field::FieldTest;
pub(crate) use index::RuleSet;
pub(crate) use matches::{Matches, Parameter};

/// Says which requests a rule is about.
#[derive(Clone, Debug)]
pub(crate) struct Matcher {
    root: Tree<usize>,
    tests: Vec<Test>,
    /// Whether it fails unless some parameter, file or body passes one of its tests.
    needs_streamed_value: bool,
}

/// A [`Matcher`] as it is put together.
pub(crate) type Condition = Tree<Test>;

#[derive(Clone, Debug)]
pub(crate) enum Tree<T> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    Leaf(T),
}

#[derive(Clone, Debug)]
pub(crate) enum Test {
    Methods(Vec<Method>, Bias),
    Routes(Vec<RoutePattern>, Bias),
    Clients(Clients, Bias),
    Field(FieldTest),
}

impl<T> Tree<T> {
    /// `None` while it hangs on a leaf that is not known yet. It asks for no more leaves than it needs.
    pub fn evaluate(&self, leaf: &mut impl FnMut(&T) -> Option<bool>) -> Option<bool> {
        let (branches, decisive) = match self {
            Self::Leaf(test) => return leaf(test),
            Self::Not(inner) => return inner.evaluate(leaf).map(|holds| !holds),
            Self::All(branches) => (branches, false),
            Self::Any(branches) => (branches, true),
        };
        let mut outcome = Some(!decisive);
        for branch in branches {
            match branch.evaluate(leaf) {
                Some(holds) if holds == decisive => return Some(decisive),
                Some(_) => {}
                None => outcome = None,
            }
        }
        outcome
    }

    /// Also takes out each branch that has only one below it.
    fn map<U>(self, convert: &mut impl FnMut(T) -> U) -> Tree<U> {
        match self {
            Self::All(mut one) | Self::Any(mut one) if one.len() == 1 => one.remove(0).map(convert),
            Self::All(all) => Tree::All(all.into_iter().map(|it| it.map(convert)).collect()),
            Self::Any(any) => Tree::Any(any.into_iter().map(|it| it.map(convert)).collect()),
            Self::Not(inner) => Tree::Not(Box::new(inner.map(convert))),
            Self::Leaf(leaf) => Tree::Leaf(convert(leaf)),
        }
    }
}

impl From<Condition> for Matcher {
    fn from(condition: Condition) -> Self {
        let mut tests = Vec::new();
        let root = condition.map(&mut |test| {
            tests.push(test);
            tests.len() - 1
        });
        let fails =
            |&at: &usize| matches!(&tests[at], Test::Field(it) if it.needs_streamed_value());
        let needs_streamed_value =
            root.evaluate(&mut |at| fails(at).then_some(false)) == Some(false);
        Self { root, tests, needs_streamed_value }
    }
}

impl Matcher {
    /// Whether it holds for a past request, of which only the method and the masked path are known.
    /// A parameter that must be absent is taken to have been.
    pub fn matches_recorded(&self, method: &str, path: &str) -> bool {
        let readings = Readings::of(path.as_bytes());
        let outcome = self.root.evaluate(&mut |&at| match &self.tests[at] {
            Test::Methods(methods, bias) => Some(has_method(methods, method, *bias)),
            Test::Routes(routes, Bias::Surely) => {
                Some(routes.iter().any(|it| it.holds_everywhere(&readings, Comparison::Recorded)))
            }
            Test::Routes(routes, bias) => Some(has_route(routes, &readings, *bias)),
            Test::Field(test) => test.wants_absence().then_some(true),
            Test::Clients(..) => None,
        });
        outcome == Some(true)
    }

    /// With its routes moved under a path.
    pub fn under(mut self, prefix: &RoutePattern) -> Self {
        for test in &mut self.tests {
            if let Test::Routes(routes, _) = test {
                routes.iter_mut().for_each(|route| *route = route.under(prefix));
            }
        }
        self
    }

    /// Whether it has no test, and so matches every request.
    pub fn is_unconditional(&self) -> bool {
        self.tests.is_empty()
    }

    pub fn clients(&self) -> impl Iterator<Item = &Clients> {
        self.tests.iter().filter_map(|test| match test {
            Test::Clients(clients, _) => Some(clients),
            _ => None,
        })
    }
}

impl Test {
    /// `None` for a test of fields, which keeps a [`Tally`](field::Tally).
    fn holds_for(&self, head: &RequestHead<'_>) -> Option<bool> {
        Some(match self {
            Self::Methods(methods, bias) => {
                head.is_referer || has_method(methods, head.method, *bias)
            }
            Self::Routes(routes, bias) => has_route(routes, head.readings(), *bias),
            Self::Clients(clients, bias) => head.is_from(clients, *bias),
            Self::Field(_) => return None,
        })
    }
}

fn has_method(methods: &[Method], sent: &str, bias: Bias) -> bool {
    methods.iter().any(|Method(method)| match bias {
        Bias::Surely => method == sent,
        // Applications answer HEAD by running the page's GET handler.
        Bias::Possibly => {
            method.eq_ignore_ascii_case(sent)
                || (method == "GET" && sent.eq_ignore_ascii_case("HEAD"))
        }
    })
}

fn has_route(routes: &[RoutePattern], readings: &Readings<'_>, bias: Bias) -> bool {
    routes.iter().any(|route| match bias {
        Bias::Surely => route.holds_everywhere(readings, Comparison::Exact),
        Bias::Possibly => readings.iter().any(|path| route.matches(path, Comparison::Lax)),
    })
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Method(String);

impl TryFrom<String> for Method {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_word = text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        let method = (is_word && !text.is_empty()).then(|| Self(text.to_ascii_uppercase()));
        method.ok_or("write one method as \"POST\" and several as [\"POST\", \"PUT\"]")
    }
}
