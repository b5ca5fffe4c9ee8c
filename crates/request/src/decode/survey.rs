use super::base64::SHORTEST_RUN;

/// What one pass over a value shows, so that most values skip most decoders.
#[derive(Clone, Copy)]
pub(crate) struct Survey(u8);

const PERCENT: u8 = 1;
const ESCAPE: u8 = 2;
const SYNTAX: u8 = 4;
const STAR: u8 = 8;
const UNUSUAL: u8 = 16;
const BRACKET: u8 = 32;
const LONG_RUN: u8 = 64;
const ALPHANUMERIC: u8 = 128;

const KINDS: [u8; 256] = {
    let mut kinds = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        kinds[byte] = match byte as u8 {
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => ALPHANUMERIC,
            b'%' => PERCENT,
            b'&' | b'+' => ESCAPE,
            b'\\' => ESCAPE | SYNTAX,
            b'*' => STAR,
            b'[' => BRACKET,
            b'{' | b'<' => BRACKET | SYNTAX,
            b' ' | b'\t' | b'\n' | b'\r' | b'"' | b'\'' | b'`' | b'>' | b'(' | b';' | b'|' => {
                SYNTAX
            }
            0..0x20 | 0x7f.. => UNUSUAL | ESCAPE,
            _ => 0,
        };
        byte += 1;
    }
    kinds
};

impl Survey {
    pub fn of(text: &[u8]) -> Self {
        let (mut seen, mut run, mut longest) = (0, 0, 0);
        for &byte in text {
            let kind = KINDS[usize::from(byte)];
            seen |= kind;
            run = (run + 1) * usize::from(kind >> 7);
            longest = run.max(longest);
        }
        Self(seen | if longest >= SHORTEST_RUN { LONG_RUN } else { 0 })
    }

    /// Whether there is nothing to decode or parse, base64 aside.
    pub fn is_plain(self) -> bool {
        !self.has(PERCENT | ESCAPE | STAR | UNUSUAL | BRACKET)
    }

    pub fn has_percent(self) -> bool {
        self.has(PERCENT)
    }

    pub fn may_hold_escapes(self) -> bool {
        self.has(ESCAPE)
    }

    /// Whether there is a character that a URL encoder would not have left bare.
    pub fn has_syntax(self) -> bool {
        self.has(SYNTAX)
    }

    pub fn has_star(self) -> bool {
        self.has(STAR)
    }

    pub fn has_control_or_non_ascii(self) -> bool {
        self.has(UNUSUAL)
    }

    pub fn may_hold_base64(self) -> bool {
        self.has(LONG_RUN)
    }

    fn has(self, kinds: u8) -> bool {
        self.0 & kinds != 0
    }
}
