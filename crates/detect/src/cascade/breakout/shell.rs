//! Whether a value would start a second program, if it were pasted into a command line.

use std::sync::LazyLock;

use super::{Words, is_one_of, words};

static COMMANDS: LazyLock<Words> =
    LazyLock::new(|| words(&["command", "rare-command"], "env command builtin trap coproc"));

/// Commands that a sentence may go on with.
const ENGLISH: &str = "at cat copy cut date file find free head host last less link mail make more \
    net paste service set sleep sort start tail test time top touch type who yes";
/// What may stand before a command.
const KEYWORDS: &str = "! { if elif while until then else do";
/// Syntax that only a script has. Inside its constructs, any word may be a program.
const CONSTRUCTS: [&str; 17] = [
    "(){",
    "() {",
    "()(",
    "() (",
    "function ",
    "((",
    ";fi",
    "; fi",
    "\nfi\n",
    ";done",
    "; done",
    "\ndone",
    "esac",
    "<<<",
    "$0 ",
    "``",
    "\\\n",
];

const SEPARATORS: &[u8] = b";|&\n`";

pub(super) fn breaks_out(value: &[u8], is_new: &dyn Fn(u8) -> bool) -> bool {
    let substitutes =
        |pair: &[u8]| matches!(pair, b"$(" | b"<(" | b">(") && (is_new(pair[0]) || is_new(pair[1]));
    // A lone backtick is an apostrophe.
    let has_backticks = memchr::memchr_iter(b'`', value).nth(1).is_some();
    let is_separator = |byte: &u8| SEPARATORS.contains(byte) && (has_backticks || *byte != b'`');
    let first = value.iter().position(|byte| is_separator(byte) && is_new(*byte));
    let starts_command = |rest: &[u8]| {
        let separators = rest.iter().filter(|it| is_separator(it));
        let mut commands = separators.zip(rest[1..].split(is_separator));
        commands.any(|(&separator, command)| {
            runs(command) && (is_new(b' ') || !is_prose(separator, command))
        })
    };
    value.windows(2).any(substitutes)
        || first.is_some_and(|at| has_construct(&value[at..]) || starts_command(&value[at..]))
}

fn has_construct(text: &[u8]) -> bool {
    CONSTRUCTS.iter().any(|construct| {
        memchr::memmem::find_iter(text, construct).any(|at| {
            // `; fi` is a word of its own, and `; finally` is not.
            let next = text.get(at + construct.len());
            !construct.ends_with(char::is_alphabetic)
                || !next.is_some_and(|it| it.is_ascii_alphabetic())
        })
    })
}

/// Whether the text between two separators names a program.
fn runs(command: &[u8]) -> bool {
    let words = command.split(|byte| b" \t\r()".contains(byte)).filter(|word| !word.is_empty());
    let mut words = words.peekable();
    while let Some(word) = words.next() {
        let program = word.split(|byte| b"<>".contains(byte)).next().unwrap_or_default();
        let name_length =
            program.iter().take_while(|it| it.is_ascii_alphanumeric() || **it == b'_').count();
        let is_assignment = name_length > 0 && program.get(name_length) == Some(&b'=');
        let is_redirection = program != word && program.iter().all(u8::is_ascii_digit);
        if is_assignment || is_redirection || is_one_of(word, KEYWORDS) {
            continue;
        }
        let is_computed =
            program.windows(2).any(|pair| pair[0] == b'$' && !pair[1].is_ascii_digit())
                || program.starts_with(b"/") && program.iter().any(|it| b"?*[".contains(it))
                || program.contains(&b'{') && program.windows(2).any(|pair| pair == b"..");
        let has_option = matches!(words.peek(), Some([b'-', b'a'..=b'z' | b'-', ..]));
        return is_computed
            || program.starts_with(b"./")
            || has_option && program.iter().all(u8::is_ascii_lowercase)
            || COMMANDS.contains(&name(program)[..]);
    }
    false
}

/// A word as the shell would spell it, without its folder: `/bin/"i"\d`, `i$9d`, `i{d,}` and `{id,-a}` are `id`.
fn name(word: &[u8]) -> Vec<u8> {
    let has_list = word.contains(&b',') && word.contains(&b'}');
    let word = match word {
        [b'{', rest @ ..] if has_list => {
            rest.split(|&it| it == b',').find(|it| !it.is_empty()).unwrap_or(rest)
        }
        [b'/' | b'.', ..] => word.rsplit(|&it| it == b'/').next().unwrap_or(word),
        _ => word,
    };
    let dropped: &[u8] = if has_list { b"\\'\"${}," } else { b"\\'\"$" };
    let is_kept = |&at: &usize| !dropped.contains(&word[at]) && (at == 0 || word[at - 1] != b'$');
    (0..word.len()).filter(is_kept).map(|at| word[at]).collect()
}

/// As in `dog & cat` or `thanks; more to follow`.
fn is_prose(separator: u8, command: &[u8]) -> bool {
    let words = Vec::from_iter(command.split(|&byte| byte == b' ').skip(1));
    command.starts_with(b" ")
        && is_one_of(words[0], ENGLISH)
        && (separator == b'&' || words.len() > 2)
        && words.iter().all(|word| word.iter().all(u8::is_ascii_alphanumeric))
}
