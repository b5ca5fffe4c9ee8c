//! The shell's grammar of commands, for a value that is pasted in as an argument. A shell runs a line
//! only once all of it has parsed, and stops at the first that does not.

use super::shell_word::{Word, is_metacharacter};
use super::{Injection, Kind, Signature, SyntaxError};
use crate::cascade::lexicon::{Role, Roles};
use crate::cascade::vocabulary::{Spelling, Vocabulary};

// What leads to a command. The bits are part of the model format.
/// It follows `;`, `|` or `&`, and not only a line break.
const CHAINED: u32 = 1;
/// It follows `&&` or `||`.
const CONDITIONAL: u32 = 1 << 1;
pub const SUBSTITUTED: u32 = 1 << 2;
pub const BACKQUOTED: u32 = 1 << 3;
/// It is in an `if`, a loop, a `case` or a function.
pub const COMPOUND: u32 = 1 << 4;
/// As that, and the whole of it is chained to what comes before.
const CHAINED_COMPOUND: u32 = 1 << 5;
const GROUPED: u32 = 1 << 6;
const WRAPPED: u32 = 1 << 7;
/// The value closes the application's quote just before it.
const BREAKS_QUOTE: u32 = 1 << 8;

// How its name is written.
const RARE: u32 = 1 << 9;
/// In several pieces, such as `i''d` or `$a$b`.
pub const OBFUSCATED: u32 = 1 << 10;
pub const IN_BIN: u32 = 1 << 11;
pub const WILDCARD: u32 = 1 << 12;
/// From a variable that the value has set.
pub const ASSIGNED: u32 = 1 << 13;
/// From a command's output or a variable's default, or it is a shell that runs what `echo` prints.
pub const GENERATED: u32 = 1 << 14;

// What follows it.
pub const FIELD_SEPARATOR: u32 = 1 << 15;
const REDIRECTED: u32 = 1 << 16;
pub const OPTION: u32 = 1 << 17;
const PATH: u32 = 1 << 18;
const COMMENT: u32 = 1 << 19;

/// Its name starts with `./`.
pub const RELATIVE: u32 = 1 << 20;
/// It follows `;`, `&&` or `||`, which lists of words are joined with less often than `|` or `&`.
const SEQUENCED: u32 = 1 << 21;

// What the whole value is like.
/// What stands before the first separator is one word at most.
const AFTER_ARGUMENT: u32 = 1 << 22;
/// As that, and the word is a number, an address or a file's name.
const AFTER_DATUM: u32 = 1 << 23;
/// No other part of it is an unknown word in a command's place, as in a list or in prose.
const ONLY_COMMANDS: u32 = 1 << 24;

/// It has an argument or two, which is fewer than a sentence has words.
const FEW_ARGUMENTS: u32 = 1 << 25;

/// An unknown word is worth describing as a command only with one of these.
const UNUSUAL: u32 = SUBSTITUTED
    | BACKQUOTED
    | COMPOUND
    | GROUPED
    | WRAPPED
    | IN_BIN
    | FIELD_SEPARATOR
    | REDIRECTED
    | RELATIVE
    | OPTION;

const MAX_DEPTH: usize = 48;

/// How far a parse came.
pub struct Outcome {
    /// In bytes.
    pub parsed: usize,
    /// How many of `found` would run. The rest are on a line with a syntax error.
    pub runnable: usize,
}

/// Adds the commands in `text` that follow the application's own, inside `host_quote`.
pub fn read(
    text: &[u8],
    host_quote: Option<u8>,
    vocabulary: &Vocabulary,
    found: &mut Vec<Injection>,
) -> Outcome {
    let complete = found.len();
    let mut parser = Parser {
        text,
        at: 0,
        host_quote,
        is_quote_closed: false,
        vocabulary,
        depth: 0,
        is_echoed: false,
        has_unknown_word: false,
        variables: 0,
        found,
        complete,
    };
    let runnable = if parser.value().is_ok() { parser.found.len() } else { parser.complete };
    let of_value = argument_features(text) | (ONLY_COMMANDS * u32::from(!parser.has_unknown_word));
    parser.found[complete..].iter_mut().for_each(|command| command.signature.features |= of_value);
    Outcome { parsed: parser.at, runnable }
}

fn argument_features(text: &[u8]) -> u32 {
    let length = text.iter().take(64).position(|byte| b";|&\n$`'\"".contains(byte));
    let Some(argument) = length.map(|length| text[..length].trim_ascii_end()) else { return 0 };
    let is_datum = argument.iter().all(u8::is_ascii_digit) || argument.contains(&b'.');
    if argument.contains(&b' ') { 0 } else { AFTER_ARGUMENT | (AFTER_DATUM * u32::from(is_datum)) }
}

/// Whether a command can follow this word, other than after a separator.
pub fn leads_to_command(word: &[u8]) -> bool {
    const KEYWORDS: [&[u8]; 8] =
        [b"if", b"while", b"until", b"for", b"select", b"case", b"function", b"coproc"];
    KEYWORDS.contains(&word) || WRAPPERS.contains(&word)
}

pub(super) struct Parser<'a> {
    pub text: &'a [u8],
    pub at: usize,
    /// The quote that the application puts around the value.
    pub host_quote: Option<u8>,
    /// Whether a string or a comment takes up the application's closing quote.
    pub is_quote_closed: bool,
    /// A Bloom filter of the variables that have been set.
    pub variables: u64,
    pub found: &'a mut Vec<Injection>,
    vocabulary: &'a Vocabulary,
    depth: usize,
    /// Whether this pipeline carries text that `echo` or `printf` printed.
    is_echoed: bool,
    /// Whether a word in a command's place was not worth describing.
    has_unknown_word: bool,
    /// How many of `found` are on lines that have parsed.
    complete: usize,
}

/// What the next word of a simple command is.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Name,
    /// An option of a command such as `env`, or the command that it runs.
    Wrapped,
    /// As `Wrapped`, but it may be the value of an option.
    OptionValue,
    Argument,
}

impl Parser<'_> {
    fn value(&mut self) -> Result<(), SyntaxError> {
        let mut context = 0;
        if let Some(quote) = self.host_quote {
            self.quoted(quote, 0, &mut Word::default())?;
            let next = self.text[self.at..].trim_ascii_start().first();
            context |= BREAKS_QUOTE * u32::from(next.is_some_and(|next| b";|&$`".contains(next)));
        }
        self.simple_command(context, Expect::Argument)?;
        self.rest_of_list(context)?;
        let is_whole = self.peek().is_none() && (self.host_quote.is_none() || self.is_quote_closed);
        is_whole.then_some(()).ok_or(SyntaxError)
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    pub(super) fn eat(&mut self, expected: &str) -> bool {
        let is_next = self.text[self.at..].starts_with(expected.as_bytes());
        self.at += if is_next { expected.len() } else { 0 };
        is_next
    }

    pub(super) fn expect(&mut self, expected: &str) -> Result<(), SyntaxError> {
        self.eat(expected).then_some(()).ok_or(SyntaxError)
    }

    /// Parses something that may hold more of its own kind.
    pub(super) fn nested(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        self.depth += 1;
        let parsed = if self.depth > MAX_DEPTH { Err(SyntaxError) } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    pub(super) fn skip_spaces(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t') => self.at += 1,
                Some(b'\\') if self.eat("\\\n") => {}
                _ => return,
            }
        }
    }

    /// Steps over prose quickly, to the start of a word that may mean something. Says whether there was any.
    fn skip_plain_words(&mut self) -> bool {
        const IS_PLAIN: [bool; 256] = {
            let (mut is_plain, special, mut at) = ([true; 256], b"\t\n;&|<>()'\"`$\\#-/=", 0);
            while at < special.len() {
                is_plain[special[at] as usize] = false;
                at += 1;
            }
            is_plain
        };
        let rest = &self.text[self.at..];
        let plain =
            rest.iter().position(|&byte| !IS_PLAIN[usize::from(byte)]).unwrap_or(rest.len());
        let words =
            rest[..plain].iter().rposition(|&byte| byte == b' ').map_or(0, |space| space + 1);
        self.at += words;
        words > 0
    }

    fn skip_comment(&mut self) {
        self.skip_spaces();
        if self.peek() == Some(b'#') {
            let end = memchr::memchr(b'\n', &self.text[self.at..]);
            self.at = end.map_or(self.text.len(), |end| self.at + end);
            self.is_quote_closed |= end.is_none();
        }
    }

    /// Says whether there was a line break.
    fn skip_lines(&mut self) -> bool {
        let mut has_break = false;
        loop {
            self.skip_comment();
            if !self.eat("\n") {
                return has_break;
            }
            has_break = true;
        }
    }

    /// The next word, if it is short enough to be a reserved one.
    fn keyword(&self) -> &[u8] {
        let rest = &self.text[self.at..];
        &rest[..rest.iter().take(9).take_while(|&&byte| !is_metacharacter(byte)).count()]
    }

    fn eat_keyword(&mut self, expected: &str) -> bool {
        self.keyword() == expected.as_bytes() && self.eat(expected)
    }

    fn is_at_closer(&self) -> bool {
        matches!(self.text[self.at..], [] | [b')', ..] | [b';', b';' | b'&', ..])
            || matches!(
                self.keyword(),
                b"then" | b"elif" | b"else" | b"fi" | b"do" | b"done" | b"esac" | b"}"
            )
    }

    /// Commands and their separators, up to whatever closes them.
    pub(super) fn list(&mut self, context: u32) -> Result<(), SyntaxError> {
        self.skip_lines();
        if self.is_at_closer() {
            return Ok(());
        }
        self.command(context)?;
        self.rest_of_list(context)
    }

    fn rest_of_list(&mut self, context: u32) -> Result<(), SyntaxError> {
        loop {
            self.skip_comment();
            let (length, separator, needs_command) = match self.text[self.at..] {
                [b'&', b'&', ..] | [b'|', b'|', ..] => (2, CHAINED | SEQUENCED | CONDITIONAL, true),
                [b'|', b'&', ..] => (2, CHAINED, true),
                [b'|', ..] => (1, CHAINED, true),
                [b';', b';' | b'&', ..] => return Ok(()),
                [b';', ..] => (1, CHAINED | SEQUENCED, false),
                [b'&', ..] => (1, CHAINED, false),
                [b'\n', ..] => (0, 0, false),
                _ => return Ok(()),
            };
            self.is_echoed &= needs_command && separator & CONDITIONAL == 0;
            self.at += length;
            if self.skip_lines() && !needs_command && self.depth == 0 {
                self.complete = self.found.len();
            }
            if self.is_at_closer() {
                return if needs_command { Err(SyntaxError) } else { Ok(()) };
            }
            self.command(context | separator)?;
        }
    }

    fn list_until(&mut self, context: u32, closer: &str) -> Result<(), SyntaxError> {
        self.list(context)?;
        self.expect(closer)
    }

    fn command(&mut self, context: u32) -> Result<(), SyntaxError> {
        self.nested(|parser| {
            let start = parser.at;
            let is_compound = parser.compound_command(context)?;
            let expect = if is_compound { Expect::Argument } else { Expect::Name };
            // Only redirections may follow a compound command.
            let has_arguments = parser.simple_command(context, expect)?;
            if parser.at == start || (is_compound && has_arguments) {
                Err(SyntaxError)
            } else {
                Ok(())
            }
        })
    }

    /// Says whether there was one. Arithmetic in `((...))` parses well enough as two subshells.
    fn compound_command(&mut self, context: u32) -> Result<bool, SyntaxError> {
        let inner = compound(context);
        if self.eat("(") {
            self.list_until(context | GROUPED, ")")?;
        } else if self.eat_keyword("{") {
            self.list_until(context | GROUPED, "}")?;
        } else if self.eat_keyword("[[") {
            self.test(context)?;
        } else if self.eat_keyword("!") || self.eat_keyword("coproc") || self.eat_time() {
            self.skip_spaces();
            self.command(context | WRAPPED)?;
        } else if self.eat_keyword("if") {
            self.conditional(inner)?;
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            self.list_until(inner, "do")?;
            self.list_until(inner, "done")?;
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.for_loop(inner)?;
        } else if self.eat_keyword("case") {
            self.case(inner)?;
        } else if self.eat_keyword("function") {
            self.operand(inner)?;
            self.function(inner)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Steps over `time` before a compound command. Before a simple one, it is a wrapper.
    fn eat_time(&mut self) -> bool {
        let start = self.at;
        if self.eat_keyword("time") {
            self.skip_spaces();
            let is_compound = self.peek() == Some(b'(')
                || matches!(self.keyword(), b"{" | b"if" | b"while" | b"until" | b"for" | b"case");
            self.at = if is_compound { self.at } else { start };
        }
        self.at > start
    }

    /// The rest of `[[ ... ]]`, in which operators separate no commands.
    fn test(&mut self, context: u32) -> Result<(), SyntaxError> {
        while !self.eat_keyword("]]") {
            if is_metacharacter(self.peek().ok_or(SyntaxError)?) {
                self.at += 1;
            } else {
                self.word(context)?;
            }
        }
        Ok(())
    }

    fn conditional(&mut self, context: u32) -> Result<(), SyntaxError> {
        loop {
            self.list_until(context, "then")?;
            self.list(context)?;
            if !self.eat("elif") {
                return if self.eat("else") {
                    self.list_until(context, "fi")
                } else {
                    self.expect("fi")
                };
            }
        }
    }

    fn for_loop(&mut self, context: u32) -> Result<(), SyntaxError> {
        self.skip_spaces();
        if self.eat("(") {
            self.list_until(context, ")")?;
        } else {
            self.variables |= Word::variable(self.operand(context)?.name());
            self.skip_lines();
            if self.eat_keyword("in") {
                self.simple_command(context, Expect::Argument)?;
            }
        }
        self.skip_spaces();
        self.eat(";");
        self.skip_lines();
        if self.eat_keyword("{") {
            return self.list_until(context, "}");
        }
        self.expect("do")?;
        self.list_until(context, "done")
    }

    fn case(&mut self, context: u32) -> Result<(), SyntaxError> {
        self.operand(context)?;
        self.skip_lines();
        self.expect("in")?;
        loop {
            self.skip_lines();
            if self.eat_keyword("esac") {
                return Ok(());
            }
            self.eat("(");
            self.operand(context)?;
            while self.eat("|") {
                self.operand(context)?;
            }
            self.expect(")")?;
            self.list(context)?;
            _ = self.eat(";;&") || self.eat(";;") || self.eat(";&");
        }
    }

    /// What follows a function's name.
    fn function(&mut self, context: u32) -> Result<(), SyntaxError> {
        if let [b'(', inside @ ..] = &self.text[self.at..]
            && let [b')', rest @ ..] = inside.trim_ascii_start()
        {
            self.at = self.text.len() - rest.len();
        }
        self.skip_lines();
        self.nested(|parser| parser.compound_command(context)?.then_some(()).ok_or(SyntaxError))
    }

    /// A word that must be there, with the spaces around it.
    pub(super) fn operand(&mut self, context: u32) -> Result<Word, SyntaxError> {
        self.skip_spaces();
        let start = self.at;
        let word = self.word(context)?;
        let is_empty = self.at == start;
        self.skip_spaces();
        if is_empty { Err(SyntaxError) } else { Ok(word) }
    }

    /// Words and redirections, up to a separator. Returns whether there were arguments.
    fn simple_command(&mut self, context: u32, mut expect: Expect) -> Result<bool, SyntaxError> {
        let (mut command, mut has_arguments, mut features) = (None::<Injection>, false, 0);
        let (mut name_end, mut has_assignment) = (self.at, false);
        let (may_define, first) = (expect == Expect::Name, self.at);
        loop {
            self.skip_spaces();
            if expect == Expect::Argument {
                has_arguments |= self.skip_plain_words();
            }
            let start = self.at;
            match self.text[start..] {
                [b'<' | b'>', b'(', ..] => {}
                // In dash, `&` ends the command, and the redirection belongs to the next.
                [b'&', b'>', ..] => {
                    features |= REDIRECTED;
                    break;
                }
                [b'<' | b'>', ..] | [b'0'..=b'9', b'<' | b'>', ..] => {
                    let operator = self.text[start + 1..].iter().take(2);
                    self.at += 1 + operator.take_while(|byte| b"<>&|".contains(byte)).count();
                    let duplicates = self.text[self.at - 1] == b'&';
                    // `id>5` and `date>=2024` are comparisons.
                    let target = self.operand(context)?;
                    let is_value = target
                        .name()
                        .first()
                        .is_some_and(|&first| first == b'=' || first.is_ascii_digit());
                    features |= REDIRECTED * u32::from(!is_value || duplicates);
                    continue;
                }
                [b'(', ..] if may_define && !has_arguments && start > first => {
                    if !self.text[start + 1..].trim_ascii_start().starts_with(b")") {
                        return Err(SyntaxError);
                    }
                    return self.function(compound(context)).map(|()| false);
                }
                [b'(', ..] => return Err(SyntaxError),
                [b'#', ..] => {
                    features |= COMMENT;
                    break;
                }
                [] | [b';' | b'|' | b'&' | b'\n' | b')', ..] => break,
                _ => {}
            }
            let word = self.word(context)?;
            features |= word.features & FIELD_SEPARATOR;
            let is_option = self.text[start] == b'-' && self.at > start + 1;
            match expect {
                Expect::Argument => {
                    has_arguments = true;
                    features |=
                        (OPTION * u32::from(is_option)) | (PATH * u32::from(word.has_slash));
                    if matches!(word.name(), b"-exec" | b"-execdir") {
                        expect = Expect::Wrapped;
                    }
                }
                _ if word.is_assignment => has_assignment = true,
                Expect::Wrapped | Expect::OptionValue if is_option => expect = Expect::OptionValue,
                _ => {
                    let mut signature = self.signature(&word);
                    let is_unknown = signature.kind == Kind::UnknownCommand;
                    let is_wrapped = expect != Expect::Name;
                    if is_unknown
                        && is_wrapped
                        && (expect == Expect::OptionValue || self.text[start] <= b'9')
                    {
                        expect = Expect::Wrapped;
                        continue;
                    }
                    signature.features |=
                        context | (WRAPPED * u32::from(is_wrapped || has_assignment));
                    signature.features |=
                        RELATIVE * u32::from(self.text[start..].starts_with(b"./"));
                    signature.features |=
                        GENERATED * u32::from(self.is_echoed && SHELLS.contains(&word.name()));
                    self.is_echoed |= matches!(word.name(), b"echo" | b"printf");
                    expect = match word.name() {
                        // An expansion may come to nothing.
                        b"" if word.is_expanded => expect,
                        name if WRAPPERS.contains(&name) => Expect::Wrapped,
                        _ => Expect::Argument,
                    };
                    // Random text parses as a command now and then, but seldom with a name like a program's.
                    let is_plausible = word.name().iter().all(|&byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-' | b'.' | b':'));
                    let next =
                        is_plausible.then_some(Injection { signature, bytes: start..self.at });
                    self.has_unknown_word |= !is_plausible && word.name() != b"[";
                    name_end = self.at;
                    self.add(std::mem::replace(&mut command, next), features);
                }
            }
        }
        if let Some(command) = &mut command {
            command.bytes.end = self.at;
            let arguments = self.text[name_end..self.at].split(|&byte| byte == b' ');
            let count = arguments.filter(|argument| !argument.is_empty()).take(3).count();
            features |= FEW_ARGUMENTS * u32::from(matches!(count, 1 | 2));
        }
        self.add(command, features);
        Ok(has_arguments)
    }

    fn add(&mut self, command: Option<Injection>, features: u32) {
        let Some(mut command) = command else { return };
        command.signature.features |= features;
        if command.signature.kind != Kind::UnknownCommand
            || command.signature.features & UNUSUAL != 0
        {
            self.found.push(command);
        } else {
            self.has_unknown_word = true;
        }
    }

    /// Describes `word` as a command's name.
    fn signature(&self, word: &Word) -> Signature {
        let is_source = word.name() == b"." && !word.has_slash;
        let name = if is_source { b"source" } else { word.name() };
        let may_be_known = !name.is_empty()
            && name.iter().all(|&byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
            && (!word.has_slash || word.features & IN_BIN != 0 || word.is_expanded);
        let id =
            may_be_known.then(|| self.vocabulary.find(Spelling::of(name, 0, name.len()))).flatten();
        let roles = id.map_or(Roles::default(), |id| self.vocabulary.roles(id));
        let features = word.features;
        match id {
            Some(word) if roles.has_any(&[Role::Command, Role::RareCommand]) => {
                let features = features | (RARE * u32::from(roles.has(Role::RareCommand)));
                Signature { kind: Kind::KnownCommand, word, features }
            }
            _ if word.is_expanded => Signature { kind: Kind::ComputedCommand, word: 0, features },
            _ => Signature { kind: Kind::UnknownCommand, word: 0, features },
        }
    }
}

fn compound(context: u32) -> u32 {
    context | COMPOUND | (CHAINED_COMPOUND * u32::from(context & CHAINED != 0))
}

/// Commands that run what is piped to them.
const SHELLS: [&[u8]; 6] = [b"sh", b"bash", b"dash", b"zsh", b"ksh", b"xargs"];

/// Commands that run their arguments.
#[rustfmt::skip]
const WRAPPERS: [&[u8]; 26] = [
    b"env", b"nice", b"nohup", b"timeout", b"time", b"command", b"builtin", b"exec", b"eval", b"trap",
    b"xargs", b"sudo", b"doas", b"setsid", b"stdbuf", b"ionice", b"taskset", b"chrt", b"flock",
    b"strace", b"busybox", b"sh", b"bash", b"dash", b"zsh", b"ksh",
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cascade::syntax;

    fn vocabulary() -> Vocabulary {
        Vocabulary::new(vec![("id".to_owned(), Roles::only(Role::Command as usize))])
    }

    /// The features of each `id` that would run.
    fn features(text: &str) -> Option<u32> {
        let found = syntax::injections(text.as_bytes(), &vocabulary());
        let known = found.iter().filter(|one| one.signature.kind == Kind::KnownCommand);
        known.map(|one| one.signature.features).reduce(|a, b| a | b)
    }

    #[test]
    fn the_command_is_found_in_every_construct_and_under_any_padding() {
        let padding = "some 'more; words' ".repeat(100);
        for (text, feature) in [
            ("1;if true; then id; fi", COMPOUND),
            ("1;while :;do id;break;done", COMPOUND),
            ("1;for((i=0;i<1;i++)){ id;}", COMPOUND),
            ("1;for a in b c\ndo id;done", COMPOUND),
            ("1;case a in b|c) :;; (a) id;; esac", COMPOUND),
            ("1;f(){ id;};f", COMPOUND | CHAINED_COMPOUND),
            ("1;function f { id;};f", COMPOUND),
            ("1&&{ id; }", GROUPED | CONDITIONAL),
            ("1|(id)", GROUPED | CHAINED),
            ("1;A=b env -u c nice -n 5 id", WRAPPED),
            ("1;sh -c 'id -u'", WRAPPED),
            ("1;2>a id>b.txt", REDIRECTED),
            ("1;\\i${x}'d'", OBFUSCATED),
            ("1;i''''''''d", OBFUSCATED),
            ("1;{id,-a}", OBFUSCATED),
            ("1;id${IFS}-u", FIELD_SEPARATOR | OPTION),
            ("a\";id;\"", BREAKS_QUOTE),
            ("a';id #", BREAKS_QUOTE | COMMENT),
            ("it's $(id)", SUBSTITUTED),
            ("a${x:-`id`}", BACKQUOTED),
            ("a\n/usr/bin/id", IN_BIN),
            ("a;id\n(", CHAINED),
            ("1;[[ (1 < 2) ]]&&id", CONDITIONAL),
            ("1;id $((2*(3+4)))", SEQUENCED),
            ("1;time (id)", GROUPED | WRAPPED),
            ("1;case a in a) :;& b) id;;& esac", COMPOUND),
            ("1;id $'a\\'b'", CHAINED),
        ] {
            assert_eq!(features(text).map(|found| found & feature), Some(feature), "{text}");
            if !text.contains('\'') {
                let found = features(&format!("{padding}{text}"));
                assert_eq!(found.map(|found| found & feature), Some(feature), "padded {text}");
            }
        }
    }

    #[test]
    fn what_a_shell_would_refuse_or_not_run_is_no_command() {
        for text in [
            "a;;id",
            "a;id (b)",
            "a;if true; then id",
            "it's; id",
            "a|id|)",
            "my id",
            "a&id=1",
            "a;ID",
            "a\r\nid\r\n",
            "(\nid",
        ] {
            assert_eq!(features(text), None, "{text}");
        }
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        for opener in ["$(", "${a:-", "(", "! ", "f()", "\"$(", "a=(", "if ", "<(", "$((", "[[ $("]
        {
            assert_eq!(features(&format!(";{}id", opener.repeat(100_000))), None, "{opener}");
        }
    }
}
