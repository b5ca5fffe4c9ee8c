//! One word of the shell: its quotes, escapes and expansions, and the name that is left without them.

use super::SyntaxError;
use super::shell::{
    ASSIGNED, BACKQUOTED, FIELD_SEPARATOR, GENERATED, IN_BIN, OBFUSCATED, Parser, SUBSTITUTED,
    WILDCARD,
};

#[derive(Default)]
pub(super) struct Word {
    /// The literal text after the last slash. A longer one than fits ends in a space.
    name: [u8; 16],
    length: usize,
    /// What follows is not part of the name.
    is_closed: bool,
    pub features: u32,
    pub has_slash: bool,
    pub is_expanded: bool,
    pub is_assignment: bool,
}

impl Word {
    pub fn name(&self) -> &[u8] {
        &self.name[..self.length]
    }

    /// A variable's bit in a Bloom filter.
    pub fn variable(name: &[u8]) -> u64 {
        1 << (name
            .iter()
            .fold(0_u32, |hash, &byte| hash.wrapping_mul(37).wrapping_add(byte.into()))
            % 64)
    }

    fn push(&mut self, byte: u8) {
        match self.name.get_mut(self.length) {
            _ if self.is_closed => {}
            _ if byte == b'/' => {
                self.features |= IN_BIN * u32::from(self.name().ends_with(b"bin"));
                (self.length, self.has_slash) = (0, true);
            }
            Some(room) => (*room, self.length) = (byte, self.length + 1),
            None => self.name[0] = b' ',
        }
    }

    fn extend(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.push(byte));
    }

    fn expand(&mut self, features: u32) {
        self.is_expanded = true;
        self.features |= features;
    }
}

const LITERAL: u8 = 0;
const METACHARACTER: u8 = 1;
/// It may quote or expand something.
const SPECIAL: u8 = 2;

const BYTE_KINDS: [u8; 256] = {
    let (mut kinds, mut byte) = ([LITERAL; 256], 0);
    while byte < kinds.len() {
        kinds[byte] = match byte as u8 {
            b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'<' | b'>' | b'(' | b')' => METACHARACTER,
            b'\'' | b'"' | b'`' | b'$' | b'\\' | b'{' | b'}' | b'?' | b'*' | b'[' | b']' => SPECIAL,
            _ => LITERAL,
        };
        byte += 1;
    }
    kinds
};

/// Whether it ends a word, unless it is quoted.
pub(super) fn is_metacharacter(byte: u8) -> bool {
    BYTE_KINDS[usize::from(byte)] == METACHARACTER
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    /// Letters, digits and underscores.
    fn identifier(&mut self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let length =
            rest.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
        self.at += length;
        &rest[..length]
    }

    /// Adds the bytes that stand for themselves, quoted or not.
    fn literal_run(&mut self, word: &mut Word) {
        let rest = &self.text[self.at..];
        let length =
            rest.iter().take_while(|&&byte| BYTE_KINDS[usize::from(byte)] == LITERAL).count();
        self.at += length;
        word.extend(&rest[..length]);
    }

    /// Reads up to a metacharacter. Commands within the word are found with the features of `context`.
    pub(super) fn word(&mut self, context: u32) -> Result<Word, SyntaxError> {
        let (mut word, start) = (Word::default(), self.at);
        let head = self.identifier();
        if head.first().is_some_and(|&first| first > b'9') && (self.eat("=") || self.eat("+=")) {
            (word.is_assignment, word.is_closed) = (true, true);
            self.variables |= Word::variable(head);
            if self.eat("(") {
                self.nested(|parser| parser.array(context))?;
            }
        }
        word.extend(head);
        // Runs of plain text, strings and expansions.
        let (mut pieces, mut is_in_run) = (usize::from(!head.is_empty()), !head.is_empty());
        let mut is_in_braces = false;
        while let Some(byte) = self.peek() {
            if is_metacharacter(byte) {
                if !(self.eat("<(") || self.eat(">(")) {
                    break;
                }
                self.substitution(context, &mut word)?;
                continue;
            }
            self.at += 1;
            let was_in_run = std::mem::take(&mut is_in_run);
            match byte {
                b'\'' | b'"' => self.quoted(byte, context, &mut word)?,
                b'`' => self.backquoted(context, &mut word)?,
                b'$' => self.expansion(context, &mut word)?,
                b'\\' => {
                    word.features |= OBFUSCATED;
                    self.next()
                        .into_iter()
                        .filter(|&next| next != b'\n')
                        .for_each(|next| word.push(next));
                }
                // Of `{a,b}`, the first alternative that is not empty becomes the command.
                b'{' if self.opens_alternatives() => is_in_braces = true,
                b'.' if is_in_braces && self.eat(".") => word.is_closed = true,
                b',' if is_in_braces => word.is_closed = word.length > 0,
                b'}' if is_in_braces => (is_in_braces, word.is_closed) = (false, false),
                b'?' | b'*' | b'[' | b']' if self.text[start] == b'/' => word.expand(WILDCARD),
                _ => {
                    word.push(byte);
                    is_in_run = true;
                    // Within braces, a comma or a dot is no literal.
                    if !is_in_braces {
                        self.literal_run(&mut word);
                    }
                }
            }
            // `$IFS` expands to a space.
            if word.features & FIELD_SEPARATOR != 0 {
                break;
            }
            let is_host_quote = self.is_quote_closed && self.host_quote == Some(byte);
            pieces += usize::from(!(is_host_quote || was_in_run && is_in_run));
        }
        word.features |= OBFUSCATED * u32::from(pieces > 1);
        Ok(word)
    }

    fn opens_alternatives(&self) -> bool {
        let mut inside = self.text[self.at..].iter().take(32);
        matches!(self.text[self.at..], [_, b'.', b'.', _, b'}', ..])
            || inside.find(|&&byte| b",}".contains(&byte) || is_metacharacter(byte)) == Some(&b',')
    }

    fn array(&mut self, context: u32) -> Result<(), SyntaxError> {
        while !self.eat(")") {
            self.operand(context)?;
        }
        Ok(())
    }

    /// The rest of a string. Only its first word is part of the name, since `sh -c` would run that.
    pub(super) fn quoted(
        &mut self,
        quote: u8,
        context: u32,
        word: &mut Word,
    ) -> Result<(), SyntaxError> {
        while let Some(byte) = self.next() {
            match (byte, quote) {
                _ if byte == quote => return Ok(()),
                (b'`', b'"') => self.backquoted(context, word)?,
                (b'$', b'"') => self.expansion(context, word)?,
                (b'\\', b'"') => self.next().into_iter().for_each(|next| word.push(next)),
                _ if word.is_closed => {
                    let rest = &self.text[self.at..];
                    let next = match quote {
                        b'"' => {
                            rest.iter().position(|next| matches!(next, b'"' | b'`' | b'$' | b'\\'))
                        }
                        _ => memchr::memchr(quote, rest),
                    };
                    self.at += next.unwrap_or(rest.len());
                }
                _ if is_metacharacter(byte) => word.is_closed = word.length > 0,
                _ => {
                    word.push(byte);
                    self.literal_run(word);
                }
            }
        }
        self.is_quote_closed = self.host_quote == Some(quote);
        self.is_quote_closed.then_some(()).ok_or(SyntaxError)
    }

    /// What follows a `$`.
    fn expansion(&mut self, context: u32, word: &mut Word) -> Result<(), SyntaxError> {
        if self.is_at_arithmetic() {
            word.expand(0);
            return self.nested(|parser| parser.arithmetic(context));
        }
        if self.eat("(") {
            return self.substitution(context, word);
        }
        let is_braced = self.eat("{");
        let name = match self.peek() {
            // `$0` is the shell itself.
            Some(b'0')
                if !is_braced
                    && self.text.get(self.at + 1).is_none_or(|&next| is_metacharacter(next)) =>
            {
                self.at += 1;
                b"sh".iter().for_each(|&byte| word.push(byte));
                word.features |= OBFUSCATED;
                return Ok(());
            }
            // A positional parameter is one digit, and the rest is text.
            Some(b'@' | b'*' | b'!' | b'#' | b'?' | b'0'..=b'9') => {
                self.at += 1;
                &b"0"[..]
            }
            // `$'\x69d'` spells its text with escapes.
            Some(b'\'') if self.is_at_escapes() => {
                word.expand(GENERATED);
                self.at += 1;
                while let Some(byte) = self.next().filter(|&byte| byte != b'\'') {
                    self.at += usize::from(byte == b'\\' && self.peek().is_some());
                }
                return Ok(());
            }
            Some(b'\'' | b'"') => return Ok(()),
            _ => self.identifier(),
        };
        match name {
            b"" if !is_braced => word.push(b'$'),
            b"IFS" => word.features |= FIELD_SEPARATOR,
            _ => word.expand(ASSIGNED * u32::from(self.variables & Word::variable(name) != 0)),
        }
        if is_braced { self.nested(|parser| parser.braced(context, word)) } else { Ok(()) }
    }

    fn is_at_escapes(&self) -> bool {
        self.text[self.at + 1..].iter().take(32).find(|byte| b"\\'".contains(byte)) == Some(&b'\\')
    }

    /// Whether `((` opens arithmetic, and not a substitution that starts with a subshell.
    fn is_at_arithmetic(&self) -> bool {
        let Some(inside) = self.text[self.at..].strip_prefix(b"((") else { return false };
        let mut depth = 1;
        let end = inside.iter().take(64).position(|&byte| {
            depth += i32::from(byte == b'(') - i32::from(byte == b')');
            depth == 0
        });
        end.is_some_and(|end| inside.get(end + 1) == Some(&b')'))
    }

    /// The brackets of `$((...))`, and the substitutions within them.
    fn arithmetic(&mut self, context: u32) -> Result<(), SyntaxError> {
        let mut depth = 0;
        loop {
            match self.next().ok_or(SyntaxError)? {
                b'(' => depth += 1,
                b')' if depth == 1 => return Ok(()),
                b')' => depth -= 1,
                b'$' => self.expansion(context, &mut Word::default())?,
                b'`' => self.backquoted(context, &mut Word::default())?,
                _ => {}
            }
        }
    }

    /// The rest of `${name:-default}`. The default is what an unset name leaves in the word.
    fn braced(&mut self, context: u32, word: &mut Word) -> Result<(), SyntaxError> {
        let is_default =
            [":-", ":=", ":+", "-", "="].into_iter().any(|operator| self.eat(operator));
        word.features |= GENERATED * u32::from(is_default);
        loop {
            match self.next().ok_or(SyntaxError)? {
                b'}' => return Ok(()),
                b'$' => self.expansion(context, word)?,
                b'`' => self.backquoted(context, word)?,
                byte if is_default && is_metacharacter(byte) => word.is_closed |= word.length > 0,
                byte if is_default => word.push(byte),
                _ => {}
            }
        }
    }

    /// The rest of `$(...)`.
    fn substitution(&mut self, context: u32, word: &mut Word) -> Result<(), SyntaxError> {
        let before = self.found.len();
        self.nested(|parser| parser.list(context | SUBSTITUTED))?;
        word.expand(GENERATED * u32::from(self.found.len() > before));
        self.expect(")")
    }

    /// The rest of a command in backquotes. An error within them does not stop the line around them.
    fn backquoted(&mut self, context: u32, word: &mut Word) -> Result<(), SyntaxError> {
        let (text, before) = (self.text, self.found.len());
        let end = self.at + memchr::memchr(b'`', &text[self.at..]).ok_or(SyntaxError)?;
        let host = (self.host_quote.take(), self.is_quote_closed);
        self.text = &text[..end];
        if self.nested(|parser| parser.list(context | BACKQUOTED)).is_err() || self.at < end {
            self.found.truncate(before);
        }
        (self.text, self.at, (self.host_quote, self.is_quote_closed)) = (text, end + 1, host);
        // Markdown opens lines with code in backquotes, so that alone generates no name.
        word.expand(0);
        Ok(())
    }
}
