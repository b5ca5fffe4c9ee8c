//! The list of what one version of a page runs and where it sends.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::code::{Behaviour, Code};
use super::{address, payment};
use crate::hash::secure;
use crate::html::{Page, clip};

/// How many of a page's first pictures count as its main ones.
const MAIN_PICTURES: usize = 3;

/// The response headers that limit what a page may do, or send the visitor elsewhere.
const SECURITY_HEADERS: [&str; 9] = [
    "content-security-policy",
    "strict-transport-security",
    "x-frame-options",
    "x-content-type-options",
    "referrer-policy",
    "permissions-policy",
    "cross-origin-opener-policy",
    "access-control-allow-origin",
    "refresh",
];

/// What a page runs, and where it sends data and money.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    pub(super) items: Vec<Item>,
}

/// The kinds of [`Item`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A script that is loaded from an address.
    Script,
    /// A script in the page itself.
    InlineScript,
    /// An attribute such as `onsubmit`, or a `javascript:` address.
    Handler,
    /// A frame or an embedded object.
    Frame,
    /// Where a form is sent.
    Form,
    /// A `meta` refresh, or a `base` that moves every relative address.
    Redirect,
    /// A security header.
    Header,
    /// An IBAN, a wallet address or a payment provider's key.
    Payment,
    /// One of the first pictures that is no teaser.
    Picture,
}

/// One entry of an [`Inventory`]. Its text may be an attacker's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// What it is.
    pub kind: Kind,
    /// Its address, the start of its code, or a header's name and value.
    pub name: String,
    /// The hosts that its code names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// Stays the same when the item is edited, or gets a new version in its address.
    pub(super) key: u64,
    /// A hash of its content. Zero if it has none, or that was not fetched.
    pub(super) content: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) behaviour: Option<Behaviour>,
}

/// What is kept of a fetched script or picture.
#[derive(Debug)]
pub struct Content {
    hash: u64,
    behaviour: Option<Behaviour>,
    hosts: Vec<String>,
}

impl Content {
    /// Summarises a script. Comments, spacing and numbers such as a build's time are left out.
    pub fn script(source: &str) -> Self {
        let code = Code::of(source);
        let accounts: String = code.accounts.iter().map(String::as_str).collect();
        let hosts = Vec::from_iter(code.hosts.iter().cloned());
        let parts =
            [&code.structure().to_le_bytes(), &code.words().to_le_bytes(), accounts.as_bytes()];
        let hash = secure(&[&parts.concat(), hosts.join(" ").as_bytes()]);
        Self { hash, behaviour: Some(code.behaviour), hosts }
    }

    /// Summarises a picture.
    pub fn picture(bytes: &[u8]) -> Self {
        Self { hash: secure(&[bytes]), behaviour: None, hosts: Vec::new() }
    }

    /// Equal for contents that a baseline does not tell apart.
    pub fn hash(&self) -> u64 {
        self.hash
    }
}

impl Inventory {
    /// Lists what the HTML shows. Headers and the contents of other files are added afterwards.
    pub fn of(page: &Page) -> Self {
        let (references, mut list) = (&page.references, Builder::default());
        let main_pictures = Vec::from_iter(references.pictures.iter().take(MAIN_PICTURES).cloned());
        for (kind, addresses) in
            [(Kind::Script, &references.scripts), (Kind::Picture, &main_pictures)]
        {
            let mut seen = HashSet::new();
            for address in addresses.iter().filter(|address| seen.insert(*address)) {
                let address = &address::rebased(address, references.base.as_deref());
                let mut named = Code::default();
                named.read_address(address.split_once('?').map_or("", |(_, query)| query));
                let containers = named.hosts.iter().filter(|id| id.starts_with("GTM-"));
                let identity = place(address) + &String::from_iter(containers.map(String::as_str));
                list.add_numbered(Item::new(kind, address, &identity));
            }
        }
        let text: String = page.blocks.iter().flat_map(|block| [&block.text, " "]).collect();
        let texts = references.values.iter().chain([&text]);
        let mut accounts: BTreeSet<_> = texts.flat_map(|text| payment::find(text, false)).collect();
        for (kind, sources) in [
            (Kind::InlineScript, &references.inline_scripts),
            (Kind::Handler, &references.handlers),
        ] {
            let mut codes: Vec<_> = sources.iter().map(|source| Code::of(source)).collect();
            join_streams(&mut codes);
            for (source, mut code) in sources.iter().zip(codes) {
                accounts.append(&mut code.accounts);
                list.add_code(kind, source, code);
            }
        }
        for address in &references.frames {
            let identity = address::host(address).unwrap_or_else(|| place(address));
            list.add(Item::new(Kind::Frame, address, &identity));
        }
        for (target, is_sensitive) in &references.forms {
            // Search and comment forms come and go. Only where secrets are sent does the path matter.
            let identity = if *is_sensitive {
                place(target) + " "
            } else {
                address::host(target).unwrap_or_default()
            };
            let item = Item::new(
                Kind::Form,
                if target.is_empty() { "the page itself" } else { target },
                &identity,
            );
            list.add(Item { content: u64::from(*is_sensitive), ..item });
        }
        for address in references.refreshes.iter().chain(&references.base) {
            list.add(Item::new(Kind::Redirect, address, &place(address)));
        }
        accounts.iter().for_each(|account| list.add(Item::new(Kind::Payment, account, account)));
        list.add(Item::header("content-security-policy (meta)", &references.policy));
        for item in &mut list.items {
            item.hosts.sort();
            item.hosts.dedup();
        }
        Self { items: list.items }
    }

    /// Adds the security headers. `header` gives a response header's value, or an empty one.
    pub fn add_headers(&mut self, header: impl Fn(&str) -> String) {
        self.items.extend(SECURITY_HEADERS.map(|name| Item::header(name, &header(name))));
    }

    /// The scripts and pictures whose content can be [added](Self::add_contents), by address.
    pub fn files(&self) -> impl Iterator<Item = (Kind, &str)> {
        let files = self.items.iter().filter(|item| item.is_file());
        files.map(|item| (item.kind, item.name.as_str()))
    }

    /// Adds what was fetched: one entry for each of [`files`](Self::files), in their order.
    pub fn add_contents<'a>(&mut self, contents: impl IntoIterator<Item = Option<&'a Content>>) {
        for (item, content) in self.items.iter_mut().filter(|item| item.is_file()).zip(contents) {
            if let Some(Content { hash, behaviour, hosts }) = content {
                (item.content, item.behaviour, item.hosts) = (*hash, *behaviour, hosts.clone());
            }
        }
    }

    /// Everything that the page has, by kind. Headers that it lacks are left out.
    pub fn items(&self) -> Vec<&Item> {
        let is_present = |item: &&Item| item.kind != Kind::Header || item.name.contains(": ");
        let mut items: Vec<_> = self.items.iter().filter(is_present).collect();
        items.sort_by_key(|item| item.kind as u8);
        items
    }
}

impl Item {
    fn new(kind: Kind, name: &str, identity: &str) -> Self {
        let key = secure(&[kind.as_str().as_bytes(), identity.as_bytes()]);
        let name = clip(name.trim(), if name.starts_with("data:") { 60 } else { 2000 }).to_owned();
        Self { kind, name, hosts: Vec::new(), key, content: 0, behaviour: None }
    }

    /// Nonces, hashes and the queries of report addresses differ from one response to the next.
    fn header(name: &str, value: &str) -> Self {
        let words = value.split_inclusive([' ', ';', ',']).map(|word| {
            let varies = ["'nonce-", "'sha256-", "'sha384-", "'sha512-"]
                .into_iter()
                .find(|it| word.starts_with(it));
            match (varies, word.split_once('?')) {
                (Some(start), _) => format!("{start}…' "),
                (None, Some((address, _))) => format!("{address}?… "),
                (None, None) => word.to_owned(),
            }
        });
        let mut words: Vec<_> = words.collect();
        words.dedup();
        let value = words.concat();
        let shown =
            if value.is_empty() { name.to_owned() } else { format!("{name}: {}", value.trim()) };
        Self {
            content: secure(&[value.trim().as_bytes()]),
            ..Self::new(Kind::Header, &shown, name)
        }
    }

    /// As JSON for people and their programs, without the hashes of its stored form.
    pub fn listed(&self) -> serde_json::Value {
        let Self { kind, name, hosts, .. } = self;
        serde_json::json!({"kind": kind, "name": name, "hosts": hosts, "fetched": self.is_fetched()})
    }

    /// Whether it is a script or a picture at an address of its own.
    pub fn is_file(&self) -> bool {
        matches!(self.kind, Kind::Script | Kind::Picture)
    }

    /// Whether it is a file whose content was fetched, so that a change to that would be noticed.
    pub fn is_fetched(&self) -> bool {
        self.is_file() && self.content != 0
    }
}

impl Kind {
    /// Its name in a sentence.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::InlineScript => "inline script",
            Self::Handler => "event handler",
            Self::Frame => "frame",
            Self::Form => "form target",
            Self::Redirect => "redirect",
            Self::Header => "header",
            Self::Payment => "payment account",
            Self::Picture => "picture",
        }
    }
}

/// Frameworks stream a page's data as a run of scripts that each pass on one long string, cut at
/// any byte. Its hosts are read from the whole, so that half a name is not taken for one.
fn join_streams(codes: &mut [Code]) {
    let is_chunk = |code: &Code| code.behaviour.is_passive() && code.is_one_call_with_text();
    for run in
        codes.chunk_by_mut(|a, b| is_chunk(a) && is_chunk(b) && a.structure() == b.structure())
    {
        if run.len() > 1 {
            let mut whole = Code::default();
            whole.read_text(
                &String::from_iter(run.iter().map(|code| code.last_text.as_str())),
                false,
                0,
            );
            run.iter_mut().for_each(|code| code.hosts.clear());
            run[0].hosts = whole.hosts;
        }
    }
}

/// The host and the pattern of the path.
fn place(address: &str) -> String {
    address::host(address).unwrap_or_default() + &address::pattern(address)
}

#[derive(Default)]
struct Builder {
    items: Vec<Item>,
    /// By key and content, each item's index.
    indexes: HashMap<(u64, u64), usize>,
    counts: HashMap<u64, u32>,
}

impl Builder {
    /// Items that are alike become one.
    fn add(&mut self, item: Item) {
        let index = *self.indexes.entry((item.key, item.content)).or_insert(self.items.len());
        match self.items.get_mut(index) {
            Some(first) => first.hosts.extend(item.hosts),
            None => self.items.push(item),
        }
    }

    /// Items that are alike stay apart, so that a second one is an addition.
    fn add_numbered(&mut self, item: Item) {
        let count = self.counts.entry(item.key).and_modify(|count| *count += 1).or_default();
        self.items.push(Item { key: item.key.wrapping_add(2 * u64::from(*count)), ..item });
    }

    fn add_code(&mut self, kind: Kind, source: &str, code: Code) {
        let is_passive = code.behaviour.is_passive();
        if is_passive
            && code.hosts.is_empty()
            && (kind == Kind::Handler || code.behaviour.calls == 0)
        {
            return;
        }
        let words: Vec<_> = clip(source.trim(), 400).split_whitespace().collect();
        let item = Item::new(kind, clip(&words.join(" "), 100), &code.opening().to_string());
        let (content, behaviour) = (code.structure(), Some(code.behaviour));
        self.add(Item { content, behaviour, hosts: code.hosts.into_iter().collect(), ..item });
    }
}
