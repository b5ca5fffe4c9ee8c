use std::fmt;
use std::str::FromStr;

/// The kind of an attack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Sqli,
    Nosql,
    Ldap,
    Xpath,
    Xss,
    Traversal,
    Cmdi,
    Code,
    Ssti,
    Ssi,
    Xxe,
    Ssrf,
    Crlf,
    Deser,
    Anomaly,
    Other,
}

impl Class {
    pub const ALL: [Self; 16] = [
        Self::Sqli,
        Self::Nosql,
        Self::Ldap,
        Self::Xpath,
        Self::Xss,
        Self::Traversal,
        Self::Cmdi,
        Self::Code,
        Self::Ssti,
        Self::Ssi,
        Self::Xxe,
        Self::Ssrf,
        Self::Crlf,
        Self::Deser,
        Self::Anomaly,
        Self::Other,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sqli => "sqli",
            Self::Nosql => "nosql",
            Self::Ldap => "ldap",
            Self::Xpath => "xpath",
            Self::Xss => "xss",
            Self::Traversal => "traversal",
            Self::Cmdi => "cmdi",
            Self::Code => "code",
            Self::Ssti => "ssti",
            Self::Ssi => "ssi",
            Self::Xxe => "xxe",
            Self::Ssrf => "ssrf",
            Self::Crlf => "crlf",
            Self::Deser => "deser",
            Self::Anomaly => "anomaly",
            Self::Other => "other",
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}

impl FromStr for Class {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|class| class.as_str().eq_ignore_ascii_case(name));
        known.ok_or_else(|| {
            format!(
                "{name:?} is not a class; use one of {}",
                Self::ALL.map(Self::as_str).join(", ")
            )
        })
    }
}
